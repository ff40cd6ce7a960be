#pragma once

#include "app/desktop/page.h"
#include "widgets/worker.h"

class QLabel;
class QProgressBar;
class QPushButton;

namespace gradwire {

class RunPicker;
class TextTableView;

/// What the finished models of the compared runs predict: one run's confusion matrix, or the clients of all.
class ScoresPage final : public Page {
    Q_OBJECT

public:
    explicit ScoresPage(std::size_t threads);

    void show_runs(const Shown& shown);
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;
    /// As CSV; null until a run's have been worked out.
    [[nodiscard]] std::shared_ptr<const std::string> predictions() const { return predictions_; }

signals:
    void export_wanted();

private:
    void score_run();
    void study();
    /// Without a table, the work has failed or has yet to end.
    void take(TextTable table, const QString& text, FigureData figure = {});

    std::size_t threads_;
    Shown shown_;
    std::shared_ptr<const std::string> predictions_;
    RunPicker* run_;
    QPushButton* save_;
    QPushButton* study_;
    QProgressBar* progress_;
    QLabel* words_;
    Figure* figure_;
    TextTableView* table_;
    Worker scorer_;
};

}  // namespace gradwire
