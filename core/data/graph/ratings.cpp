#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"
#include "core/data/graph/graph.h"
#include "core/data/graph/name_index.h"
#include "core/data/graph/parts.h"
#include "core/data/tables/cell.h"

namespace gradwire {
namespace {

float rating_in_cell(const Sheet& sheet, std::size_t row, std::size_t column) {
    const std::string_view text = sheet.cell(row, column);
    const TableCell cell = read_cell(text);
    const auto refuse = [&](std::string_view fault) {
        throw InputError(sheet.place(row),
                         fmt::format("the rating in {} is {}, {}", sheet.describe(column), excerpt(text), fault));
    };
    if (cell.is_absent()) {
        refuse("so it is missing. Fill it in, or remove the row.");
    }
    if (cell.kind == CellKind::word || cell.unit != 0 || !fits_float32(cell.number)) {
        refuse(
            "which is not a plain, finite number. Write one such as 4 or 3.5, or choose the columns with "
            "data.columns.");
    }
    const std::optional<double> number = sheet.marks().number_in(cell);
    if (!number) {
        refuse(sheet.marks().complaint());
    }
    return static_cast<float>(number.value_or(0)) + 0.0F;  // Turns −0 into 0, for the fingerprint.
}

/// Sorted, so that the order of a file's rows does not matter.
void sort_ratings(std::vector<Rating>& ratings, const Path& file, std::vector<std::string>& notes) {
    const auto pair_of = [](const Rating& rating) { return (std::uint64_t{rating.user} << 32U) | rating.item; };
    std::ranges::sort(ratings, [&](const Rating& a, const Rating& b) {
        return pair_of(a) != pair_of(b) ? pair_of(a) < pair_of(b) : a.value < b.value;
    });
    std::size_t repeats = 0;
    for (std::size_t i = 1; i < ratings.size(); ++i) {
        repeats += pair_of(ratings[i]) == pair_of(ratings[i - 1]) ? 1 : 0;
    }
    if (repeats > 0) {
        notes.push_back(fmt::format("{}: kept {} of an item that the user had rated already.", file.string(),
                                    counted(repeats, "rating")));
    }
}

PartLists<Rating> ratings_of_files(const Settings& data, Ratings& set) {
    const PartFiles files = part_files(data, "path");
    NameIndex users("users", graph_limits::names);
    NameIndex items("items", graph_limits::names);
    ColumnChooser chooser(rating_columns);
    PartLists<Rating> lists;
    for (std::size_t part = 0; part < files.size(); ++part) {
        if (files[part].empty()) {
            continue;
        }
        const Sheet sheet = read_id_sheet(data, files[part], users, set.notes);
        const ChosenColumns columns = chooser.choose(data, sheet, set.notes);
        lists[part].resize(sheet.rows());
        for (std::size_t row = 0; row < sheet.rows(); ++row) {
            lists[part][row] = {id_in_cell(sheet, row, columns[0], users), id_in_cell(sheet, row, columns[1], items),
                                rating_in_cell(sheet, row, columns[2])};
        }
    }
    SortedNames sorted_users = users.sorted();
    SortedNames sorted_items = items.sorted();
    for (std::size_t part = 0; part < files.size(); ++part) {
        for (Rating& rating : lists[part]) {
            rating = {sorted_users.ranks[rating.user], sorted_items.ranks[rating.item], rating.value};
        }
        sort_ratings(lists[part], files[part], set.notes);
    }
    users.note_slips("users", set.notes);
    items.note_slips("items", set.notes);
    set.users = name_kind(set, "user", std::move(sorted_users.names));
    set.items = name_kind(set, "item", std::move(sorted_items.names));
    return lists;
}

void note_untrained_ratings(Ratings& set) {
    std::vector<bool> is_user_trained(set.users);
    std::vector<bool> is_item_trained(set.items);
    for (const Rating& rating : std::span(set.ratings).first(set.parts.train)) {
        is_user_trained[rating.user] = is_item_trained[rating.item] = true;
    }
    const auto untrained = std::ranges::count_if(
        std::span(set.ratings).last(set.parts.test),
        [&](const Rating& rating) { return !is_user_trained[rating.user] || !is_item_trained[rating.item]; });
    if (untrained > 0) {
        set.notes.push_back(fmt::format("With a user or item that no training rating has: {}.",
                                        counted(static_cast<std::size_t>(untrained), "test rating")));
    }
}

}  // namespace

Ratings load_ratings(const Settings& data) {
    Ratings set;
    if (names_built_in_set(data, "synthetic-ratings")) {
        set.ratings = join_parts<Rating>(data, {synthetic_ratings(data, set)}, "rating", set.parts);
    } else {
        set.ratings = join_parts(data, ratings_of_files(data, set), "rating", set.parts);
        note_untrained_ratings(set);
    }
    const auto [lowest, highest] = std::ranges::minmax(set.ratings, {}, &Rating::value);
    set.list_bytes = std::span(set.ratings).size_bytes();
    summarize_examples(set, "rating",
                       fmt::format("{}, {}, ratings from {:g} to {:g}", counted(set.users, "user"),
                                   counted(set.items, "item"), lowest.value, highest.value),
                       fmt::format("ratings {} {} {}", set.users, set.items, fingerprint(set.ratings)));
    return set;
}

}  // namespace gradwire
