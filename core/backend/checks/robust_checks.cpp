#include <fmt/core.h>

#include <cmath>

#include "core/backend/checks/probe.h"

namespace gradwire::checks {
namespace {

void trimmed_means(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const auto with_ties = [](float value, std::size_t index) {
        return index % 3 == 0 ? std::round(2 * value) : value;
    };
    const Batch rows = probe.floats(senders, n, with_ties);
    const Workspace workspace = probe.workspace(1, robust.trimming_workspace(senders));
    for (const std::size_t trim : {senders / 4, (senders - 1) / 2}) {
        robust.trimmed_mean(rows, trim, probe.floats(1, n), workspace);
    }
}

void distances_and_moments(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const Batch rows = probe.floats(senders, n);
    const std::size_t some = std::min<std::size_t>(senders, 5);
    robust.square_distances(rows.rows(0, some), rows, probe.filled<double>(some, senders, 9));
    const auto last = static_cast<std::uint32_t>(senders - 1);
    robust.mix_moments(rows, probe.holding<std::uint32_t>(1, {last, 0, last / 2}), 1, 1.5F, probe.floats(1, n));
    robust.mix_moments(rows, probe.holding<std::uint32_t>(1, {last}), -2, 1, probe.floats(1, n));
}

}  // namespace

void add_robust_checks(std::vector<Check>& checks) {
    using Sides = std::array<std::size_t, 2>;
    for (const Sides& s : {Sides{1, 1}, Sides{2, 33}, Sides{3, 9001}, Sides{8, 1025}, Sides{13, 31}, Sides{70, 65}}) {
        const std::string size = fmt::format("{} × {}", s[0], s[1]);
        checks.push_back({"trimmed_mean", size, 1e-6, [=](Probe& p) { trimmed_means(p, s[0], s[1]); }});
        checks.push_back(
            {"square_distances, mix_moments", size, 1e-5, [=](Probe& p) { distances_and_moments(p, s[0], s[1]); }});
    }
}

}  // namespace gradwire::checks
