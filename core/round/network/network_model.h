#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "core/backend/device_profile.h"
#include "core/base/settings/settings.h"
#include "core/models/metrics.h"

namespace gradwire {

/// The lengths of the packets encoded so far, summed over their senders.
struct Traffic {
    std::uint64_t summable = 0;  ///< From machines, in packets that a ring can add on the way.
    std::uint64_t gathered = 0;  ///< From machines, in packets that it cannot.
    std::uint64_t replies = 0;   ///< From the server, each counted once.
    std::uint64_t intra = 0;     ///< From workers to their machines.
    double protocol_up = 0;      ///< Secure aggregation's keys and shares.
    double protocol_down = 0;

    Traffic& operator+=(const Traffic& more) {
        return *this = {summable + more.summable, gathered + more.gathered,       replies + more.replies,
                        intra + more.intra,       protocol_up + more.protocol_up, protocol_down + more.protocol_down};
    }
    /// What all machines of a ring send.
    [[nodiscard]] double around_ring(double machines) const {
        return (machines - 1) * ((2 * static_cast<double>(summable) / machines) + static_cast<double>(gathered));
    }
};

/// What rounds ask of links and devices, apart from bytes. It follows from the settings alone.
struct Load {
    double rounds = 0;
    double round_trips = 0;        ///< To a server and back.
    double reductions = 0;         ///< Ring all-reduces.
    double gathers = 0;            ///< Ring all-gathers.
    double model_bytes = 0;        ///< Of the float32 mean, which a machine hands back to its workers.
    Work compute;                  ///< Per worker.
    Work encode;                   ///< Per machine.
    Work serve;                    ///< For all servers together.
    Work decode;                   ///< Per machine.
    double further_gradients = 0;  ///< Beyond one a round.

    /// Adds `times` rounds like `one`.
    void add(double times, const Load& one);
    [[nodiscard]] double ring_hops(double machines) const { return (machines - 1) * ((2 * reductions) + gathers); }
};

/// The parts of a round's time, which the model does not overlap.
struct PhaseSeconds {
    double compute = 0;
    double encode = 0;
    double wire = 0;
    double decode = 0;

    [[nodiscard]] double total() const { return compute + encode + wire + decode; }
    PhaseSeconds& operator+=(const PhaseSeconds& more) {
        return *this = {compute + more.compute, encode + more.encode, wire + more.wire, decode + more.decode};
    }
};

struct LinkBytes {
    double up = 0;
    double down = 0;
    double total = 0;
};

/// The part of a wire time that depends on the network: latencies · latency + bytes / bandwidth.
struct WireLoad {
    double latencies = 0;
    double bytes = 0;

    void report(Metrics& metrics) const { metrics.insert({{"wire_latencies", latencies}, {"wire_bytes", bytes}}); }
};

Metrics wire_metrics(const LinkBytes& bytes, const PhaseSeconds& seconds);

/// Inside a machine of `workers`, each hands in a packet and gets the model back.
inline double inside_seconds(double workers, double packet_bytes, double model_bytes, double bytes_per_second) {
    return (workers - 1) / workers * (packet_bytes + model_bytes) / bytes_per_second;
}

/// How far a modelled time may be off, of which `compute_seconds` are not spent on the exchange. The exchange has been
/// within 15% of real links (docs/network.md), and no real step repeats to under 1%.
inline double model_error(double seconds, double compute_seconds) {
    return std::max(0.15 * (seconds - compute_seconds), 0.01 * seconds);
}

/// What [network] says of links and devices. Speeds are in bytes a second.
struct Hardware {
    explicit Hardware(const Settings& settings);

    const DeviceProfile* device;  ///< Null if its times are measured.
    double latency;
    double link_speed;
    double inside_speed;  ///< Within a machine. Like the next, it is infinite where there is no such link.
    double host_speed;
    std::optional<double> compute_time;
};

/// Routes on which all machines are alike, and that are no ring. Every byte is sent by one of them.
struct Peers {
    double packet_copies;  ///< How often a machine's packet crosses a link,
    double reply_copies;   ///< and a reply.
    double hops;           ///< Of one exchange.
};

/// Turns counted packets into bytes on links and modelled seconds. docs/network.md has the formulas.
class NetworkModel {
public:
    NetworkModel(const Settings& settings, std::size_t workers, std::optional<Peers> peers = {});

    [[nodiscard]] std::size_t machines() const { return machines_; }
    [[nodiscard]] bool is_ring() const { return servers_ == 0; }

    [[nodiscard]] LinkBytes bytes(const Traffic& traffic) const;
    [[nodiscard]] WireLoad wire_load(const Traffic& traffic, const Load& load) const;
    /// `measured` is used only without a device profile.
    [[nodiscard]] PhaseSeconds seconds(const Traffic& traffic, const Load& load, const PhaseSeconds& measured) const;

    /// Adds the bytes and times. `seconds` are those from above, less what overlaps.
    void report(const Traffic& traffic, const Load& load, const PhaseSeconds& seconds, Metrics& metrics) const;

    /// The assumptions in a run's settings, as the line under a table.
    static std::string describe(const Settings& settings);

private:
    [[nodiscard]] double wire_seconds(const Traffic& traffic, const Load& load) const;

    std::size_t workers_per_machine_;
    std::size_t machines_;
    std::size_t servers_;
    std::optional<Peers> peers_;
    Hardware hardware_;
};

}  // namespace gradwire
