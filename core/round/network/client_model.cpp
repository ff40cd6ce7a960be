#include "core/round/network/client_model.h"

#include <algorithm>
#include <cmath>

namespace gradwire {

ClientModel::ClientModel(const Settings& settings)
    : hardware_(settings),
      servers_(settings.real("network.servers")),
      workers_per_machine_(settings.real("network.workers_per_node")) {
    for (const Value& link : settings.list("network.client_bandwidths")) {
        bytes_per_second_.push_back(parse_quantity(link.text(), Dimension::bandwidth).value_or(0) / 8);
    }
    std::ranges::transform(settings.list("network.client_speeds"), std::back_inserter(speeds_), &Value::number);
    bytes_per_second_.resize(std::max<std::size_t>(bytes_per_second_.size(), 1), hardware_.link_speed);
    speeds_.resize(std::max<std::size_t>(speeds_.size(), 1), 1);
    if (settings.has("federated.deadline")) {
        deadline_ = settings.quantity("federated.deadline", Dimension::time);
    }
}

PhaseSeconds ClientModel::seconds(std::size_t client, const ClientLoad& load) const {
    const double speed = speeds_[client % speeds_.size()];
    const double link = bytes_per_second_[client % bytes_per_second_.size()];
    return {.compute = (hardware_.compute_time ? load.steps * *hardware_.compute_time
                                               : hardware_.device->seconds(load.compute)) /
                       speed,
            .encode = hardware_.device->seconds(load.encode) / speed,
            .wire = (2 * load.round_trips * hardware_.latency) + ((load.bytes_down + load.bytes_up) / link) +
                    inside_seconds(workers_per_machine_, load.packet_bytes_inside, load.model_bytes,
                                   hardware_.inside_speed),
            .decode = hardware_.device->seconds(load.decode) / speed};
}

std::optional<WireLoad> ClientModel::wire_load(double seconds, double bytes) const {
    if (deadline_ || servers_ != 1 || workers_per_machine_ != 1 || hardware_.latency == 0 ||
        bytes_per_second_ != std::vector{hardware_.link_speed}) {
        return std::nullopt;
    }
    return WireLoad{std::round((seconds - (bytes / hardware_.link_speed)) / hardware_.latency), bytes};
}

PhaseSeconds ClientModel::seconds(const Round& round) const {
    PhaseSeconds parts = round.slowest;
    double latency = 2 * round.round_trips * hardware_.latency;
    if (deadline_ && round.has_absentees) {            // The server waits for them.
        latency = latency > *deadline_ ? 0 : latency;  // Then nothing arrives, and it does not wait for that.
        parts.wire += *deadline_ - parts.total();
    }
    parts.wire = std::max(parts.wire, latency + (round.bytes / servers_ / hardware_.link_speed));
    parts.decode += server_seconds(round.serve);
    return parts;
}

}  // namespace gradwire
