#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/settings/settings.h"

namespace gradwire {

/// The sizes of the training, validation and test examples, which lie in that order.
struct Parts {
    std::size_t train = 0;
    std::size_t validation = 0;
    std::size_t test = 0;
};

/// What every data set of the embedding mode has.
struct Examples {
    Parts parts;
    std::string fingerprint;  ///< Of the content, wherever it lies and however it is saved.
    std::vector<std::string> notes;
    /// What its numbers stand for, by kind: "entity", "node", "relation", "user", "item" or "class". Made-up data has
    /// none.
    std::map<std::string, std::vector<std::string>> names;
    std::size_t list_bytes = 0;  ///< Of its examples and edges.
};

struct Triple {
    std::uint32_t head;
    std::uint32_t relation;
    std::uint32_t tail;

    auto operator<=>(const Triple&) const = default;
};

/// For link prediction: the triples are the examples.
struct Triples : Examples {
    std::size_t entities = 0;
    std::size_t relations = 0;
    std::vector<Triple> triples;
};

/// For node classification: the labelled nodes are the examples.
struct LabelledGraph : Examples {
    std::size_t nodes = 0;
    std::size_t relations = 0;
    std::size_t classes = 0;
    std::vector<Triple> edges;  ///< Sorted and distinct. A head takes messages from its tails.
    std::vector<std::uint32_t> labelled;
    std::vector<std::int32_t> labels;  ///< Of those.
};

struct Rating {
    std::uint32_t user;
    std::uint32_t item;
    float value;
};

struct Ratings : Examples {
    std::size_t users = 0;
    std::size_t items = 0;
    std::vector<Rating> ratings;
};

// `data` is the [data] table. docs/graphs.md describes the files. Training and test examples are never empty.

LabelledGraph load_labelled_graph(const Settings& data);
Triples load_triples(const Settings& data);
Ratings load_ratings(const Settings& data);

/// Sets the numbers of users and items in `set`, adds a note, and returns the ratings. docs/graphs.md has the formula.
std::vector<Rating> synthetic_ratings(const Settings& data, Ratings& set);

// wordnet.cpp
/// Princeton University's WordNet: synsets, and the pointers between them or their words.
struct WordNet {
    std::vector<std::string> relations;            ///< The pointers' symbols.
    std::vector<std::string> synsets;              ///< Offset, part of speech and first word: "02084071-n dog".
    std::vector<Triple> pointers;                  ///< Sorted and distinct.
    std::vector<std::string> lexicographer_files;  ///< Per synset: nouns, then verbs, adjectives and adverbs.
};

WordNet read_wordnet();

/// A synset as a dictionary has it.
struct Definition {
    std::uint32_t topic;  ///< Its lexicographer file.
    std::string line;     ///< "dog, domestic dog: a member of the genus Canis …"
};

std::vector<Definition> read_definitions();

}  // namespace gradwire
