#include "core/analysis/results/what_if.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/round/network/network_model.h"
#include "core/round/rhythm.h"
#include "core/runs/choice/quality.h"
#include "core/runs/choice/trials.h"

namespace gradwire {
namespace {

constexpr int lowest_decade = 5;
constexpr int highest_decade = 12;

LinkSpeed wire_of(const Settings& settings) {
    return {settings.quantity("network.bandwidth", Dimension::bandwidth),
            settings.quantity("network.latency", Dimension::time)};
}

std::string speed_up_text(const WhatIf::Cost& cost, const WhatIf::Cost& base, const LinkSpeed& wire, bool is_baseline) {
    const double seconds = base.seconds(wire);
    const bool is_tie = !is_baseline && std::abs(cost.seconds(wire) - seconds) <= model_error(seconds, base.fixed);
    return fmt::format("{:.3g}{}", seconds / cost.seconds(wire), is_tie ? ", a tie" : "");
}

/// It takes the fragments to be of equal size.
void add_overlap(WhatIf::Cost& cost, const Rhythm& rhythm, std::size_t round, double compute_seconds) {
    double exchanges = 0;
    for (std::size_t fragment = 0; fragment < rhythm.fragments; ++fragment) {
        exchanges += static_cast<double>(rhythm.exchanges(fragment, round));
        cost.overlapping += rhythm.hidden_time(fragment, round, 1, 1);
        cost.cover += rhythm.hidden_time(fragment, round, HUGE_VAL, compute_seconds / static_cast<double>(round));
    }
    cost.overlapping /= std::max(exchanges, 1.0);
}

/// Where a cost with overlap stops being lower than `base`, by halving a range of exponents.
double crossing(const WhatIf::Cost& own, const WhatIf::Cost& base, double latency) {
    double low = 0;
    double high = 18;
    for (int halving = 0; halving < 60; ++halving) {
        const LinkSpeed wire{std::pow(10, (low + high) / 2), latency};
        (own.seconds(wire) < base.seconds(wire) ? low : high) = (low + high) / 2;
    }
    return high == 18 ? HUGE_VAL : std::pow(10, low);
}

}  // namespace

std::string bandwidth_text(double bits_per_second) {
    std::string text = bytes_text(bits_per_second);
    text.pop_back();
    return text + "bit/s";
}

WhatIf::WhatIf(const Store& store, const std::vector<RunGroup>& groups)
    : metric_(convergence_metric(groups)), compared_target_(gradwire::usual_target(store, groups)) {
    const std::vector<std::size_t> pens = pen_numbers(store, groups);
    LeftOut left_out;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        if (variants_.size() == most_curves) {
            left_out.add(groups[index].label, fmt::format("a figure holds {} curves", most_curves));
            continue;
        }
        const Settings& settings = groups[index].settings();
        Variant variant{groups[index].label, pens[index], {}, sends_everything(settings), task_of(settings)};
        variant.skips_exchanges = Rhythm(settings, 0).every > 1;
        std::string reason;
        for (const RunRecord& run : groups[index].runs) {
            reason = std::max(reason, add_seed(store, run, variant));
        }
        if (!variant.seeds.empty()) {
            stored_wire_ = variants_.empty() ? wire_of(settings) : stored_wire_;
            variants_.push_back(std::move(variant));
        } else {
            left_out.add(variant.label, reason.empty() ? "it has no results yet" : reason);
        }
    }
    notes_ = left_out.sentences();
    if (std::string note = tuning_note(first_runs(groups)); !note.empty()) {
        notes_.push_back(std::move(note));
    }
}

std::string WhatIf::add_seed(const Store& store, const RunRecord& run, Variant& variant) {
    const LinkSpeed wire = wire_of(run.settings);
    const Series quality = store.series(run.id, metric_);
    const Series seconds = store.series(run.id, "modelled_seconds");
    const Series latencies = store.series(run.id, "wire_latencies");
    const Rhythm rhythm(run.settings, run.rounds);
    const Series compute = rhythm.overlap != 0 ? store.series(run.id, "modelled_compute_seconds") : Series{};
    std::vector<Point> points;
    for (const auto& [round, bytes] : store.series(run.id, "wire_bytes")) {
        if (quality.contains(round) && seconds.contains(round) && latencies.contains(round)) {
            Cost cost{0, latencies.at(round), 8 * bytes};
            add_overlap(cost, rhythm, round, compute.contains(round) ? compute.at(round) : 0);
            cost.fixed = std::max(0.0, seconds.at(round) - cost.seconds(wire));
            points.push_back({quality.at(round), cost});
        }
    }
    variant.diverged = variant.diverged || run.status == Status::diverged;
    if (!points.empty()) {
        const bool has_learnt =
            run.status == Status::finished && !is_better(metric_, points.front().quality, points.back().quality);
        (has_learnt ? ends_ : other_ends_).push_back(points.back().quality);
        variant.seeds.push_back(std::move(points));
    }
    if (seconds.empty() || !variant.seeds.empty()) {
        return "";
    }
    if (quality.empty()) {
        return fmt::format("there is no {} to go by", metric().title);
    }
    return run.settings.has("federated.algorithm")
               ? "a federated run needs one server, some latency, equal links and no deadline"
               : "an older release stored too little (--rerun mends that)";
}

