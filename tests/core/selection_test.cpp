#include <set>

#include "core/analysis/advice/evidence.h"
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/what_if.h"
#include "core/base/support/text.h"
#include "core/runs/choice/trials.h"
#include "core/runs/running/runner.h"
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

Experiment sweeping(const Words& assignments = {}) { return parse_experiment(three_sweeps, "swept.toml", assignments); }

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
        run_into(store, sweeping(), recorder);
        const std::vector<RunRecord> winners = select_runs(store, {"tag=selected"});
        QCOMPARE(winners.size(), 4 * 2);
        QCOMPARE(values_of(winners, {"data.alpha", "compression.k"}).size(), 4);
        QCOMPARE(values_of(winners, {"optimizer.learning_rate"}), std::set<std::string>{"0.02;"});
        QCOMPARE(store.runs().size(), 8 + 4);
        QCOMPARE(run_count(sweeping(), contest_names(make_plan(sweeping(), *make_cpu_backend(1)))), 8 + 4);
        QVERIFY(recorder.said.find("The best data.alpha") == std::string::npos);
    }

    static void each_split_has_its_own_verdict_and_baseline() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, sweeping());
        run_into(store, sweeping({"compression.compressor=none"}));
        const std::vector<RunRecord> runs = SiftedRuns::of(runs_with_contests(store)).runs;
        const std::string verdicts = join(Comparison(store, runs).verdicts(), "\n");
        VERIFY_CONTAINS(verdicts, "(alpha = 1.0) Most accurate");
        VERIFY_CONTAINS(verdicts, "(alpha = 100.0) Most accurate");
        const TextTable table = WhatIf(store, group_runs(runs)).table(0, {1e6, 1e-3});
        QCOMPARE(std::ranges::count(table.rows, "the baseline", [](const Words& row) { return row.back(); }), 2);
    }

    static void listed_keys_are_tuned_in_place_of_the_usual_ones() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, sweeping({"select.tune=['Compression']"}));
        const std::vector<RunRecord> winners = select_runs(store, {"tag=selected"});
        QCOMPARE(winners.size(), 4 * 2);
        QCOMPARE(values_of(winners, {"data.alpha", "optimizer.learning_rate"}).size(), 4);
    }

    static void an_ablation_leaves_the_first_selection_its_winners() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, sweeping());
        const std::vector<RunRecord> first = SiftedRuns::of(runs_with_contests(store)).runs;
        run_into(store, sweeping({"optimizer.weight_decay=0.01"}));
        const SiftedRuns sifted = SiftedRuns::of(select_runs(store, {"optimizer.weight_decay=0"}));
        QVERIFY(std::ranges::equal(sifted.runs, first, {}, &RunRecord::id, &RunRecord::id));
        QCOMPARE(sifted.beaten.size(), 4);
        QCOMPARE(select_runs(store, {"tag=selected"}).size(), 2 * first.size());
    }

    static void a_longer_sweep_asks_the_same_question_again() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const auto with_rates = [&](const std::string& rates) {
            std::string text(three_sweeps);
            run_into(store, parse_experiment(text.replace(text.find("1e-9, 0.02"), 10, rates), "swept.toml"));
            return values_of(SiftedRuns::of(runs_with_contests(store)).runs, {"optimizer.learning_rate"});
        };
        QCOMPARE(with_rates("1e-9, 0.001"), std::set<std::string>{"0.001;"});
        QCOMPARE(with_rates("1e-9, 0.001, 0.02"), std::set<std::string>{"0.02;"});
        QCOMPARE(with_rates("1e-8, 1e-4"), (std::set<std::string>{"0.02;", "0.0001;"}));
    }

    static void tables_and_advice_name_the_winners_tuned_values() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, sweeping());
        const std::vector<RunRecord> runs = SiftedRuns::of(select_runs(store, {"data.alpha=100"})).runs;
        const TextTable table = Comparison(store, runs).table();
        QCOMPARE(table.rows.size(), 2);
        QCOMPARE(table.rows[0][0], "base, k = 0.1, learning_rate = 0.02");
        VERIFY_CONTAINS(table.render(TableFormat::text), "the trials that lost when optimizer.learning_rate was tuned");
        const StopFlag stop = false;
        const Evidence evidence =
            gather_evidence(store, runs, {*make_cpu_backend(1), nullptr, false, stop}).value_or(Evidence());
        QCOMPARE(evidence.candidates.size(), 1 + 2);
        QCOMPARE(evidence.candidates.back().label, "base, k = 0.5, learning_rate = 0.02");
    }

    static void stored_runs_go_on_without_their_file() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Experiment experiment = experiment_of({"model.name=logistic", "training={workers=2, rounds=6}"});
        Recorder recorder;
        recorder.watch = [&](const Progress& /*progress*/) { recorder.stop = recorder.rounds >= 2; };
        QVERIFY(run_into(store, experiment, recorder).interrupted);
        const auto backend = make_cpu_backend(1);
        {
            const SyntheticData other(200, 50, 2);
            VERIFY_CONTAINS(plan_resumption(store.runs(), store.path(), *backend).refusals.at(0), "have changed");
        }
        Resumption resumption = plan_resumption(store.runs(), store.path(), *backend);
        Recorder quiet;
        run_plan(resumption.plan, store, *backend, {}, quiet, quiet.stop);
        Store whole(folder / "whole", Store::Open::or_create);
        run_into(whole, experiment);
        QCOMPARE(results_of(store, 1), results_of(whole, 1));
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
