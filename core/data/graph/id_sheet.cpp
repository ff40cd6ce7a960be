#include "core/data/graph/id_sheet.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/data/formats/text_file.h"
#include "core/data/graph/first_row.h"
#include "core/data/graph/separators.h"

namespace gradwire {
namespace {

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
