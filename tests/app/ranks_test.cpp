#include <QProcess>
#include <csignal>
#include <fstream>

#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Batch norm has state per worker, the schedule rescales residuals, and 5 workers are not dealt evenly.
constexpr const char* ranks_base = R"(
name = "ranks"
[model]
layers = [{ type = "flatten" }, { type = "linear", units = 12 }, { type = "batch-norm" }, { type = "relu" },
          { type = "linear", units = 10 }]
[training]
workers = 5
batch_size = 8
rounds = 12
evaluate_every = 5
[optimizer]
learning_rate = 0.02
momentum = 0.5
schedule = { kind = "step", rounds = [3], factor = 0.5 }
)";

constexpr const char* for_any_topology = R"(
[[variant]]
name = "none"
[[variant]]
compression = { compressor = "fp16" }
[[variant]]
compression = { compressor = "bf16", error_feedback = "ef21" }
[[variant]]
compression = { compressor = "onebit", error_feedback = "vanilla", min_bytes = 100, start_round = 3 }
[[variant]]
compression = { compressor = "topk", k = 0.1, error_feedback = "ef21" }
[[variant]]
compression = { compressor = "randomk", k = 0.1, error_feedback = "vanilla" }
[[variant]]
compression = { compressor = "dithering" }
[[variant]]
compression = { compressor = "powersgd", rank = 2 }
[[variant]]
compression = { compressor = "topk", k = 4, tile = 8, transform = "dct", indices = "packed", values.compressor = "int" }
)";

constexpr const char* for_servers = R"(
[[variant]]
compression = { compressor = "onebit", error_feedback = "vanilla", two_way = true }
[[variant]]
compression = { compressor = "powersgd", two_way = true }
[[variant]]
compression = { compressor = "dithering", two_way = true }
[[variant]]
aggregation = { scheme = "matrix-mask", matrix_size = 10 }
[[variant]]
aggregation = { scheme = "secure", bound = 0.01, threshold = 2 }
)";

constexpr const char* for_data_parallel = R"(
[[variant]]
method = { name = "local-sgd", sync_every = 5 }
[[variant]]
method = { name = "diloco", sync_every = 4, fragments = 2, overlap = 1 }
optimizer = { name = "muon", clip_norm = 1 }
compression = { compressor = "int", bits = 4, error_feedback = "vanilla" }
[[variant]]
method = { name = "sparseloco", sync_every = 3 }
[[variant]]
method = { name = "demo", k = 2 }
[[variant]]
training.workers = 6
network = { workers_per_node = 2, intra_compressor = "fp16" }
optimizer.momentum_at = "worker"
compression = { compressor = "topk", error_feedback = "vanilla" }
[[variant]]
training.workers = 1
[[variant]]
method.name = "diana"
compression = { compressor = "dithering" }
[[variant]]
method = { name = "marina", probability = 0.3 }
compression = { compressor = "randomk", k = 0.2 }
[[variant]]
method = { name = "dgc", warmup_epochs = 1 }
[[variant]]
method = { name = "onebit-adam", freeze_after = 4 }
[[variant]]
method = { name = "gossip" }
[[variant]]
method = { name = "choco", graph = "exponential" }
compression = { compressor = "dithering" }
[[variant]]
aggregation = { rule = "centered-clipping", radius = 1 }
attack = { kind = "little-is-enough", workers = 1 }
)";

constexpr const char* for_untrusted_clients = R"(
[[variant]]
federated = { algorithm = "fedbuff", concurrency = 4, buffer = 2 }
network.client_speeds = [1, 0.01]
compression = { compressor = "dithering", error_feedback = "vanilla", two_way = true }
[[variant]]
aggregation.rule = "median"
attack = { kind = "sign-flip", workers = 2 }
[[variant]]
model.name = "logistic"
privacy = { noise = 0.5, clip = 0.1 }
federated.clients_per_round = 1
compression = { compressor = "topk", error_feedback = "ef21" }
)";

