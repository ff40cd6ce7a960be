#include "app/desktop/experiment_thread.h"

namespace gradwire {

ExperimentThread::ExperimentThread(Experiment experiment, Path store, std::function<BackendChoice()> open_backend)
    : experiment_(std::move(experiment)), store_(std::move(store)), open_backend_(std::move(open_backend)) {}

ExperimentThread::~ExperimentThread() {
    request_stop();
    wait();
}

void ExperimentThread::run() {
    try {
        const BackendChoice choice = open_backend_();
        emit opened(QString::fromStdString(choice.explained_text()));
        Plan plan = make_plan(experiment_, *choice.backend);
        Store store(store_, Store::Open::or_create);
        const RunOutcome outcome = run_plan(plan, store, *choice.backend, {}, *this, stop_);
        const QString completed = outcome.failures == 0 ? "All runs are complete." : "Some runs failed.";
        emit ended(outcome.interrupted ? "Stopped. Start continues from here." : completed);
    } catch (const std::exception& error) {
        on_warning(error.what());
        emit ended("The experiment could not run.");
    }
}

void ExperimentThread::on_queued(const std::vector<RunRecord>& runs) {
    QList<qint64> ids;
    for (const RunRecord& run : runs) {
        ids.append(run.id);
    }
    emit queued(ids);
}

void ExperimentThread::on_warning(const std::string& text) { emit warned(QString::fromStdString(text)); }

void ExperimentThread::on_progress(const Progress& progress) {
    if (since_progress_.seconds() > 0.2) {
        since_progress_.lap();
        emit progressed(progress.fraction, QString::fromStdString(progress.text()));
    }
}

}  // namespace gradwire
