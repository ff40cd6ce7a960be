#include "widgets/table_model.h"

#include "core/base/support/text.h"

namespace gradwire {
QVariant cell_data(const std::string& text, const TextTable::Column& column, int role) {
    if (role == Qt::TextAlignmentRole) {
        return static_cast<int>((column.right_aligned ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter);
    }
    return role == Qt::DisplayRole ? QString::fromStdString(one_line(text)) : QVariant();
}

QVariant title_data(const TextTable::Column& column, int role) {
    const QVariant data = cell_data(column.title, column, role);
    return role == Qt::DisplayRole ? spaced(data.toString()) : data;
}

void TableModel::display(TextTable table) {
    if (table.rows.empty() || table.rows.size() != table_.rows.size() ||
        table.columns.size() != table_.columns.size()) {
        beginResetModel();
        table_ = std::move(table);
        endResetModel();
        return;
    }
    table_ = std::move(table);
    emit headerDataChanged(Qt::Horizontal, 0, columnCount({}) - 1);
    emit dataChanged(index(0, 0), index(rowCount({}) - 1, columnCount({}) - 1));
}

int TableModel::rowCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(table_.rows.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
    return parent.isValid() ? 0 : static_cast<int>(table_.columns.size());
}

QVariant TableModel::data(const QModelIndex& cell, int role) const {
    if (!cell.isValid()) {
        return {};
    }
    const auto column = static_cast<std::size_t>(cell.column());
    return cell_data(table_.rows[static_cast<std::size_t>(cell.row())][column], table_.columns[column], role);
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) {
        return {};
    }
    const TextTable::Column& column = table_.columns[static_cast<std::size_t>(section)];
    return title_data(column, role);
}

}  // namespace gradwire
