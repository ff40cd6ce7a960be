#include <fmt/core.h>

#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/analysis/scores/scores.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

using ShownRow = Comparison::Row;

constexpr auto ratio_infos = std::to_array<MetricInfo>(
    {{"compression_ratio", "compression ratio", Unit::plain}, {"upload_ratio", "upload ratio", Unit::plain}});

bool is_setting(const std::string& column) { return column.find('.') != std::string::npos; }

std::string seeds_text(const ShownRow& row) {
    std::vector<std::string> others;
    for (const auto& [status, count] : row.runs) {
        if (status != Status::finished) {
            others.push_back(fmt::format("{} {}", count, status_name(status)));
        }
    }
    return others.empty() ? std::to_string(row.seeds())
                          : fmt::format("{} of {} ({})", row.count(Status::finished), row.seeds(), join(others, ", "));
}

bool shows_deviation(const std::string& metric, const Spread& spread) {
    return spread.seeds > 1 && ((column_info(metric).unit == Unit::fraction && !metric.starts_with("modelled")) ||
                                metric == "distance_to_optimum" || metric == "suboptimality" ||
                                metric == "weight_norm" || metric.ends_with("_loss") || metric.ends_with("_mrr") ||
                                metric.ends_with("_rmse") || metric.ends_with("_perplexity"));
}

/// The one unit of a column, in which its least value has three digits.
class ColumnUnit {
public:
    ColumnUnit(Unit unit, const std::vector<double>& values) {
        const std::vector<double> positive = filtered(values, [](double value) { return value > 0; });
        const double least = positive.empty() ? 1 : std::ranges::min(positive);
        const auto thousands = static_cast<int>(std::floor(std::log10(least * 10) / 3));
        if (unit == Unit::fraction) {
            *this = {"%", 0.01, 2};
        } else if (unit == Unit::bytes || unit == Unit::seconds) {
            const int step = unit == Unit::bytes ? std::clamp(thousands, 0, 4) : std::clamp(thousands, -2, 0);
            constexpr std::array prefixes{"µ", "m", "", "k", "M", "G", "T"};
            const int place = step + 2;
            const double size = std::pow(1000, step);
            *this = {prefixes.at(static_cast<std::size_t>(place)) + std::string(unit == Unit::bytes ? "B" : "s"), size,
                     std::clamp(2 - static_cast<int>(std::floor(std::log10(least / size))), 0, 6)};
        }
    }

    [[nodiscard]] std::string head(const std::string& title) const {
        return symbol_.empty() ? title : title + " (" + symbol_ + ')';
    }
    [[nodiscard]] bool is_plain() const { return symbol_.empty(); }
    [[nodiscard]] std::string text(double value) const { return fmt::format("{:.{}f}", value / size_, decimals_); }

private:
    ColumnUnit(std::string symbol, double size, int decimals)
        : symbol_(std::move(symbol)), size_(size), decimals_(decimals) {}

    std::string symbol_;
    double size_ = 1;
    int decimals_ = 0;
};

std::string target_text(const ShownRow& row, const std::string& metric, const ColumnUnit& unit) {
    const Spread& seconds = row.seconds_to_target;
    if (seconds.seeds == 0) {
        return row.metrics.contains(metric) ? "not reached" : "-";
    }
    return (unit.is_plain() ? seconds_text(seconds.mean) : unit.text(seconds.mean)) +
           (row.reaches_target() ? "" : fmt::format(" ({})", counted(seconds.seeds, "seed")));
}

std::string csv_cells(const ShownRow& row, const std::string& column) {
    if (is_setting(column)) {
        const Value value = row.settings.has(column) ? row.settings.value(column) : Value{std::string()};
        return value.is_number() ? value.text() : csv_text(value.text());
    }
    const Spread spread = row.metrics.contains(column) ? row.metrics.at(column) : Spread{};
    return fmt::format("{},{}", spread.seeds > 0 ? fmt::format("{}", spread.mean) : "",
                       spread.seeds > 1 ? fmt::format("{}", spread.deviation) : "");
}

}  // namespace

