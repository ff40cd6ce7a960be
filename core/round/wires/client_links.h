#pragma once

#include "core/round/flows/served_flow.h"
#include "core/round/network/client_model.h"
#include "core/round/parts.h"
#include "core/round/wires/packet_lengths.h"

namespace gradwire {

/// The bytes and the modelled time of federated rounds, which decide who reports before the deadline. Where
/// nothing waits for them, a round may be counted long after it has ended.
class ClientLinks : public Wire {
public:
    explicit ClientLinks(const RoundContext& context);

    VectorFlow& add(const VectorFlow::Setup& setup) final;
    void complete() override;
    void admit(Turn& turn) override;
    void settle(Turn& turn) override;
    void close(const Turn& turn) override;
    void catch_up() final { lengths_->deliver(); }
    void report(Tally& tally) const override;
    [[nodiscard]] std::uint64_t examples() const override { return totals_.examples; }
    [[nodiscard]] std::vector<Trip> trips() const final { return trips_; }

    /// For Part::check.
    static void check(const Settings& settings);

protected:
    /// Checkpoints hold this as it lies in memory, so its layout must not change.
    struct Totals {
        double bytes_up = 0;
        double bytes_down = 0;
        PhaseSeconds seconds;
        std::uint64_t updates = 0;    ///< Rounds in which anyone reported.
        std::uint64_t reporting = 0;  ///< In the last round.
        std::uint64_t dropouts = 0;
        std::uint64_t late = 0;
        std::uint64_t examples = 0;
        double reply_bytes = 0;  ///< Of the last update.
        Work reply_work;
    };

    /// The bytes in a round's packets.
    struct Sent {
        std::span<const double> by_member;
        double inside;  ///< By the first worker, to its machine.
    };

    /// On the leader: adds the round to the totals. The trips then tell who was late.
    virtual void count_round(const Turn& turn, const Sent& sent);
    /// Whether the wire time is that of the server's link alone, so that it can be worked out for another network.
    [[nodiscard]] virtual bool has_wire_load() const { return true; }

    /// What even a machine that later drops out does.
    [[nodiscard]] ClientLoad join_round(std::uint32_t machine) const;
    void mark_current(std::uint32_t machine);
    /// A machine's workers compute side by side.
    void add_training(std::size_t worker, ClientLoad& load) const;
    /// With that many bytes in its packets.
    void add_sending(double bytes, ClientLoad& load) const;
    [[nodiscard]] double most_bytes_sent() const;
    /// The server's, for that many reports.
    [[nodiscard]] Work serving(std::size_t reports) const;

    ClientModel model_;
    Totals totals_;
    std::vector<Trip> trips_;

private:
    [[nodiscard]] std::size_t clients(const std::vector<std::uint32_t>& machines) const;
    [[nodiscard]] ClientLoad download(std::uint32_t machine) const;
    std::vector<ClientLoad> loads_of(const Turn& turn, const Sent& sent);
    void count_update(std::size_t reporters, std::span<const double> reply_bytes);
    /// Whether the flows will tell the same of themselves in later rounds, so that this one can be counted then.
    [[nodiscard]] bool is_steady() const;

    bool keeps_replies_;
    std::vector<ServedFlow*> served_;
    std::unique_ptr<PacketLengths> lengths_;
    std::uint64_t uncounted_updates_ = 0;
    double bytes_inside_ = 0;
    std::vector<std::uint64_t> held_;  // Per machine: 1 + the updates that its copy has; 0 without one.
    // If the server keeps its replies: their bytes so far, per flow, and what those were at each machine's copy.
    std::vector<double> replied_;
    std::vector<double> replied_at_copy_;  // [machines, flows]
};

}  // namespace gradwire
