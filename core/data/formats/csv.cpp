#include "core/data/formats/csv.h"

#include <csv.h>

#include <map>
#include <memory>

#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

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

bool CsvRows::rows_are_equal(std::size_t a, std::size_t b, std::size_t width) const {
    for (std::size_t column = 0; column < width; ++column) {
        if (cell(a, column) != cell(b, column)) {
            return false;
        }
    }
    return true;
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

}  // namespace gradwire
