#pragma once

#include <QThreadPool>
#include <functional>
#include <memory>

#include "core/base/support/stop.h"

namespace gradwire {

/// Does a page's slow work on a thread of its own, one job at a time. Make it the page's last member, so that it
/// stops before anything that its jobs use goes away.
class Worker final : public QObject {
public:
    class Job {
    public:
        [[nodiscard]] const StopFlag& stop() const { return *stop_; }
        /// Calls `show` on the window's thread, unless the job has been replaced by then.
        void tell(std::function<void()> show) const;

    private:
        friend class Worker;
        Job(Worker& worker, std::shared_ptr<StopFlag> stop) : worker_(worker), stop_(std::move(stop)) {}

        Worker& worker_;
        std::shared_ptr<StopFlag> stop_;
    };
    using Work = std::function<void(const Job&)>;

    /// `complain` gets what a job throws.
    explicit Worker(std::function<void(const QString&)> complain);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() override;

    /// Stops and drops what was given to replace().
    void cancel() { *latest_ = true; }
    /// Cancels the earlier work first.
    void replace(Work work);
    /// For work that must not be dropped.
    void append(Work work) { start(std::move(work), std::make_shared<StopFlag>(false)); }

    [[nodiscard]] bool is_busy() const { return unfinished_ != 0; }
    static bool any_is_busy();

protected:
    void customEvent(QEvent* event) override;

private:
    void post(std::function<void()> call);
    void start(Work work, const std::shared_ptr<StopFlag>& stop);

    std::function<void(const QString&)> complain_;
    std::shared_ptr<StopFlag> latest_ = std::make_shared<StopFlag>(false);
    int unfinished_ = 0;
    QThreadPool thread_;
};

}  // namespace gradwire
