#pragma once

#include "core/models/metrics.h"
#include "core/round/network/network_model.h"
#include "core/round/tables/route.h"

namespace gradwire {

/// Adds up the packets of the embedding mode, and their modelled time. docs/embeddings.md has the formulas.
class Ledger : Immovable {
public:
    Ledger(const Settings& settings, const Cluster& cluster, RunMemory& memory);

    enum class Way : std::uint8_t { to_owner, from_owner };

    /// One all-to-all, or one pass through shared memory.
    void exchange(const std::vector<Parcel>& parcels, const RecordLayout& layout, Way way);
    /// The packets of one round go round a ring of all workers.
    void go_around(const Traffic& traffic, const Load& load);
    /// Of all workers together.
    void compute(double flops);
    /// What the busiest worker's optimizer reads and writes.
    void update(std::size_t bytes);
    void transfer(std::size_t to_device, std::size_t to_host);

    [[nodiscard]] Metrics metrics() const;

private:
    struct Totals {
        double linked = 0;  ///< Bytes between machines.
        double shared = 0;
        double to_device = 0;
        double to_host = 0;
        PhaseSeconds seconds;
        WireLoad wire;
    };

    [[nodiscard]] double workers() const { return static_cast<double>(cluster_.workers); }

    void cross_links(double latencies, double bytes);

    const Cluster& cluster_;
    bool is_gpu_;
    Hardware hardware_;
    Totals totals_;
    std::vector<std::size_t> sent_;
    std::vector<std::size_t> received_;
};

}  // namespace gradwire
