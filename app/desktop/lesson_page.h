#pragma once

#include <QTemporaryDir>
#include <optional>

#include "app/desktop/page.h"
#include "core/analysis/lessons/lesson.h"
#include "core/analysis/results/report.h"
#include "widgets/worker.h"

class QComboBox;
class QGridLayout;
class QLabel;
class QPushButton;
class QSlider;
class QTextBrowser;

namespace gradwire {

class TextTableView;

/// A lesson's text beside its controls and live plots.
class LessonPage final : public Page {
    Q_OBJECT

public:
    explicit LessonPage(std::size_t threads);

    /// Adds it to the list if it is not there.
    void open(const Path& file);
    void use_large_type(bool large);

    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;
    /// The lesson as it now stands; empty until it has been computed.
    [[nodiscard]] std::optional<Report> report() const;

signals:
    void presentation_wanted();
    void export_wanted();

protected:
    void showEvent(QShowEvent* event) override;

private:
    void offer(const Path& file);
    void choose();
    void build_controls(const Lesson& lesson);
    void compute();
    void fail(const QString& text);

    std::optional<Lesson> lesson_;
    bool is_computed_ = false;
    QTemporaryDir folder_;
    std::size_t threads_;
    std::unique_ptr<LessonRunner> runner_;  ///< Only the worker's.
    QComboBox* lessons_;
    QTextBrowser* text_;
    QGridLayout* controls_;
    std::vector<std::pair<QSlider*, QLabel*>> sliders_;
    QLabel* state_;
    QWidget* quiz_;
    QLabel* question_;
    QPushButton* reveal_;
    QLabel* answer_;
    Figure* figure_;
    TextTableView* table_;
    Worker worker_;
};

}  // namespace gradwire
