#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

struct LibsvmEntry {
    std::uint32_t index = 0;  ///< As written.
    double value = 0;
};

struct LibsvmRow {
    std::size_t line = 0;
    std::string label;
    std::vector<LibsvmEntry> entries;  ///< By rising index.
};

/// Whether most of the first lines are a label followed by INDEX:VALUE pairs.
bool looks_like_libsvm(std::string_view text);

std::vector<LibsvmRow> parse_libsvm(std::string_view text, const Path& path, std::size_t highest_index);

}  // namespace gradwire
