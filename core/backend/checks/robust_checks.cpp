#include <fmt/core.h>

#include <cmath>

#include "core/backend/checks/probe.h"
#include "core/base/support/lists.h"

namespace gradwire::checks {
namespace {

/// Of all senders, of some, and none.
std::vector<const Quorum*> quorums(Probe& probe, std::size_t senders) {
    const auto all = static_cast<std::uint32_t>(senders);
    const Rows<Quorum> held = probe.holding<Quorum>(3, {{all, all / 4}, {all - (all / 3), all / 5}, {0, 0}});
    return {held[0], held[1], held[2]};
}

/// Few different values, so that there are ties.
Rows<double> coarse_squares(Probe& probe, std::size_t count, std::size_t length) {
    const RandomStream random{.seed = length};
    return probe.holding(
        count, transformed(indices_below(count * length), [&](std::size_t i) { return 0.25 * (random.bits(i) % 23); }));
}

void finite_rows(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const Rows<std::uint64_t> overruns = probe.filled<std::uint64_t>(1, 1, 5);
    for (const std::size_t first_bad : {std::size_t{0}, senders}) {
        for (const std::size_t bad_every : {2U, 3U}) {
            std::vector<double> squares(senders, 1);
            for (std::size_t row = first_bad; row < senders; row += bad_every) {
                squares[row] = row % 4 == 0 ? NAN : INFINITY;
            }
            Quorum* quorum = probe.filled(1, 1, Quorum{9, 9}).data;
            robust.keep_finite(probe.floats(senders, n), probe.holding(1, squares), {senders / 2, senders / bad_every},
                               quorum, overruns);
            robust.spoil_without(quorum, probe.floats(1, n));
        }
    }
}

void trimmed_means(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const auto with_ties = [](float value, std::size_t index) {
        return index % 3 == 0 ? std::round(2 * value) : value;
    };
    const Batch rows = probe.floats(senders, n, with_ties);
    const Workspace workspace = probe.workspace(1, robust.trimming_workspace(senders));
    for (const Quorum* quorum : quorums(probe, senders)) {
        robust.trimmed_mean(rows, quorum, Trim::tolerated, probe.floats(1, n), workspace);
        robust.trimmed_mean(rows, quorum, Trim::minority, probe.floats(1, n), workspace);
    }
}

void nearest_rows(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const Batch rows = probe.floats(1, senders * n).split(senders);
    const PairSquares pairs{coarse_squares(probe, senders, senders)};
    const std::size_t some = std::min<std::size_t>(senders, 5);
    const Batch room = probe.floats(1, some * senders).split(some);
    probe.ignore_last();
    for (const Quorum* quorum : quorums(probe, senders)) {
        for (const Group part : {Group{0, some}, Group{senders - some, some}}) {
            robust.sum_nearest(pairs, quorum, part, probe.filled<double>(1, senders, 9));
            robust.mix_nearest(rows, pairs, quorum, part, room, probe.floats(1, senders * n).split(senders));
        }
    }
}

void weighted_sums(Probe& probe, std::size_t senders, std::size_t n) {
    RobustOps& robust = probe.backend().robust();
    const Rows<double> squares = coarse_squares(probe, 1, senders);
    for (const Quorum* quorum : quorums(probe, senders)) {
        robust.weigh_least(squares, quorum, false, probe.floats(1, senders));
        robust.weigh_least(squares, quorum, true, probe.floats(1, senders));
        robust.weigh_inversely(squares, quorum, 0.75, probe.floats(1, senders));
        const Batch weights = probe.floats(1, senders);
        const Batch rest = probe.floats(1, 1);
        robust.weigh_clipped_mean(squares, quorum, 1.5, weights, rest, probe.filled<std::uint64_t>(1, 1, 5));
    }
    const std::array<double, 5> lengths{9, NAN, 0, INFINITY, 2.25};
    const Rows<double> some_endless =
        probe.holding(1, transformed(indices_below(senders), [&](std::size_t row) { return lengths.at(row % 5); }));
    const Batch rows = probe.floats(senders, n, [&](float value, std::size_t index) {
        return std::isfinite(lengths.at(index / n % 5)) ? value : NAN;
    });
    const Batch weights = probe.floats(1, senders);
    robust.weigh_clipped(some_endless, 1.5, weights);
    robust.add_weighted(rows, weights, probe.floats(1, n));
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
    for (const Sides& s :
         {Sides{1, 1}, Sides{2, 33}, Sides{3, 9001}, Sides{8, 1025}, Sides{13, 31}, Sides{70, 65}, Sides{261, 3}}) {
        const std::string size = fmt::format("{} × {}", s[0], s[1]);
        const auto add = [&](const char* operations, double tolerance, auto* run) {
            checks.push_back({operations, size, tolerance, [=](Probe& probe) { run(probe, s[0], s[1]); }});
        };
        add("keep_finite, spoil_without", 0, finite_rows);
        add("trimmed_mean", 1e-6, trimmed_means);
        add("square_distances, mix_moments", 1e-5, distances_and_moments);
        add("sum_nearest, mix_nearest", 1e-6, nearest_rows);
        add("weigh_…, add_weighted", 1e-6, weighted_sums);
    }
}

}  // namespace gradwire::checks