constexpr const char* for_federated = R"(
[sweep]
"federated.algorithm" = ["fedavg", "scaffold", "fedsgd"]
[[variant]]
federated = { deadline = "30 ms" }
network.client_bandwidths = ["1 Gbit/s", "1 Mbit/s"]
compression = { compressor = "topk", error_feedback = "vanilla" }
)";

constexpr const char* for_shared_machines = R"(
[[variant]]
training.workers = 6
network.workers_per_node = 2
optimizer.name = "adam"
compression = { compressor = "topk", error_feedback = "ef21" }
)";

constexpr const char* for_tables = R"(
name = "tables"
training = { workers = 5, batch_size = 4, rounds = 12, evaluate_every = 5 }
model = { dimension = 6, deviation = 0.5 }
[sweep]
"optimizer.name" = ["sparse-adam", "adagrad"]
[[variant]]
model.name = "factorization"
data = { users = 9, items = 11, ratings = 200 }
embedding = { values = "int8", partition = "range" }
[[variant]]
model = { name = "complex", negatives = 3, regularization = 0.1 }
data = { path = "triples.tsv", header = "no" }
embedding.values = "float16"
[[variant]]
model = { name = "rgcn", hidden = [5, 4], fanout = 3, bases = 2 }
data = { path = "triples.tsv", labels_path = "labels.tsv", header = "no" }
[[variant]]
model = { name = "rgcn", hidden = [5, 4], fanout = 3 }
data = { path = "triples.tsv", labels_path = "labels.tsv", header = "no" }
compression = { compressor = "topk", k = 0.2, error_feedback = "vanilla" }
)";

constexpr const char* as_federated =
    " --set training.mode=federated --set federated.clients_per_round=4 --set federated.dropout=0.15";

struct Launched {
    int status;
    std::string said;
};

}  // namespace

class RanksTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;

    /// Without mpirun if `ranks` is 0.
    void start(QProcess& process, int ranks, const QString& line,
               const QStringList& program = {GRADWIRE_PROGRAM}) const {
        QStringList words = program + QProcess::splitCommand(line + " --backend cpu");
        if (ranks != 0) {
            words = QStringList{GRADWIRE_MPIRUN,
                                "--oversubscribe",
                                "--allow-run-as-root",
                                "--mca",
                                "pml",
                                "ob1",
                                "--mca",
                                "btl",
                                "self,vader",
                                "-n",
                                QString::number(ranks)} +
                    words;
        }
        process.setWorkingDirectory((folder_ / "").c_str());
        process.setProcessChannelMode(QProcess::MergedChannels);
        process.start(words.front(), words.mid(1));
    }

    [[nodiscard]] Launched launch(int ranks, const QString& line,
                                  const QStringList& program = {GRADWIRE_PROGRAM}) const {
        QProcess process;
        start(process, ranks, line, program);
        if (!process.waitForFinished(120'000)) {
            process.terminate();
            process.waitForFinished();
        }
        return {process.exitCode(), process.readAll().toStdString()};
    }

    /// The weights must have the same bits. A rank's part of a diagnostic sum is added in another order, and its lists
    /// take more memory.
    [[nodiscard]] std::string difference(const char* real_file, const char* simulated_file) const {
        const Store real(folder_ / real_file);
        const Store simulated(folder_ / simulated_file);
        for (const RunRecord& run : simulated.runs()) {
            std::string found;
            if (real.run(run.id).status != Status::finished ||
                !same_bits(concatenated(real.weights(run.id)), concatenated(simulated.weights(run.id)))) {
                found = "weights";
            }
            simulated.for_each_metric(run.id, [&](std::size_t round, const std::string& name, double value) {
                const Series series = real.series(run.id, name);
                const bool is_exact = name.starts_with("bytes") || name.starts_with("test");
                if (name != "wall_seconds" && name != "memory_device" &&
                    (!series.contains(round) ||
                     !apart(series.at(round), value, is_exact ? 0 : 1e-6 + (1e-4 * std::abs(value))).empty())) {
                    found += ' ' + name + '@' + std::to_string(round);
                }
            });
            if (!found.empty() || real.clients(run.id).size() != simulated.clients(run.id).size()) {
                return run.variant + ", run " + std::to_string(run.id) + " differs: " + found;
            }
        }
        return "";
    }

    void remove_stores() const {
        for (const char* name : {"real.sqlite", "simulated.sqlite"}) {
            std::filesystem::remove(folder_ / name);
        }
    }

    [[nodiscard]] bool has_begun(RunId id) const {
        return Store::is_ready(folder_ / "real.sqlite") && !Store(folder_ / "real.sqlite").last_metrics(id).empty();
    }

    static std::vector<pid_t> children_of(const QProcess& launcher) {
        const std::string id = std::to_string(launcher.processId());
        std::ifstream listed("/proc/" + id + "/task/" + id + "/children");
        return {std::istream_iterator<pid_t>(listed), {}};
    }

private slots:
    void init() { remove_stores(); }

    void ranks_give_the_simulations_bits_data() {
        QTest::addColumn<QString>("variants");
        QTest::addColumn<QString>("flags");
        QTest::addColumn<int>("ranks");
        QTest::addColumn<QString>("how");
        const QString all = QString(for_any_topology) + for_servers;
        QTest::newRow("server that also works") << all + for_data_parallel << "" << 2 << "workers";
        QTest::newRow("server and ranks to spare")
            << all + for_data_parallel << " --set training.workers=2 --set network.workers_per_node=1" << 4
            << "workers";
        QTest::newRow("ring") << QString(for_any_topology) + for_data_parallel << " --set network.topology=ring" << 3
                              << "workers";
        QTest::newRow("federated") << all + for_federated << as_federated << 3 << "workers";
        QTest::newRow("clients on shared machines") << for_shared_machines << as_federated << 3 << "workers";
        QTest::newRow("clients who are late, hostile or private")
            << for_untrusted_clients << " --set training.mode=federated --set data.standardize=false" << 3 << "workers";
        QTest::newRow("whole runs") << all + for_untrusted_clients
                                    << QString(as_federated) + " --set data.standardize=false" << 3 << "runs";
    }

    void ranks_give_the_simulations_bits() {
        QFETCH(const QString, variants);
        QFETCH(const QString, flags);
        QFETCH(const int, ranks);
        QFETCH(const QString, how);
        folder_.write("e.toml", ranks_base + variants.toStdString());
        const Launched simulated = launch(0, "run e.toml --db simulated.sqlite" + flags);
        QVERIFY2(simulated.status == 0, simulated.said.c_str());
        const Launched real = launch(ranks, "run e.toml --db real.sqlite --distribute " + how + flags);
        QVERIFY2(real.status == 0, real.said.c_str());
        VERIFY_NO_COMPLAINT(difference("real.sqlite", "simulated.sqlite"));
        QCOMPARE(QString::fromStdString(real.said).contains("  measured time"), how == "workers");
    }

    void sharded_tables_on_ranks_give_the_simulations_bits() {
        small_embedding_runs(folder_);
        folder_.write("e.toml", for_tables);
        QCOMPARE(launch(0, "run e.toml --db simulated.sqlite --set embedding.exchange=all-to-all").status, 0);
        const Launched real = launch(3, "run e.toml --db real.sqlite --distribute workers");
        QVERIFY2(real.status == 0, real.said.c_str());
        VERIFY_NO_COMPLAINT(difference("real.sqlite", "simulated.sqlite"));

        // With a rank for each worker, and no dense weights, every modelled byte really travels.
        QCOMPARE(launch(2, "run e.toml --db pair.sqlite --distribute workers --set training.workers=2").status, 0);
        const Metrics metrics = Store(folder_ / "pair.sqlite").last_metrics(1);
        QCOMPARE(metrics.at("measured_bytes"), metrics.at("bytes_total"));
        VERIFY_CONTAINS(
            launch(2, "run e.toml --db pair.sqlite --distribute workers --set embedding.exchange=shared-memory").said,
            "rows travel to their owners");
    }

    void the_bytes_between_ranks_are_the_modelled_ones() {
        // One layer of 784 × 10 weights and 10 biases, with a header of 16 bytes each, for 4 rounds.
        const auto measured = [&](int ranks, const QString& flags) {
            remove_stores();
            folder_.write("e.toml", "model.name = 'logistic'\ntraining = { workers = 2, rounds = 4 }");
            const int status = launch(ranks, "run e.toml --db real.sqlite --distribute workers " + flags).status;
            return status == 0 ? Store(folder_ / "real.sqlite").last_metrics(1).at("measured_bytes") : -1;
        };
        const double signs = 16 + 4 + (7840.0 / 8) + 16 + 4 + 4;
        QCOMPARE(measured(3, "--set compression.compressor=onebit"), 4 * 2 * (signs + 32 + (4 * 7850)));
        QCOMPARE(measured(2, "--set network.topology=ring"), 4 * 2 * (4 * 7850));  // Slices have no headers.
    }

    void a_broken_job_leaves_a_store_that_resumes_data() {
        QTest::addColumn<QString>("how");
        QTest::addColumn<bool>("loses_a_rank");
        QTest::newRow("workers, stopped") << "workers" << false;
        QTest::newRow("workers, a rank lost") << "workers" << true;
        QTest::newRow("runs, a rank lost") << "runs" << true;
    }

    void a_broken_job_leaves_a_store_that_resumes() {
        QFETCH(const QString, how);
        QFETCH(const bool, loses_a_rank);
        folder_.write("e.toml", std::string("seeds = [1, 2, 3]") + ranks_base +
                                    "[compression]\ncompressor = 'topk'\nerror_feedback = 'vanilla'");
        const QString line = QString("run e.toml --set training.rounds=3000 --set training.evaluate_every=100 ") +
                             (how == "runs" ? "" : "--set seeds=[1] ");
        QProcess job;
        start(job, 3, line + "--db real.sqlite --distribute " + how);
        QVERIFY(QTest::qWaitFor([&] { return has_begun(1); }, 60'000));
        const std::vector<pid_t> ranks = children_of(job);
        QCOMPARE(ranks.size(), 3);
        for (const pid_t rank : ranks) {  // The launcher would wait a second, in which these short runs might end.
            kill(rank, loses_a_rank && rank == ranks.back() ? SIGKILL : SIGTERM);
        }
        QVERIFY(job.waitForFinished());
        QVERIFY(job.exitCode() != 0);
        const std::vector<RunRecord> left = Store(folder_ / "real.sqlite").runs();
        QVERIFY(std::ranges::count(left, Status::interrupted, &RunRecord::status) != 0);

        const Launched again = launch(2, line + "--db real.sqlite --distribute " + how);
        QVERIFY2(again.status == 0, again.said.c_str());
        if (!loses_a_rank) {
            VERIFY_CONTAINS(again.said, "continuing after round");
            QVERIFY(Store(folder_ / "real.sqlite").last_metrics(1).contains("measured_seconds"));
        }
        QCOMPARE(launch(0, line + "--db simulated.sqlite").status, 0);
        VERIFY_NO_COMPLAINT(difference("real.sqlite", "simulated.sqlite"));
    }

    void bad_input_is_reported_once() {
        folder_.write("e.toml", "network.device = 'measured'\ntraining.workers = 2");
        const Launched refused = launch(2, "run e.toml --db real.sqlite --distribute workers");
        QCOMPARE(refused.status, 2);
        QCOMPARE(QString::fromStdString(refused.said).count("e.toml:1:9: network.device"), 1);
        QVERIFY(!exists(folder_ / "real.sqlite"));
    }

    void ranks_with_different_experiments_are_refused() {
        folder_.write("e.toml", "training = { workers = 2, rounds = 2 }");
        folder_.write("by-rank",
                      "exec " GRADWIRE_PROGRAM R"( "$@" --set training.rounds=$((2 + OMPI_COMM_WORLD_RANK)))");
        const Launched refused = launch(2, "run e.toml --db real.sqlite --distribute runs", {"sh", "by-rank"});
        QCOMPARE(refused.status, 2);
        VERIFY_CONTAINS(refused.said, "rank 1: its experiment or its data differs");
    }
};

QTEST_GUILESS_MAIN(RanksTest)
#include "ranks_test.moc"