double WhatIf::common_target() const {
    const std::vector<double>& ends = ends_.empty() ? other_ends_ : ends_;
    return ends.empty() ? 0 : std::ranges::max(ends, [&](double a, double b) { return is_better(metric_, a, b); });
}

std::optional<std::size_t> WhatIf::baseline(std::size_t of, double target) const {
    std::optional<std::size_t> best;
    double soonest = std::numeric_limits<double>::infinity();
    for (std::size_t variant = 0; variant < variants_.size(); ++variant) {
        const std::optional<Cost> cost =
            variants_[variant].sends_everything && variants_[variant].task == variants_[of].task
                ? cost_to(variant, target)
                : std::nullopt;
        if (cost && cost->seconds(stored_wire_) < soonest) {
            soonest = cost->seconds(stored_wire_);
            best = variant;
        }
    }
    return best;
}

std::optional<WhatIf::Cost> WhatIf::cost_to(std::size_t variant, double target) const {
    if (variants_.at(variant).diverged) {
        return std::nullopt;
    }
    Cost mean;
    const auto seeds = static_cast<double>(variants_.at(variant).seeds.size());
    for (const std::vector<Point>& points : variants_[variant].seeds) {
        const auto first = std::ranges::find_if(points, [&](const Point& point) {
            return !is_better(metric_, target, point.quality) || std::abs(point.quality - target) < 1e-12;
        });
        if (first == points.end()) {
            return std::nullopt;
        }
        mean = {mean.fixed + (first->cost.fixed / seeds), mean.latencies + (first->cost.latencies / seeds),
                mean.bits + (first->cost.bits / seeds), mean.overlapping + (first->cost.overlapping / seeds),
                mean.cover + (first->cost.cover / seeds)};
    }
    return mean;
}

std::optional<double> WhatIf::break_even(std::size_t variant, double target, double latency) const {
    const std::optional<Cost> own = cost_to(variant, target);
    const std::optional<std::size_t> rival = baseline(variant, target);
    const std::optional<Cost> base =
        rival && !variants_[variant].sends_everything ? cost_to(*rival, target) : std::nullopt;
    if (!own || !base) {
        return std::nullopt;
    }
    const LinkSpeed endless{std::numeric_limits<double>::infinity(), latency};
    const double saved_bits = base->bits - own->bits;
    // Waiting for fewer latencies, as an all-gather does, is no gain of compression.
    const double extra_seconds = std::max(own->seconds(endless) - base->seconds(endless),
                                          variants_[variant].skips_exchanges ? -HUGE_VAL : own->fixed - base->fixed);
    if (saved_bits > 0 && own->cover > 0) {
        return crossing(*own, *base, latency);
    }
    if (saved_bits > 0) {
        return extra_seconds > 0 ? saved_bits / extra_seconds : endless.bandwidth;
    }
    return extra_seconds >= 0 ? std::optional(0.0) : std::nullopt;
}

Curve WhatIf::progress(const Variant& variant, const LinkSpeed& wire, Band band) const {
    Curve curve{variant.label, variant.diverged};
    const std::size_t points = std::ranges::min(variant.seeds, {}, &std::vector<Point>::size).size();
    for (std::size_t point = 0; point < points; ++point) {
        curve.add(transformed(variant.seeds, [&](const auto& seed) { return seed[point].cost.seconds(wire); }),
                  transformed(variant.seeds, [&](const auto& seed) { return seed[point].quality; }), band);
    }
    return curve;
}

FigureData WhatIf::figure(double target, const LinkSpeed& wire, Band band) const {
    const std::string goal = fmt::format("{} {}", metric().title, metric_text(target, metric().unit));
    FigureData::Panel over_time{
        {metric_info("modelled_seconds"), true}, {metric()}, {}, "At " + bandwidth_text(wire.bandwidth)};
    FigureData::Panel over_bandwidth{FigureData::Axis::plain("bandwidth", Unit::bandwidth),
                                     {metric_info("modelled_seconds"), true},
                                     {},
                                     "Time to " + goal};
    over_bandwidth.x.logarithmic = true;
    over_bandwidth.x_mark = {wire.bandwidth, "this bandwidth"};
    over_time.y_mark = {target, "the target"};
    FigureData figure{.caption = {fmt::format(
                          "Modelled from the stored bytes, with {} latency. Compute and codec times are as stored.",
                          seconds_text(wire.latency))}};
    for (std::size_t variant = 0; variant < variants_.size(); ++variant) {
        figure.labels.push_back(variants_[variant].label);
        figure.pens.push_back(variants_[variant].pen);
        over_time.curves.push_back(progress(variants_[variant], wire, band));
        Curve& curve = over_bandwidth.curves.emplace_back();
        const std::optional<Cost> cost = cost_to(variant, target);
        for (int tenth = 10 * lowest_decade; cost && tenth <= 10 * highest_decade; ++tenth) {
            const double bandwidth = std::pow(10, tenth / 10.0);
            curve.add({bandwidth}, {cost->seconds({bandwidth, wire.latency})});
        }
    }
    figure.panels = {over_time, over_bandwidth};
    std::ranges::for_each(figure.panels, keep_drawable);
    figure.caption.insert(figure.caption.end(), notes_.begin(), notes_.end());
    return figure;
}

