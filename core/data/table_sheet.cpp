#include "core/data/table_sheet.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/data/table_cell.h"
#include "core/data/table_header.h"
#include "core/data/table_limits.h"
#include "core/formats/text_file.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

std::string column_key(std::string_view name) {
    std::string key = case_folded(name);
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-' || letter == '\n'; });
    return key;
}

/// The row's width without the empty cells at its end.
std::size_t filled_width(const CsvRows& cells, std::size_t row) {
    std::size_t width = cells.width(row);
    while (cells.cell(row, width - 1).empty()) {
        --width;
    }
    return width;
}

}  // namespace

Sheet::Sheet(const Settings& data, const TableFile& file, const Sheet* first, std::vector<std::string>& notes)
    : path_(file.path), cells_(parse_csv(file.text, file.path)) {
    find_rows(notes);
    find_columns();
    if (!rows_.empty() && begins_with_header(data, first)) {
        take_header(notes);
    }
    if (rows_.empty()) {
        throw InputError(Place{path_.string()}, "there are no rows of data below its header. Export the table again.");
    }
    if (first != nullptr) {
        align_with(*first);
    }
    for (std::size_t row = 0; row < rows() && !has_decimal_commas_; ++row) {
        has_decimal_commas_ = std::ranges::any_of(columns_, [&](std::size_t column) {
            const std::string_view text = cells_.cell(rows_[row], column);
            return text.find(',') != std::string_view::npos && read_cell(text).kind == CellKind::decimal_comma;
        });
    }
}

Place Sheet::place(std::size_t row) const { return line_place(path_, cells_.line(rows_[row])); }

std::string Sheet::describe(std::size_t column) const {
    const bool has_name = column < names_.size() && !names_[column].empty();
    return fmt::format("column {}{}", columns_[column] + 1, has_name ? " (" + excerpt(names_[column]) + ")" : "");
}

std::vector<std::size_t> Sheet::columns_named(std::string_view name) const {
    const std::string key = column_key(name);
    std::vector<std::size_t> exact;
    std::vector<std::size_t> alike;
    for (std::size_t column = 0; column < names_.size(); ++column) {
        if (column_key(names_[column]) == key) {
            (names_[column] == name ? exact : alike).push_back(column);
        }
    }
    return exact.empty() ? alike : exact;
}

void Sheet::find_rows(std::vector<std::string>& notes) {
    const std::size_t usual = cells_.usual_width();
    std::vector<std::size_t> skipped;
    for (std::uint32_t row = 0; row < cells_.size(); ++row) {
        const std::string_view start = cells_.cell(row, 0);
        const bool is_alone = filled_width(cells_, row) == 1;
        const bool is_title = rows_.empty() && is_alone && read_cell(start).kind == CellKind::word;
        const bool is_comment = start.starts_with('#') && (is_alone || (rows_.empty() && cells_.width(row) != usual));
        if (is_title || is_comment) {
            skipped.push_back(row);
        } else {
            rows_.push_back(row);
        }
    }
    if (!skipped.empty()) {
        notes.push_back(fmt::format("{}: skipped {} of titles or comments, the first {}.",
                                    line_place(path_, cells_.line(skipped[0])).text(), counted(skipped.size(), "row"),
                                    excerpt(cells_.cell(skipped[0], 0))));
    }
}

void Sheet::find_columns() {
    // A separator at the end of every row adds no column.
    const std::size_t usual = cells_.usual_width();
    std::size_t width = 0;
    for (const std::uint32_t row : rows_) {
        width = std::max(width, cells_.width(row) == usual ? filled_width(cells_, row) : 0);
    }
    for (std::size_t row = 0; row < rows(); ++row) {
        const std::size_t written = cells_.width(rows_[row]);
        if (written < width || filled_width(cells_, rows_[row]) > width) {
            throw InputError(place(row),
                             fmt::format("the row that begins {} has {}, but most have {}. {}",
                                         excerpt(cells_.cell(rows_[row], 0)), counted(written, "cell"), usual,
                                         written < width ? "Give it an empty cell for each missing value, or remove it."
                                                         : "Put quotes around any cell that contains the separator."));
        }
    }
    if (width > table_limits::features) {
        throw InputError(place(0), fmt::format("this row has {} cells, but the limit is {}. Keep fewer columns.", width,
                                               table_limits::features));
    }
    columns_.resize(width);
    std::iota(columns_.begin(), columns_.end(), 0);
}

bool Sheet::begins_with_header(const Settings& data, const Sheet* first) const {
    if (data.is("header", "yes") || data.is("header", "no")) {
        return data.is("header", "yes");
    }
    const FirstRow verdict = judge_first_row(cells_, rows_, columns());
    const auto has_cell = [&](const std::string& name) {
        return std::ranges::any_of(
            columns_, [&, key = column_key(name)](std::size_t column) { return column_key(cell(0, column)) == key; });
    };
    const auto is_named = [&](const char* key) {
        return data.has(key) && data.value(key).as<std::string>() != nullptr && has_cell(data.text(key));
    };
    const bool repeats_first_header =
        first != nullptr && std::ranges::equal(first->names_, columns_, {}, column_key,
                                               [&](std::size_t column) { return column_key(cell(0, column)); });
    if (verdict == FirstRow::names || repeats_first_header || is_named("label") || is_named("client")) {
        return true;
    }
    if (verdict == FirstRow::unclear) {
        throw InputError(place(0), fmt::format("the row that begins {} could be data or the columns' names. Set "
                                               "data.header to \"yes\" or \"no\".",
                                               excerpt(cell(0, 0))));
    }
    return false;
}

void Sheet::take_header(std::vector<std::string>& notes) {
    for (std::size_t column = 0; column < columns(); ++column) {
        names_.emplace_back(cell(0, column));
    }
    const std::uint32_t header = rows_.front();
    const std::size_t headers =
        std::erase_if(rows_, [&](std::uint32_t row) { return rows_are_equal(cells_, header, row, columns()); });
    if (headers > 1) {
        notes.push_back(fmt::format("{}: skipped {} of the header.", path_.string(), counted(headers - 1, "repeat")));
    }
}

void Sheet::align_with(const Sheet& first) {
    const auto fault = [&](const std::string& difference) {
        return InputError(Place{path_.string()}, fmt::format("it {} {} has. Give all files the same columns.",
                                                             difference, first.path_.string()));
    };
    if (names_.empty() || first.names_.empty()) {
        // What looked like separators at the rows' ends may be missing values.
        if (columns() > first.columns() || cells_.usual_width() < first.columns()) {
            throw fault(fmt::format("has {}, not the {} that", counted(columns(), "column"), first.columns()));
        }
        columns_ = first.columns_;
        return;
    }
    std::multimap<std::string, std::size_t> unmatched;
    for (std::size_t column = 0; column < columns(); ++column) {
        unmatched.emplace(column_key(names_[column]), column);
    }
    columns_.clear();
    for (const std::string& name : first.names_) {
        const std::string key = column_key(name);
        const auto found = unmatched.lower_bound(key);
        if (found == unmatched.end() || found->first != key) {
            throw fault(fmt::format("lacks the column {}, which", excerpt(name)));
        }
        columns_.push_back(found->second);
        unmatched.erase(found);
    }
    if (!unmatched.empty()) {
        throw fault(fmt::format("has the column {} beyond those that", excerpt(names_[unmatched.begin()->second])));
    }
    names_ = first.names_;
}

}  // namespace gradwire
