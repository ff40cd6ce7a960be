#include "core/formats/float_type.h"

#include <algorithm>
#include <vector>

#include "core/backend/formulas.h"

namespace gradwire {
namespace {

template <class Stored>
void read_converted(const InputFile& file, std::size_t offset, std::span<float> into, float (*convert)(Stored)) {
    std::vector<Stored> stored(into.size());
    file.read(offset, std::as_writable_bytes(std::span(stored)));
    std::ranges::transform(stored, into.begin(), convert);
}

}  // namespace

std::size_t size_of(FloatType type) {
    if (type == FloatType::float64) {
        return 8;
    }
    return type == FloatType::float32 ? 4 : 2;
}

void read_floats(const InputFile& file, std::size_t offset, FloatType type, std::span<float> into) {
    if (type == FloatType::float32) {
        file.read(offset, std::as_writable_bytes(into));
    } else if (type == FloatType::float64) {
        read_converted<double>(file, offset, into, [](double value) { return static_cast<float>(value); });
    } else {
        read_converted<std::uint16_t>(file, offset, into,
                                      type == FloatType::float16 ? formulas::from_float16 : formulas::from_bfloat16);
    }
}

}  // namespace gradwire
