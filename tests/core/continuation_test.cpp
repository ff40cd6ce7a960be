#include "core/analysis/results/comparison.h"
#include "core/analysis/results/curves.h"
#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Words lasting(int rounds) { return {"training.evaluate_every=2", "training.rounds=" + std::to_string(rounds)}; }

Words small_network() {
    return {"model.hidden=[12]", "training={workers=4, batch_size=8}", "optimizer.learning_rate=0.02"};
}

/// Every codec in both dense modes, both masks, and every embedding model.
std::vector<Words> runs_of_every_kind(const Folder& folder) {
    std::vector<Words> cases = small_embedding_runs(folder);
    const Words federated{"training.mode=federated",
                          "federated={algorithm='scaffold', clients_per_round=3, dropout=0.2}"};
    for (const Words& mode : {Words{"optimizer={momentum=0.9, momentum_at='worker'}"}, federated}) {
        for (const auto& [name, method] : methods_of(compressors)) {
            cases.push_back(
                small_network() + mode +
                Words{"compression={two_way=true, error_feedback='vanilla'}", "compression.compressor=" + name});
        }
    }
    cases.push_back(small_network() + Words{"aggregation.scheme=secure"});
    cases.push_back(small_network() + Words{"aggregation={scheme='matrix-mask', matrix_size=8, refresh_every=3}"});
    cases.push_back(small_network() + Words{"optimizer.schedule={kind='step', rounds=[4], warmup=2}"});
    return cases;
}

std::string described(const Words& words) {
    return words.front() + ' ' + words.at(words.size() - 3) + ' ' + words.back();
}

std::int64_t kept_states(const Store& store) {
    return Database(store.path(), false).integer("SELECT count(*) FROM checkpoint");
}

}  // namespace

class ContinuationTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder inputs_;

