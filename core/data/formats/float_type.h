#pragma once

#include <cstdint>
#include <span>

#include "core/base/support/function_ref.h"

namespace gradwire {

enum class FloatType : std::uint8_t { float16, bfloat16, float32, float64 };

std::size_t size_of(FloatType type);

/// Reads little-endian values of any FloatType as float32, from a function that gives their bytes from an index on.
using ValueBytes = FunctionRef<void(std::size_t first, std::span<std::byte> into)>;
void read_floats(ValueBytes read, FloatType type, std::span<float> into);

}  // namespace gradwire
