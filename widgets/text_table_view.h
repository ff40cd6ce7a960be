#pragma once

#include <QTableView>

#include "core/base/support/text_table.h"

namespace gradwire {

class TableModel;

/// How all the window's tables look.
void style_table(QTableView& table);

/// Shows a TextTable without its notes.
class TextTableView final : public QTableView {
public:
    explicit TextTableView(const QString& name, std::size_t rows_in_view = 6);

    void display(TextTable table);
    [[nodiscard]] const TextTable& content() const { return table_; }
    /// That of its rows, up to `rows_in_view`.
    [[nodiscard]] QSize sizeHint() const override;

private:
    TableModel* model_;
    std::size_t rows_in_view_;
    TextTable table_;
};

}  // namespace gradwire
