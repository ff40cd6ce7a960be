#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// The rows of a CSV text that have any content, with their cells unquoted and trimmed.
class CsvRows {
public:
    /// Stops at the first misplaced quote. The text is as read_text_file() returns it, and under 4 GB.
    CsvRows(std::string_view text, char separator);

    [[nodiscard]] char separator() const { return separator_; }
    [[nodiscard]] std::size_t size() const { return lines_.size(); }
    [[nodiscard]] std::size_t line(std::size_t row) const { return lines_[row]; }
    [[nodiscard]] std::size_t width(std::size_t row) const { return first_cells_[row + 1] - first_cells_[row]; }
    /// Empty beyond the row's end.
    [[nodiscard]] std::string_view cell(std::size_t row, std::size_t column) const;
    [[nodiscard]] bool rows_are_equal(std::size_t a, std::size_t b, std::size_t width) const;
    /// The most common width above 1; 0 if there is none.
    [[nodiscard]] std::size_t usual_width() const;
    /// Where the row with a misplaced quote begins; 0 if there is none.
    [[nodiscard]] std::size_t faulty_line() const { return faulty_line_; }

private:
    void end_cell(std::string_view content);
    void end_row();

    char separator_;
    std::string characters_;
    std::vector<std::uint32_t> cell_begins_{0};  ///< Into `characters_`.
    std::vector<std::uint32_t> first_cells_{0};  ///< Per row, into `cell_begins_`.
    std::vector<std::uint32_t> lines_;
    std::uint32_t lines_read_ = 0;
    std::uint32_t row_line_ = 1;
    std::size_t faulty_line_ = 0;
};

// csv_dialect.cpp

/// Parses with the separator that splits the first rows most evenly: a comma, semicolon, tab or bar, or runs of blanks.
CsvRows parse_csv(std::string_view text, const Path& path);

/// The line with one tab for each run of blanks that stands between two cells.
std::string with_tabs_for_blanks(std::string_view line);

}  // namespace gradwire
