#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"
#include "core/data/formats/csv.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/columns.h"

namespace gradwire {
namespace {

constexpr std::size_t spacing_sample_lines = 200;

enum class Spacing : std::uint8_t { csv, spaces, double_colons };

/// "#tag" may be an id, and "#,user,item" a header. KONECT's files begin with lines of "%".
bool is_comment_line(std::string_view line, bool is_above_rows) {
    const bool has_mark = line.starts_with('#') || (is_above_rows && line.starts_with('%'));
    return has_mark && (line.size() == 1 || line[1] == ' ' || line[1] == line[0]);
}

bool has_csv_separator(std::string_view line) {
    const std::size_t at = line.find_first_of(",;\t|");
    if (at == std::string_view::npos) {
        return false;
    }
    const std::string_view start = line.substr(0, at);
    const bool is_decimal_comma = line[at] == ',' && std::ranges::count(start, ' ') >= 2 &&  // As in "1 2 3,5".
                                  start.find_first_not_of("0123456789 -") == std::string_view::npos &&
                                  start.back() != ' ';
    return !is_decimal_comma;
}

Spacing find_spacing(std::string_view text, const Path& path) {
    std::size_t lines = 0;
    std::size_t csv = 0;
    std::size_t double_colons = 0;
    std::size_t spaces = 0;
    while (!text.empty() && lines < spacing_sample_lines) {
        const std::string_view line = stripped(take_line(text), " \t");
        if (line.find_first_not_of(",;|\t ") == std::string_view::npos || is_comment_line(line, lines == 0)) {
            continue;
        }
        ++lines;
        if (has_csv_separator(line)) {
            ++csv;
        } else if (line.find(' ') != std::string_view::npos) {
            ++spaces;
        } else if (line.find("::") != std::string_view::npos) {
            ++double_colons;
        }
    }
    if (lines == 0) {
        throw InputError(Place{path.string()}, "the file has no rows. Export or copy it again.");
    }
    if (csv + spaces + double_colons == 0) {
        throw InputError(Place{path.string()},
                         "its rows have only one column. Separate the columns by commas, semicolons, tabs or spaces.");
    }
    if (csv >= std::max(spaces, double_colons)) {
        return Spacing::csv;
    }
    return spaces > double_colons ? Spacing::spaces : Spacing::double_colons;
}

std::string with_tabs_for_double_colons(std::string_view line) {
    std::string text;
    bool is_quoted = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
        is_quoted = is_quoted != (line[at] == '"');
        const bool separates = !is_quoted && line.substr(at).starts_with("::");
        text += separates ? '\t' : line[at];
        at += separates ? 1 : 0;
    }
    return text;
}

}  // namespace

std::string as_csv_text(std::string_view text, const Path& path, std::vector<std::string>& notes) {
    const Spacing spacing = find_spacing(text, path);
    std::string csv;
    csv.reserve(text.size());
    std::size_t comments = 0;
    for (bool is_above_rows = true; !text.empty(); csv += '\n') {
        const std::string_view line = take_line(text);
        if (is_comment_line(line, is_above_rows) || (spacing == Spacing::spaces && line.starts_with('#'))) {
            ++comments;
            continue;
        }
        is_above_rows = is_above_rows && line.empty();
        if (spacing == Spacing::csv) {
            csv += line;
        } else {
            csv += spacing == Spacing::spaces ? with_tabs_for_blanks(line) : with_tabs_for_double_colons(line);
        }
    }
    if (comments > 0) {
        notes.push_back(fmt::format("{}: skipped {} of comments.", path.string(), counted(comments, "line")));
    }
    return csv;
}

}  // namespace gradwire
