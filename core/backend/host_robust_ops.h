#pragma once

#include "core/backend/robust_ops.h"
#include "core/backend/vector_ops.h"

namespace gradwire {

/// The decisions of robust rules, which do not differ between host backends.
class HostRobustOps : public RobustOps {
public:
    explicit HostRobustOps(VectorOps& vectors) : vectors_(vectors) {}

    void keep_finite(Batch rows, Rows<const double> squares, const Threat& threat, Quorum* quorum,
                     Rows<std::uint64_t> overruns) final;
    void spoil_without(const Quorum* quorum, Batch values) final;
    void sum_nearest(PairSquares pairs, const Quorum* quorum, Group part, Rows<double> scores) final;
    void mix_nearest(ConstBatch rows, PairSquares pairs, const Quorum* quorum, Group part, Batch room,
                     Batch mixed) final;
    void weigh_least(Rows<const double> scores, const Quorum* quorum, bool several, Batch weights) final;
    void weigh_inversely(Rows<const double> squares, const Quorum* quorum, double floor, Batch weights) final;
    void weigh_clipped(Rows<const double> squares, double radius, Batch weights) final;
    void weigh_clipped_mean(Rows<const double> squares, const Quorum* quorum, double radius, Batch weights, Batch rest,
                            Rows<std::uint64_t> clipped) final;
    void add_weighted(ConstBatch rows, ConstBatch weights, Batch sum) final;

private:
    VectorOps& vectors_;
};

}  // namespace gradwire
