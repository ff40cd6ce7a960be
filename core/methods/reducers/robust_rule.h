#pragma once

#include "core/methods/reducers/reducer.h"

namespace gradwire {

/// A reducer that sees each sender's decoded update of all tensors as one vector, unweighted. Updates that are not
/// finite are left out, unless they are half or more: then the aggregate is NaN.
class RobustRule : public Reducer {
public:
    explicit RobustRule(const Context& context);

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const final;
    [[nodiscard]] bool takes_first_exchanges() const final { return false; }
    [[nodiscard]] Work work(std::size_t senders) const final;

    void report(Metrics& metrics) const override;

    /// Makes a rule known as a part and as a value of aggregation.rule, with the options that all rules have.
    static bool add(Method method, RegisteredPart<Reducer>::Factory* factory);
    /// The first option of a rule that uses f itself.
    static Option tolerance_option();

protected:
    /// Twice `tolerated` is less than the number of updates.
    virtual void combine(ConstBatch updates, std::size_t tolerated, Batch aggregate) const = 0;
    /// Per sender and value.
    [[nodiscard]] virtual Work work_per_value(double senders) const = 0;

    /// Of all pairs, row by row.
    [[nodiscard]] std::vector<double> square_distances(ConstBatch updates) const;
    [[nodiscard]] std::vector<double> distances_from(ConstBatch point, ConstBatch updates) const;
    /// into += Σ weights[i]·updates[i]
    void add_weighted(ConstBatch updates, std::span<const double> weights, Batch into) const;

    Backend& backend_;

private:
    /// Returns those that are finite.
    [[nodiscard]] Batch reveal(const Link& link, std::span<const Reporter> reporters) const;
    [[nodiscard]] Batch mix(ConstBatch updates, std::size_t tolerated) const;

    Grace& grace_;
    std::optional<std::size_t> tolerated_;
    std::size_t attackers_;
    std::size_t population_;
    Batch updates_;
    Batch mixed_;
    Batch mixing_;  // [senders, senders]
    Rows<double> squares_;
    mutable std::uint64_t overrun_rounds_ = 0;
};

/// The description of any reducer that aggregation.rule picks, and that takes no mean.
Part rule_part(const std::string& name);

/// The indices of the `count` least values; of equal ones, the first.
std::vector<std::size_t> least_of(std::span<const double> values, std::size_t count);

}  // namespace gradwire
