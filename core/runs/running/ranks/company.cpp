#include "core/runs/running/ranks/company.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <future>
#include <mutex>
#include <thread>

#include "core/base/support/hash.h"
#include "core/base/support/version.h"
#include "core/runs/running/ranks/lockstep.h"
#include "core/runs/running/ranks/remote_keeper.h"

namespace gradwire {
namespace {

/// What a rank says of itself before any run.
struct Readiness {
    std::string failure;
    bool is_bad_input = false;
    std::string program;
    std::string runs;
};

Readiness readiness_of(const Plan& plan, const Backend* backend, const std::exception_ptr& failure) {
    try {
        if (failure) {
            std::rethrow_exception(failure);
        }
    } catch (const std::exception& error) {
        return {error.what(), dynamic_cast<const InputError*>(&error) != nullptr};
    }
    std::string runs;
    for (const PlannedRun& run : plan.runs) {
        runs += fmt::format("{} {}\n", run.record.identity, run.record.seed);
    }
    return {"", false, fmt::format("gradwire {} on the {} backend", program_version(), backend->name()),
            fingerprint(runs)};
}

std::exception_ptr objection_to(const Readiness& other, std::size_t rank, const Readiness& own) {
    const Place place{fmt::format("rank {}", rank)};
    if (!other.failure.empty() && !other.is_bad_input) {
        return std::make_exception_ptr(std::runtime_error(place.text() + ": " + other.failure));
    }
    std::string cause = other.failure;
    if (cause.empty() && other.program != own.program) {
        cause = fmt::format("it runs {}, but rank 0 runs {}. All need the same.", other.program, own.program);
    } else if (cause.empty() && other.runs != own.runs) {
        cause = "its experiment or its data differs from rank 0's. Give every machine the same files.";
    }
    return cause.empty() ? nullptr : std::make_exception_ptr(InputError(place, cause));
}

class Spreader {
public:
    Spreader(Ranks& ranks, const RunJob& like, FunctionRef<std::optional<Errand>()> next)
        : ranks_(ranks), like_(like), next_(next), keepers_(ranks.size()) {}

    void run() {
        std::future<void> own_runs = std::async(std::launch::async, [&] { train_here(); });
        try {
            for (std::size_t rank = 1; rank < ranks_.size(); ++rank) {
                hand_over(rank);
            }
            wait_until(ranks_, [&] {
                for (std::size_t rank = 1; rank < ranks_.size(); ++rank) {
                    serve(rank);
                }
                if (own_runs.valid() && own_runs.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
                    own_runs.get();
                }
                return !own_runs.valid() && std::ranges::count(keepers_, nullptr) == std::ssize(keepers_);
            });
        } catch (...) {
            has_failed_ = true;  // The future waits for its thread.
            throw;
        }
    }

private:
    std::optional<Errand> take_next() {
        const std::scoped_lock lock(mutex_);
        return has_failed_ ? std::nullopt : next_();
    }

    KeeperReply answer(RunKeeper& keeper, Message request) {
        const std::scoped_lock lock(mutex_);
        return answer_for(keeper, std::move(request), like_.stop || has_failed_);
    }

    void train_here() {
        while (const std::optional<Errand> errand = take_next()) {
            RunJob job = like_;
            job.index = errand->index;
            do_run_remotely(job, [&](Message request) { return answer(errand->keeper, std::move(request)).message; });
        }
    }

    void hand_over(std::size_t rank) {
        const std::optional<Errand> errand = take_next();
        keepers_[rank] = errand ? &errand->keeper : nullptr;
        if (errand) {
            send(ranks_, rank, Message::of(Order::do_alone, errand->index, like_.checkpoint_seconds));
        }
    }

    void serve(std::size_t rank) {
        if (std::optional<Ranks::Bytes> request = ranks_.take(rank)) {
            const KeeperReply reply = answer(*keepers_[rank], Message(std::move(*request)));
            send(ranks_, rank, reply.message);
            if (reply.is_last) {
                hand_over(rank);
            }
        }
    }

    Ranks& ranks_;
    const RunJob& like_;
    FunctionRef<std::optional<Errand>()> next_;
    std::vector<RunKeeper*> keepers_;  // Per rank; null while it has no run.
    std::mutex mutex_;
    std::atomic<bool> has_failed_ = false;
};

}  // namespace

std::exception_ptr compare_plans(Ranks& ranks, const Plan& plan, const Backend* backend,
                                 const std::exception_ptr& failure) {
    const Readiness own = readiness_of(plan, backend, failure);
    if (ranks.rank() != 0) {
        send(ranks, 0, Message::of(own.failure, own.is_bad_input, own.program, own.runs));
        return nullptr;
    }
    std::exception_ptr first = failure;
    for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
        Message said = receive(ranks, rank);
        const Readiness other{said.take<std::string>(), said.take<bool>(), said.take<std::string>(),
                              said.take<std::string>()};
        first = first ? first : objection_to(other, rank, own);
    }
    return first;
}

int await_orders(Ranks& ranks, Plan& plan, Backend* backend, const StopFlag& stop) {
    while (true) {
        Message order = receive(ranks, 0);
        const auto kind = order.take<Order>();
        if (kind == Order::go_home) {
            return order.take<int>();
        }
        if (kind == Order::take_part) {
            take_part(order, plan, *backend, ranks);
            continue;
        }
        do_run_remotely({plan, order.take<std::size_t>(), *backend, order.take<double>(), stop},
                        [&](const Message& request) {
                            send(ranks, 0, request);
                            return receive(ranks, 0);
                        });
    }
}

void send_home(Ranks& ranks, int exit_status) {
    send(ranks, 1, ranks.size(), Message::of(Order::go_home, exit_status));
}

void spread_runs(Ranks& ranks, const RunJob& like, FunctionRef<std::optional<Errand>()> next) {
    Spreader(ranks, like, next).run();
}

std::size_t threads_per_rank(const Ranks& ranks) {
    cpu_set_t allowed{};
    sched_getaffinity(0, sizeof allowed, &allowed);
    const std::size_t share = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN)) / ranks.on_this_host();
    return std::max<std::size_t>(std::min(share, static_cast<std::size_t>(CPU_COUNT(&allowed))), 1);
}

}  // namespace gradwire
