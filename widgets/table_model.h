#pragma once

#include <QAbstractTableModel>

#include "core/base/support/text_table.h"

namespace gradwire {

/// For a model's data() and headerData().
QVariant cell_data(const std::string& text, const TextTable::Column& column, int role);
QVariant title_data(const TextTable::Column& column, int role);

inline QString spaced(const QString& text) { return u'\u00A0' + text + u'\u00A0'; }

/// Shows a TextTable, with the same cells as on the command line.
class TableModel final : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    /// Keeps the selection and the scroll position if the table's shape is the same.
    void display(TextTable table);

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& cell, int role) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    TextTable table_;
};

}  // namespace gradwire
