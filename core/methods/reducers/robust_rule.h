#pragma once

#include "core/methods/reducers/reducer.h"

namespace gradwire {

/// A reducer that sees each sender's decoded update of all tensors as one vector, unweighted. Updates that are not
/// finite are left out, unless they are half or more: then the aggregate is NaN. The backend decides all that depends
/// on the updates, so that the host never waits for it.
class RobustRule : public Reducer {
public:
    explicit RobustRule(const Context& context, bool compares_pairs = false);

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const final;
    [[nodiscard]] bool takes_first_exchanges() const final { return false; }
    [[nodiscard]] Work work(std::size_t senders) const final;

    void report(Metrics& metrics) const override;

    /// Makes a rule known as a part and as a value of aggregation.rule, with the options that all rules have.
    static bool add(Method method, RegisteredPart<Reducer>::Factory* factory);
    /// The first option of a rule that uses f itself.
    static Option tolerance_option();

protected:
    /// Of the updates, those of the quorum count, and the rest are 0. `weights` is room for one of each.
    virtual void combine(ConstBatch updates, const Quorum* quorum, Batch weights, Batch aggregate) const = 0;
    /// Per sender and value.
    [[nodiscard]] virtual Work work_per_value(double senders) const = 0;

    /// For a rule that compares pairs.
    [[nodiscard]] PairSquares pair_squares(ConstBatch updates) const;
    /// The squared distance of each update, until the next call.
    [[nodiscard]] Rows<const double> squares_from(ConstBatch point, ConstBatch updates) const;
    /// Calls `work` for parts of the senders, with a chance to stop before each.
    void in_parts(std::size_t senders, std::size_t at_once, FunctionRef<void(Group)> work) const;
    /// Of work on all pairs, the senders in such a part.
    [[nodiscard]] std::size_t rows_at_once() const { return backend_.is_gpu() ? 1024 : 64; }
    /// [1, 1], in checkpoints under `name`.
    static Rows<std::uint64_t> kept_counter(RunMemory& memory, const std::string& name);

    Backend& backend_;

private:
    [[nodiscard]] Threat threat_among(std::span<const Reporter> reporters) const;
    [[nodiscard]] Batch mix(ConstBatch updates) const;

    Grace& grace_;
    std::optional<std::size_t> tolerated_;
    std::size_t attackers_;
    std::size_t population_;
    Batch updates_;
    Rows<double> squares_;  // [1, senders], like the weights.
    Batch weights_;
    Quorum* quorum_;
    Rows<std::uint64_t> overrun_rounds_;
    Rows<double> pairs_;  // [senders, senders]
    Batch mixed_;
    Batch mixing_;  // [senders of a part, senders]
};

/// The description of any reducer that aggregation.rule picks, and that takes no mean.
Part rule_part(const std::string& name);

}  // namespace gradwire
