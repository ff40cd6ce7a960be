#pragma once

#include "app/desktop/page.h"
#include "core/analysis/search/search.h"
#include "core/backend/choice.h"
#include "widgets/worker.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace gradwire {

class DesignPage;
class TextTableView;

/// Finds the best method and rate for the experiment on the Design page.
class SearchPage final : public Page {
    Q_OBJECT

public:
    SearchPage(Path store, const DesignPage& design, std::function<BackendChoice()> open_backend, Complaint complain);

    void start();
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;

signals:
    /// As an experiment file.
    void winner_wanted(const QString& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    struct Answer {
        SearchResult result;
        FigureData frontier;
        FigureData map;
    };
    class Listener;

    void name_subject();
    void end(const QString& text);
    void draw();

    Path store_;
    const DesignPage& design_;
    std::function<BackendChoice()> open_backend_;
    Complaint complain_;
    std::shared_ptr<const Answer> answer_;
    bool is_searching_ = false;
    QLabel* subject_;
    QLineEdit* target_;
    QLineEdit* budget_;
    QPushButton* search_;
    QComboBox* view_;
    QPushButton* winner_;
    QProgressBar* progress_;
    QLabel* verdict_;
    Figure* figure_;
    TextTableView* table_;
    Worker searcher_;
};

}  // namespace gradwire
