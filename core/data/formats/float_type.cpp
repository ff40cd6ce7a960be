#include "core/data/formats/float_type.h"

#include <algorithm>
#include <vector>

#include "core/backend/formulas.h"

namespace gradwire {
namespace {

template <class Stored, float (*Convert)(Stored)>
void read_converted(ValueBytes read, std::span<float> into) {
    constexpr std::size_t in_cache = 1U << 16U;
    std::vector<Stored> stored;
    for (std::size_t done = 0; done < into.size(); done += in_cache) {
        stored.resize(std::min(in_cache, into.size() - done));
        read(done, std::as_writable_bytes(std::span(stored)));
        std::ranges::transform(stored, &into[done], [](Stored value) { return Convert(value); });
    }
}

float narrowed(double value) { return static_cast<float>(value); }

}  // namespace

std::size_t size_of(FloatType type) {
    if (type == FloatType::float64) {
        return 8;
    }
    return type == FloatType::float32 ? 4 : 2;
}

void read_floats(ValueBytes read, FloatType type, std::span<float> into) {
    if (type == FloatType::float32) {
        read(0, std::as_writable_bytes(into));
    } else if (type == FloatType::float64) {
        read_converted<double, narrowed>(read, into);
    } else if (type == FloatType::float16) {
        read_converted<std::uint16_t, formulas::from_float16>(read, into);
    } else {
        read_converted<std::uint16_t, formulas::from_bfloat16>(read, into);
    }
}

}  // namespace gradwire
