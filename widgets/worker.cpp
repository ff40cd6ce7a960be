#include "widgets/worker.h"

#include <QCoreApplication>

namespace gradwire {
namespace {

int unfinished_jobs = 0;

struct Call final : QEvent {
    explicit Call(std::function<void()> to_run) : QEvent(User), run(std::move(to_run)) {}

    std::function<void()> run;
};

}  // namespace

void Worker::Job::tell(std::function<void()> show) const {
    worker_.post([stop = stop_, show = std::move(show)] {
        if (!*stop) {
            show();
        }
    });
}

void Worker::post(std::function<void()> call) { QCoreApplication::postEvent(this, new Call(std::move(call))); }

void Worker::customEvent(QEvent* event) { static_cast<Call*>(event)->run(); }

Worker::Worker(std::function<void(const QString&)> complain) : complain_(std::move(complain)) {
    thread_.setMaxThreadCount(1);
}

Worker::~Worker() {
    cancel();
    thread_.waitForDone();
    unfinished_jobs -= unfinished_;
}

bool Worker::any_is_busy() { return unfinished_jobs != 0; }

void Worker::replace(Work work) {
    cancel();
    latest_ = std::make_shared<StopFlag>(false);
    start(std::move(work), latest_);
}

void Worker::start(Work work, const std::shared_ptr<StopFlag>& stop) {
    ++unfinished_;
    ++unfinished_jobs;
    thread_.start([this, job = Job(*this, stop), work = std::move(work)] {
        try {
            if (!job.stop()) {
                work(job);
            }
        } catch (const std::exception& error) {
            job.tell([this, text = QString(error.what())] { complain_(text); });
        }
        post([this] { --unfinished_, --unfinished_jobs; });
    });
}

}  // namespace gradwire
