#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"
#include "core/data/tables/cell.h"

namespace gradwire {
namespace {

constexpr std::size_t column_sample_rows = 100'000;
constexpr std::size_t most_plausible_relations = 1000;
constexpr std::size_t most_plausible_ratings = 101;  ///< Different ones, as from 0 to 100.
constexpr double largest_plausible_rating = 10'000;
constexpr double earliest_plausible_time = 1e8;  ///< In seconds since 1970.

struct ColumnSample {
    std::unordered_set<std::string_view> values;
    bool is_numeric = true;
    std::string_view fraction;  ///< The first number that is not whole.
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;

    ColumnSample(const Sheet& sheet, std::size_t column) {
        for (std::size_t row = 0; row < sheet.rows(); row += 1 + (sheet.rows() / column_sample_rows)) {
            const std::string_view text = sheet.cell(row, column);
            if (values.insert(text).second && is_numeric) {
                const TableCell cell = read_cell(text);
                is_numeric = cell.kind != CellKind::word;
                fraction = fraction.empty() && cell.number != std::floor(cell.number) ? text : fraction;
                lowest = std::min(lowest, cell.number);
                highest = std::max(highest, cell.number);
            }
        }
    }

    [[nodiscard]] bool looks_like_stars() const {
        return is_numeric && lowest >= 0 && highest <= 10 && (!fraction.empty() || values.size() > 2);
    }

    [[nodiscard]] bool meets(const ColumnSample& other) const {
        return std::ranges::any_of(values, [&](std::string_view value) { return other.values.contains(value); });
    }
};

}  // namespace

std::string doubt_about_triples(const Sheet& sheet, std::span<const std::size_t> columns) {
    const ColumnSample heads(sheet, columns[0]);
    const ColumnSample relations(sheet, columns[1]);
    const ColumnSample tails(sheet, columns[2]);
    const std::string second = sheet.describe(columns[1]);
    const std::string third = sheet.describe(columns[2]);
    if (relations.is_numeric && !relations.fraction.empty()) {
        return fmt::format("{} has numbers such as {}, which look like weights, not relations", second,
                           excerpt(relations.fraction));
    }
    if (tails.is_numeric && !tails.fraction.empty() && heads.fraction.empty()) {
        return fmt::format("{} has numbers such as {}, which look like weights, not nodes", third,
                           excerpt(tails.fraction));
    }
    const bool second_could_be_nodes = (relations.is_numeric && heads.is_numeric) || relations.meets(heads);
    if (relations.values.size() > most_plausible_relations &&
        (relations.is_numeric || (second_could_be_nodes && tails.is_numeric))) {
        return fmt::format("{} has over {} different values, which look like nodes or times, not relations", second,
                           most_plausible_relations);
    }
    const bool has_few_tails = tails.is_numeric && tails.values.size() < relations.values.size();
    if ((tails.is_numeric && !heads.is_numeric) || (second_could_be_nodes && (has_few_tails || !tails.meets(heads)))) {
        return fmt::format("{} looks like the edges' weights, times or kinds, and {} like their targets", third,
                           second);
    }
    return {};
}

std::string doubt_about_ratings(const Sheet& sheet, std::span<const std::size_t> columns, bool has_spare_columns) {
    const ColumnSample ratings(sheet, columns[2]);
    const bool looks_like_ids =
        ratings.is_numeric && ratings.fraction.empty() &&
        (ratings.values.size() > most_plausible_ratings || ratings.highest > largest_plausible_rating);
    if (looks_like_ids &&
        (has_spare_columns || ratings.lowest >= earliest_plausible_time ||
         ColumnSample(sheet, columns[0]).looks_like_stars() || ColumnSample(sheet, columns[1]).looks_like_stars())) {
        return fmt::format("{} has whole numbers from {} to {}, which look like ids or times, not ratings",
                           sheet.describe(columns[2]), ratings.lowest, ratings.highest);
    }
    return {};
}

std::size_t different_values(const Sheet& sheet, std::size_t column) {
    return ColumnSample(sheet, column).values.size();
}

}  // namespace gradwire
