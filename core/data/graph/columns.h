#pragma once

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

}  // namespace gradwire
