#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace gradwire {

/// One client's data, and how well the shared model classes it.
struct ClientReport {
    std::string name;
    std::map<std::string, std::size_t> label_counts;  ///< Of its training examples.
    std::size_t examples = 0;
    std::size_t correct = 0;
    std::size_t test_examples = 0;  ///< Only a natural client has any of its own.
    std::size_t test_correct = 0;
};

/// What the server has taken from one client in buffered rounds.
struct ClientUpdates {
    std::string name;
    std::size_t updates = 0;
    std::size_t staleness = 0;  ///< Summed over them.
};

struct Dataset;
class Split;

/// `predictions` has a class for each of Split::examples(). With a natural partition, clients keep their names.
std::vector<ClientReport> report_clients(const Dataset& data, const Split& split,
                                         const std::vector<std::int32_t>& predictions, bool is_natural);

}  // namespace gradwire
