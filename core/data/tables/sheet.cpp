#include "core/data/tables/sheet.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/support/lists.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"
#include "core/data/tables/limits.h"

namespace gradwire {
namespace {

/// The row's width without the empty cells at its end.
std::size_t filled_width(const CsvRows& cells, std::size_t row) {
    std::size_t width = cells.width(row);
    while (cells.cell(row, width - 1).empty()) {
        --width;
    }
    return width;
}

/// A spreadsheet's "#N/A", "#DIV/0!" and "#NAME?" are values.
bool begins_comment(std::string_view cell) {
    const bool is_spreadsheet_error =
        cell.find(' ') == std::string_view::npos && (cell.ends_with('!') || cell.ends_with('?'));
    return cell.starts_with('#') && !is_spreadsheet_error && !read_cell(cell).is_absent();
}

/// How many of the first rows are shorter than a header below them.
std::size_t count_short_titles(const CsvRows& cells, std::span<const std::uint32_t> rows) {
    constexpr std::size_t most_titles = 10;
    const auto top = rows.first(std::min(rows.size(), most_titles + 1));
    const auto widest = std::ranges::max_element(top, {}, [&](std::uint32_t row) { return filled_width(cells, row); });
    if (widest == top.begin() || cells.width(*widest) != cells.usual_width()) {
        return 0;
    }
    const std::size_t width = filled_width(cells, *widest);
    for (std::size_t column = cells.cell(*widest, 0).empty() ? 1 : 0; column < width; ++column) {
        if (read_cell(cells.cell(*widest, column)).kind != CellKind::word) {
            return 0;
        }
    }
    const auto titles = static_cast<std::size_t>(widest - top.begin());
    return judge_first_row(cells, rows.subspan(titles), width) == FirstRow::names ? titles : 0;
}

}  // namespace

std::string column_key(std::string_view name) {
    std::string key = case_folded(name);
    std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-' || letter == '\n'; });
    return key;
}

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
    skip_commented_out_rows(notes);
    if (first != nullptr) {
        align_with(*first);
    }
    marks_ = {cells_, rows_, columns_};
}

Place Sheet::place(std::size_t row) const { return line_place(path_, cells_.line(rows_[row])); }

std::string Sheet::describe(std::size_t column) const {
    const bool has_name = !names_.empty() && !names_[column].empty();
    return fmt::format("column {}{}", columns_[column] + 1, has_name ? " (" + excerpt(names_[column]) + ")" : "");
}

std::vector<std::size_t> Sheet::columns_named(std::string_view name) const {
    std::vector<std::size_t> exact;
    std::vector<std::size_t> alike;
    for (auto [entry, end] = columns_by_key_.equal_range(column_key(name)); entry != end; ++entry) {
        (names_[entry->second] == name ? exact : alike).push_back(entry->second);
    }
    return exact.empty() ? alike : exact;
}

void Sheet::name_columns(std::vector<std::string> names) {
    names_ = std::move(names);
    columns_by_key_.clear();
    for (std::size_t column = 0; column < names_.size(); ++column) {
        columns_by_key_.emplace(column_key(names_[column]), column);
    }
}

void Sheet::find_rows(std::vector<std::string>& notes) {
    const std::size_t usual = cells_.usual_width();
    std::vector<std::size_t> skipped;
    for (std::uint32_t row = 0; row < cells_.size(); ++row) {
        const std::string_view start = cells_.cell(row, 0);
        const bool is_alone = filled_width(cells_, row) == 1;
        const bool is_title = rows_.empty() && is_alone && read_cell(start).kind == CellKind::word;
        const bool is_comment = begins_comment(start) && (is_alone || cells_.width(row) != usual);
        if (is_title || is_comment) {
            skipped.push_back(row);
        } else {
            rows_.push_back(row);
        }
    }
    const auto table = rows_.begin() + static_cast<std::ptrdiff_t>(count_short_titles(cells_, rows_));
    skipped.insert(skipped.end(), rows_.begin(), table);
    rows_.erase(rows_.begin(), table);
    std::ranges::sort(skipped);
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
    columns_ = indices_below(width);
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
    if (verdict == FirstRow::names || repeats_first_header) {
        return true;
    }
    if (verdict == FirstRow::unclear && !is_named("label") && !is_named("client")) {
        throw InputError(place(0), fmt::format("the row that begins {} could be data or the columns' names. Set "
                                               "data.header to \"yes\" or \"no\".",
                                               excerpt(cell(0, 0))));
    }
    return verdict == FirstRow::unclear;
}

void Sheet::take_header(std::vector<std::string>& notes) {
    name_columns(transformed(columns_, [&](std::size_t column) { return std::string(cell(0, column)); }));
    const std::uint32_t header = rows_.front();
    const std::size_t headers =
        std::erase_if(rows_, [&](std::uint32_t row) { return cells_.rows_are_equal(header, row, columns()); });
    if (headers > 1) {
        notes.push_back(fmt::format("{}: skipped {} of the header.", path_.string(), counted(headers - 1, "repeat")));
    }
}

void Sheet::skip_commented_out_rows(std::vector<std::string>& notes) {
    const auto is_marked = [&](std::uint32_t row) { return begins_comment(cells_.cell(row, 0)); };
    const auto marked = static_cast<std::size_t>(std::ranges::count_if(rows_, is_marked));
    if (marked == 0 || marked == rows()) {
        return;
    }
    const bool are_comments = 2 * marked < rows();  // Otherwise the column holds colours or tags.
    const std::uint32_t first = *std::ranges::find_if(rows_, is_marked);
    notes.push_back(fmt::format(
        "{}: {} the {} of {} rows that begin with #, the first {}.", line_place(path_, cells_.line(first)).text(),
        are_comments ? "skipped as comments" : "read as data", marked, rows(), excerpt(cells_.cell(first, 0))));
    if (are_comments) {
        std::erase_if(rows_, is_marked);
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
        names_.resize(names_.empty() ? 0 : columns());
        return;
    }
    std::multimap<std::string, std::size_t> unmatched;
    for (std::size_t column = 0; column < columns(); ++column) {
        unmatched.emplace(column_key(names_[column]), column);
    }
    const std::size_t none = columns();
    columns_.assign(first.columns(), none);
    // Equal spellings come first, as t and T may be two columns.
    for (const bool spelt_alike : {true, false}) {
        for (std::size_t column = 0; column < first.columns(); ++column) {
            if (columns_[column] != none) {
                continue;
            }
            const std::string& name = first.names_[column];
            const auto [begin, end] = unmatched.equal_range(column_key(name));
            const auto found = std::find_if(
                begin, end, [&](const auto& entry) { return !spelt_alike || names_[entry.second] == name; });
            if (!spelt_alike && (begin == end || std::next(begin) != end)) {
                throw fault(begin == end ? fmt::format("lacks the column {}, which", excerpt(name))
                                         : fmt::format("has several columns that could be the {} that", excerpt(name)));
            }
            if (found != end) {
                columns_[column] = found->second;
                unmatched.erase(found);
            }
        }
    }
    if (!unmatched.empty()) {
        throw fault(fmt::format("has the column {} beyond those that", excerpt(names_[unmatched.begin()->second])));
    }
    name_columns(first.names_);
}

}  // namespace gradwire
