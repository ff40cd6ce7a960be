#pragma once

#include "core/round/flows/shared_flow.h"
#include "core/round/parts.h"

namespace gradwire {

/// Parameter servers, or a ring, with a flow for each fragment of the weights. docs/network.md has the formulas.
class SharedWire final : public Wire {
public:
    explicit SharedWire(const RoundContext& context) : SharedWire(context, context.settings, {}) {}
    /// With `peers`, the machines are the servers that `settings` name.
    SharedWire(const RoundContext& context, const Settings& settings, std::optional<Peers> peers);

    void report(Tally& tally) const override;

private:
    void add_fragment(const Settings& settings, std::span<const Tensor> part);
    [[nodiscard]] double hidden_seconds(std::size_t round, double step_seconds) const;
    void report_errors(Group due, Metrics& metrics) const;

    NetworkModel network_;
    std::vector<const SharedFlow*> fragments_;
};

}  // namespace gradwire
