#pragma once

#include <QAbstractTableModel>
#include <QSortFilterProxyModel>
#include <set>

#include "core/analysis/results/run_sheet.h"

namespace gradwire {

/// A RunSheet. The first column has each run's pen, and a tick for whether it is drawn.
class RunTable final : public QAbstractTableModel {
public:
    using QAbstractTableModel::QAbstractTableModel;

    /// Returns whether the rows and columns are other ones. Otherwise the selection stays.
    bool display(RunSheet sheet);
    [[nodiscard]] const RunSheet& sheet() const { return sheet_; }
    [[nodiscard]] bool is_ticked(RunId id) const { return !unticked_.contains(id); }
    void tick_all() { unticked_.clear(); }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
    [[nodiscard]] QVariant data(const QModelIndex& cell, int role) const override;
    bool setData(const QModelIndex& cell, const QVariant& value, int role) override;
    [[nodiscard]] Qt::ItemFlags flags(const QModelIndex& cell) const override;
    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    RunSheet sheet_;
    std::set<RunId> unticked_;
};

/// Sorts numbers by value, and keeps the rows that have every word of a filter. A word may be a part of any cell, or
/// COLUMN=VALUE.
class RunFilter final : public QSortFilterProxyModel {
public:
    RunFilter(RunTable& table, QObject* parent);

    void filter_by(const QString& words);

protected:
    [[nodiscard]] bool filterAcceptsRow(int row, const QModelIndex& parent) const override;
    [[nodiscard]] bool lessThan(const QModelIndex& a, const QModelIndex& b) const override;

private:
    const RunTable& table_;
    QStringList words_;
};

}  // namespace gradwire
