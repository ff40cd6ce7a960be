#pragma once

#include <cstdint>
#include <span>

#include "core/data/formats/csv.h"

namespace gradwire {

enum class FirstRow : std::uint8_t { names, data, unclear };

/// Judges the first of the chosen `rows` by how well it fits the columns below it.
FirstRow judge_first_row(const CsvRows& cells, std::span<const std::uint32_t> rows, std::size_t width);

bool rows_are_equal(const CsvRows& cells, std::size_t a, std::size_t b, std::size_t width);

}  // namespace gradwire
