#pragma once

#include <vector>

#include "core/support/files.h"
#include "core/support/tensor.h"

namespace gradwire {

/// The file's F16, BF16, F32 and F64 tensors, as float32. Batch norm's integer step counters are left out.
std::vector<NamedArray> read_safetensors(const Path& path);

void write_safetensors(const Path& path, const std::vector<NamedArray>& arrays);

}  // namespace gradwire
