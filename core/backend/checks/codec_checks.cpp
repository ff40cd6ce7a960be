#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/backend/checks/probe.h"

namespace gradwire::checks {
namespace {

constexpr std::size_t senders = 3;

float with_zeros(float value, std::size_t index) { return index % 7 == 0 ? std::copysign(0.0F, value) : value; }

/// Zeros, denormals, values beyond half precision, infinities and NaN among ordinary ones.
float with_extremes(float value, std::size_t index) {
    constexpr std::array gains{0.0F,
                               1e-40F,
                               1e-6F,
                               1e5F,
                               3.4e38F,
                               std::numeric_limits<float>::infinity(),
                               std::numeric_limits<float>::quiet_NaN()};
    return index % 29 < gains.size() ? value * gains.at(index % 29) : value;
}

/// Decodes both ways, and counts the bytes.
void decode(Probe& probe, const Packets& packets, const std::function<void(const Target&)>& add) {
    add(Target::mean(probe.floats(1, packets.values), packets.count()));
    add(Target::add(probe.floats(packets.count(), packets.values), -1));
    probe.backend().codecs().count_bytes(packets, probe.filled<std::uint64_t>(1, 1, 5));
}

void halves(Probe& probe, std::size_t n) {
    CodecOps& codecs = probe.backend().codecs();
    for (const Format format : {Format::float16, Format::bfloat16}) {
        const Batch values = probe.floats(senders, n, with_extremes);
        const Packets packets = probe.packets(senders, n, 2 * n);
        codecs.pack_halves(values, format, packets, probe.filled<std::uint64_t>(senders, 1, 2));
        decode(probe, packets, [&](const Target& target) { codecs.add_halves(packets, format, target); });
    }
}

void signs(Probe& probe, std::size_t n, bool scaled) {
    CodecOps& codecs = probe.backend().codecs();
    const Batch values = probe.floats(senders, n, scaled ? with_zeros : with_extremes);
    const Packets packets = probe.packets(senders, n, sign_payload_bytes(n), !scaled);
    codecs.pack_signs(values, scaled, packets);
    decode(probe, packets, [&](const Target& target) { codecs.add_signs(packets, target); });

    const Packets fused = probe.packets(senders, n, sign_payload_bytes(n), !scaled);
    const Update update{.gradient = values,
                        .velocity = probe.floats(senders, n),
                        .momentum = 0.9F,
                        .nesterov = true,
                        .residual = probe.floats(senders, n),
                        .carry = 2};
    codecs.pack_signs_with_feedback(update, scaled, fused);
    decode(probe, fused, [&](const Target& target) { codecs.add_signs(fused, target); });
}

void largest(Probe& probe, std::size_t n) {
    CodecOps& codecs = probe.backend().codecs();
    const auto tied = [](float value, std::size_t /*index*/) { return std::round(3 * value); };
    // The few large values lie together, where a sample says little about them.
    const auto clustered = [n](float value, std::size_t index) { return index % n < n / 90 ? value : value * 1e-3F; };
    for (const Batch& values : {probe.floats(senders, n, with_extremes), probe.floats(senders, n, tied),
                                probe.floats(senders, n, clustered)}) {
        for (const std::size_t k : {std::min<std::size_t>(n, 1), ceil_div(n, 100), n}) {
            const Packets packets = probe.packets(senders, n, sparse_payload_bytes(k));
            codecs.pack_largest(values, k, packets, probe.workspace(senders, codecs.largest_workspace(n, k)));
            decode(probe, packets, [&](const Target& target) { codecs.add_sparse(packets, target); });
        }
    }
}

void sampled(Probe& probe, std::size_t n) {
    CodecOps& codecs = probe.backend().codecs();
    for (const bool shared : {false, true}) {
        const std::size_t k = ceil_div(n, 3);
        const Batch values = probe.floats(senders, n);
        const Packets packets = probe.packets(senders, n, sampled_payload_bytes(k));
        codecs.pack_sampled(values, {k, 1.5F, shared, {.seed = 2, .round = 9}}, packets);
        decode(probe, packets, [&](const Target& target) { codecs.add_sampled(packets, target); });
        const Packets copy = probe.packets(1, n, sampled_payload_bytes(k));
        codecs.copy_prefix(packets, 8, copy);
        codecs.write_headers(packets, Format::factor, 4 * k);
    }
}

void dithered(Probe& probe, std::size_t n, const Dithering& dithering) {
    CodecOps& codecs = probe.backend().codecs();
    const auto heavy_tailed = [](float value, std::size_t /*index*/) { return std::pow(value, 31.0F); };
    const auto zero = [](float /*value*/, std::size_t /*index*/) { return 0.0F; };
    for (const Batch& values : {probe.floats(senders, n, with_zeros), probe.floats(senders, n, heavy_tailed),
                                probe.floats(senders, n, with_extremes), probe.floats(senders, n, zero)}) {
        const Packets packets = probe.packets(senders, n, dithering.capacity(n));
        codecs.pack_dithered(values, dithering, {.seed = 6, .worker = 1}, packets);
        decode(probe, packets, [&](const Target& target) { codecs.add_dithered(packets, dithering, target); });
    }
}

}  // namespace

void add_codec_checks(std::vector<Check>& checks) {
    for (const std::size_t n : awkward_lengths()) {
        checks.push_back({fmt::format("halves of {}", n), 0, [=](Probe& p) { halves(p, n); }});
        checks.push_back({fmt::format("signs of {}", n), 0, [=](Probe& p) { signs(p, n, false); }});
        checks.push_back({fmt::format("scaled signs of {}", n), 1e-6, [=](Probe& p) { signs(p, n, true); }});
        checks.push_back({fmt::format("largest of {}", n), 0, [=](Probe& p) { largest(p, n); }});
        checks.push_back({fmt::format("sampled of {}", n), 0, [=](Probe& p) { sampled(p, n); }});
        const std::size_t shorter = std::min<std::size_t>(n, 20'011);  // The reference codes bit by bit.
        for (const Dithering& d : {Dithering{1}, Dithering{4, false, true}, Dithering{32767}, Dithering{31, true},
                                   Dithering{5, true, true}}) {
            checks.push_back(
                {fmt::format("dithering of {} to {} {} levels", shorter, d.levels, d.natural ? "natural" : "linear"), 0,
                 [=](Probe& p) { dithered(p, shorter, d); }});
        }
    }
}

}  // namespace gradwire::checks
