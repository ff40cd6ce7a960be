#include <set>

#include "core/results/selection.h"
#include "core/running/winners.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// A rate of 1e-9 leaves the weights where they began, so 0.02 wins wherever both are tried.
constexpr std::string_view three_sweeps = R"(
seeds = [1, 2]
data = { validation = 0.25, partition = "dirichlet" }
model.name = "logistic"
training = { workers = 2, batch_size = 2, rounds = 4 }
optimizer.momentum = 0
compression.compressor = "topk"
select.metric = "validation_loss"
sweep = { "optimizer.learning_rate" = [1e-9, 0.02], "data.alpha" = [1, 100], "compression.k" = [0.1, 0.5] }
)";

Experiment swept(const Words& assignments = {}) { return parse_experiment(three_sweeps, "swept.toml", assignments); }

std::set<std::string> values_of(const std::vector<RunRecord>& runs, const Words& keys) {
    std::set<std::string> found;
    for (const RunRecord& run : runs) {
        std::string text;
        std::ranges::for_each(keys, [&](const std::string& key) { text += run.settings.text(key) + ';'; });
        found.insert(text);
    }
    return found;
}

}  // namespace

class SelectionTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void the_rate_is_tuned_within_each_split_and_each_k() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        run_into(store, swept(), recorder);
        const std::vector<RunRecord> winners = select_runs(store, {"tag=selected"});
        QCOMPARE(winners.size(), 4 * 2);
        QCOMPARE(values_of(winners, {"data.alpha", "compression.k"}).size(), 4);
        QCOMPARE(values_of(winners, {"optimizer.learning_rate"}), std::set<std::string>{"0.02;"});
        QCOMPARE(store.runs().size(), 8 + 4);
        QCOMPARE(run_count(swept(), contest_names(make_plan(swept(), *make_cpu_backend(1)))), 8 + 4);
        QVERIFY(recorder.said.find("The best data.alpha") == std::string::npos);
    }

    static void listed_keys_are_tuned_in_place_of_the_usual_ones() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, swept({"select.tune=['Compression']"}));
        const std::vector<RunRecord> winners = select_runs(store, {"tag=selected"});
        QCOMPARE(winners.size(), 4 * 2);
        QCOMPARE(values_of(winners, {"data.alpha", "optimizer.learning_rate"}).size(), 4);
    }

    static void step_sizes_are_tuned_and_methods_are_the_question() {
        for (const char* key : {"optimizer.learning_rate", "optimizer.momentum", "optimizer.betas",
                                "optimizer.schedule.kind", "federated.server_learning_rate", "federated.mu"}) {
            QVERIFY2(Tuning{}.tunes(key), key);
        }
        for (const char* key : {"optimizer.name", "optimizer.weight_decay_mode", "optimizer.state_dtype",
                                "federated.local_epochs", "training.batch_size", "data.alpha", "compression.k"}) {
            QVERIFY2(!Tuning{}.tunes(key), key);
        }
    }
};

QTEST_GUILESS_MAIN(SelectionTest)
#include "selection_test.moc"
