
#include "core/base/support/version.h"
#include "core/data/formats/array_file.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Words small_run() {
    return {
        "model.layers=[{type='flatten'}, {type='linear', units=12}, {type='batch-norm'}, {type='dropout'}, "
        "{type='linear', units=10}]",
        "data.augment=['crop']", "training={workers=4, batch_size=8, rounds=9, evaluate_every=3}",
        "optimizer={learning_rate=0.02, schedule={kind='cosine'}}"};
}

}  // namespace

class StoreTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    void the_views_have_their_fixed_columns() {
        const Folder folder;
        Store store(folder / "new/s.sqlite", Store::Open::or_create);
        run_into(store, experiment_of(small_run() + Words{"name='); DROP TABLE run; --", "seeds=[7]"}));
        const Database database(store.path(), false);
        Statement run = database.query(
            "SELECT id, experiment, variant, seed, status, backend, config ->> '$.training.workers', "
            "config ->> '$.network.topology' FROM runs");
        QVERIFY(run.next());
        const Words expected{"1", "'); DROP TABLE run; --", "base", "7", "finished", "cpu", "4", "parameter-server"};
        for (int column = 0; const std::string& value : expected) {
            QCOMPARE(run.text(column++), value);
        }
        QCOMPARE(
            database.integer("SELECT sum(round) FROM metrics WHERE run = 1 AND name = 'test_accuracy' AND value <= 1"),
            3 + 6 + 9);
        QCOMPARE(database.integer("PRAGMA user_version"), 3);
        QCOMPARE(store.run(1).version, program_version());
    }

    void an_interrupted_run_continues_to_the_same_bits() {
        std::vector<Words> cases{{"optimizer.name=adam", "compression={compressor='topk', error_feedback='ef21'}"},
                                 {"optimizer.name=adagrad", "compression={compressor='onebit', start_round=6}",
                                  "network.workers_per_node=2"},
                                 {"optimizer={momentum=0.9, weight_decay=0.1, weight_decay_mode='momentum'}"}};
        for (const auto& [name, method] : methods_of(compressors)) {
            cases.push_back({"optimizer={momentum=0.9, momentum_at='worker'}",
                             "compression={two_way=true, error_feedback='vanilla'}", "compression.compressor=" + name});
        }
        for (const Words& words : cases) {
            const Folder folder;
            const Experiment experiment = experiment_of(small_run() + words);
            Store whole(folder / "whole", Store::Open::or_create);
            run_into(whole, experiment);
            Store broken(folder / "broken", Store::Open::or_create);
            int stops = 0;
            for (bool interrupted = true; interrupted; ++stops) {  // After every round, and before every evaluation.
                Recorder recorder;
                recorder.watch = [&](const Progress& /*progress*/) { recorder.stop = true; };
                interrupted = run_into(broken, experiment, recorder).interrupted;
                QCOMPARE(broken.run(1).status, interrupted ? Status::interrupted : Status::finished);
            }
            QCOMPARE(stops, 9 + 3);
            QVERIFY2(results_of(whole, 1) == results_of(broken, 1), words.back().c_str());
        }
    }

    void metrics_are_committed_as_they_come_and_a_running_run_is_left_alone() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        std::size_t seen = 0;
        Recorder rival;
        recorder.watch = [&](const Progress& progress) {
            if (progress.round == 7) {
                Store other(folder / "s");
                seen = other.series(1, "test_loss").size();
                run_into(other, experiment_of(small_run()), rival);
            }
        };
        run_into(store, experiment_of(small_run()), recorder);
        QCOMPARE(seen, 2);
        VERIFY_CONTAINS(rival.said, "another process is running it");
    }

    void running_again_adds_only_what_is_new() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const auto ids = [&](const Words& words) { return run_into(store, experiment_of(small_run() + words)).runs; };
        using Ids = std::vector<RunId>;
        QCOMPARE(ids({}), Ids{1});
        Recorder again;
        QCOMPARE(run_into(store, experiment_of(small_run()), again).runs, Ids{1});
        QCOMPARE(again.rounds, 0);
        QCOMPARE(ids({"seeds=[2, 1]"}), Ids({2, 1}));
        QCOMPARE(ids({"network.bandwidth=1000 Mbit/s", "compression.k=3", "optimizer.momentum=0"}), Ids{1});
        QCOMPARE(ids({"optimizer.learning_rate=0.021"}), Ids{3});
        const SyntheticData other_data(200, 50, 2);
        QCOMPARE(ids({}), Ids{4});
    }

    void a_run_is_known_by_its_files_content_not_its_name() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const auto id_with = [&](const std::string& file, float value) {
            write_safetensors(folder / file, {{"x", {2}, {value, 1}}});
            return run_into(store, experiment_of({"model.name=sign-stalls", "training.rounds=1",
                                                  "model.initial_weights=" + (folder / file).string()}))
                .runs[0];
        };
        QCOMPARE(id_with("a", 1), 1);
        QCOMPARE(id_with("b", 1), 1);
        QCOMPARE(id_with("a", 2), 2);
        std::filesystem::copy(folder / "a", folder / "c");
        const Plan twins = make_plan(
            parse_experiment("model.name='sign-stalls'\nsweep.model.initial_weights=['a', 'c']", folder / "e.toml"),
            *make_cpu_backend(1));
        QCOMPARE(twins.runs.size(), 1);
    }

    void runs_from_another_build_are_mentioned_and_can_be_redone() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, experiment_of(small_run()));
        const std::string first = results_of(store, 1);
        Database(store.path(), false).script("UPDATE run SET version = '0.0.1+abc'; UPDATE metric SET value = -1");
        Recorder recorder;
        run_into(store, experiment_of(small_run()), recorder);
        VERIFY_CONTAINS(recorder.said, "1 stored run came from another build (0.0.1+abc;");
        run_into(store, experiment_of(small_run()), recorder, {.rerun = true});
        QCOMPARE(store.run(1).version, program_version());
        QCOMPARE(results_of(store, 1), first);
    }

    void an_interrupted_rerun_goes_on_to_redo_every_run() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Experiment experiment = experiment_of(small_run() + Words{"seeds=[1, 2]"});
        run_into(store, experiment);
        Database(store.path(), false).script("UPDATE metric SET value = -1");
        Recorder recorder;
        recorder.watch = [&](const Progress& /*progress*/) { recorder.stop = true; };
        QVERIFY(run_into(store, experiment, recorder, {.rerun = true}).interrupted);
        run_into(store, experiment);
        QCOMPARE(Database(store.path(), false).integer("SELECT count(*) FROM metrics WHERE value < 0"), 0);
    }

    void a_rerun_keeps_the_old_result_until_the_new_one_is_complete() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Experiment experiment = experiment_of(
            {"model.name=logistic", "training={mode='federated', workers=3, rounds=6, evaluate_every=2}"});
        run_into(store, experiment);
        const std::string right = results_of(store, 1);
        const Database database(store.path(), false);
        database.script("UPDATE metric SET value = -1");
        const std::string old = results_of(store, 1);
        const auto is_untouched = [&] {
            return results_of(store, 1) == old && store.runs().size() == 1 &&
                   database.integer("SELECT count(*) FROM metrics WHERE value != -1") == 0 &&
                   database.integer("SELECT count(*) FROM runs WHERE status != 'finished'") == 0;
        };

        Recorder failing;
        failing.watch = [](const Progress& progress) {
            if (progress.round == 3) {
                throw std::runtime_error("the card fell out.");
            }
        };
        QCOMPARE(run_into(store, experiment, failing, {.rerun = true}).failures, 1);
        QVERIFY(is_untouched());

        Recorder stopping;
        stopping.watch = [&](const Progress& progress) { stopping.stop = progress.round == 5; };
        QVERIFY(run_into(store, experiment, stopping, {.rerun = true}).interrupted);
        QVERIFY(is_untouched());

        Recorder recorder;
        run_into(store, experiment, recorder);
        VERIFY_CONTAINS(recorder.said, "continuing after round 5");
        QCOMPARE(results_of(store, 1), right);
        QCOMPARE(database.integer("SELECT count(*) FROM run"), 1);
    }

    void a_rerun_leaves_a_state_where_one_was_kept_for_good() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        run_into(store, experiment_of(small_run()), recorder);
        run_into(store, experiment_of(small_run()), recorder, {.keep_state = KeepState::all});
        run_into(store, experiment_of(small_run()), recorder, {.rerun = true, .keep_state = KeepState::none});
        QVERIFY(store.has_pinned_state(1));
    }

    void a_run_stays_with_its_owner_exactly_while_that_lives() {
        const Folder folder;
        Store other(folder / "s", Store::Open::or_create);
        other.enqueue({{.experiment = "e", .settings = settings_of(small_run())}});
        {
            Store owner(other.path());
            QCOMPARE(owner.claim(1, "cpu"), Store::Claim::granted);
            Database(other.path(), false).script("UPDATE lease SET expires = 0");  // As after Ctrl-Z.
            QCOMPARE(other.claim(1, "cpu"), Store::Claim::taken);
        }
        QCOMPARE(other.claim(1, "cpu"), Store::Claim::granted);
    }

    void a_store_that_is_cut_inside_its_last_page_is_refused() {
        const Folder folder;
        {
            Store store(folder / "s", Store::Open::or_create);
            run_into(store, experiment_of(small_run()));
        }
        for (const Path& whole : {folder / "s", Path(GRADWIRE_SOURCE_DIR) / "tests/stores/format-1.sqlite"}) {
            const std::string bytes = read_file(whole);
            for (const std::size_t lost : {1U, 1000U, 4095U, 4096U, 5000U}) {
                const Path cut = folder.write("cut", std::string_view(bytes).substr(0, bytes.size() - lost));
                VERIFY_CONTAINS(refusal([&] { Store{cut}; }), "cut: the store is damaged");
            }
        }
    }

    void no_changed_byte_gives_other_weights() {
        const Folder folder;
        std::vector<NamedArray> right;
        {
            Store store(folder / "s", Store::Open::or_create);
            Recorder recorder;
            run_into(store, experiment_of({"model.hidden=[2]", "training={workers=1, rounds=1}"}), recorder,
                     {.keep_state = KeepState::none});
            right = store.weights(1);
        }
        const auto is_same = [](const NamedArray& a, const NamedArray& b) {
            return a.name == b.name && a.shape == b.shape && same_bits(a.values, b.values);
        };
        const std::string whole = read_file(folder / "s");
        std::size_t refusals = 0;
        for (std::size_t at = 0, used = 0; at < whole.size(); ++at) {
            if (whole[at] == 0 || ++used % 23 != 0) {
                continue;
            }
            std::string bytes = whole;
            --bytes[at];
            try {
                QVERIFY2(std::ranges::equal(Store(folder.write("changed", bytes)).weights(1), right, is_same),
                         std::to_string(at).c_str());
            } catch (const std::runtime_error&) {
                ++refusals;
            }
        }
        QVERIFY(refusals > 784 * 2 * 4 / 30);

        Database(folder / "s", false).script("DELETE FROM tensor WHERE id = (SELECT max(id) FROM tensor)");
        VERIFY_CONTAINS(refusal([&] { std::ignore = Store(folder / "s").weights(1); }),
                        "in the weights of run 1 is not what was saved");
    }

    void a_damaged_checkpoint_is_not_continued() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder stopping;
        stopping.watch = [&](const Progress& /*progress*/) { stopping.stop = true; };
        run_into(store, experiment_of(small_run()), stopping);
        Database(store.path(), false).script("UPDATE chunk SET data = zeroblob(length(data))");
        Recorder recorder;
        QCOMPARE(run_into(store, experiment_of(small_run()), recorder).failures, 1);
        VERIFY_CONTAINS(recorder.said, "in the checkpoint of run 1 is not what was saved");
        run_into(store, experiment_of(small_run()), recorder, {.rerun = true});
        QVERIFY(same_bits(concatenated(store.weights(1)), train(small_run()).weights));
    }

    void only_the_file_can_rename_a_run() {
        const Folder folder;
        Store store(folder / "s?#%41", Store::Open::or_create);
        const auto run = [&](const std::string& second, const Words& words) {
            run_into(store, parse_experiment("model.name='sign-stalls'\ntraining.rounds=1\n[[variant]]\nname='whole'\n["
                                             "[variant]]\ncompression.compressor='onebit'\nname=" +
                                                 second,
                                             "e.toml", words));
            return store.run(2).variant;
        };
        QCOMPARE(run("'signs'", {}), "signs");
        QCOMPARE(run("'signs'", {"compression.compressor=onebit"}), "signs");
        QCOMPARE(run("'1-bit'", {}), "1-bit");
        QCOMPARE(store.runs().size(), 2);
        QVERIFY(exists(folder / "s?#%41"));
    }

    void divergence_is_a_result_and_the_sweep_goes_on() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const RunOutcome outcome = run_into(
            store, parse_experiment("model.name='quadratic'\ntraining.rounds=100\ncompression.compressor='fp16'\n"
                                    "sweep.optimizer.learning_rate=[100, 0.1]",
                                    "e.toml"));
        QCOMPARE(outcome.failures, 0);
        QCOMPARE(store.run(1).status, Status::diverged);
        VERIFY_CONTAINS(store.run(1).message, "overflowed");
        QCOMPARE(store.run(2).status, Status::finished);
    }

    void large_tensors_are_stored_in_chunks() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Words words{"model.hidden=[700]", "training={workers=1, rounds=1}"};
        run_into(store, experiment_of(words));
        QVERIFY(same_bits(concatenated(store.weights(1)), train(words).weights));
        QCOMPARE(Database(store.path(), false).integer("SELECT max(length(data)) FROM chunk"), 1 << 20);
    }

    void other_files_are_refused_and_left_alone() {
        const Folder folder;
        folder.write("text", "these are my notes, and long enough to be taken for a header");
        Database(folder / "foreign", true).script("CREATE TABLE mine (x)");
        {
            const Store newer(folder / "newer", Store::Open::or_create);
            Database(newer.path(), false).script("PRAGMA user_version = 4");
        }
        for (const auto& bad : {std::pair("text", "not a gradwire store"), std::pair("foreign", "not a gradwire store"),
                                std::pair("newer", "has format 4")}) {
            const std::string before = read_file(folder / bad.first);
            VERIFY_CONTAINS(refusal([&] { Store(folder / bad.first, Store::Open::or_create); }), bad.second);
            QVERIFY(read_file(folder / bad.first) == before);
        }
        VERIFY_CONTAINS(refusal([&] { Store(folder / "absent"); }), "no such store");
        QVERIFY(!exists(folder / "absent"));
    }
};

QTEST_GUILESS_MAIN(StoreTest)
#include "store_test.moc"