FigureData WhatIf::winner_map(double target) const {
    constexpr std::array latencies{1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5};
    const std::vector<double> bandwidths = transformed(indices_below<int>(highest_decade - lowest_decade + 1),
                                                       [](int step) { return std::pow(10, lowest_decade + step); });
    FigureData::Panel panel{
        FigureData::Axis::counting("bandwidth"),
        FigureData::Axis::counting("latency"),
        {},
        fmt::format("First to {} {}, in modelled time", metric().title, metric_text(target, metric().unit))};
    panel.x.categories = transformed(bandwidths, bandwidth_text);
    panel.y.categories = transformed(latencies, seconds_text);
    FigureData::Field field{bandwidths.size(),
                            latencies.size(),
                            {},
                            FigureData::Field::Shades::labels,
                            {0, static_cast<double>(bandwidths.size() - 1)},
                            {0, latencies.size() - 1}};
    const auto costs =
        transformed(indices_below(variants_.size()), [&](std::size_t variant) { return cost_to(variant, target); });
    FigureData figure;
    std::map<std::size_t, std::size_t> label_of;
    for (std::size_t cell = 0; cell < field.columns * field.rows; ++cell) {
        const LinkSpeed wire{bandwidths[cell % field.columns], latencies.at(cell / field.columns)};
        const auto seconds = [&](std::size_t variant) { return costs[variant].value_or(Cost{HUGE_VAL}).seconds(wire); };
        std::vector<std::size_t> order =
            filtered(indices_below(costs.size()), [&](std::size_t variant) { return costs[variant].has_value(); });
        std::ranges::sort(order, {}, [&](std::size_t variant) { return std::pair(seconds(variant), variant); });
        if (order.empty()) {
            return {.caption = {"No variant reaches the target with every seed, so none wins anywhere."}};
        }
        const auto [label, is_new] = label_of.try_emplace(order[0], label_of.size());
        if (is_new) {
            figure.labels.push_back(fmt::format("{}: {} ({})", label_of.size(), variants_[order[0]].label,
                                                counted(variants_[order[0]].seeds.size(), "seed")));
        }
        const bool is_tie =
            order.size() > 1 && seconds(order[1]) - seconds(order[0]) <=
                                    model_error(seconds(order[1]), costs[order[1]].value_or(Cost{}).fixed);
        field.values.push_back(static_cast<double>(label->second));
        field.texts.push_back(fmt::format("{}{}", label->second + 1, is_tie ? " ≈" : ""));
    }
    panel.field = std::move(field);
    figure.panels = {panel};
    figure.caption = {"Modelled from the stored bytes. ≈: the next is within the model's error."};
    figure.caption.insert(figure.caption.end(), notes_.begin(), notes_.end());
    return figure;
}

std::string WhatIf::verdict(std::size_t variant, double target, double latency) const {
    const std::optional<double> limit = break_even(variant, target, latency);
    if (!limit) {
        return baseline(variant, target) == variant ? "the baseline" : "-";
    }
    if (*limit == 0 || std::isinf(*limit)) {
        return *limit == 0
                   ? "at no bandwidth"
                   : (variants_[variant].skips_exchanges ? "at every bandwidth, with this latency"
                                                         : "at every bandwidth, as it needs no more rounds or work");
    }
    const LinkSpeed beyond{*limit * 1.001, latency};
    const bool saves_latencies =
        cost_to(variant, target).value_or(Cost{}).seconds(beyond) <
        cost_to(baseline(variant, target).value_or(variant), target).value_or(Cost{}).seconds(beyond);
    return "below " + bandwidth_text(*limit) + (saves_latencies ? "; above, only by fewer latencies, if at all" : "");
}

TextTable WhatIf::table(double target, const LinkSpeed& wire) const {
    TextTable table{{{"variant"},
                     {"modelled time to " + metric_text(target, metric().unit), true},
                     {"times as fast", true},
                     {"pays", true}}};
    bool has_baseline = false;
    for (std::size_t variant = 0; variant < variants_.size(); ++variant) {
        const std::optional<std::size_t> rival = baseline(variant, target);
        const std::optional<Cost> base = rival ? cost_to(*rival, target) : std::nullopt;
        has_baseline = has_baseline || rival;
        const std::optional<Cost> cost = cost_to(variant, target);
        const char* otherwise = variants_[variant].diverged ? "diverged" : "not reached";
        table.rows.push_back({variants_[variant].label, cost ? seconds_text(cost->seconds(wire)) : otherwise,
                              cost && base ? speed_up_text(*cost, *base, wire, variant == rival) : "-",
                              verdict(variant, target, wire.latency)});
    }
    if (!has_baseline) {
        table.notes.emplace_back(
            "No uncompressed variant reaches the target, so there is none to compare the others with.");
    }
    return table;
}

}  // namespace gradwire
