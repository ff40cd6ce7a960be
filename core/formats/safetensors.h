#pragma once

#include <vector>

#include "core/formats/array_file.h"
#include "core/support/files.h"
#include "core/support/tensor.h"

namespace gradwire {

/// Reads only the header. The file is opened anew for each read, so that thousands can be at hand.
ArrayFile open_safetensors(const Path& path);

/// The file's F16, BF16, F32 and F64 tensors, as float32. Batch norm's integer step counters are left out.
std::vector<NamedArray> read_safetensors(const Path& path);

void write_safetensors(const Path& path, const std::vector<NamedArray>& arrays);

}  // namespace gradwire
