#pragma once

#include "core/data/text/corpus.h"

namespace gradwire {

/// Where in a corpus the workers' examples begin, and those that validate and test. An example is `context` tokens and
/// the token after each.
struct Windows {
    Windows(const Settings& settings, const Corpus& corpus, std::size_t context);

    /// Per worker: how many examples would cover its text once.
    std::vector<std::size_t> shares;
    /// The places at which a worker's examples may begin, as in Draw.
    std::vector<std::uint32_t> share_begins;
    std::vector<std::uint32_t> share_sizes;
    std::uint32_t run_length = 1;
    std::uint32_t run_distance = 1;

    std::vector<std::uint32_t> held_out;  ///< Those that validate, and then those that test.
    std::size_t validation_count = 0;
    std::vector<std::string> notes;
};

}  // namespace gradwire
