#include "core/round/network/client_model.h"

#include <algorithm>
#include <cmath>

namespace gradwire {

ClientModel::ClientModel(const Settings& settings)
    : device_(*profile_named(settings.text("network.device"))),
      latency_(settings.quantity("network.latency", Dimension::time)),
      server_bytes_per_second_(settings.quantity("network.bandwidth", Dimension::bandwidth) / 8),
      servers_(settings.real("network.servers")) {
    for (const Value& link : settings.list("network.client_bandwidths")) {
        bytes_per_second_.push_back(parse_quantity(link.text(), Dimension::bandwidth).value_or(0) / 8);
    }
    std::ranges::transform(settings.list("network.client_speeds"), std::back_inserter(speeds_), &Value::number);
    bytes_per_second_.resize(std::max<std::size_t>(bytes_per_second_.size(), 1), server_bytes_per_second_);
    speeds_.resize(std::max<std::size_t>(speeds_.size(), 1), 1);
    if (settings.has("network.compute_time")) {
        step_seconds_ = settings.quantity("network.compute_time", Dimension::time);
    }
    if (settings.has("federated.deadline")) {
        deadline_ = settings.quantity("federated.deadline", Dimension::time);
    }
}

PhaseSeconds ClientModel::seconds(std::size_t client, const ClientLoad& load) const {
    const double speed = speeds_[client % speeds_.size()];
    const double link = bytes_per_second_[client % bytes_per_second_.size()];
    return {.compute = (step_seconds_ ? load.steps * *step_seconds_ : device_.seconds(load.compute)) / speed,
            .encode = device_.seconds(load.encode) / speed,
            .wire = (2 * load.round_trips * latency_) + ((load.bytes_down + load.bytes_up) / link),
            .decode = device_.seconds(load.decode) / speed};
}

std::optional<WireLoad> ClientModel::wire_load(double seconds, double bytes) const {
    if (deadline_ || servers_ != 1 || latency_ == 0 || bytes_per_second_ != std::vector{server_bytes_per_second_}) {
        return std::nullopt;
    }
    return WireLoad{std::round((seconds - (bytes / server_bytes_per_second_)) / latency_), bytes};
}

PhaseSeconds ClientModel::seconds(const Round& round) const {
    PhaseSeconds parts = round.slowest;
    double latency = 2 * round.round_trips * latency_;
    if (deadline_ && round.has_absentees) {            // The server waits for them.
        latency = latency > *deadline_ ? 0 : latency;  // Then nothing arrives, and it does not wait for that.
        parts.wire += *deadline_ - parts.total();
    }
    parts.wire = std::max(parts.wire, latency + (round.bytes / servers_ / server_bytes_per_second_));
    parts.decode += server_seconds(round.serve);
    return parts;
}

}  // namespace gradwire
