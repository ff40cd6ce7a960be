#pragma once

#include <optional>

#include "core/round/exchange/leakage_meter.h"
#include "core/round/exchange/machine_rows.h"
#include "core/round/exchange/phase_clock.h"
#include "core/round/exchange/route_load.h"
#include "core/round/ranks/courier.h"

namespace gradwire {

/// Fills the gradients of a group of workers, which are [group, all weights].
using LocalWork = FunctionRef<void(Group, Batch)>;

/// Given gradients lie in Exchange::gradients() before a round. Computed ones need no row for each worker.
enum class GradientSource : std::uint8_t { given, computed };

/// Of one sender and one tensor.
struct CodecSeconds {
    double encode = 0;  ///< With error feedback.
    double decode = 0;  ///< One packet.
    double add = 0;     ///< Each further packet of a sum.
};

/// What follows the local work in a round: encode → wire → decode and aggregate → update.
///
/// The workers of a machine first average their gradients; the machine then acts as one sender. The topology
/// decides which packets count, but never changes the arithmetic.
class Exchange {
public:
    struct Round {
        ConstBatch weights;
        float carry = 1;    ///< η[t−1]/η[t]
        bool keep = false;  ///< Given gradients are used, and wanted() holds afterwards.
        /// The step that everyone takes with aggregate(), so that it can share a pass with the decoding.
        OptimizerStep update;
    };

    Exchange(const Settings& settings, const std::vector<Tensor>& tensors, const NetworkModel& network,
             std::size_t workers, std::uint64_t seed, RunMemory& memory, Courier& courier = Courier::none(),
             GradientSource source = GradientSource::given);

    /// What must come before a round, because it waits or allocates.
    void before_round(std::size_t round) { link_.prepare(round, equal_weights_); }
    void run(const Round& round, LocalWork local_work);
    /// After a round with `keep`.
    void measure_leakage() const { leakage_.measure(link_, machine_rows_.first(), 0); }
    /// After that.
    void inspect(Inspection& inspection) const { leakage_.inspect(link_, machine_rows_.first(), 0, inspection); }
    /// Whether a round waits for the backend, and so cannot be handed over whole.
    [[nodiscard]] bool waits() const;
    /// Adds the leakage and the codecs' own metrics.
    void report(std::map<std::string, double>& metrics) const;

    /// [workers, all weights], if they are given.
    [[nodiscard]] Batch gradients() const { return local_channels_.empty() ? machine_rows_.all() : worker_gradients_; }
    /// What the machines wanted to send, before error feedback.
    [[nodiscard]] const MachineRows& wanted() const { return machine_rows_; }
    [[nodiscard]] std::size_t machine_count() const { return machines_; }
    /// [1, all weights]: the mean as everyone decoded it.
    [[nodiscard]] ConstBatch aggregate() const { return aggregate_; }

    [[nodiscard]] bool is_lossless() const;
    [[nodiscard]] const Senders& machines() const { return link_.senders(); }
    [[nodiscard]] const Senders& server() const { return server_sender_; }
    [[nodiscard]] Traffic traffic() const;
    [[nodiscard]] std::uint64_t overflows() const { return link_.overflows(); }
    /// Of the first `rounds` rounds, without compute.
    [[nodiscard]] Load load(std::size_t rounds) const;
    PhaseClock& clock() { return clock_; }
    [[nodiscard]] Courier& courier() const { return courier_; }
    /// After a round with `keep`: gives the leader every machine's wanted() and state.
    void collect() const { courier_.collect(machine_rows_.all()); }
    /// Measures the codec of a lone tensor on this backend. It spoils the state, so it comes after the last round.
    [[nodiscard]] CodecSeconds time_codec(ConstBatch weights) const;

private:
    /// A channel with its way back.
    struct Route {
        const Channel& channel;
        Reply reply_kind;
        Packets reply;
    };

    enum Counter : std::uint8_t { summable, gathered, replies, intra, counters };

    std::vector<Route> make_routes(const std::vector<Channel>& channels, RunMemory& memory) const;
    [[nodiscard]] const std::vector<Route>& routes() const { return link_.is_early() ? early_routes_ : routes_; }

    /// Each rank counts what it has encoded itself.
    void count(const Packets& packets, Counter counter) const;
    void count_round();

    void gather_locally(const Round& round, LocalWork local_work);
    void average_locally(Group machines, Batch means) const;
    void average_packets(const Packets& packets, const CodecTraits::Linear& linear, const Packets& mean) const;
    void join_proposals() const;
    [[nodiscard]] bool fuses_update() const;
    void serve(const Route& route, float carry, const OptimizerStep* update) const;
    void follow_estimate(const Channel& channel) const;

    // exchange_ranks.cpp
    /// What a ring averages: into `mean` if that is a packet, and else into the channel's part of the aggregate.
    struct Reduction {
        Courier::Sliced sliced;
        const Channel* channel;
        Packets mean;
    };
    void average_proposals_around() const;
    void serve_over_ranks(float carry) const;
    void reduce_around(const std::vector<Reduction>& reductions) const;
    void accept_reply(const Route& route) const;

    [[nodiscard]] Load round_load(const std::vector<Route>& routes) const;

    Backend& backend_;
    Courier& courier_;
    std::size_t workers_;
    std::size_t machines_;
    std::size_t length_;
    bool is_ring_;
    bool two_way_;
    Link link_;
    std::vector<Route> routes_;
    std::vector<Route> early_routes_;      // Uncompressed, before start_round.
    std::vector<Channel> local_channels_;  // Inside machines that hold several workers.
    Senders server_sender_;
    MachineRows machine_rows_;
    Batch worker_gradients_;  // With local channels: a row for each worker if they are given, else for each slot.
    Batch aggregate_;
    Batch mean_estimate_;  // EF21's mean of h.
    Rows<std::uint64_t> byte_counts_;
    PhaseClock clock_;
    LeakageMeter leakage_;
    std::vector<float> equal_weights_;
    std::vector<Reporter> everyone_;
    std::array<double, 2> protocol_bytes_{};  // Up and down, of all machines.
};

}  // namespace gradwire
