#pragma once

#include "core/methods/optimizers/step_guard.h"
#include "core/round/flows/attackers.h"
#include "core/round/flows/flow.h"
#include "core/round/flows/outbox.h"
#include "core/round/meters/meters.h"

namespace gradwire {

/// A dense vector's way up, in any mode: outbox → stages → codec → reducer. Its kinds differ in the way back.
class VectorFlow : public Flow {
public:
    struct Setup {
        std::string name;
        std::vector<Tensor> tensors;
        Batch shared;  ///< [1, length]: what the aggregate moves. Empty if that lies elsewhere.
        Settings settings;
        Recipe parts;  ///< Its stages and reducer, and an optimizer unless the local work moves it.
        Recipe reply_stages = feedback_stages(parts);
        std::size_t fragment = 0;
    };

    void begin(const Turn& /*turn*/) override { link_.open(); }
    virtual void send(const Turn& turn, Group machines) const;
    /// Whether add_up() must follow each of this round's waves of machines.
    [[nodiscard]] bool needs_waves() const { return outbox_.needs_waves() || link_.needs_waves(); }
    void add_up(Group wave) const;
    void carry(const Turn& turn) override;

    /// [1, length]: what the workers start from.
    [[nodiscard]] virtual ConstBatch received() const { return shared_; }
    /// [1, length], after reduce().
    [[nodiscard]] ConstBatch aggregate() const { return aggregate_; }
    /// Has `move` change the vector, by about `rate` times the aggregate.
    virtual void update(const Turn& /*turn*/, float /*rate*/, FunctionRef<void(Batch)> move) { move(shared_); }
    /// From the places of this rank's reporters to their clients' rows.
    [[nodiscard]] std::vector<RowMove> to_own_clients(std::span<const Reporter> reporters, float weight = 1) const;
    /// Adds what the members' packets decode to. The moves have the weight 1.
    void add_decoded(std::span<const RowMove> moves, Batch into) const;

    [[nodiscard]] const std::vector<Tensor>& tensors() const { return tensors_; }
    [[nodiscard]] const Reducer& reducer() const { return *reducer_; }
    [[nodiscard]] const Link& link() const { return link_; }
    [[nodiscard]] const Outbox& outbox() const { return outbox_; }
    [[nodiscard]] virtual Recovery recovery() const = 0;
    /// Adds its errors, leakage and overflows, and the codecs' own metrics.
    virtual void report(Metrics& metrics) const;
    void report_all_but_errors(Metrics& metrics) const;
    /// After a measured round.
    void inspect(Inspection& inspection) const;

protected:
    /// What a kind of flow reads again after its machines have sent.
    enum class Needs : std::uint8_t { sums, all_packets, all_rows };

    VectorFlow(const RoundContext& context, const Setup& setup, Link::Setup link, Needs needs, bool is_metered);

    /// Whether the machines' rows are encoded only after a first exchange.
    [[nodiscard]] bool rows_wait() const { return link_.proposes() && link_.senders().traits().residuals.length == 0; }
    /// For a codec with a first exchange: the proposals are joined, and the machines then write their packets.
    void agree(const Turn& turn, std::span<const Reporter> reporters) const;
    virtual void join_proposals(std::span<const Reporter> reporters) const;
    /// Makes one packet from the floats in the reporters'.
    virtual void average(std::span<const Reporter> reporters, const Packets& packets, const CodecTraits::Linear& linear,
                         const Packets& mean) const = 0;
    /// The optimizer's step with the aggregate, unless that has more to it than may_fuse_step() allows.
    [[nodiscard]] OptimizerStep step_on(const Turn& turn, Batch weights) const;
    [[nodiscard]] bool may_fuse_step() const { return optimizer_ && optimizer_->may_fuse() && !guard_.acts(); }
    void take_step(const Turn& turn, Batch weights) const;

    const RoundContext& run_;
    bool has_server_;
    Batch shared_;
    Batch aggregate_;
    std::unique_ptr<Reducer> reducer_;
    std::unique_ptr<Optimizer> optimizer_;
    float decay_;
    Attackers attackers_;
    Link link_;
    Outbox outbox_;
    Senders::Input input_;  ///< Of this round, without the gradients.
    std::optional<LeakageMeter> leakage_;
    std::optional<std::size_t> watched_;  ///< The place whose leakage is measured.

private:
    [[nodiscard]] Link::Setup completed(Link::Setup link, Needs needs) const;
    void for_each_member(const Turn& turn, FunctionRef<void(Group)> work) const {
        run_.courier.for_each_own(run_.memory, turn.members, 1, work);
    }
    [[nodiscard]] Senders::Input input_of(Group machines, bool is_forged = false) const {
        return {outbox_.of_machines(machines), input_.weights, input_.carry, input_.keep, input_.schedule, is_forged};
    }

    std::vector<Tensor> tensors_;
    StepGuard guard_;
    float late_decay_ = 0;
    Batch clipped_;  // The meters need the aggregate as it was.
};

}  // namespace gradwire
