#pragma once

#include <cstdint>
#include <vector>

#include "core/base/support/files.h"
#include "core/base/support/tensor.h"

namespace gradwire {

struct IdxArray {
    Shape shape;
    std::vector<std::uint8_t> values;
};

/// Reads an IDX file of unsigned bytes with the given number of dimensions, gzipped or not. In place of 3,
/// a file may have 4.
IdxArray read_idx(const Path& path, std::size_t dimensions);

}  // namespace gradwire
