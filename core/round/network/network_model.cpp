#include "core/round/network/network_model.h"

#include <fmt/core.h>

#include <cmath>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

std::string layout_text(const Settings& network) {
    if (network.has("host_bandwidth")) {
        return fmt::format("shared memory at {}, device to host at {}", network.text("intra_bandwidth"),
                           network.text("host_bandwidth"));
    }
    if (!network.has("topology")) {
        return "the method's own routes";
    }
    return network.has("servers") ? counted(network.count("servers"), "parameter server") : "ring";
}

double speed_of(const Settings& settings, const std::string& key) {
    return settings.has(key) ? settings.quantity(key, Dimension::bandwidth) / 8 : HUGE_VAL;
}

}  // namespace

Hardware::Hardware(const Settings& settings)
    : device(profile_named(settings.text("network.device"))),
      latency(settings.quantity("network.latency", Dimension::time)),
      link_speed(speed_of(settings, "network.bandwidth")),
      inside_speed(speed_of(settings, "network.intra_bandwidth")),
      host_speed(speed_of(settings, "network.host_bandwidth")) {
    if (settings.has("network.compute_time")) {
        compute_time = settings.quantity("network.compute_time", Dimension::time);
    }
}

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
    further_gradients += times * one.further_gradients;
}

NetworkModel::NetworkModel(const Settings& settings, std::size_t workers, std::optional<Peers> peers)
    : workers_per_machine_(settings.count("network.workers_per_node")),
      machines_(workers / workers_per_machine_),
      servers_(settings.count_or("network.servers", 0)),
      peers_(peers),
      hardware_(settings) {}

LinkBytes NetworkModel::bytes(const Traffic& traffic) const {
    const auto machines = static_cast<double>(machines_);
    if (peers_ || is_ring()) {
        const double sent = peers_
                                ? (peers_->packet_copies * static_cast<double>(traffic.summable + traffic.gathered)) +
                                      (peers_->reply_copies * static_cast<double>(traffic.replies))
                                : traffic.around_ring(machines);
        return {sent, sent, sent};
    }
    const double up =
        static_cast<double>(traffic.summable) + static_cast<double>(traffic.gathered) + traffic.protocol_up;
    const double down = (machines * static_cast<double>(traffic.replies)) + traffic.protocol_down;
    return {up, down, up + down};
}

WireLoad NetworkModel::wire_load(const Traffic& traffic, const Load& load) const {
    const auto machines = static_cast<double>(machines_);
    if (peers_) {
        return {peers_->hops * load.round_trips, bytes(traffic).total / machines};
    }
    // The busiest side sets the pace: the servers, unless there are more of them than machines.
    const double links = is_ring() ? machines : static_cast<double>(std::min(servers_, machines_));
    const double hops = is_ring() ? load.ring_hops(machines) : 2 * load.round_trips;
    return {hops, bytes(traffic).total / links};
}

double NetworkModel::wire_seconds(const Traffic& traffic, const Load& load) const {
    const auto machines = static_cast<double>(machines_);
    const WireLoad wire = wire_load(traffic, load);
    double seconds = (wire.latencies * hardware_.latency) + (wire.bytes / hardware_.link_speed);
    if (workers_per_machine_ > 1) {
        const auto local = static_cast<double>(workers_per_machine_);
        seconds += inside_seconds(local, static_cast<double>(traffic.intra) / (machines * local), load.model_bytes,
                                  hardware_.inside_speed);
    }
    return seconds;
}

PhaseSeconds NetworkModel::seconds(const Traffic& traffic, const Load& load, const PhaseSeconds& measured) const {
    PhaseSeconds parts = measured;
    if (hardware_.device != nullptr) {
        parts.compute = hardware_.device->seconds(load.compute);
        parts.encode = hardware_.device->seconds(load.encode);
        parts.decode =
            hardware_.device->seconds(load.decode) +
            (hardware_.device->seconds(load.serve) / static_cast<double>(std::max<std::size_t>(servers_, 1)));
    }
    if (hardware_.compute_time) {
        parts.compute = (load.rounds + load.further_gradients) * *hardware_.compute_time;
    }
    parts.wire = wire_seconds(traffic, load);
    return parts;
}

void NetworkModel::report(const Traffic& traffic, const Load& load, const PhaseSeconds& seconds,
                          Metrics& metrics) const {
    metrics.merge(wire_metrics(bytes(traffic), seconds));
    if (seconds.compute > 0) {
        metrics["modelled_compute_share"] = seconds.compute / seconds.total();
    }
    wire_load(traffic, load).report(metrics);
    if (traffic.intra != 0) {
        metrics["bytes_intra"] = static_cast<double>(traffic.intra);
    }
}

Metrics wire_metrics(const LinkBytes& bytes, const PhaseSeconds& seconds) {
    return {{"bytes_up", bytes.up},
            {"bytes_down", bytes.down},
            {"bytes_total", bytes.total},
            {"modelled_seconds", seconds.total()},
            {"modelled_compute_seconds", seconds.compute},
            {"modelled_encode_seconds", seconds.encode},
            {"modelled_wire_seconds", seconds.wire},
            {"modelled_decode_seconds", seconds.decode}};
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
