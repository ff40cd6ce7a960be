#pragma once

#include <vector>

#include "core/round/network/network_model.h"

namespace gradwire {

/// What one client does in one federated round.
struct ClientLoad {
    double bytes_down = 0;
    double bytes_up = 0;
    double round_trips = 1;
    double steps = 0;
    double packet_bytes_inside = 0;  ///< Of each of its workers, if it has several.
    double model_bytes = 0;
    Work compute;
    Work encode;
    Work decode;
};

/// The modelled time of federated rounds, with unequal links and speeds. docs/federated.md has the formulas.
class ClientModel {
public:
    explicit ClientModel(const Settings& settings);

    /// From the start of the round until the server has the client's report.
    [[nodiscard]] PhaseSeconds seconds(std::size_t client, const ClientLoad& load) const;
    [[nodiscard]] bool has_deadline() const { return deadline_.has_value(); }
    [[nodiscard]] bool is_late(const PhaseSeconds& seconds) const { return deadline_ && seconds.total() > *deadline_; }

    struct Round {
        PhaseSeconds slowest;  ///< Of the clients that reported in time.
        bool has_absentees = false;
        double bytes = 0;  ///< To and from all clients.
        double round_trips = 1;
        Work serve;
    };
    [[nodiscard]] PhaseSeconds seconds(const Round& round) const;
    [[nodiscard]] double server_seconds(const Work& work) const { return hardware_.device->seconds(work) / servers_; }

    /// Of rounds with this wire time and these bytes; empty unless the one server's link always sets the pace.
    [[nodiscard]] std::optional<WireLoad> wire_load(double seconds, double bytes) const;

private:
    Hardware hardware_;
    double servers_;
    double workers_per_machine_;
    std::vector<double> bytes_per_second_;
    std::vector<double> speeds_;
    std::optional<double> deadline_;
};

}  // namespace gradwire
