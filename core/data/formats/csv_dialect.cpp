#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <regex>
#include <utility>

#include "core/base/support/lists.h"
#include "core/data/formats/csv.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

constexpr std::size_t separator_sample_lines = 200;

/// How evenly a separator splits some lines.
struct SeparatorFit {
    SeparatorFit(const CsvRows& rows, const char* plural)
        : separator(rows.separator()), name(plural), width(rows.usual_width()), faulty_line(rows.faulty_line()) {
        for (std::size_t row = 0; row < rows.size(); ++row) {
            even_rows += rows.width(row) == width ? 1 : 0;
        }
    }

    char separator;
    const char* name;
    std::size_t width;
    std::size_t faulty_line;
    std::size_t even_rows = 0;
};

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

/// NumPy puts "# " before a header, and R leaves out the header's cell above its row names.
std::string with_tabs_in_every_line(std::string_view text) {
    std::string tabbed;
    tabbed.reserve(text.size() + 1);
    while (!text.empty()) {
        std::string line = with_tabs_for_blanks(take_line(text));
        if (line.starts_with("#\t")) {
            line.erase(1, 1);
        }
        if (std::string_view rest = text;
            tabbed.empty() && line.starts_with('"') && text.starts_with('"') &&
            std::ranges::count(line, '\t') + 1 == std::ranges::count(with_tabs_for_blanks(take_line(rest)), '\t')) {
            tabbed += '\t';
        }
        tabbed += line + '\n';
    }
    return tabbed;
}

/// "1,5" or "$6,109.64", but not "1,5,7".
bool is_one_number(std::string cell) {
    const std::size_t comma = cell.find(',');
    if (comma == 0 || comma + 1 == cell.size()) {
        return false;
    }
    static const std::regex grouped(R"([^,.\d]{0,5}\d{1,3}(,\d{3})+(\.\d+)?[%)]?)");
    constexpr std::size_t longest_number = 64;
    return cell.size() <= longest_number &&
           (std::regex_match(cell, grouped) || parse_decimal(cell.replace(comma, 1, ".")));
}

bool has_commas_only_in_numbers(const CsvRows& rows) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
        for (std::size_t column = 0; column < rows.width(row); ++column) {
            const std::string_view cell = rows.cell(row, column);
            if (cell.find(',') != std::string_view::npos && !is_one_number(std::string(cell))) {
                return false;
            }
        }
    }
    return true;
}

bool has_words_only_last(const CsvRows& rows) {
    const std::size_t row = rows.size() - 1;  // Not a header.
    return std::ranges::all_of(indices_below(rows.width(row) - 1),
                               [&](std::size_t column) { return parse_decimal(rows.cell(row, column)).has_value(); });
}

/// Blanks also stand inside cells, so they separate only where the best of the others cannot.
bool blanks_separate(std::string_view sample, const SeparatorFit& other) {
    const CsvRows rows(with_tabs_in_every_line(sample), '\t');
    const SeparatorFit blanks(rows, "blanks");
    if (blanks.even_rows == 0 || blanks.even_rows < other.even_rows) {
        return false;
    }
    const bool other_is_rare = 2 * other.even_rows < blanks.even_rows;
    const bool aligns_with_both =
        other.separator == '\t' && blanks.width >= other.width + 3 && has_words_only_last(rows);
    return other_is_rare || aligns_with_both || (other.separator == ',' && has_commas_only_in_numbers(rows));
}

