#pragma once

#include "core/methods/link/channel.h"
#include "core/methods/part.h"

namespace gradwire {

/// One tensor of a group of senders, on its way to the codec.
struct Sending {
    const Step& step;
    const Channel& channel;
    ConstBatch weights;  ///< [1, all weights]
    float carry = 1;     ///< η[t−1]/η[t]
    float schedule = 1;  ///< η[t] over optimizer.learning_rate.

    /// The group's part of a buffer that has the whole model for each sender, or for each slot.
    [[nodiscard]] Batch own(Batch all) const { return channel.part(step.senders.own(all)); }
    [[nodiscard]] Batch borrow(Batch scratch) const { return channel.part(step.senders.borrow(scratch)); }
    /// The group's part of `all` += weight·what its packets decode to.
    void add_decoded(const Packets& packets, float weight, Batch all) const {
        channel.codec->decode(step, packets, Target::add(own(all), weight));
    }
};

/// What senders do to an update before the codec. It may keep state for each, and sees their packets.
class Stage {
public:
    using Kind = Stage;
    static constexpr Role role = Role::stage;

    struct Context {
        const Settings& settings;
        const std::string& name;  ///< Of the senders, in checkpoints.
        RunMemory& memory;
        std::size_t senders;
        std::size_t length;
        Holding holding;  ///< by_sender if each row stays with one sender; alike if rows change hands between rounds.

        [[nodiscard]] Batch state(const std::string& what) const {
            return memory.state(name + '.' + what, senders, length, holding);
        }
        [[nodiscard]] Batch scratch() const { return memory.scratch(memory.slot_count(senders), length); }
    };
    struct Traits {
        bool decodes = false;   ///< It reads its packets, and so acts only on tensors that lose something.
        bool is_fused = false;  ///< shape() says all that it does, so a codec may do that in its own pass.
        Batch residuals;        ///< What each sender still owes.
        Batch estimates;        ///< Each sender's update as the receiver can know it.
    };

    virtual ~Stage() = default;

    [[nodiscard]] virtual Traits traits() const = 0;
    /// The chance that a round travels uncompressed, where compressed ones have that share of its bytes. If it is not
    /// 0, the first round does.
    [[nodiscard]] virtual double chance_of_whole(double /*share*/) const { return 0; }
    /// As alter(), before it, and with all tensors at once.
    virtual void alter_all(const Step& /*step*/, Batch /*update*/) const {}
    /// Changes the update itself, before all else and once in a round. The meters see it as changed.
    virtual void alter(const Sending& /*sending*/, Batch /*update*/) const {}
    /// Adds its terms to the one pass that forms the update.
    virtual void shape(const Sending& /*sending*/, Update& /*update*/) const {}
    /// What goes on in place of `values`.
    [[nodiscard]] virtual ConstBatch offer(const Sending& /*sending*/, ConstBatch values) const { return values; }
    virtual void settle(const Sending& /*sending*/, const Packets& /*packets*/) const {}
    /// The receiver's half, if everyone sends in every round: from the mean of the packets to the aggregate.
    virtual void restore(VectorOps& /*vectors*/, const Channel& /*channel*/, Batch /*mean*/) const {}
    /// What the optimizer takes in place of the aggregate, once in a round. The meters do not see it.
    [[nodiscard]] virtual ConstBatch steer(const Step& /*step*/, ConstBatch aggregate) const { return aggregate; }
};

}  // namespace gradwire
