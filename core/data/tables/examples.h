#pragma once

#include <string>
#include <vector>

#include "core/data/tables/table.h"

namespace gradwire {

/// A labelled row, in either format.
struct TableExample {
    std::size_t file = 0;
    std::size_t row = 0;
    std::string label;
    std::string client;  ///< Empty in all examples or in none.
};

/// An order of `count` examples in which a seeded fifth comes last. Both parts keep their order.
struct HeldOut {
    HeldOut(const Settings& data, std::size_t count);

    std::vector<std::size_t> order;
    std::size_t training;
};

/// Puts the training examples first, and returns their number. Both parts keep their order.
std::size_t put_test_examples_last(const Settings& data, const std::vector<TableFile>& files,
                                   std::vector<TableExample>& examples);

/// Of a table with that many features, unless it is over a limit.
Extent row_extent(const Settings& data, std::size_t examples, std::size_t features);

/// Completes `table`, if the labels can be classes, or numbers for regression. `label_source` says where they stand,
/// for messages.
void classify_examples(const Settings& data, const std::vector<TableExample>& examples, const std::string& label_source,
                       Dataset& table);

}  // namespace gradwire
