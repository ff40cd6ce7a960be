#include "core/round/network/network_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::string layout_text(const Settings& network) {
    if (network.has("host_bandwidth")) {
        return fmt::format("shared memory at {}, device to host at {}", network.text("intra_bandwidth"),
                           network.text("host_bandwidth"));
    }
    return network.has("servers") ? counted(network.count("servers"), "parameter server") : "ring";
}

}  // namespace

void Load::add(double times, const Load& one) {
    rounds += times * one.rounds;
    round_trips += times * one.round_trips;
    reductions += times * one.reductions;
    gathers += times * one.gathers;
    model_bytes += times * one.model_bytes;
    compute += times * one.compute;
    encode += times * one.encode;
    serve += times * one.serve;
    decode += times * one.decode;
}

NetworkModel::NetworkModel(const Settings& settings, std::size_t workers)
    : workers_per_machine_(settings.count("network.workers_per_node")),
      machines_(workers / workers_per_machine_),
      servers_(settings.count_or("network.servers", 0)),
      bytes_per_second_(settings.quantity("network.bandwidth", Dimension::bandwidth) / 8),
      latency_(settings.quantity("network.latency", Dimension::time)) {
    if (workers % workers_per_machine_ != 0) {
        settings.refuse("network.workers_per_node",
                        fmt::format("which does not divide the {}. Every machine must hold the same number.",
                                    counted(workers, "worker")));
    }
    if (workers_per_machine_ > 1) {
        intra_bytes_per_second_ = settings.quantity("network.intra_bandwidth", Dimension::bandwidth) / 8;
    }
    device_ = profile_named(settings.text("network.device"));
    if (settings.has("network.compute_time")) {
        compute_time_ = settings.quantity("network.compute_time", Dimension::time);
    }
}

LinkBytes NetworkModel::bytes(const Traffic& traffic) const {
    const auto machines = static_cast<double>(machines_);
    const auto summable = static_cast<double>(traffic.summable);
    const auto gathered = static_cast<double>(traffic.gathered);
    if (is_ring()) {
        const double sent = (machines - 1) * ((2 * summable / machines) + gathered);
        return {sent, sent, sent};
    }
    const double up = summable + gathered + traffic.protocol_up;
    const double down = (machines * static_cast<double>(traffic.replies)) + traffic.protocol_down;
    return {up, down, up + down};
}

WireLoad NetworkModel::wire_load(const Traffic& traffic, const Load& load) const {
    const auto machines = static_cast<double>(machines_);
    // The busiest side sets the pace: the servers, unless there are more of them than machines.
    const double links = is_ring() ? machines : static_cast<double>(std::min(servers_, machines_));
    const double hops = is_ring() ? (machines - 1) * ((2 * load.reductions) + load.gathers) : 2 * load.round_trips;
    return {hops, bytes(traffic).total / links};
}

double NetworkModel::wire_seconds(const Traffic& traffic, const Load& load) const {
    const auto machines = static_cast<double>(machines_);
    const WireLoad wire = wire_load(traffic, load);
    double seconds = (wire.latencies * latency_) + (wire.bytes / bytes_per_second_);
    if (workers_per_machine_ > 1) {
        const auto local = static_cast<double>(workers_per_machine_);
        const double per_worker = static_cast<double>(traffic.intra) / (machines * local);
        seconds += (local - 1) / local * (per_worker + load.model_bytes) / intra_bytes_per_second_;
    }
    return seconds;
}

PhaseSeconds NetworkModel::seconds(const Traffic& traffic, const Load& load, const PhaseSeconds& measured) const {
    PhaseSeconds parts = measured;
    if (device_ != nullptr) {
        parts.compute = device_->seconds(load.compute);
        parts.encode = device_->seconds(load.encode);
        parts.decode = device_->seconds(load.decode) +
                       (device_->seconds(load.serve) / static_cast<double>(std::max<std::size_t>(servers_, 1)));
    }
    if (compute_time_) {
        parts.compute = load.rounds * *compute_time_;
    }
    parts.wire = wire_seconds(traffic, load);
    return parts;
}

std::string NetworkModel::describe(const Settings& settings) {
    const Settings network = settings.section("network");
    std::string text =
        fmt::format("{}, {} latency, {}", network.text("bandwidth"), network.text("latency"), layout_text(network));
    if (network.has("intra_compressor")) {
        text += fmt::format(", {} workers per machine at {}", network.count("workers_per_node"),
                            network.text("intra_bandwidth"));
    }
    for (const auto& [key, title] :
         {std::pair("network.client_bandwidths", "clients' links"),
          std::pair("network.client_speeds", "clients' speeds"), std::pair("federated.deadline", "deadline")}) {
        text += settings.has(key) ? fmt::format(", {} {}", title, settings.text(key)) : "";
    }
    text += network.has("compute_time")
                ? fmt::format("; compute set to {} a {}, codec time ", network.text("compute_time"),
                              settings.has("federated.algorithm") ? "step" : "round")
                : "; compute and codec time ";
    return text + (network.is("device", measured_device)
                       ? "measured on the machine that ran it"
                       : fmt::format("from the \"{}\" profile", network.text("device")));
}

}  // namespace gradwire
