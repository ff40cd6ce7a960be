#pragma once

#include "core/data/graph/graph.h"

namespace gradwire {

/// Princeton University's WordNet: synsets, and the pointers between them or their words.
struct WordNet {
    std::vector<std::string> relations;            ///< The pointers' symbols.
    std::vector<std::string> synsets;              ///< Offset, part of speech and first word: "02084071-n dog".
    std::vector<Triple> pointers;                  ///< Sorted and distinct.
    std::vector<std::string> lexicographer_files;  ///< Per synset: nouns, then verbs, adjectives and adverbs.
};

WordNet read_wordnet();

}  // namespace gradwire