std::optional<double> read_target(const std::string& text, const std::string& metric) {
    if (text.empty()) {
        return std::nullopt;
    }
    const Place place{"--target " + one_line(text)};
    const bool is_percent = text.ends_with('%');
    const bool is_share = is_better(metric, 1, 0);
    const double number = parse_decimal(stripped(text.substr(0, text.size() - (is_percent ? 1 : 0)), " ")).value_or(0);
    if (number <= 0 || number > (is_share || is_percent ? 100 : 1e38)) {
        throw InputError(place, "give an accuracy such as 0.85 or 85%, or a loss or an error such as 1.9.");
    }
    if (is_percent && !is_share) {
        throw InputError(place, fmt::format("these runs go by their {}. Give a value of that, and no percentage.",
                                            metric_info(metric).title));
    }
    return is_share && (is_percent || number > 1) ? number / 100 : number;
}

std::optional<double> target_among(const std::vector<RunRecord>& runs, const std::string& text) {
    return read_target(text, runs.empty() ? "test_accuracy" : quality_metrics(runs).front());
}

const MetricInfo& column_info(const std::string& name) {
    for (const std::span<const MetricInfo> metrics : {derived_metrics(), std::span<const MetricInfo>(ratio_infos)}) {
        if (const auto found = std::ranges::find(metrics, name, &MetricInfo::name); found != metrics.end()) {
            return *found;
        }
    }
    return metric_info(name);
}

std::string checked_column(const std::string& typed) {
    std::string name = lower_case(stripped(typed, " "));
    std::vector<std::string> known = all_keys();
    known.insert(known.end(), {"seeds", "time_to_target"});
    for (const std::span<const MetricInfo> metrics :
         {known_metrics(), derived_metrics(), std::span<const MetricInfo>(ratio_infos)}) {
        std::ranges::transform(metrics, std::back_inserter(known),
                               [](const MetricInfo& metric) { return std::string(metric.name); });
    }
    if (std::ranges::count(known, name) == 0) {
        const std::string guess =
            std::ranges::count(known, "test_" + name) != 0 ? "test_" + name : nearest_key(name, known);
        throw InputError(fmt::format(
            "{} is not a metric or a setting. Did you mean {}? `gradwire methods metrics` lists the metrics.",
            one_line(typed), guess));
    }
    return name;
}

std::string ShownRow::cell(const std::string& metric) const {
    if (!metrics.contains(metric)) {
        return "-";
    }
    const Spread& spread = metrics.at(metric);
    const Unit unit = column_info(metric).unit;
    if (!shows_deviation(metric, spread)) {
        return metric_text(spread.mean, unit);
    }
    return unit == Unit::fraction ? fmt::format("{:.2f} ± {:.2f}%", 100 * spread.mean, 100 * spread.deviation)
                                  : fmt::format("{} ± {:.2g}", metric_text(spread.mean, unit), spread.deviation);
}

std::string Comparison::target_name(double target) const {
    const std::string_view title = metric_info(target_metric_).title;
    return target_metric_ == "test_accuracy"
               ? fmt::format("{:g}%", 100 * target)
               : fmt::format("{} {:g}", title.substr(title.starts_with("test ") ? 5 : 0), target);
}

