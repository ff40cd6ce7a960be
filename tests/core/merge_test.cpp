#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Experiment merged_experiment(const std::string& seeds, int rounds = 6) {
    return experiment_of({"model.name=logistic", "training={mode='federated', workers=3, evaluate_every=2}",
                          "compression={compressor='onebit', error_feedback='vanilla'}", "seeds=" + seeds,
                          "training.rounds=" + std::to_string(rounds)});
}

void run_until(Store& store, const Experiment& experiment, std::size_t round) {
    Recorder recorder;
    recorder.watch = [&](const Progress& progress) { recorder.stop = progress.round == round; };
    run_into(store, experiment, recorder);
}

std::vector<std::size_t> counts_of(const Store::Merged& merged) {
    return {merged.added, merged.advanced, merged.known, merged.differing, merged.replays};
}

}  // namespace

class MergeTest : public QObject {
    Q_OBJECT

    using Counts = std::vector<std::size_t>;
    SyntheticData data_;

private slots:
    void new_runs_arrive_whole_and_only_once() {
        const Folder folder;
        Store into(folder / "into", Store::Open::or_create);
        run_into(into, merged_experiment("[1]"));
        std::vector<std::string> expected;
        {
            Store other(folder / "other?#", Store::Open::or_create);
            run_into(other, merged_experiment("[2, 1]"));
            run_into(other, experiment_of(small_embedding_runs(folder).back()));
            other.save_replay({.identity = "a", .tensors = {{{"w", {3}}, 28}, {{"b", {1}}, 20}}});
            expected = {results_of(other, 2), results_of(other, 1), results_of(other, 3)};
        }
        const std::string before = read_file(folder / "other?#");
        QCOMPARE(counts_of(into.merge(folder / "other?#")), Counts({2, 0, 1, 0, 1}));
        QCOMPARE(counts_of(into.merge(folder / "other?#")), Counts({0, 0, 3, 0, 0}));
        QVERIFY(read_file(folder / "other?#") == before);
        QVERIFY((std::vector{results_of(into, 1), results_of(into, 2), results_of(into, 3)}) == expected);
        QCOMPARE(into.replayed("a").size(), 2);
        QCOMPARE(into.replayed("a").back().bytes, 20);
        Recorder recorder;
        run_into(into, merged_experiment("[2]", 8), recorder);
        VERIFY_CONTAINS(recorder.said, "Run 4 extends run 2");
    }

    void the_run_that_has_come_further_counts_and_continues() {
        const Folder folder;
        Store behind(folder / "behind", Store::Open::or_create);
        Store ahead(folder / "ahead", Store::Open::or_create);
        run_until(behind, merged_experiment("[1]"), 1);
        run_until(ahead, merged_experiment("[1]"), 3);
        QCOMPARE(counts_of(ahead.merge(behind.path())), Counts({0, 0, 1, 0, 0}));
        QCOMPARE(counts_of(behind.merge(ahead.path())), Counts({0, 1, 0, 0, 0}));
        Recorder recorder;
        run_into(behind, merged_experiment("[1]"), recorder);
        VERIFY_CONTAINS(recorder.said, "continuing after round 3");
        Store whole(folder / "whole", Store::Open::or_create);
        run_into(whole, merged_experiment("[1]"));
        QCOMPARE(results_of(behind, 1), results_of(whole, 1));

        ahead.claim(1, "cpu");
        QCOMPARE(counts_of(ahead.merge(whole.path())), Counts({0, 0, 1, 0, 0}));
        Store third(folder / "third", Store::Open::or_create);
        third.merge(ahead.path());
        QCOMPARE(third.run(1).status, Status::interrupted);
    }

    void what_people_wrote_is_joined_and_other_results_are_counted() {
        const Folder folder;
        Store mine(folder / "mine", Store::Open::or_create);
        Store theirs(folder / "theirs", Store::Open::or_create);
        run_into(mine, merged_experiment("[1]"));
        run_into(theirs, merged_experiment("[1]"));
        mine.annotate({1}, [](Annotation& written) { written = {"best", {"a", "b"}, "Mine."}; });
        theirs.annotate({1}, [](Annotation& written) { written = {"'); DROP", {"b", "c"}, "Theirs."}; });
        Database(theirs.path(), false).script("UPDATE chunk SET data = zeroblob(length(data)); DELETE FROM digest");
        const std::string before = results_of(mine, 1);
        for (int again = 0; again < 2; ++again) {
            QCOMPARE(counts_of(mine.merge(theirs.path())), Counts({0, 0, 1, 1, 0}));
            const Annotation written = mine.run(1).annotation;
            QCOMPARE(written.title, "best");
            QCOMPARE(written.tags, (Words{"a", "b", "c"}));
            QCOMPARE(written.note, "Mine.\nTheirs.\nAlso named: '); DROP");
        }
        QCOMPARE(results_of(mine, 1), before);
    }

    void a_damaged_source_is_named_and_its_sound_runs_arrive() {
        const Folder folder;
        std::string sound;
        std::string some_weights;
        {
            Store store(folder / "whole", Store::Open::or_create);
            Recorder recorder;
            run_into(store, merged_experiment("[1, 2]"), recorder, {.keep_state = KeepState::none});
            sound = results_of(store, 2);
            some_weights.assign(reinterpret_cast<const char*>(&store.weights(1).front().values.at(4000)), 8);
        }
        const std::string whole = read_file(folder / "whole");
        const std::size_t at = whole.find(some_weights);
        QVERIFY(at != std::string::npos);
        for (const std::string& bytes : {std::string(whole).replace(at, 8, 8, '\0'),
                                         std::string(whole).replace(at - (at % 4096), 4096, 4096, '\0')}) {
            const Folder fresh;
            Store into(fresh / "into", Store::Open::or_create);
            VERIFY_CONTAINS(refusal([&] { into.merge(fresh.write("source", bytes)); }),
                            "source: the store is damaged: run 1 could not be read");
            QCOMPARE(into.runs().size(), 1);
            QCOMPARE(results_of(into, 1), sound);
        }
    }

    void a_store_without_the_later_tables_is_merged() {
        const Folder folder;
        std::filesystem::copy(Path(GRADWIRE_SOURCE_DIR) / "tests/stores/format-1.sqlite", folder / "old");
        Store into(folder / "into", Store::Open::or_create);
        QCOMPARE(counts_of(into.merge(folder / "old")), Counts({4, 0, 0, 0, 0}));
        for (const RunRecord& run : Store(folder / "old").runs()) {
            QCOMPARE(results_of(into, run.id), results_of(Store(folder / "old"), run.id));
            QCOMPARE(into.run(run.id).created + into.run(run.id).version, run.created + run.version);
        }
    }
};

QTEST_GUILESS_MAIN(MergeTest)
#include "merge_test.moc"
