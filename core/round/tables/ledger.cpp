#include "core/round/tables/ledger.h"

namespace gradwire {

Ledger::Ledger(const Settings& settings, const Cluster& cluster, RunMemory& memory)
    : cluster_(cluster), is_gpu_(memory.backend().is_gpu()), hardware_(settings) {
    memory.keep_on_host("ledger", std::span(&totals_, 1));
}

void Ledger::exchange(const std::vector<Parcel>& parcels, const RecordLayout& layout, Way way) {
    const bool is_shared = cluster_.transport == RowTransport::shared_memory;
    sent_.assign(cluster_.workers, 0);
    received_.assign(cluster_.workers, 0);
    std::size_t total = 0;
    for (const Parcel& parcel : parcels) {
        if (cluster_.workers == 1 || (!is_shared && parcel.sender == parcel.owner)) {
            continue;
        }
        const std::size_t bytes = sizeof(PacketHeader) + (parcel.records * layout.bytes());
        const std::size_t owner = is_shared ? parcel.sender : parcel.owner;  // There, each worker serves itself.
        sent_[way == Way::to_owner ? parcel.sender : owner] += bytes;
        received_[way == Way::to_owner ? owner : parcel.sender] += bytes;
        total += bytes;
    }
    if (total == 0) {
        return;
    }
    const auto most_sent = static_cast<double>(std::ranges::max(sent_));
    const auto most_received = static_cast<double>(std::ranges::max(received_));
    (is_shared ? totals_.shared : totals_.linked) += static_cast<double>(total);
    totals_.seconds += {.encode = hardware_.device->seconds({0, most_sent}),
                        .wire = is_shared ? most_sent / hardware_.inside_speed : 0,
                        .decode = hardware_.device->seconds({0, most_received})};
    if (!is_shared) {
        cross_links(1, std::max(most_sent, most_received));
    }
}

void Ledger::go_around(const Traffic& traffic, const Load& load) {
    const double on_links = traffic.around_ring(workers());
    const double each = on_links / workers();
    if (cluster_.transport == RowTransport::shared_memory) {
        totals_.shared += on_links;
        totals_.seconds.wire += each / hardware_.inside_speed;
    } else {
        totals_.linked += on_links;
        cross_links(load.ring_hops(workers()), each);
    }
    totals_.seconds.encode += hardware_.device->seconds(load.encode);
    totals_.seconds.decode += hardware_.device->seconds({0, each}) + hardware_.device->seconds(load.decode);
}

void Ledger::cross_links(double latencies, double bytes) {
    totals_.wire = {totals_.wire.latencies + latencies, totals_.wire.bytes + bytes};
    totals_.seconds.wire += (latencies * hardware_.latency) + (bytes / hardware_.link_speed);
}

void Ledger::compute(double flops) {
    totals_.seconds.compute += hardware_.compute_time.value_or(hardware_.device->seconds({flops / workers(), 0}));
}

void Ledger::update(std::size_t bytes) {
    totals_.seconds.decode += hardware_.device->seconds({0, static_cast<double>(bytes)});
}

void Ledger::transfer(std::size_t to_device, std::size_t to_host) {
    totals_.to_device += static_cast<double>(to_device);
    totals_.to_host += static_cast<double>(to_host);
    totals_.seconds.wire += static_cast<double>(to_device + to_host) / workers() / hardware_.host_speed;
}

Metrics Ledger::metrics() const {
    Metrics metrics = wire_metrics({totals_.linked, totals_.linked, totals_.linked}, totals_.seconds);
    totals_.wire.report(metrics);
    if (cluster_.transport == RowTransport::shared_memory || totals_.shared != 0) {
        metrics["bytes_intra"] = totals_.shared;
    }
    // The replicas of an all-reduce exist only in the count.
    const std::string label = is_gpu_ && cluster_.transport != RowTransport::all_reduce ? "" : "modelled_";
    metrics[label + "bytes_to_device"] = totals_.to_device;
    metrics[label + "bytes_to_host"] = totals_.to_host;
    return metrics;
}

}  // namespace gradwire
