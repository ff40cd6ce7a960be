#include "core/round/tables/ledger.h"

#include "core/round/pipeline.h"

namespace gradwire {

Ledger::Ledger(const Settings& settings, const Cluster& cluster, RunMemory& memory)
    : cluster_(cluster),
      is_gpu_(memory.backend().is_gpu()),
      device_(*profile_named(settings.text("network.device"))),
      latency_(settings.quantity("network.latency", Dimension::time)),
      link_speed_(settings.quantity("network.bandwidth", Dimension::bandwidth) / 8),
      shared_speed_(settings.quantity("network.intra_bandwidth", Dimension::bandwidth) / 8),
      host_speed_(settings.quantity("network.host_bandwidth", Dimension::bandwidth) / 8) {
    if (settings.has("network.compute_time")) {
        compute_time_ = settings.quantity("network.compute_time", Dimension::time);
    }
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
    totals_.seconds += {.encode = device_.seconds({0, most_sent}),
                        .wire = is_shared ? most_sent / shared_speed_ : 0,
                        .decode = device_.seconds({0, most_received})};
    if (!is_shared) {
        cross_links(1, std::max(most_sent, most_received));
    }
}

void Ledger::reduce(std::size_t packet_bytes) {
    const double on_links = 2 * (workers() - 1) * static_cast<double>(packet_bytes);
    const double each = on_links / workers();
    if (cluster_.transport == RowTransport::shared_memory) {
        totals_.shared += on_links;
        totals_.seconds.wire += each / shared_speed_;
    } else {
        totals_.linked += on_links;
        cross_links(2 * (workers() - 1), each);
    }
    totals_.seconds.decode += device_.seconds({0, each});
}

void Ledger::cross_links(double latencies, double bytes) {
    totals_.wire = {totals_.wire.latencies + latencies, totals_.wire.bytes + bytes};
    totals_.seconds.wire += (latencies * latency_) + (bytes / link_speed_);
}

void Ledger::compute(double flops) {
    totals_.seconds.compute += compute_time_.value_or(device_.seconds({flops / workers(), 0}));
}

void Ledger::update(std::size_t bytes) { totals_.seconds.decode += device_.seconds({0, static_cast<double>(bytes)}); }

void Ledger::transfer(std::size_t to_device, std::size_t to_host) {
    totals_.to_device += static_cast<double>(to_device);
    totals_.to_host += static_cast<double>(to_host);
    totals_.seconds.wire += static_cast<double>(to_device + to_host) / workers() / host_speed_;
}

Metrics Ledger::metrics() const {
    Metrics metrics = exchange_metrics({totals_.linked, totals_.linked, totals_.linked}, {}, totals_.seconds);
    metrics.erase("accumulated_error");
    metrics.erase("residual_norm");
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