TextTable::Column Comparison::add_column(const std::string& name, bool for_paper, TextTable& table) const {
    const auto fill = [&](FunctionRef<std::string(const Row&)> cell) {
        for (std::size_t index = 0; index < rows_.size(); ++index) {
            table.rows[index].push_back(cell(rows_[index]));
        }
    };
    if (name == "seeds") {
        fill([](const Row& row) { return seeds_text(row); });
        return {name};
    }
    if (is_setting(name)) {
        fill([&](const Row& row) { return row.settings.has(name) ? row.settings.text(name) : "-"; });
        const std::string last = name.substr(name.rfind('.') + 1);
        const bool is_clear =
            last != "name" && last != "kind" && std::ranges::count_if(columns_, [&](const std::string& other) {
                                                    return other.ends_with('.' + last) || other == last;
                                                }) == 1;
        std::string title = is_clear ? last : name;
        std::ranges::replace(title, '_', ' ');
        return {title, true};
    }
    if (name == "time_to_target") {
        const ColumnUnit unit(for_paper ? Unit::seconds : Unit::plain,
                              transformed(rows_, [](const Row& row) { return row.seconds_to_target.mean; }));
        fill([&](const Row& row) { return target_text(row, target_metric_, unit); });
        return {unit.head("modelled to " + (target_ ? target_name(*target_) : "a target")), true};
    }
    const ColumnUnit unit(for_paper ? column_info(name).unit : Unit::plain, transformed(rows_, [&](const Row& row) {
                              return row.metrics.contains(name) ? row.metrics.at(name).mean : 0;
                          }));
    fill([&](const Row& row) {
        if (unit.is_plain() || !row.metrics.contains(name)) {
            return row.cell(name);
        }
        const Spread& spread = row.metrics.at(name);
        return unit.text(spread.mean) + (shows_deviation(name, spread) ? " ± " + unit.text(spread.deviation) : "");
    });
    return {unit.head(std::string(column_info(name).title)), true};
}

TextTable Comparison::make_table(bool for_paper) const {
    std::vector<std::string> names = columns_;
    if (!has_chosen_columns_) {
        names.insert(names.begin(), "seeds");
        names.insert(names.end(), target_ && std::ranges::count(names, "time_to_target") == 0 ? 1 : 0,
                     "time_to_target");
    }
    TextTable table{
        {{"variant"}},
        transformed(rows_,
                    [&](const Row& row) {
                        const bool is_unsaid =
                            row.count(Status::diverged) != 0 && std::ranges::count(names, "seeds") == 0;
                        return std::vector{
                            row.label + (is_unsaid ? fmt::format(" ({} diverged)", row.count(Status::diverged)) : "")};
                    }),
        assumptions_};
    for (const std::string& name : names) {
        table.columns.push_back(add_column(name, for_paper, table));
    }
    std::ranges::copy(verdicts(), std::back_inserter(table.notes));
    return table;
}

TextTable Comparison::table() const { return make_table(has_chosen_columns_); }
TextTable Comparison::paper_table() const { return make_table(true); }

std::string Comparison::render(TableFormat format, const std::vector<std::string>& notes) const {
    if (format == TableFormat::csv) {
        return csv();
    }
    TextTable shown = format == TableFormat::latex ? paper_table() : table();
    shown.notes.insert(shown.notes.begin(), notes.begin(), notes.end());
    return shown.render(format);
}

std::string Comparison::csv() const {
    const std::vector<std::string> names =
        filtered(columns_, [](const std::string& name) { return name != "seeds" && name != "time_to_target"; });
    std::string out = "variant,finished,diverged";
    for (const std::string& name : names) {
        out += is_setting(name) ? ',' + name : fmt::format(",{0},{0}_deviation", name);
    }
    out += ",target_accuracy,modelled_seconds_to_target,seeds_at_target,time_model,target_metric\n";
    for (const Row& row : rows_) {
        out += fmt::format("{},{},{}", csv_text(row.label), row.count(Status::finished), row.count(Status::diverged));
        for (const std::string& name : names) {
            out += ',' + csv_cells(row, name);
        }
        const Spread& seconds = row.seconds_to_target;
        out += fmt::format(",{},{},{},{},{}\n", target_ ? fmt::format("{}", *target_) : "",
                           seconds.seeds > 0 ? fmt::format("{}", seconds.mean) : "", seconds.seeds,
                           csv_text(NetworkModel::describe(row.settings)), target_metric_);
    }
    return out;
}

}  // namespace gradwire
