#include "core/methods/codecs/codec.h"

#include <numeric>

namespace gradwire {

std::vector<Reporter> equal_reporters(std::size_t count) {
    std::vector<Reporter> reporters;
    reporters.reserve(count);
    for (std::size_t place = 0; place < count; ++place) {
        reporters.push_back({place, static_cast<std::uint32_t>(place), 1});
    }
    return reporters;
}

double total_weight(std::span<const Reporter> reporters) {
    return std::accumulate(reporters.begin(), reporters.end(), 0.0,
                           [](double sum, const Reporter& reporter) { return sum + reporter.weight; });
}

void weighted_mean(VectorOps& vectors, std::span<const Reporter> reporters, Batch mean,
                   FunctionRef<void(std::size_t, const Target&)> add) {
    vectors.fill(mean, 0);
    for (const Reporter& reporter : reporters) {
        add(reporter.place, Target::add(mean, reporter.weight));
    }
    vectors.combine(static_cast<float>(1 / total_weight(reporters)), mean, 0, mean, mean);
}

void weighted_mean(VectorOps& vectors, std::span<const Reporter> reporters, Batch mean, ConstBatch rows) {
    weighted_mean(vectors, reporters, mean,
                  [&](std::size_t place, const Target& target) { vectors.add_rows(rows.row(place), target); });
}

void Codec::decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                        Batch mean) const {
    weighted_mean(step.backend.vectors(), reporters, mean,
                  [&](std::size_t place, const Target& target) { decode(step, packets.rows(place, 1), target); });
}

}  // namespace gradwire
