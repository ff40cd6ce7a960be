#include "core/backend/host_robust_ops.h"

#include <cmath>

#include "core/backend/formulas.h"
#include "core/base/support/lists.h"

namespace gradwire {
namespace {

/// The indices of the `count` least values, in no order.
std::vector<std::size_t> least_of(std::span<const double> values, std::size_t count) {
    std::vector<std::size_t> order = indices_below(values.size());
    std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(count), {},
                             [&](std::size_t index) { return std::pair(values[index], index); });
    order.resize(count);
    return order;
}

std::vector<double> squares_from(std::size_t sender, PairSquares pairs, const Quorum& quorum) {
    return transformed(indices_below(quorum.count), [&](std::size_t other) { return pairs(sender, other); });
}

/// Those of the group that the quorum has.
Group within(const Quorum& quorum, Group part) {
    return {part.first, std::clamp<std::size_t>(quorum.count, part.first, part.first + part.count) - part.first};
}

}  // namespace

void HostRobustOps::keep_finite(Batch rows, Rows<const double> squares, const Threat& threat, Quorum* quorum,
                                Rows<std::uint64_t> overruns) {
    std::uint32_t finite = 0;
    for (std::size_t row = 0; row < rows.count; ++row) {
        if (std::isfinite(squares[0][row]) && finite++ != row) {
            vectors_.copy(rows.row(row), rows.row(finite - 1));
        }
    }
    *quorum = threat.quorum(rows.count, finite);
    overruns[0][0] += threat.overruns(rows.count, *quorum) ? 1U : 0U;
    vectors_.fill(rows.rows(quorum->count, rows.count - quorum->count), 0);
}

void HostRobustOps::spoil_without(const Quorum* quorum, Batch values) {
    if (quorum->count == 0) {
        vectors_.fill(values, NAN);
    }
}

void HostRobustOps::sum_nearest(PairSquares pairs, const Quorum* quorum, Group part, Rows<double> scores) {
    std::fill_n(scores[0] + part.first, part.count, 0.0);
    for (std::size_t sender = part.first; within(*quorum, part).holds(sender); ++sender) {
        std::vector<double> squares = squares_from(sender, pairs, *quorum);
        std::ranges::sort(squares);
        scores[0][sender] = sum_of(std::span(squares).first(quorum->trusted()), std::identity{});
    }
}

void HostRobustOps::mix_nearest(ConstBatch rows, PairSquares pairs, const Quorum* quorum, Group part, Batch room,
                                Batch mixed) {
    const Group kept = within(*quorum, part);
    vectors_.fill(mixed.rows(kept.first + kept.count, part.count - kept.count), 0);
    if (kept.count == 0) {
        return;
    }
    const Batch shares = room.reshaped(kept.count, quorum->count);
    vectors_.fill(shares.flat(), 0);
    for (std::size_t line = 0; line < kept.count; ++line) {
        for (const std::size_t near : least_of(squares_from(kept.first + line, pairs, *quorum), quorum->trusted())) {
            shares[line][near] = 1 / static_cast<float>(quorum->trusted());
        }
    }
    vectors_.gemm({kept.count, rows.length, quorum->count, shares.flat(), rows.rows(0, quorum->count).flat(),
                   kept.own(mixed).flat()});
}

void HostRobustOps::weigh_least(Rows<const double> scores, const Quorum* quorum, bool several, Batch weights) {
    const std::size_t taken = several ? quorum->trusted() : std::min(quorum->count, 1U);
    vectors_.fill(weights, 0);
    for (const std::size_t sender : least_of({scores[0], quorum->count}, taken)) {
        weights[0][sender] = static_cast<float>(1 / static_cast<double>(taken));
    }
}

void HostRobustOps::weigh_inversely(Rows<const double> squares, const Quorum* quorum, double floor, Batch weights) {
    const auto nearness = [=](double square) { return formulas::nearness(square, floor); };
    const std::span kept(squares[0], quorum->count);
    const double total = sum_of(kept, nearness);
    vectors_.fill(weights, 0);
    std::ranges::transform(kept, weights[0],
                           [&](double square) { return static_cast<float>(nearness(square) / total); });
}

void HostRobustOps::weigh_clipped(Rows<const double> squares, double radius, Batch weights) {
    std::ranges::transform(std::span(squares[0], weights.length), weights[0],
                           [=](double square) { return static_cast<float>(formulas::clip_factor(square, radius)); });
}

void HostRobustOps::weigh_clipped_mean(Rows<const double> squares, const Quorum* quorum, double radius, Batch weights,
                                       Batch rest, Rows<std::uint64_t> clipped) {
    vectors_.fill(weights, 0);
    double total = 0;
    for (std::size_t sender = 0; sender < quorum->count; ++sender) {
        const double weight = formulas::clip_factor(squares[0][sender], radius) / quorum->count;
        weights[0][sender] = static_cast<float>(weight);
        total += weight;
        clipped[0][0] += std::sqrt(squares[0][sender]) > radius ? 1U : 0U;
    }
    rest[0][0] = static_cast<float>(1 - total);
}

void HostRobustOps::add_weighted(ConstBatch rows, ConstBatch weights, Batch sum) {
    for (std::size_t row = 0; row < rows.count; ++row) {
        if (weights[0][row] != 0) {
            vectors_.add_rows(rows.row(row), Target::add(sum, weights[0][row]));
        }
    }
}

}  // namespace gradwire
