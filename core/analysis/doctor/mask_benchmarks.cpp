#include <fmt/core.h>

#include "core/analysis/doctor/doctor.h"
#include "core/base/support/text.h"
#include "core/methods/link/channel.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {
namespace {

std::vector<std::string> mask_row(Backend& backend, std::size_t m, std::size_t length, double seconds) {
    constexpr std::size_t clients = 5;
    const Experiment experiment =
        parse_experiment(fmt::format("aggregation = {{ scheme = 'matrix-mask', matrix_size = {} }}", m), "doctor.toml");
    RunMemory memory(backend);
    const std::vector<Channel> channels =
        make_sender_channels(experiment.setups.front().settings, {{"model", {length}, 0}}, memory, clients);
    const Channel& channel = channels.front();
    const Batch values = memory.scratch(clients, length);
    const Step step{backend, {0, clients}, {1, Purpose::codec, 1}, memory.scratch<std::uint64_t>(clients, 1)};
    channel.codec->before_round(step, std::vector<float>(clients, 1));
    const Batch matrix = memory.scratch(1, 3 * m * m);
    const Gemm product{.m = length / m,
                       .n = 3 * m,
                       .k = m,
                       .a = values,
                       .b = matrix.repeated(clients),
                       .c = channel.packets.floats(0, 3 * length)};
    for (const Batch rows : {values, matrix}) {
        backend.vectors().add_normal(rows, 1, {});
    }
    const double bare = seconds_per_call(backend, 1, seconds, [&] { backend.vectors().gemm(product); });
    const double masking =
        seconds_per_call(backend, 1, seconds, [&] { channel.codec->encode(step, values, channel.packets); });
    return {fmt::format("matrix-mask encode, m = {}", m), seconds_text(masking),
            fmt::format("{:.0f} GFLOP/s", 6e-9 * static_cast<double>(clients * length * m) / masking),
            fmt::format("{:.0f}%", 100 * bare / masking)};
}

}  // namespace

TextTable time_masking(Backend& backend, checks::Depth depth, const StopFlag& stop) {
    const bool is_full = depth == checks::Depth::full;
    TextTable table{{{"masking"}, {"time", true}, {"speed", true}, {"of a bare product", true}}};
    for (const std::size_t m : is_full ? std::vector<std::size_t>{100, 1000} : std::vector<std::size_t>{10}) {
        if (!stop) {
            table.rows.push_back(mask_row(backend, m, is_full ? 1'000'000 : 10'000, is_full ? 0.5 : 0.01));
        }
    }
    return table;
}

}  // namespace gradwire
