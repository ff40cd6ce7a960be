#include "core/runs/running/runner.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Path stored(const std::string& name) { return Path(GRADWIRE_SOURCE_DIR) / "tests/stores" / name; }

Path copy_of(const std::string& name, const Folder& folder) {
    std::filesystem::copy(stored(name), folder / name);
    return folder / name;
}

std::int64_t rows_in(const Path& store, const std::string& view) {
    return Database(store, false).integer(("SELECT count(*) FROM " + view).c_str());
}

}  // namespace

/// Stores as released versions wrote them.
class OldStoreTest : public QObject {
    Q_OBJECT

private slots:
    static void reading_changes_nothing_and_migrating_loses_nothing() {
        for (const char* name : {"format-1.sqlite", "defaults-whole.sqlite", "defaults-stopped.sqlite",
                                 "format-2-whole.sqlite", "format-2-stopped.sqlite"}) {
            const Folder folder;
            const Path file = copy_of(name, folder);
            const auto everything = [&] {
                std::string text;
                const Store store(file);
                for (const RunRecord& run : store.runs()) {
                    text += run.variant + run.created + run.settings.nested().toml() + results_of(store, run.id);
                    text += std::to_string(store.client_updates(run.id).size());
                }
                for (const char* view : {"runs", "metrics", "clients", "shards"}) {
                    text += std::to_string(rows_in(file, view)) + ' ';
                }
                return text;
            };
            const std::string before = everything();
            QVERIFY(read_file(file) == read_file(stored(name)));
            QVERIFY(!Store(file, Store::Open::or_create).runs().empty());
            QCOMPARE(Database(file, false).integer("PRAGMA user_version"), 3);
            QCOMPARE(everything(), before);
        }
    }

    static void former_defaults_are_written_out() {
        const Folder folder;
        const Store store(copy_of("defaults-stopped.sqlite", folder), Store::Open::or_create);
        QCOMPARE(store.run(1).settings.text("optimizer.learning_rate"), "0.001");
        QCOMPARE(store.run(2).settings.text("aggregation.bound"), "1.0");
        QCOMPARE(store.run(4).settings.text("compression.contract"), "false");
        QCOMPARE(store.run(4).settings.text("compression.rescale_residual"), "true");
        QCOMPARE(store.run(5).settings.text("federated.server_learning_rate"), "1.0");
        QCOMPARE(store.run(5).settings.text("federated.catch_up"), "weights");
        QCOMPARE(store.run(6).settings.text("optimizer.small_squares"), "rounded");
    }

    static void stopped_runs_continue_to_the_bits_that_their_release_gave_data() {
        QTest::addColumn<QString>("stores");
        QTest::newRow("format 1") << "defaults";
        QTest::newRow("format 2") << "format-2";
    }

    // They are of all three modes.
    static void stopped_runs_continue_to_the_bits_that_their_release_gave() {
        QFETCH(const QString, stores);
        const Folder folder;
        Store store(copy_of(stores.toStdString() + "-stopped.sqlite", folder), Store::Open::or_create);
        const Store whole(copy_of(stores.toStdString() + "-whole.sqlite", folder));
        const auto backend = make_reference_backend();
        Resumption stopped = plan_resumption({store.run(4), store.run(5), store.run(6)}, store.path(), *backend);
        Recorder recorder;
        QCOMPARE(run_plan(stopped.plan, store, *backend, {}, recorder, recorder.stop).runs,
                 std::vector<RunId>({4, 5, 6}));
        QCOMPARE(QString::fromStdString(recorder.said).count("continuing after round"), 3);
        for (const RunId id : {4, 5, 6}) {
            QVERIFY(same_bits(concatenated(store.weights(id)), concatenated(whole.weights(id))));
            for (const char* metric : {"train_loss", "bytes_total", "modelled_seconds", "recovery_error"}) {
                QCOMPARE(store.series(id, metric), whole.series(id, metric));
            }
        }
    }

    static void a_changed_default_is_named_with_the_flag_that_continues_the_stored_run() {
        const auto said_with = [&](const Words& words) {
            const Folder fresh;
            std::filesystem::copy(stored("format-1.sqlite"), fresh / "old");
            Store store(fresh / "old", Store::Open::or_create);
            Recorder recorder;
            run_into(store,
                     experiment_of(
                         words +
                         Words{"name=format-1", "model.name=logistic", "data.path=" + stored("format-1.csv").string(),
                               "training={mode='federated', workers=2, batch_size=4, rounds=4, evaluate_every=2}"}),
                     recorder);
            return recorder.said;
        };
        VERIFY_CONTAINS(said_with({}),
                        "Defaults have changed since run 1 went into the store, so training starts anew. To go on with "
                        "what is stored, add --set optimizer.learning_rate=0.001\n");
        VERIFY_CONTAINS(said_with({"optimizer.learning_rate=0.001"}), "Skipping 1 of 1");
        for (const char* asked : {"optimizer.learning_rate=0.1", "optimizer.weight_decay=0.1"}) {
            QVERIFY(said_with({asked}).find("Defaults") == std::string::npos);
        }
    }

    static void a_store_of_format_1_opens_whole_and_continues() {
        const Folder folder;
        std::filesystem::copy(stored("format-1.sqlite"), folder / "old");
        const std::int64_t metrics = Database(folder / "old", false).integer("SELECT count(*) FROM metrics");
        Store store(folder / "old", Store::Open::or_create);
        std::int64_t read = 0;
        for (const RunRecord& run : store.runs()) {
            store.for_each_metric(run.id, [&](std::size_t, const std::string&, double) { ++read; });
            QVERIFY(!store.weights(run.id).empty());
        }
        QCOMPARE(read, metrics);
        QCOMPARE(store.clients(1).size(), 2);
        QCOMPARE(store.shards(2).size(), 4);
        QCOMPARE(store.run(3).status, Status::diverged);
        QCOMPARE(store.run(1).annotation.tags, (Words{"kept", "<b>"}));

        const Experiment experiment = load_experiment(stored("format-1.toml"));
        Recorder recorder;
        QCOMPARE(run_into(store, experiment, recorder).runs, std::vector<RunId>({1, 2, 3, 4}));
        VERIFY_CONTAINS(recorder.said, "Skipping 3 of 4");
        VERIFY_CONTAINS(recorder.said, "continuing after round");
        Store fresh(folder / "fresh", Store::Open::or_create);
        run_into(fresh, experiment);
        for (const RunId id : {1, 2, 4}) {  // Another processor may round differently.
            const Floats expected = concatenated(fresh.weights(id));
            VERIFY_NEAR(distance(concatenated(store.weights(id)), expected) / norm(expected), 0, 1e-3);
            QCOMPARE(store.last_metrics(id).at("bytes_total"), fresh.last_metrics(id).at("bytes_total"));
        }
    }
};

QTEST_GUILESS_MAIN(OldStoreTest)
#include "old_store_test.moc"
