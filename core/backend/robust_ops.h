#pragma once

#include "core/backend/rows.h"

namespace gradwire {

/// How many values a mean leaves out at either end.
enum class Trim : std::uint8_t { tolerated, minority };

/// How many of a round's updates enter a rule. It lies in the backend's memory, so that the host need not learn it.
/// An operation that is given one works on the first `count` rows, and gives the others no weight.
struct Quorum {
    std::uint32_t count = 0;      ///< 0 if the round has no quorum.
    std::uint32_t tolerated = 0;  ///< f: so many of them may be bad.

    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t trusted() const { return count - tolerated; }
    /// The most that are fewer than half.
    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t minority() const { return count == 0 ? 0 : (count - 1) / 2; }
    [[nodiscard]] GRADWIRE_PORTABLE std::uint32_t trimmed(Trim trim) const {
        return trim == Trim::minority ? minority() : tolerated;
    }
};

/// What the host knows of a round's bad updates.
struct Threat {
    std::size_t attacking = 0;
    std::size_t tolerated = 0;  ///< If the quorum is large enough.

    [[nodiscard]] GRADWIRE_PORTABLE Quorum quorum(std::size_t senders, std::uint32_t finite) const {
        Quorum found{2 * std::size_t{finite} > senders ? finite : 0};
        found.tolerated = tolerated < found.minority() ? static_cast<std::uint32_t>(tolerated) : found.minority();
        return found;
    }
    /// Those who were left out are taken for attackers.
    [[nodiscard]] GRADWIRE_PORTABLE bool overruns(std::size_t senders, const Quorum& found) const {
        return found.count != 0 && attacking > found.tolerated + senders - found.count;
    }
};

/// The squared distances among rows. Only the diagonal and what lies above it are read.
struct PairSquares {
    Rows<const double> upper;

    GRADWIRE_PORTABLE double operator()(std::size_t i, std::size_t j) const {
        return i < j ? upper[i][j] : upper[j][i];
    }
};

/// What robust rules, attacks and private sums compute across the senders' updates, one in each row. Views of a number
/// for each sender, such as `squares`, `scores` and `weights`, are [1, senders]. Ties go to the lower index.
class RobustOps {
public:
    virtual ~RobustOps() = default;

    /// The rows whose squared lengths are finite make the quorum, if they are more than half. They move to the front in
    /// their order, and the rest become 0. overruns[0][0] += Threat::overruns().
    virtual void keep_finite(Batch rows, Rows<const double> squares, const Threat& threat, Quorum* quorum,
                             Rows<std::uint64_t> overruns) = 0;
    /// Makes them NaN if there is no quorum.
    virtual void spoil_without(const Quorum* quorum, Batch values) = 0;

    /// The bytes of the one row that trimmed_mean() needs.
    [[nodiscard]] virtual std::size_t trimming_workspace(std::size_t /*senders*/) const { return 0; }
    /// Of each column, without its least and its greatest values.
    virtual void trimmed_mean(ConstBatch rows, const Quorum* quorum, Trim trim, Batch mean, Workspace workspace) = 0;
    /// squares[i][j] = ‖a[i] − b[j]‖², from the differences, so that near rows lose no digits.
    virtual void square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) = 0;
    /// out = a·mean + b·unbiased deviation, of each column of the chosen rows. One row has the deviation 0.
    virtual void mix_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) = 0;

    // Of these two, a call does the senders in `part`. A sender's nearest are as many as are trusted, itself among
    // them.
    /// The sum of the squares to each one's nearest; 0 beyond the quorum.
    virtual void sum_nearest(PairSquares pairs, const Quorum* quorum, Group part, Rows<double> scores) = 0;
    /// The mean of each one's nearest rows; 0 beyond the quorum. `room` is [part.count, senders]. No view has gaps.
    virtual void mix_nearest(ConstBatch rows, PairSquares pairs, const Quorum* quorum, Group part, Batch room,
                             Batch mixed) = 0;

    /// Equal shares of 1 for the least scores: as many as are trusted if `several`, else one.
    virtual void weigh_least(Rows<const double> scores, const Quorum* quorum, bool several, Batch weights) = 0;
    /// Shares of 1 in proportion to 1/max(distance, floor).
    virtual void weigh_inversely(Rows<const double> squares, const Quorum* quorum, double floor, Batch weights) = 0;
    /// min(1, radius/length), or 0 for a length that is not finite.
    virtual void weigh_clipped(Rows<const double> squares, double radius, Batch weights) = 0;
    /// Those weights over the quorum's count. rest[0][0] = 1 − their sum, and clipped[0][0] += the lengths above
    /// `radius`.
    virtual void weigh_clipped_mean(Rows<const double> squares, const Quorum* quorum, double radius, Batch weights,
                                    Batch rest, Rows<std::uint64_t> clipped) = 0;
    /// sum += Σ weights[0][i]·rows[i], in order. A row of the weight 0 is not read.
    virtual void add_weighted(ConstBatch rows, ConstBatch weights, Batch sum) = 0;
};

}  // namespace gradwire
