#include "core/data/graph/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::string_view edge_advice =
    "Set data.columns to those of the source and target, such as [1, 2], or of the head, relation and tail, such as "
    "[1, 2, 3].";
constexpr std::string_view rating_advice = "Set data.columns to those of the user, item and rating, such as [1, 2, 3].";

std::size_t column_given_as(const Settings& data, const std::string& key, const Value& given, const Sheet& sheet) {
    const std::string file = sheet.path().string();
    if (given.is_number()) {
        if (given.number() < 1 || given.number() > static_cast<double>(sheet.columns())) {
            data.refuse(key, fmt::format("but the columns of {} count from 1 to {}.", file, sheet.columns()));
        }
        return static_cast<std::size_t>(given.number()) - 1;
    }
    if (sheet.names().empty()) {
        data.refuse(
            key, fmt::format(
                     "but {} has no header. Give numbers from 1 to {}, without quotes, or set data.header = \"yes\".",
                     file, sheet.columns()));
    }
    const ChosenColumns found = sheet.columns_named(given.text());
    if (found.empty()) {
        data.refuse(key, fmt::format("but {} has no column {}. Did you mean {}?", file, excerpt(given.text()),
                                     excerpt(nearest(given.text(), sheet.names()))));
    }
    if (found.size() > 1) {
        data.refuse(key, fmt::format("but {} has {} columns named {}. Give the column's number.", file, found.size(),
                                     excerpt(given.text())));
    }
    return found.front();
}

ChosenColumns listed_columns(const Settings& data, const Sheet& sheet, std::size_t fewest, std::string_view advice) {
    const auto column_of = [&](const Value& given) { return column_given_as(data, "columns", given, sheet); };
    ChosenColumns columns = transformed(data.list("columns"), column_of);
    if (columns.size() < fewest || columns.size() > 3) {
        data.refuse("columns", fmt::format("which lists {}. {}", counted(columns.size(), "column"), advice));
    }
    if (std::set(columns.begin(), columns.end()).size() < columns.size()) {
        data.refuse("columns", fmt::format("which lists a column twice. {}", advice));
    }
    return columns;
}

ColumnMeaning meaning_of_column(const Sheet& sheet, std::size_t column) {
    return sheet.names().empty() ? ColumnMeaning::unknown : usual_meaning(sheet.names()[column]);
}

ChosenColumns columns_meaning(const Sheet& sheet, ColumnMeaning meaning) {
    return filtered(indices_below(sheet.columns()),
                    [&](std::size_t column) { return meaning_of_column(sheet, column) == meaning; });
}

/// All but those whose names rule them out.
ChosenColumns candidate_columns(const Sheet& sheet, bool with_weights) {
    return filtered(indices_below(sheet.columns()), [&](std::size_t column) {
        const ColumnMeaning meaning = meaning_of_column(sheet, column);
        return meaning != ColumnMeaning::unnamed && meaning != ColumnMeaning::aside &&
               (with_weights || meaning != ColumnMeaning::weight);
    });
}

[[noreturn]] void refuse_columns(const Sheet& sheet, const std::string& found, std::string_view advice) {
    throw InputError(Place{sheet.path().string()}, fmt::format("{}. {}", found, advice));
}

void check_one_meant(const Sheet& sheet, const ChosenColumns& named, std::string_view advice) {
    if (named.size() > 1) {
        refuse_columns(sheet,
                       fmt::format("{} and {} could mean the same", sheet.describe(named[0]), sheet.describe(named[1])),
                       advice);
    }
}

/// Each meaning gets the column that is named so, or else the first candidate that is left.
ChosenColumns assign_columns(const Sheet& sheet, const std::vector<ColumnMeaning>& meanings, ChosenColumns candidates,
                             std::string_view advice) {
    if (candidates.size() < meanings.size()) {
        refuse_columns(
            sheet,
            fmt::format("it has {} to use, but {} are needed", counted(candidates.size(), "column"), meanings.size()),
            advice);
    }
    std::erase_if(candidates, [&](std::size_t column) {
        return std::ranges::count(meanings, meaning_of_column(sheet, column)) != 0;
    });
    ChosenColumns columns;
    std::size_t next = 0;
    for (const ColumnMeaning meaning : meanings) {
        check_one_meant(sheet, columns_meaning(sheet, meaning), advice);
    }
    for (const ColumnMeaning meaning : meanings) {
        const ChosenColumns named = columns_meaning(sheet, meaning);
        columns.push_back(named.empty() ? candidates[next++] : named.front());
    }
    return columns;
}

std::size_t class_column(const Settings& data, const Sheet& sheet) {
    if (data.has("label")) {
        return column_given_as(data, "label", data.value("label"), sheet);
    }
    ChosenColumns named = columns_meaning(sheet, ColumnMeaning::label);
    if (named.empty()) {
        named = sheet.columns_named("target");
    }
    check_one_meant(sheet, named, "Choose the column of classes with data.label.");
    if (!named.empty()) {
        return named.front();
    }
    const std::size_t last = sheet.columns() - 1;
    return last == 1 && meaning_of_column(sheet, last) == ColumnMeaning::node ? 0 : last;
}

