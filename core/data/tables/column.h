#pragma once

#include <string>
#include <vector>

#include "core/data/tables/examples.h"
#include "core/data/tables/sheet.h"

namespace gradwire {

/// One column of the CSV files, in the order of the examples.
struct TableColumn {
    const std::vector<Sheet>& sheets;
    const std::vector<TableExample>& examples;
    std::size_t train_count;
    std::size_t index;

    [[nodiscard]] std::size_t size() const { return examples.size(); }
    [[nodiscard]] const Sheet& sheet(std::size_t example) const { return sheets[examples[example].file]; }
    [[nodiscard]] std::string_view text(std::size_t example) const {
        return sheet(example).cell(examples[example].row, index);
    }
    [[nodiscard]] Place place(std::size_t example) const { return sheet(example).place(examples[example].row); }
    [[nodiscard]] std::string name() const { return sheets.front().describe(index); }
};

struct EncodedColumn {
    static constexpr double unknown_category = -1;

    FeatureColumn meaning;
    std::vector<double> values;  ///< Per example: its number, or the index of its category. Empty if it is left out.
    std::size_t imputed = 0;

    [[nodiscard]] std::size_t features() const { return std::max<std::size_t>(meaning.categories.size(), 1); }
};

/// The column's type, its categories and the stand-ins for missing values come from the training examples alone.
EncodedColumn encode_column(const TableColumn& column, std::vector<std::string>& notes);

/// Whether the column only counts the rows: 1, 2, 3 from the top, or all different under a name such as "id".
bool holds_row_numbers(const TableColumn& column);

}  // namespace gradwire
