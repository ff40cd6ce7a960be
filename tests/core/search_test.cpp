#include "core/analysis/search/search.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class SearchTest : public QObject {
    Q_OBJECT

    Folder folder_;
    /// L = 0.6, and below 1/L a longer step is better.
    std::string axes_ = "data = { path = '" +
                        folder_.write("axes.csv", "site,a,b,y\nA,2,0,1\nA,-2,0,0\nB,0,1,1\nB,0,-1,0\n").string() +
                        "', test_path = '" + (folder_ / "axes.csv").string() +
                        "', client = 'site', partition = 'natural' }\n"
                        "model = { name = 'convex', l2 = 0.1 }\ntraining = { rounds = 64, evaluate_every = 1 "
                        "}\noptimizer.learning_rate = 0.02\n";

    SearchResult searched(const std::string& document, const char* store, Recorder& recorder,
                          const std::string& target = "", const std::string& budget = "") {
        Store into(folder_ / store, Store::Open::or_create);
        return search({parse_toml(document, "e.toml"), "e.toml", {}, target, budget}, into, *make_cpu_backend(1),
                      recorder, recorder.stop)
            .value_or(SearchResult{});
    }

private slots:
    void it_finds_the_best_rate_for_a_part_of_the_grid_and_its_winner_is_stored() {
        Recorder recorder;
        const std::string document =
            axes_ + "[[variant]]\nname = 'quick'\n[[variant]]\nname = 'slow'\noptimizer.learning_rate = 0.001";
        const SearchResult result = searched(document, "best", recorder);
        VERIFY_CONTAINS(result.verdict.at(0), "The winner by f(x) − f* is quick, learning_rate = 0.16");
        VERIFY_CONTAINS(result.table.notes.back(), "may lie beyond those tried for quick");
        Store store(folder_ / "best");
        QCOMPARE(sum_of(store.runs(), &RunRecord::rounds),
                 (14 * 4) + (4 * 16) + (4 * 64) + (2 * 2 * 64));  // The grid has 2,688.
        run_into(store, parse_experiment(result.winner, "winner.toml"), recorder);
        VERIFY_CONTAINS(recorder.said, "Skipping 3 of 3");
        Recorder again;
        QCOMPARE(searched(document, "best", again).verdict, result.verdict);
        QCOMPARE(again.rounds, 0);
    }

    void with_a_target_the_first_there_wins_and_equals_cannot_be_told_apart() {
        Recorder recorder;
        const std::string document =
            axes_ + "[[variant]]\nname = 'far'\nnetwork.latency = '1 s'\n[[variant]]\nname = 'near'";
        VERIFY_CONTAINS(searched(document, "tie", recorder).verdict.at(0), "The choice is near, learning_rate = 0.16");
        VERIFY_CONTAINS(searched(document, "tie", recorder, "0.01").verdict.at(0), "0.0100 is near");
        VERIFY_CONTAINS(searched(document, "tie", recorder, "1e-30").verdict.at(0), "No finalist reaches");
    }

    void an_experiment_without_variants_gets_the_usual_methods_and_validation_data() {
        const SyntheticData data;
        Recorder recorder;
        const SearchResult result =
            searched("model.name = 'logistic'\ntraining = { workers = 2, rounds = 32 }", "usual", recorder);
        QCOMPARE(result.table.rows.size(), 7U);
        QCOMPARE(result.table.columns.at(2).title, "validation accuracy (%)");
    }

    void a_stop_or_a_spent_budget_loses_nothing() {
        const std::string document = axes_ + "[[variant]]\nname = 'only'";
        Recorder stopping;
        stopping.watch = [&](const Progress& /*progress*/) {
            stopping.stop = true;
            QTest::qSleep(30);
        };
        QVERIFY(searched(document, "stopped", stopping).verdict.empty());
        Recorder slow;
        slow.watch = [](const Progress& /*progress*/) { QTest::qSleep(30); };
        VERIFY_CONTAINS(searched(document, "stopped", slow, "", "0.05 s").verdict.at(0), "The budget ran out");
        Recorder recorder;
        QCOMPARE(searched(document, "stopped", recorder).winner, searched(document, "whole", recorder).winner);
        VERIFY_CONTAINS(refusal([&] { searched(document, "whole", recorder, "", "60"); }), "a time such as");
        VERIFY_CONTAINS(refusal([&] { searched(document, "whole", recorder, "85%", "1 MIN"); }), "no percentage");
    }
};

QTEST_GUILESS_MAIN(SearchTest)
#include "search_test.moc"
