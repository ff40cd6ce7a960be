#include <cmath>
#include <cstring>

#include "core/codec/host_codec.h"

namespace {

using namespace gradwire;

/// Rounds each value to one of 255 levels of its block's largest magnitude. A block is that float, then a byte a value.
class Int8 final : public HostCodec {
public:
    explicit Int8(const CodecContext& context)
        : HostCodec(context, payload_bytes(context.tensor.length(), context.options.count("block"))),
          block_(context.options.count("block")) {}

    [[nodiscard]] std::size_t pack(std::span<const float> values, const RandomStream& /*random*/,
                                   std::span<std::byte> payload) const override {
        std::byte* out = payload.data();
        for (std::size_t first = 0; first < values.size(); first += block_) {
            const auto block = values.subspan(first, std::min(block_, values.size() - first));
            float step = 0;
            for (const float value : block) {
                step = std::isnan(value) ? value : std::max(step, std::abs(value) / 127);
            }
            std::memcpy(out, &step, sizeof step);
            out += sizeof step;
            for (const float value : block) {
                *out++ = static_cast<std::byte>(std::isnormal(step) ? std::lrint(value / step) : 0);
            }
        }
        return payload.size();
    }

    void unpack(std::span<const std::byte> payload, std::span<float> values) const override {
        const std::byte* in = payload.data();
        float step = 0;
        for (std::size_t i = 0; i < values.size(); ++i) {
            if (i % block_ == 0) {
                std::memcpy(&step, in, sizeof step);
                in += sizeof step;
            }
            values[i] = step * static_cast<float>(static_cast<std::int8_t>(*in++));
        }
    }

private:
    static std::size_t payload_bytes(std::size_t values, std::size_t block) {
        return values + (4 * ceil_div(values, block));
    }

    std::size_t block_;
};

const RegisteredCodec int8{
    {.name = "int8",
     .help = "Sends a byte for each value, and a scale for each block.",
     .options = {Option::integer("block", 256, Range::between(1, 1e9), "The values that share a scale.")}},
    make_codec<Int8>};

}  // namespace
