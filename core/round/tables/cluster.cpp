#include "core/round/tables/route.h"

namespace gradwire {

Cluster::Cluster(const Settings& settings, const Backend& backend)
    : workers(settings.count("training.workers")), by_range(settings.is("embedding.partition", "range")) {
    if (settings.is("embedding.exchange", "all-reduce")) {
        transport = RowTransport::all_reduce;
    } else if (settings.is("embedding.exchange", "all-to-all") ||
               (settings.is("embedding.exchange", "auto") && backend.is_gpu())) {
        transport = RowTransport::all_to_all;
    }
    if (workers > 1 && !settings.is("embedding.values", "float32")) {
        values = settings.is("embedding.values", "int8") ? ValueType::int8 : ValueType::float16;
    }
}

std::size_t Cluster::shard_rows(std::size_t shard, std::size_t rows) const {
    return by_range ? ceil_div((shard + 1) * rows, workers) - ceil_div(shard * rows, workers)
                    : (rows + workers - 1 - shard) / workers;
}

Site site_of(const Settings& settings, const std::string& table, const Backend& backend) {
    const std::string own_key = "embedding." + table + "_placement";
    const std::string placement = settings.text(settings.has(own_key) ? own_key : "embedding.placement");
    if (placement == "pinned" || (placement == "auto" && backend.is_gpu())) {
        return Site::pinned;
    }
    return placement == "host" ? Site::host : Site::device;
}

}  // namespace gradwire
