#pragma once

#include "core/backend/rows.h"
#include "core/base/settings/settings.h"
#include "core/base/support/tensor.h"

namespace gradwire {

/// When the fragments of the weights are exchanged: each after every method.sync_every rounds, in turn and at even
/// distances, and all after the last round. Without that key there is one fragment, and it goes in every round.
struct Rhythm {
    Rhythm(const Settings& settings, std::size_t last_round);

    /// The fragments that are sent in this round.
    [[nodiscard]] Group due(std::size_t round) const;
    /// Those whose result reaches the workers in it.
    [[nodiscard]] Group landing(std::size_t round) const {
        return round > overlap ? due(round - overlap) : Group{0, 0};
    }
    /// The first round from this one on in which any is sent.
    [[nodiscard]] std::size_t next_exchange(std::size_t round) const;
    /// Of a fragment, in the rounds up to this one.
    [[nodiscard]] std::size_t exchanges(std::size_t fragment, std::size_t round) const;
    /// How much of those exchanges' time has passed while the workers went on, if each takes `exchange` and a round
    /// `step`.
    [[nodiscard]] double hidden_time(std::size_t fragment, std::size_t round, double exchange, double step) const;
    /// Whether a longer run would have done the same in the last round.
    [[nodiscard]] bool ends_in_step() const { return fragments == 1 && rounds % every == 0; }

    std::size_t every;
    std::size_t fragments;
    std::size_t overlap;
    std::size_t rounds;

private:
    /// Without the one that ends the run.
    [[nodiscard]] std::size_t turns(std::size_t fragment, std::size_t round) const;
    [[nodiscard]] std::size_t first_round(std::size_t fragment) const { return (fragment + 1) * every / fragments; }
};

/// Whether workers step on their own between exchanges, and send changes of their weights.
inline bool takes_local_steps(const Settings& settings) { return settings.has("method.sync_every"); }
/// For a replay.
void refuse_local_steps(const Settings& settings);

/// Runs of whole layers, as indices of tensors, that are as equal in size as can be. Fewer if there are fewer layers.
std::vector<Group> cut_into_fragments(const std::vector<Tensor>& tensors, std::size_t count);

}  // namespace gradwire
