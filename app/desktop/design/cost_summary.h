#pragma once

#include <QTimer>
#include <QWidget>
#include <functional>
#include <future>

#include "app/desktop/design/fields.h"
#include "core/backend/choice.h"
#include "core/runs/experiment/experiment.h"

class QLabel;
class QPlainTextEdit;

namespace gradwire {

/// Says what starting the experiment would cost, or why it cannot start. It reads the data on another thread.
class CostSummary final : public QWidget {
    Q_OBJECT

public:
    CostSummary(std::function<BackendChoice()> open_backend, QWidget* parent);
    CostSummary(const CostSummary&) = delete;
    CostSummary& operator=(const CostSummary&) = delete;
    /// Waits for a count that is under way, which cannot be interrupted.
    ~CostSummary() override;

    /// Shows the runs at once, and the memory when it is known.
    void show_experiment(Experiment experiment, const Path& file);
    void show_error(const QString& text);

signals:
    /// The experiment does not fit its data or the backend.
    void refused(const std::string& message);
    /// From the counting thread, as it ends.
    void estimated(QPrivateSignal);

protected:
    void changeEvent(QEvent* event) override;

private:
    struct Estimate {
        std::string text;
        std::vector<std::string> notes;
        bool failed = false;
    };

    static Estimate estimate(const Experiment& experiment, const std::function<BackendChoice()>& open_backend);
    void start_counting();
    void finish_counting();
    void show_estimate(const Estimate& estimate);
    void show_notes(const std::vector<std::string>& notes);
    void recolor();

    std::function<BackendChoice()> open_backend_;
    QLabel* line_;
    QPlainTextEdit* notes_;
    QTimer pause_;
    std::optional<Experiment> waiting_;
    Path file_;
    std::size_t revision_ = 0;
    std::size_t counted_revision_ = 0;
    bool has_error_ = false;
    std::future<Estimate> counting_;
};

}  // namespace gradwire
