#include "core/formats/csv.h"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "core/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::size_t separator_sample_lines = 200;

struct SeparatorFit {
    char separator;
    const char* name;
    std::size_t even_rows = 0;
    std::size_t faulty_line = 0;
};

std::string_view without_padding(std::string_view text) {
    for (std::size_t before = 0; before != text.size();) {
        before = text.size();
        for (const std::string_view space : {" ", "\t", "\u00A0"}) {
            text.remove_prefix(text.starts_with(space) ? space.size() : 0);
            text.remove_suffix(text.ends_with(space) ? space.size() : 0);
        }
    }
    return text;
}

/// Nine in ten, so that a title may have a comma.
bool commas_stand_between_digits(std::string_view text) {
    const auto is_digit = [&](std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; };
    std::size_t commas = 0;
    std::size_t between = 0;
    for (std::size_t at = text.find(','); at != std::string_view::npos; at = text.find(',', at + 1)) {
        ++commas;
        between += is_digit(at - 1) && is_digit(at + 1) ? 1 : 0;
    }
    return 10 * between >= 9 * commas;
}

[[noreturn]] void refuse_quote(const Path& path, std::size_t line) {
    throw InputError(line_place(path, line),
                     "this row has a quote inside a cell, or one that is never closed. Put quotes around the whole "
                     R"(cell and double those inside it, as in "5"" disk".)");
}

char find_separator(std::string_view text, const Path& path) {
    std::string_view rest = text;
    for (std::size_t line = 0; line < separator_sample_lines || (!rest.empty() && rest.front() == '\n'); ++line) {
        take_line(rest);
    }
    take_line(rest);
    const std::string_view sample = text.substr(0, text.size() - rest.size());

    std::array<SeparatorFit, 4> fits{{{',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}}};
    for (SeparatorFit& fit : fits) {
        const CsvRows rows(sample, fit.separator);
        const std::size_t usual = rows.usual_width();
        for (std::size_t row = 0; row < rows.size(); ++row) {
            fit.even_rows += rows.width(row) == usual ? 1 : 0;
        }
        fit.faulty_line = rows.faulty_line();
    }
    // Decimal commas can split rows as evenly as the true separator does.
    const std::size_t rival = std::max({fits[1].even_rows, fits[2].even_rows, fits[3].even_rows});
    if (2 * rival > fits[0].even_rows && commas_stand_between_digits(sample)) {
        fits[0].even_rows = 0;
    }
    std::ranges::sort(fits, std::greater(), &SeparatorFit::even_rows);
    if (fits[0].even_rows == 0) {
        if (std::ranges::all_of(fits, &SeparatorFit::faulty_line)) {
            refuse_quote(path, std::ranges::max(fits, {}, &SeparatorFit::faulty_line).faulty_line);
        }
        throw InputError(Place{path.string()},
                         "its rows have only one column. Separate the columns by commas, semicolons or tabs, or write "
                         "LIBSVM rows such as \"1 3:0.5 7:2\".");
    }
    if (fits[0].even_rows == fits[1].even_rows) {
        throw InputError(Place{path.string()},
                         fmt::format("both {} and {} could separate its columns. Put quotes around the cells that "
                                     "contain either.",
                                     fits[0].name, fits[1].name));
    }
    return fits[0].separator;
}

}  // namespace

CsvRows::CsvRows(std::string_view text, char separator) : separator_(separator) {
    csv_parser parser{};
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
    csv_set_delim(&parser, static_cast<unsigned char>(separator));
    csv_set_blk_size(&parser, 1U << 16U);
    const auto on_cell = [](void* content, std::size_t length, void* self) {
        static_cast<CsvRows*>(self)->end_cell({static_cast<const char*>(content), length});
    };
    const auto on_row = [](int /*terminator*/, void* self) { static_cast<CsvRows*>(self)->end_row(); };

    characters_.reserve(text.size());
    bool is_sound = true;
    while (is_sound && !text.empty()) {  // Line by line, because the parser does not count them.
        const std::string_view line = take_line(text);
        ++lines_read_;
        is_sound = csv_parse(&parser, line.data(), line.size(), on_cell, on_row, this) == line.size() &&
                   csv_parse(&parser, "\n", 1, on_cell, on_row, this) == 1;
    }
    faulty_line_ = is_sound && csv_fini(&parser, on_cell, on_row, this) == 0 ? 0 : row_line_;
}

std::string_view CsvRows::cell(std::size_t row, std::size_t column) const {
    if (column >= width(row)) {
        return {};
    }
    const std::size_t index = first_cells_[row] + column;
    return {characters_.data() + cell_begins_[index], cell_begins_[index + 1] - cell_begins_[index]};
}

std::size_t CsvRows::usual_width() const {
    std::map<std::size_t, std::size_t> rows_by_width;
    std::size_t usual = 0;
    for (std::size_t row = 0; row < size(); ++row) {
        if (width(row) > 1 && ++rows_by_width[width(row)] > rows_by_width[usual]) {
            usual = width(row);
        }
    }
    return usual;
}

void CsvRows::end_cell(std::string_view content) {
    characters_ += without_padding(content);
    cell_begins_.push_back(static_cast<std::uint32_t>(characters_.size()));
}

void CsvRows::end_row() {
    if (cell_begins_[first_cells_.back()] == characters_.size()) {
        cell_begins_.resize(first_cells_.back() + std::size_t{1});
    } else {
        first_cells_.push_back(static_cast<std::uint32_t>(cell_begins_.size() - 1));
        lines_.push_back(row_line_);
    }
    row_line_ = lines_read_ + 1;
}

CsvRows parse_csv(std::string_view text, const Path& path) {
    CsvRows rows(text, find_separator(text, path));
    if (rows.faulty_line() != 0) {
        refuse_quote(path, rows.faulty_line());
    }
    return rows;
}

}  // namespace gradwire
