#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::string_view three_modes = R"(
name = "three modes"
seeds = [1, 2, 3]
training = { workers = 4, batch_size = 8, rounds = 120, evaluate_every = 10 }
optimizer.learning_rate = 0.01
[[variant]]
name = "data-parallel"
model.hidden = [12]
compression = { compressor = "onebit", error_feedback = "vanilla", two_way = true }
[[variant]]
name = "federated"
training = { mode = "federated", rounds = 40 }
model.name = "logistic"
federated = { algorithm = "scaffold", clients_per_round = 2 }
compression = { compressor = "topk", error_feedback = "ef21" }
[[variant]]
name = "embedding"
training = { mode = "embedding", rounds = 1000, evaluate_every = 100 }
model = { name = "factorization", dimension = 8 }
data = { users = 50, items = 40, ratings = 1000 }
optimizer.name = "sparse-adam"
)";

/// A process that does what the store lacks of the experiment, with checkpoints as often as they are allowed.
pid_t start_writer(const Path& file, const Experiment& experiment) {
    const pid_t child = fork();
    if (child == 0) {
        try {
            Store store(file, Store::Open::or_create);
            Recorder recorder;
            const auto backend = make_cpu_backend(1);
            Plan plan = make_plan(experiment, *backend);
            _exit(static_cast<int>(
                run_plan(plan, store, *backend, {.checkpoint_seconds = 0}, recorder, recorder.stop).failures));
        } catch (const std::exception& error) {
            qWarning("%s", error.what());
            _exit(100);
        }
    }
    return child;
}

std::string all_results(const Store& store) {
    std::string text;
    for (const RunRecord& run : store.runs()) {
        text += results_of(store, run.id);
    }
    return text;
}

std::string integrity_of(const Path& file) {
    const Database database(file, true);
    Statement verdict = database.query("PRAGMA integrity_check");
    verdict.next();
    return verdict.text(0) + (database.query("PRAGMA foreign_key_check").next() ? ", but rows dangle" : "");
}

}  // namespace

class DurabilityTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;
    Experiment experiment_ = parse_experiment(three_modes, "e.toml");
    std::string unbroken_;
    double unbroken_seconds_ = 0;

private slots:
    // Only child processes train, since a process with threads cannot be forked safely.
    void initTestCase() {
        const Stopwatch stopwatch;
        int status = -1;
        waitpid(start_writer(folder_ / "unbroken", experiment_), &status, 0);
        unbroken_seconds_ = stopwatch.seconds();
        QCOMPARE(status, 0);
        unbroken_ = all_results(Store(folder_ / "unbroken"));
    }

    void two_hundred_kills_lose_nothing() {
        std::size_t kills = 0;
        std::size_t with_checkpoint = 0;
        for (std::size_t sweep = 0, start = 0; kills < 200; ++sweep) {
            const Path file = folder_ / ("killed-" + std::to_string(sweep));
            for (int status = -1, patience = 0; status != 0; ++patience) {
                const pid_t writer = start_writer(file, experiment_);
                // The span grows, so that every sweep ends on a busy machine too.
                const double span = unbroken_seconds_ * (0.1 + (0.002 * patience));
                std::this_thread::sleep_for(std::chrono::duration<double>(span * RandomStream{}.uniform(start++)));
                kill(writer, SIGKILL);
                waitpid(writer, &status, 0);
                QVERIFY(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
                kills += status == 0 ? 0 : 1;
                QCOMPARE(integrity_of(file), "ok");
                with_checkpoint +=
                    Store::is_ready(file)
                        ? Database(file, false)
                              .integer("SELECT count(*) FROM checkpoint JOIN run ON id = run WHERE status = 'running'")
                        : 0;
            }
            QVERIFY(all_results(Store(file)) == unbroken_);
        }
        QVERIFY(with_checkpoint > 20);
    }

    void the_runs_view_follows_the_life_of_a_run_by_itself() {
        const Path file = folder_ / "watched";
        const auto ask = [&](const std::string& sql) {
            return Store::is_ready(file) ? Database(file, false).integer(sql) : 0;
        };
        const auto comes_true = [&](const std::string& sql) {
            const Stopwatch stopwatch;
            while (ask(sql) == 0 && stopwatch.seconds() < 20) {
                std::this_thread::sleep_for(std::chrono::milliseconds(20));
            }
            return stopwatch.seconds() < 20;
        };
        const pid_t writer = start_writer(file, experiment_of({"model.name=quadratic", "training.rounds=1000000000"}));
        const bool has_begun = comes_true("SELECT status = 'running' FROM runs");
        const std::string in_milliseconds = "SELECT CAST(expires * 86400000 AS INTEGER)";
        const bool is_renewed =
            comes_true(in_milliseconds + " > " + std::to_string(ask(in_milliseconds + " FROM lease")) + " FROM lease");
        kill(writer, SIGKILL);
        waitpid(writer, nullptr, 0);
        QVERIFY(has_begun && is_renewed);
        QCOMPARE(Store(file).run(1).status, Status::interrupted);
        QVERIFY(comes_true("SELECT status = 'interrupted' FROM runs"));
    }

    void eight_processes_share_a_new_store_while_it_is_read() {
        const Path file = folder_ / "shared";
        for (int writer = 0; writer < 8; ++writer) {
            start_writer(file, experiment_);
        }
        for (int writers = 8, status = -1; writers != 0; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
            if (waitpid(-1, &status, WNOHANG) > 0) {
                QCOMPARE(status, 0);
                --writers;
            }
            if (Store::is_ready(file)) {
                const Store store(file);
                for (const RunRecord& run : store.runs()) {
                    QVERIFY(run.status != Status::finished ||
                            store.last_metrics(run.id).at("round") == static_cast<double>(run.rounds));
                }
            }
        }
        QCOMPARE(integrity_of(file), "ok");
        QVERIFY(all_results(Store(file)) == unbroken_);
    }
};

QTEST_GUILESS_MAIN(DurabilityTest)
#include "durability_test.moc"
