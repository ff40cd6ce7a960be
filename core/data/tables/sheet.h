#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/data/formats/csv.h"
#include "core/data/tables/cell.h"
#include "core/data/tables/table.h"

namespace gradwire {

/// The same for names that differ only in letter case, spaces, hyphens and underscores.
std::string column_key(std::string_view name);

/// The table in one CSV file: its rows of data, without the titles, header and empty margins around them.
class Sheet {
public:
    /// `first` is an earlier file of the table, whose column order this one takes; null if there is none.
    Sheet(const Settings& data, const TableFile& file, const Sheet* first, std::vector<std::string>& notes);

    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] std::size_t rows() const { return rows_.size(); }
    [[nodiscard]] std::size_t columns() const { return columns_.size(); }
    /// Empty without a header.
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] std::string_view cell(std::size_t row, std::size_t column) const {
        return cells_.cell(rows_[row], columns_[column]);
    }
    [[nodiscard]] Place place(std::size_t row) const;
    /// "column 3 ("age")".
    [[nodiscard]] std::string describe(std::size_t column) const;
    /// The columns of that name, whatever its letter case and the spaces, hyphens or underscores in it.
    [[nodiscard]] std::vector<std::size_t> columns_named(std::string_view name) const;
    [[nodiscard]] const NumberMarks& marks() const { return marks_; }

private:
    void find_rows(std::vector<std::string>& notes);
    void find_columns();
    [[nodiscard]] bool begins_with_header(const Settings& data, const Sheet* first) const;
    void take_header(std::vector<std::string>& notes);
    void name_columns(std::vector<std::string> names);
    void skip_commented_out_rows(std::vector<std::string>& notes);
    void align_with(const Sheet& first);

    Path path_;
    CsvRows cells_;
    std::vector<std::uint32_t> rows_;   ///< Into `cells_`.
    std::vector<std::size_t> columns_;  ///< Into `cells_`.
    std::vector<std::string> names_;
    std::multimap<std::string, std::size_t> columns_by_key_;
    NumberMarks marks_;
};

// header.cpp

enum class FirstRow : std::uint8_t { names, data, unclear };

/// Judges the first of the chosen `rows` by how well it fits the columns below it.
FirstRow judge_first_row(const CsvRows& cells, std::span<const std::uint32_t> rows, std::size_t width);

}  // namespace gradwire
