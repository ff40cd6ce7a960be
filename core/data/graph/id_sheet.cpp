
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/support/lists.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"
#include "core/data/tables/cell.h"

namespace gradwire {
namespace {

struct HeaderVerdict {
    bool is_header = false;
    bool is_plain = true;
};

/// The rows below the first, without its repeats: joined files repeat their header.
class RowsBelow {
public:
    RowsBelow(const Sheet& sheet, const NameIndex& known) : sheet_(sheet), known_(known) {
        for (std::size_t row = 1; row < sheet.rows(); ++row) {
            const auto repeats_top = [&](std::size_t column) {
                return sheet.cell(row, column) == sheet.cell(0, column);
            };
            if (std::ranges::all_of(columns_, repeats_top)) {
                continue;
            }
            rows_.push_back(row);
            for (const std::size_t column : columns_) {
                ++counts_[sheet.cell(row, column)];
            }
        }
    }

    [[nodiscard]] bool contain(std::string_view text) const { return counts_.contains(text) || known_.contains(text); }

    [[nodiscard]] bool are_numbers(std::size_t column) const {
        const auto numbers = std::ranges::count_if(
            rows_, [&](std::size_t row) { return read_cell(sheet_.cell(row, column)).is_numeric(); });
        return !rows_.empty() && 10 * static_cast<std::size_t>(numbers) >= 9 * rows_.size();
    }

    /// Good–Turing: a row of nothing but new names is about as likely as the rows whose names all appear once.
    [[nodiscard]] double chance_of_new_row() const {
        const auto lone = std::ranges::count_if(rows_, [&](std::size_t row) {
            return std::ranges::all_of(columns_, [&](std::size_t column) {
                return counts_.at(sheet_.cell(row, column)) == 1 && !known_.contains(sheet_.cell(row, column));
            });
        });
        return static_cast<double>(lone + 1) / static_cast<double>(rows_.size() + 1);
    }

private:
    const Sheet& sheet_;
    const NameIndex& known_;
    std::vector<std::size_t> columns_ = indices_below(sheet_.columns());
    std::vector<std::size_t> rows_;
    std::unordered_map<std::string_view, std::size_t> counts_;
};

/// Counts of the first row's cells.
struct FirstCells {
    std::size_t all = 0;
    std::size_t usual_names = 0;
    std::size_t words = 0;
    std::size_t words_that_recur = 0;
    std::size_t words_above_numbers = 0;
    std::size_t own_positions = 0;  ///< pandas names unnamed columns 0, 1, 2 …
};

FirstCells count_first_cells(const Settings& data, const Sheet& sheet, const RowsBelow& below) {
    Value::List chosen = data.list("columns");
    if (data.has("label")) {
        chosen.push_back(data.value("label"));
    }
    FirstCells cells;
    // The column of row numbers that pandas and R write has no name.
    for (std::size_t column = sheet.cell(0, 0).empty() ? 1 : 0; column < sheet.columns(); ++column) {
        const std::string_view text = sheet.cell(0, column);
        cells.own_positions += text == std::to_string(cells.all++) ? 1 : 0;
        if (read_cell(text).kind != CellKind::word) {
            continue;
        }
        const bool is_chosen = std::ranges::any_of(
            chosen, [&](const Value& name) { return case_folded(name.text()) == case_folded(text); });
        ++cells.words;
        cells.usual_names += is_chosen || usual_meaning(text) != ColumnMeaning::unknown ? 1 : 0;
        cells.words_that_recur += below.contain(text) ? 1 : 0;
        cells.words_above_numbers += below.are_numbers(column) ? 1 : 0;
    }
    return cells;
}

/// Judges the first row of a sheet that was read as having no header. `known` are the ids from earlier files.
/// Unlike a table's categories, ids may all be new words, and they recur across columns and files.
HeaderVerdict judge_row_above_ids(const Settings& data, const Sheet& sheet, const NameIndex& known) {
    const RowsBelow below(sheet, known);
    const FirstCells cells = count_first_cells(data, sheet, below);
    if (cells.own_positions == cells.all) {
        const bool has_row_numbers = cells.all < sheet.columns();
        return {.is_header = has_row_numbers, .is_plain = has_row_numbers};
    }
    if (cells.usual_names == cells.all) {
        return {.is_header = true, .is_plain = cells.words_that_recur == 0};
    }
    if (cells.words_that_recur > 0) {
        return {.is_header = false, .is_plain = cells.usual_names < 2 && cells.words_above_numbers == 0};
    }
    if (cells.words < cells.all) {
        return {.is_header = cells.usual_names >= 2,
                .is_plain = cells.usual_names < 2 && cells.words_above_numbers == 0};
    }
    if (cells.words_above_numbers > 0) {
        return {.is_header = true, .is_plain = cells.usual_names > 0 || cells.words_above_numbers > 1};
    }
    return {.is_header = 2 * cells.usual_names >= cells.all || below.chance_of_new_row() < 0.1, .is_plain = false};
}

constexpr std::size_t header_sample_bytes = 200'000;

Settings header_setting(bool has_header) { return {{{"header", Value{std::string(has_header ? "yes" : "no")}}}, {}}; }

/// Ends with a whole row, even if quoted cells hold line ends.
std::string first_rows(std::string_view text) {
    std::string_view rest = text;
    std::ptrdiff_t quotes = 0;
    while (!rest.empty() && (text.size() - rest.size() < header_sample_bytes || quotes % 2 != 0)) {
        quotes += std::ranges::count(take_line(rest), '"');
    }
    return std::string(text.substr(0, text.size() - rest.size()));
}

bool file_has_header(const Settings& data, const TableFile& file, const NameIndex& known,
                     std::vector<std::string>& notes) {
    if (data.is("header", "yes") || data.is("header", "no")) {
        return data.is("header", "yes");
    }
    std::vector<std::string> unused_notes;
    const Sheet sample(header_setting(false), {.path = file.path, .text = first_rows(file.text)}, nullptr,
                       unused_notes);
    const HeaderVerdict verdict = judge_row_above_ids(data, sample, known);
    if (!verdict.is_plain) {
        notes.push_back(fmt::format("{}: took the row that begins {} for {}. If it is not, set data.header = \"{}\".",
                                    sample.place(0).text(), excerpt(sample.cell(0, 0)),
                                    verdict.is_header ? "a header" : "data", verdict.is_header ? "no" : "yes"));
    }
    return verdict.is_header;
}

}  // namespace

Sheet read_id_sheet(const Settings& data, const Path& path, const NameIndex& known, std::vector<std::string>& notes) {
    const TableFile file{.path = path, .text = as_csv_text(read_text_file(path), path, notes)};
    return {header_setting(file_has_header(data, file, known, notes)), file, nullptr, notes};
}

std::uint32_t id_in_cell(const Sheet& sheet, std::size_t row, std::size_t column, NameIndex& names) {
    const std::string_view id = sheet.cell(row, column);
    if (id.empty()) {
        throw InputError(sheet.place(row),
                         fmt::format("{} is empty. Fill it in, or remove the row.", sheet.describe(column)));
    }
    return names.add(id, sheet.path());
}

}  // namespace gradwire
