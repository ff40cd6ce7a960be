#pragma once

#include <optional>
#include <span>

#include "core/data/formats/csv.h"
#include "core/data/tables/cell.h"

namespace gradwire {

/// What a file's unmistakable numbers say of its points and commas.
class NumberMarks {
public:
    NumberMarks() = default;
    NumberMarks(const CsvRows& cells, std::span<const std::uint32_t> rows, std::span<const std::size_t> columns);

    [[nodiscard]] bool has_decimal_commas() const { return has_decimal_commas_; }
    /// Whether nothing shows what the point in "1.234" means.
    [[nodiscard]] bool points_are_doubtful() const {
        return !is_comma_separated_ && !has_decimal_points_ && !has_decimal_commas_;
    }

    /// Of a numeric cell. Empty if its marks are doubtful, or at odds with the file's.
    [[nodiscard]] std::optional<double> number_in(const TableCell& cell) const;
    /// Why that is empty, to follow a quotation of the cell.
    [[nodiscard]] const char* complaint() const;

private:
    bool is_comma_separated_ = false;
    bool has_decimal_commas_ = false;
    bool has_decimal_points_ = false;
    bool points_group_thousands_ = false;
};

}  // namespace gradwire