private slots:
    void every_kind_of_run_is_stopped_and_extended_to_the_same_bits() {
        for (const Words& words : runs_of_every_kind(inputs_)) {
            const Folder folder;
            Store whole(folder / "whole", Store::Open::or_create);
            run_into(whole, experiment_of(words + lasting(8)));

            Store store(folder / "extended", Store::Open::or_create);
            Recorder stopper;
            stopper.watch = [&](const Progress& progress) { stopper.stop = progress.round == 3; };
            QVERIFY(run_into(store, experiment_of(words + lasting(4)), stopper).interrupted);
            run_into(store, experiment_of(words + lasting(4)));
            const std::string shorter = results_of(store, 1);
            Recorder recorder;
            run_into(store, experiment_of(words + lasting(8)), recorder);
            VERIFY_CONTAINS(recorder.said, "Run 2 extends run 1 from 4 to 8 rounds.");
            QVERIFY2(results_of(store, 2) == results_of(whole, 1), described(words).c_str());
            QCOMPARE(results_of(store, 1), shorter);
        }
    }

    void rounds_extend_epochs_from_a_round_between_evaluations() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Words words = small_network() + Words{"compression={compressor='onebit', error_feedback='vanilla'}"};
        run_into(store, experiment_of(words + Words{"training.epochs=1"}));  // 200 examples, 32 a round.
        Recorder recorder;
        run_into(store, experiment_of(words + Words{"training.rounds=100"}), recorder);
        VERIFY_CONTAINS(recorder.said, "from 7 to 100 rounds");
        QVERIFY(same_bits(concatenated(store.weights(2)), train(words + Words{"training.rounds=100"}).weights));
    }

    void a_mean_of_extended_and_fresh_seeds_has_the_rounds_that_both_evaluated() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, experiment_of({"model.name=quadratic", "training.rounds=40"}));
        run_into(store, experiment_of({"model.name=quadratic", "training.rounds=60", "seeds=[1, 2]"}));
        const Curve curve = read_curve(store, group_runs({store.run(2), store.run(3)}).at(0), "round", "weight_norm");
        QCOMPARE(curve.x, std::vector<double>({6, 12, 18, 24, 30, 36, 42, 45, 48, 51, 54, 57, 60}));
    }

    void a_run_that_starts_anew_says_why_and_a_sweep_never_extends_its_own() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        run_into(store, experiment_of(small_network() + lasting(4)), recorder, {.keep_state = KeepState::none});
        run_into(store, experiment_of(small_network() + lasting(8)), recorder);
        VERIFY_CONTAINS(recorder.said, "Run 2 starts at round 0, since run 1 left no state");
        const std::string sweep = "model.name='quadratic'\nsweep.training.rounds=";
        run_into(store, parse_experiment(sweep + "[4]", "e.toml"));
        run_into(store, parse_experiment(sweep + "[4, 8]", "e.toml"), recorder);
        QVERIFY(recorder.said.find("extends") == std::string::npos);
    }

    void nothing_else_is_taken_for_a_shorter_run() {
        const auto said_after = [](const Words& both, const Words& change, const RunOptions& options = {},
                                   bool other_data = false) {
            const Folder folder;
            Store store(folder / "s", Store::Open::or_create);
            run_into(store, experiment_of(small_network() + both + lasting(4)));
            const SyntheticData data(200, 50, other_data ? 2 : 1);
            Recorder recorder;
            run_into(store, experiment_of(small_network() + both + lasting(8) + change), recorder, options);
            return recorder.said;
        };
        VERIFY_CONTAINS(said_after({}, {}), "continuing after round 4");
        const std::string under_cosine = said_after({"optimizer.schedule.kind=cosine"}, {});
        VERIFY_CONTAINS(under_cosine, "cannot extend run 1, since its learning rates depend on its length");
        for (const std::string& said :
             {under_cosine, said_after({}, {"optimizer.learning_rate=0.03"}), said_after({}, {"seeds=[2]"}),
              said_after({}, {"training.rounds=2"}), said_after({}, {"name=other"}),
              said_after({}, {}, {.rerun = true}), said_after({}, {}, {}, true)}) {
            QVERIFY2(said.find("continuing") == std::string::npos, said.c_str());
        }
    }

    void changed_data_is_named_and_has_no_winner() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, experiment_of(small_network() + lasting(4)));
        const SyntheticData other(200, 50, 2);
        Recorder recorder;
        run_into(store, experiment_of(small_network() + lasting(4)), recorder);
        VERIFY_CONTAINS(recorder.said, "Run 2 has the settings of run 1, but its input files have changed.");
        const Words verdicts = Comparison(store, store.runs()).verdicts();
        QCOMPARE(verdicts.size(), 1);
        VERIFY_CONTAINS(verdicts[0], "base (as run 1) and base (as run 2) ran on different data");
    }

    void other_data_of_the_same_name_in_another_folder_has_no_winner() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        for (const std::string place : {"1", "2"}) {
            const Path table = folder.write(place + "/t.csv", "x,y\n0,a\n5,b\n6,b\n" + place + ",a\n");
            run_into(store, experiment_of({"data.path=" + table.string(), "data.test_path=" + table.string(),
                                           "training={workers=1, batch_size=2, rounds=1}"}));
        }
        VERIFY_CONTAINS(Comparison(store, store.runs()).verdicts().at(0), "ran on different data");
    }

    void states_are_kept_as_asked_and_the_quickest_to_redo_makes_room() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const auto run = [&](int seed, KeepState keep_state) {
            Recorder recorder;
            run_into(
                store,
                experiment_of({"model.name=quadratic", "training.rounds=4", "seeds=[" + std::to_string(seed) + ']'}),
                recorder, {.keep_state = keep_state});
            return kept_states(store);
        };
        QCOMPARE(run(1, KeepState::none), 0);
        QCOMPARE(run(2, KeepState::all), 1);
        QCOMPARE(run(3, KeepState::some), 2);
        const Database database(store.path(), false);
        database.script("UPDATE kept_state SET bytes = 256 << 20; UPDATE checkpoint SET wall_seconds = 1e9");
        QCOMPARE(run(4, KeepState::some), 2);
        database.script("UPDATE checkpoint SET wall_seconds = 0");
        QCOMPARE(run(5, KeepState::some), 2);
        QCOMPARE(database.integer("SELECT sum(run) FROM checkpoint"), 2 + 5);
    }
};

QTEST_GUILESS_MAIN(ContinuationTest)
#include "continuation_test.moc"
