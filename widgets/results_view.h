#pragma once

#include <QSplitter>

#include "core/store/store.h"

class QLabel;
class QTableView;

namespace gradwire {

class Figure;
class TableModel;

/// The overview figure of some runs above their comparison table.
class ResultsView final : public QSplitter {
public:
    explicit ResultsView(QWidget* parent = nullptr);

    /// `convergence` is the metric of the upper panels; empty for the one that suits the runs.
    void display(const Store& store, const std::vector<RunRecord>& runs, const std::string& convergence);

    [[nodiscard]] Figure& figure() const { return *figure_; }

private:
    Figure* figure_;
    TableModel* model_;
    QTableView* table_;
    QLabel* verdicts_;
};

}  // namespace gradwire
