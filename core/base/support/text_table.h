#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gradwire {

enum class TableFormat : std::uint8_t { text, markdown, latex, html, csv };

/// By one of those names.
TableFormat table_format(const std::string& name);

/// Cells and notes are plain text, and stay text in every format.
struct TextTable {
    struct Column {
        std::string title;
        bool right_aligned = false;
    };

    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;
    std::vector<std::string> notes;

    [[nodiscard]] std::string render(TableFormat format) const;
};

std::string html_text(std::string_view text);

/// Text as one CSV field. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_text(std::string_view text);

}  // namespace gradwire
