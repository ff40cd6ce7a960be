#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace gradwire {

using Metrics = std::map<std::string, double>;

enum class Unit : std::uint8_t { plain, fraction, bytes, seconds, count, bandwidth };

struct MetricInfo {
    std::string_view name;
    std::string_view title;  ///< For axes and column heads.
    Unit unit;
    bool spans_magnitudes;  ///< Best seen on a logarithmic axis.
    std::string_view help;
};

/// Everything that a run can store, after "round", which can stand on an axis too.
std::span<const MetricInfo> known_metrics();

/// Throws an InputError that suggests the nearest name.
const MetricInfo& metric_info(std::string_view name);

/// "87.52%", "1.25 GB", "12.3 s" or "0.0123".
std::string metric_text(double value, Unit unit);
/// "-" if the metrics lack it.
std::string metric_text(const Metrics& metrics, const std::string& name);

/// One worker's part of one table, and its load over a run.
struct ShardReport {
    std::string table;
    std::size_t shard = 0;
    std::size_t rows = 0;
    std::size_t received = 0;  ///< Gradients: one per row, sender and round.
    std::size_t updated = 0;   ///< Touched rows: one per row and round.
};

}  // namespace gradwire
