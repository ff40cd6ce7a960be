#pragma once

#include "core/round/parts.h"

namespace gradwire {

/// What all local work of sampled clients shares: their batches, losses and batch norm's statistics.
class ClientWork : public Local {
public:
    explicit ClientWork(const Context& context);

    void choose(Turn& turn) override;
    void finish(const Turn& turn) override;
    void gather_statistics(std::size_t round) override;
    void report(Tally& tally) override;

protected:
    /// Calls `work` for each of the round's batches, with the parts of the group that have one of the same size. It is
    /// to add the weights and room for the gradients, and to pass the batch to the task.
    void for_each_batch(const Turn& turn, Group workers, FunctionRef<void(LocalBatch&)> work) const;

    const RoundContext& run_;
    const Task& task_;
    const VectorFlow& weights_;

private:
    const Wire& wire_;
    VectorFlow* statistics_ = nullptr;
    Rows<std::uint32_t> cohort_;  // [1, seated workers]
    Rows<double> totals_;         // [seated workers, 2]
    std::uint64_t evaluated_examples_ = 0;
};

}  // namespace gradwire
