#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"

namespace gradwire {

struct LinkSpeed {
    double bandwidth;  ///< Bits a second.
    double latency;
};

/// Stored runs as they would have gone on another network. Their training does not depend on it, only their time.
class WhatIf {
public:
    /// A modelled time, as fixed + latencies·latency + bits/bandwidth, less what of those two overlaps with compute.
    struct Cost {
        double fixed = 0;
        double latencies = 0;
        double bits = 0;
        double overlapping = 0;  ///< The share of the exchanges during which workers go on,
        double cover = 0;        ///< and for how many seconds in all.

        [[nodiscard]] double seconds(const LinkSpeed& wire) const {
            const double on_wire = (latencies * wire.latency) + (bits / wire.bandwidth);
            return fixed + on_wire - std::min(overlapping * on_wire, cover);
        }
    };

    /// It leaves out groups whose time has no such form, and names them in notes.
    WhatIf(const Store& store, const std::vector<RunGroup>& groups);

    [[nodiscard]] bool empty() const { return variants_.empty(); }
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
    [[nodiscard]] const MetricInfo& metric() const { return metric_info(metric_); }
    /// That of the first run.
    [[nodiscard]] LinkSpeed stored_wire() const { return stored_wire_; }
    /// The worst value at which a run has ended, of those that finished better than they began.
    [[nodiscard]] double common_target() const;

    /// That of the runs' comparison, or else the common one.
    [[nodiscard]] double usual_target() const { return compared_target_.value_or(common_target()); }

    /// The mean over the variant's seeds; empty unless all reach the target, and none has diverged.
    [[nodiscard]] std::optional<Cost> cost_to(std::size_t variant, double target) const;
    /// The bandwidth above which sending less no longer makes a variant faster than the baseline. Infinite if it
    /// also computes less, and 0 if it is never faster. Empty for that baseline, and for a variant that sends more but
    /// is faster elsewhere.
    [[nodiscard]] std::optional<double> break_even(std::size_t variant, double target, double latency) const;

    [[nodiscard]] FigureData figure(double target, const LinkSpeed& wire, Band band = Band::range) const;
    /// Which variant is first at the target, by bandwidth and latency.
    [[nodiscard]] FigureData winner_map(double target) const;
    [[nodiscard]] TextTable table(double target, const LinkSpeed& wire) const;

private:
    struct Point {
        double quality;
        Cost cost;
    };
    struct Variant {
        std::string label;
        std::size_t pen;
        std::vector<std::vector<Point>> seeds;
        bool sends_everything = false;
        std::set<std::string> task;
        bool diverged = false;
        bool skips_exchanges = false;  ///< Then the latencies that it saves are its own gain.
    };

    /// Returns why a run with results has no points; else empty.
    std::string add_seed(const Store& store, const RunRecord& run, Variant& variant);
    /// Of the variants that send everything and have the same task, the first at the target on the stored network.
    [[nodiscard]] std::optional<std::size_t> baseline(std::size_t of, double target) const;
    [[nodiscard]] Curve progress(const Variant& variant, const LinkSpeed& wire, Band band) const;
    [[nodiscard]] std::string verdict(std::size_t variant, double target, double latency) const;

    std::string metric_;
    std::optional<double> compared_target_;
    std::vector<Variant> variants_;
    std::vector<double> ends_;  ///< Of the runs that common_target() goes by.
    std::vector<double> other_ends_;
    LinkSpeed stored_wire_{1e9, 1e-3};
    std::vector<std::string> notes_;
};

/// Three significant digits: "12.5 Mbit/s".
std::string bandwidth_text(double bits_per_second);

}  // namespace gradwire
