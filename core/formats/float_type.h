#pragma once

#include <cstdint>
#include <span>

#include "core/support/files.h"

namespace gradwire {

enum class FloatType : std::uint8_t { float16, bfloat16, float32, float64 };

std::size_t size_of(FloatType type);

/// Reads little-endian values of any FloatType as float32.
void read_floats(const InputFile& file, std::size_t offset, FloatType type, std::span<float> into);

}  // namespace gradwire