/// Empty for runs of blanks.
std::optional<char> find_separator(std::string_view text, const Path& path) {
    std::string_view rest = text;
    for (std::size_t line = 0; line < separator_sample_lines || (!rest.empty() && rest.front() == '\n'); ++line) {
        take_line(rest);
    }
    take_line(rest);
    const std::string_view sample = text.substr(0, text.size() - rest.size());

    std::array<SeparatorFit, 4> fits{
        {{{sample, ','}, "commas"}, {{sample, ';'}, "semicolons"}, {{sample, '\t'}, "tabs"}, {{sample, '|'}, "bars"}}};
    // Decimal commas can split rows as evenly as the true separator does.
    const std::size_t rival = std::max({fits[1].even_rows, fits[2].even_rows, fits[3].even_rows});
    if (2 * rival > fits[0].even_rows && commas_stand_between_digits(sample)) {
        fits[0].even_rows = 0;
    }
    std::ranges::sort(fits, std::greater(), &SeparatorFit::even_rows);
    if (blanks_separate(sample, fits[0])) {
        return std::nullopt;
    }
    if (fits[0].even_rows == 0) {
        if (std::ranges::all_of(fits, &SeparatorFit::faulty_line)) {
            refuse_quote(path, std::ranges::max(fits, {}, &SeparatorFit::faulty_line).faulty_line);
        }
        throw InputError(Place{path.string()},
                         "its rows have only one column. Separate the columns by commas, semicolons, tabs or spaces, "
                         "or write LIBSVM rows such as \"1 3:0.5 7:2\".");
    }
    if (fits[0].even_rows == fits[1].even_rows) {
        throw InputError(Place{path.string()},
                         fmt::format("both {} and {} could separate its columns. Put quotes around the cells that "
                                     "contain either.",
                                     fits[0].name, fits[1].name));
    }
    return fits[0].separator;
}

std::size_t line_ends_in(const CsvRows& rows, std::size_t row) {
    std::ptrdiff_t count = 0;
    for (std::size_t column = 0; column < rows.width(row); ++column) {
        count += std::ranges::count(rows.cell(row, column), '\n');
    }
    return static_cast<std::size_t>(count);
}

/// Whether nearly each of the first lines would be a whole row if quotes meant nothing.
bool look_like_rows(std::string_view text, std::size_t lines, char separator, std::size_t width) {
    std::size_t filled = 0;
    std::size_t whole = 0;
    for (; lines > 0; --lines) {
        const std::string_view line = take_line(text);
        filled += line.empty() ? 0 : 1;
        whole += static_cast<std::size_t>(std::ranges::count(line, separator)) + 1 == width ? 1 : 0;
    }
    return 10 * whole >= 9 * filled;
}

/// Two lone quotes make one cell of all rows between them. Where cells do span lines, a short one may look so too.
void refuse_swallowed_rows(const CsvRows& rows, std::string_view text, const Path& path) {
    constexpr std::size_t lines_beyond_chance = 5;
    const std::size_t width = rows.usual_width();
    std::vector<std::pair<std::size_t, std::size_t>> suspects;  // A first line, and how many.
    bool cells_span_lines = false;
    for (std::size_t row = 0, line = 1; row < rows.size(); ++row) {
        if (const std::size_t lines = line_ends_in(rows, row) + 1; lines > 1) {
            for (; line < rows.line(row); ++line) {
                take_line(text);
            }
            if (look_like_rows(text, lines, rows.separator(), width)) {
                suspects.emplace_back(line, lines);
            } else {
                cells_span_lines = true;
            }
        }
    }
    for (const auto& [first, lines] : suspects) {
        if (!cells_span_lines || lines >= lines_beyond_chance) {
            throw InputError(
                line_place(path, first),
                fmt::format("a quote opens here and closes on line {}, which would make one row of {} "
                            "that each look whole. Remove both quotes, or write each as \"\"\"\". If it is "
                            "one cell, remove its line breaks.",
                            first + lines - 1, lines));
        }
    }
}

CsvRows parse_with(char separator, std::string_view text, const Path& path) {
    CsvRows rows(text, separator);
    if (rows.faulty_line() != 0) {
        refuse_quote(path, rows.faulty_line());
    }
    if (text.find('"') != std::string_view::npos) {
        refuse_swallowed_rows(rows, text, path);
    }
    return rows;
}

}  // namespace

std::string with_tabs_for_blanks(std::string_view line) {
    std::string tabbed;
    bool is_quoted = false;
    bool is_after_blank = false;
    for (const char letter : line) {
        if (!is_quoted && (letter == ' ' || letter == '\t')) {
            is_after_blank = true;
            continue;
        }
        if (std::exchange(is_after_blank, false) && !tabbed.empty()) {
            tabbed += '\t';
        }
        tabbed += letter;
        is_quoted = is_quoted != (letter == '"');
    }
    return tabbed;
}

CsvRows parse_csv(std::string_view text, const Path& path) {
    const std::optional<char> separator = find_separator(text, path);
    return separator ? parse_with(*separator, text, path) : parse_with('\t', with_tabs_in_every_line(text), path);
}

}  // namespace gradwire
