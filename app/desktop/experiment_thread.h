#pragma once

#include <QList>
#include <QString>
#include <QThread>

#include "core/backend/choice.h"
#include "core/running/runner.h"
#include "core/support/stopwatch.h"

namespace gradwire {

/// Runs an experiment into a store, as `gradwire run` does, away from the window's thread.
class ExperimentThread final : public QThread, private RunListener {
    Q_OBJECT

public:
    ExperimentThread(Experiment experiment, Path store, std::function<BackendChoice()> open_backend);
    ExperimentThread(const ExperimentThread&) = delete;
    ExperimentThread& operator=(const ExperimentThread&) = delete;
    /// Stops, and waits for the checkpoint.
    ~ExperimentThread() override;

    void request_stop() { stop_ = true; }

signals:
    void opened(const QString& backend);
    void queued(const QList<qint64>& runs);
    void progressed(double fraction, const QString& text);
    void warned(const QString& text);
    void ended(const QString& text);

protected:
    void run() override;

private:
    void on_queued(const std::vector<RunRecord>& runs) override;
    void on_warning(const std::string& text) override;
    void on_progress(const Progress& progress) override;

    Experiment experiment_;
    Path store_;
    std::function<BackendChoice()> open_backend_;
    StopFlag stop_ = false;
    Stopwatch since_progress_;
};

}  // namespace gradwire
