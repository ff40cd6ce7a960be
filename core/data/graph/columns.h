#pragma once

#include <cstdint>
#include <string_view>

#include "core/data/graph/name_index.h"
#include "core/data/tables/sheet.h"

namespace gradwire {

/// Indices of a sheet's columns.
using ChosenColumns = std::vector<std::size_t>;

/// Head and tail, or head, relation and tail.
ChosenColumns edge_columns(const Settings& data, const Sheet& sheet);

/// User, item and rating.
ChosenColumns rating_columns(const Settings& data, const Sheet& sheet);

/// Node and class.
ChosenColumns label_columns(const Settings& data, const Sheet& sheet);

/// Chooses the columns in each file of one data set, and notes those that are not used.
class ColumnChooser {
public:
    using Rule = ChosenColumns (*)(const Settings&, const Sheet&);

    explicit ColumnChooser(Rule rule) : rule_(rule) {}

    /// A file that is as wide as the first, and has the same header or none, gets the first one's columns.
    ChosenColumns choose(const Settings& data, const Sheet& sheet, std::vector<std::string>& notes);

private:
    Rule rule_;
    ChosenColumns first_choice_;
    std::size_t first_width_ = 0;
    std::vector<std::string> first_names_;
};

// weight_column.cpp

/// Why three columns look like source, target and a weight or time rather than head, relation and tail. Empty if
/// they do not.
std::string doubt_about_triples(const Sheet& sheet, std::span<const std::size_t> columns);

/// Why the last of user, item and rating looks like ids or times. Empty if it does not, or if no other column could
/// be the ratings, since counts of plays look the same.
std::string doubt_about_ratings(const Sheet& sheet, std::span<const std::size_t> columns, bool has_spare_columns);

/// Among a sample of the rows, if they are many.
std::size_t different_values(const Sheet& sheet, std::size_t column);

// column_names.cpp

enum class ColumnMeaning : std::uint8_t {
    unknown,
    unnamed,
    head,
    relation,
    tail,
    user,
    item,
    rating,
    node,
    label,
    weight,
    aside,  ///< Times and row numbers.
    other,  ///< Usual in a header, but not of one of the columns above.
};

/// What a column with that name usually holds, whatever its letter case and punctuation.
ColumnMeaning usual_meaning(std::string_view name);

// id_sheet.cpp
/// Reads a table of edges, labels or ratings. `known` are the ids from earlier files, which no header would hold.
Sheet read_id_sheet(const Settings& data, const Path& path, const NameIndex& known, std::vector<std::string>& notes);

/// Adds the cell's id to `names` and returns its number. Refuses an empty cell.
std::uint32_t id_in_cell(const Sheet& sheet, std::size_t row, std::size_t column, NameIndex& names);

// separators.cpp

/// Rewrites what edge lists have and CSV lacks: comments become empty lines, and spaces or "::" between columns become
/// tabs. Every line keeps its number.
std::string as_csv_text(std::string_view text, const Path& path, std::vector<std::string>& notes);

}  // namespace gradwire
