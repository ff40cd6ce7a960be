#pragma once

#include <list>

#include "core/round/federated/downlink.h"
#include "core/round/federated/roster.h"
#include "core/round/federated/uplink.h"
#include "core/round/network/client_model.h"

namespace gradwire {

/// A vector that the server holds and the clients report on: the weights, SCAFFOLD's c, or batch norm's statistics.
struct Part {
    Uplink up;
    Downlink down;
};

/// The bytes and the modelled time of federated rounds, which decide who reports before the deadline.
class Accounts {
public:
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

    Accounts(const Settings& settings, const Roster& roster, double flops_per_example, RunMemory& memory);
    Accounts(const Accounts&) = delete;
    Accounts& operator=(const Accounts&) = delete;
    ~Accounts() = default;

    /// Takes the memory that depends on the number of parts.
    void open(std::size_t parts, RunMemory& memory);

    /// Counts a round whose members have sent, and returns those that are in time, weighted by their examples.
    std::vector<Reporter> settle(const Cohort& cohort, const std::list<Part>& parts);
    /// After every part has been updated.
    void record_update(const std::list<Part>& parts);

    [[nodiscard]] const Totals& totals() const { return totals_; }
    [[nodiscard]] std::optional<WireLoad> wire_load() const {
        return model_.wire_load(totals_.seconds.wire, totals_.bytes_up + totals_.bytes_down);
    }

private:
    [[nodiscard]] ClientLoad download(std::uint32_t client, const std::list<Part>& parts) const;
    [[nodiscard]] ClientLoad join_round(std::uint32_t client, const std::list<Part>& parts) const;
    void mark_current(std::uint32_t client);
    std::vector<ClientLoad> loads_of(const std::vector<std::uint32_t>& members, const std::list<Part>& parts);

    const Roster& roster_;
    ClientModel model_;
    double flops_per_example_;
    bool keeps_replies_;
    Totals totals_;
    std::vector<std::uint64_t> held_;  // Per client: 1 + the updates that its copy has; 0 without one.
    // If the server keeps its replies: their bytes so far, per part, and what those were at each client's copy.
    std::vector<double> replied_;
    std::vector<double> replied_at_copy_;  // [clients, parts]
};

}  // namespace gradwire
