#pragma once

#include "core/methods/attacks/attack.h"
#include "core/round/context.h"

namespace gradwire {

/// The last machines of a run, if they forge what they send on a flow.
class Attackers {
public:
    Attackers(const RoundContext& run, const Recipe& parts);

    [[nodiscard]] bool exist() const { return first_ < run_.roster.machines(); }
    /// Calls `work` for the runs of those places whose machines are honest, or else attack.
    void for_each_run(const Turn& turn, Group places, bool are_honest, FunctionRef<void(Group)> work) const;
    /// Fills the attackers' rows from the others'. Alone in a round, they send zeros.
    void forge(const Turn& turn, Batch updates) const;

private:
    const RoundContext& run_;
    std::unique_ptr<Attack> attack_;
    std::size_t first_;
    Rows<std::uint32_t> honest_;  // [1, seats]
};

}  // namespace gradwire