std::size_t node_column(const Sheet& sheet, std::size_t label) {
    if (const ChosenColumns named = columns_meaning(sheet, ColumnMeaning::node); !named.empty()) {
        return named.front();
    }
    std::size_t first = sheet.columns() > 2 && meaning_of_column(sheet, 0) == ColumnMeaning::unnamed ? 1 : 0;
    first += first == label ? 1 : 0;
    // An "id" may just number the rows, as in AIFB, so it must tell more of them apart than the first column.
    const ChosenColumns ids = sheet.columns_named("id");
    return !ids.empty() && different_values(sheet, ids.front()) > different_values(sheet, first) ? ids.front() : first;
}

void note_unused_columns(const Sheet& sheet, const ChosenColumns& used, std::vector<std::string>& notes) {
    constexpr std::size_t most_named = 3;
    std::vector<std::string> unused;
    for (std::size_t column = 0; column < sheet.columns() && unused.size() < most_named; ++column) {
        if (std::ranges::count(used, column) == 0) {
            unused.push_back(sheet.describe(column));
        }
    }
    if (const std::size_t more = sheet.columns() - used.size() - unused.size(); more > 0) {
        unused.push_back(fmt::format("{} more", more));
    }
    if (!unused.empty()) {
        notes.push_back(fmt::format("{}: not used: {}.", sheet.path().string(), alternatives(unused, "and")));
    }
}

}  // namespace

ChosenColumns edge_columns(const Settings& data, const Sheet& sheet) {
    using enum ColumnMeaning;
    if (data.has("columns")) {
        return listed_columns(data, sheet, 2, edge_advice);
    }
    const ChosenColumns candidates = candidate_columns(sheet, /*with_weights=*/false);
    const bool names_ends = !columns_meaning(sheet, head).empty() && !columns_meaning(sheet, tail).empty();
    const bool names_relation = !columns_meaning(sheet, relation).empty();
    if (!names_ends && candidates.size() > 3) {
        refuse_columns(sheet, fmt::format("it has {} columns, but an edge has 2 or 3", sheet.columns()), edge_advice);
    }
    if (names_relation && candidates.size() == 2) {
        refuse_columns(sheet, "its header names a relation, but only one other column is left for the head and tail",
                       "Add the missing column. If the two are the source and target, list them in data.columns.");
    }
    const bool has_middle = candidates.size() == 3 && meaning_of_column(sheet, candidates[1]) != head &&
                            meaning_of_column(sheet, candidates[1]) != tail;
    if (!names_relation && !has_middle && (names_ends || candidates.size() < 3)) {
        return assign_columns(sheet, {head, tail}, candidates, edge_advice);
    }
    ChosenColumns columns = assign_columns(sheet, {head, relation, tail}, candidates, edge_advice);
    if (const std::string doubt = names_relation ? "" : doubt_about_triples(sheet, columns); !doubt.empty()) {
        refuse_columns(sheet, doubt, edge_advice);
    }
    return columns;
}

ChosenColumns rating_columns(const Settings& data, const Sheet& sheet) {
    using enum ColumnMeaning;
    if (data.has("columns")) {
        return listed_columns(data, sheet, 3, rating_advice);
    }
    ChosenColumns candidates = candidate_columns(sheet, /*with_weights=*/true);
    const bool names_rating = !columns_meaning(sheet, rating).empty();
    // In an edge list "value" is a weight, so it is not among the usual names of ratings.
    if (const ChosenColumns values = sheet.columns_named("value");
        !names_rating && values.size() == 1 && candidates.size() > 2) {
        std::erase(candidates, values.front());
        ChosenColumns columns = assign_columns(sheet, {user, item}, candidates, rating_advice);
        columns.push_back(values.front());
        return columns;
    }
    ChosenColumns columns = assign_columns(sheet, {user, item, rating}, candidates, rating_advice);
    if (!names_rating && meaning_of_column(sheet, columns[2]) != weight) {
        if (const std::string doubt = doubt_about_ratings(sheet, columns, candidates.size() > 3); !doubt.empty()) {
            refuse_columns(sheet, doubt, rating_advice);
        }
    }
    return columns;
}

ChosenColumns label_columns(const Settings& data, const Sheet& sheet) {
    const std::size_t label = class_column(data, sheet);
    const std::size_t node = node_column(sheet, label);
    if (label == node) {
        throw InputError(Place{sheet.path().string()},
                         fmt::format("{} would be both the node and its class. Put the nodes first and their classes "
                                     "last, or in the column that data.label names.",
                                     sheet.describe(node)));
    }
    return {node, label};
}

ChosenColumns ColumnChooser::choose(const Settings& data, const Sheet& sheet, std::vector<std::string>& notes) {
    if (sheet.columns() == first_width_ && (sheet.names().empty() || sheet.names() == first_names_)) {
        return first_choice_;
    }
    ChosenColumns columns = rule_(data, sheet);
    note_unused_columns(sheet, columns, notes);
    if (first_choice_.empty()) {
        first_choice_ = columns;
        first_width_ = sheet.columns();
        first_names_ = sheet.names();
    }
    return columns;
}

}  // namespace gradwire
