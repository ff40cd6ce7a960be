
#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_data.h"
#include "core/analysis/results/report.h"
#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class ResultsTest : public QObject {
    Q_OBJECT

    Folder folder_;
    Store store_{folder_ / "s", Store::Open::or_create};

    /// A run whose accuracy goes through the given values, one per round of `seconds`.
    void add(const std::string& variant, const Words& words, std::uint64_t seed, double seconds,
             const std::vector<double>& accuracies, Status status = Status::finished) {
        const RunId id = store_
                             .enqueue({{.experiment = "e",
                                        .variant = variant,
                                        .seed = seed,
                                        .identity = words.front(),
                                        .settings = settings_of(words)}})[0]
                             .id;
        for (std::size_t round = 1; round <= accuracies.size(); ++round) {
            store_.add_metrics(id, round,
                               {{"test_accuracy", accuracies[round - 1]},
                                {"wall_seconds", 1},
                                {"recovery_error", seconds - 1},
                                {"modelled_seconds", seconds * static_cast<double>(round)},
                                {"bytes_up", 1.5e9}});
        }
        store_.release(id, status, "", {});
    }

    [[nodiscard]] std::size_t count(const Words& conditions) const { return select_runs(store_, conditions).size(); }

private slots:
    void initTestCase() {
        add("=1+1", {"optimizer.learning_rate=0.1"}, 1, 100, {0.5, 0.85, 0.90});
        add("=1+1", {"optimizer.learning_rate=0.1"}, 2, 100, {0.7, 0.70, 0.80});
        add("<b>|_&", {"compression={compressor='topk', k=1}"}, 1, 1, {0.6, 0.80, 0.82});
        add("<b>|_&", {"compression={compressor='topk', k=2}"}, 1, 2, {0.6, 0.70, 0.81});
        add("<b>|_&", {"compression={compressor='topk', k=2}"}, 2, 2, {0.1}, Status::diverged);
    }

    void the_table_gives_means_deviations_and_the_winner() {
        const TextTable table = Comparison(store_, store_.runs(), {.target = 0.8}).table();
        QCOMPARE(table.rows[0], Words({"=1+1", "2", "85.00 ± 7.07%", "1.50 GB", "-", "99", "-", "300 s", "250 s"}));
        QCOMPARE(table.rows[1][0], "<b>|_&, k = 1");
        QCOMPARE(table.rows[2][1], "1 of 2 (1 diverged)");
        QCOMPARE(table.rows[2].back(), "6.00 s (1 seed)");
        VERIFY_CONTAINS(table.notes.front(), R"(from the "cpu" profile)");
        QCOMPARE(table.notes.back(), "Left out, as a seed diverged: <b>|_&, k = 2.");
        QCOMPARE(table.notes.at(table.notes.size() - 2),
                 "First to 80% with every seed: <b>|_&, k = 1 (2.00 s modelled, 125.0 times sooner than =1+1).");
        QCOMPARE(Comparison(store_, store_.runs(), {.target = 0.89}).table().rows[1].back(), "not reached");
    }

    void a_variant_with_a_diverged_seed_cannot_win() {
        const std::vector<RunRecord> runs =
            select_runs(store_, {"id=2", "id=4", "id=5"});  // 80% against 81% and divergence
        VERIFY_CONTAINS(Comparison(store_, runs).verdicts().at(0), "Most accurate: =1+1");
    }

    // 85 ± 7% reaches down to 82%.
    void rows_within_the_spread_of_their_seeds_tie() {
        QCOMPARE(Comparison(store_, store_.runs()).verdicts().at(0),
                 "Most accurate: =1+1 (85.00 ± 7.07%), in a tie with <b>|_&, k = 1.");
    }

    void only_rows_on_the_same_network_compete() {
        Store store(folder_ / "networks", Store::Open::or_create);
        run_into(store, parse_experiment("model.name='top1-diverges'\ntraining.rounds=9\n[sweep]\nnetwork.latency=['1 "
                                         "ms', '2 ms']\noptimizer.learning_rate=[0.01, 0.02]",
                                         "e.toml"));
        const Words verdicts = Comparison(store, store.runs()).verdicts();
        QCOMPARE(verdicts.size(), 2);
        VERIFY_CONTAINS(verdicts[1],
                        "(latency = 2 ms) Nearest the optimum: base, latency = 2 ms, learning_rate = 0.02");
    }

    void validation_data_decides_where_there_is_some() {
        Store store(folder_ / "validated", Store::Open::or_create);
        for (const auto& [name, validation] : {std::pair("a", 0.7), std::pair("b", 0.8)}) {
            const Settings settings = settings_of({"optimizer.learning_rate=" + std::to_string(validation)});
            const RunId id = store.enqueue({{.variant = name, .identity = name, .settings = settings}})[0].id;
            store.add_metrics(
                id, 1, {{"validation_accuracy", validation}, {"test_accuracy", 1 - validation}, {"wall_seconds", 1}});
            store.release(id, Status::finished, "", {});
        }
        QCOMPARE(Comparison(store, store.runs()).verdicts().at(0), "Most accurate on validation data: b (80.00%).");
    }

    void names_stay_text_in_every_format() {
        const Comparison comparison(store_, store_.runs());
        VERIFY_CONTAINS(comparison.table().render(TableFormat::markdown), R"(| \<b\>\|\_\&, k = 1 |)");
        VERIFY_CONTAINS(comparison.table().render(TableFormat::latex),
                        R"(\textless{}b\textgreater{}\textbar{}\_\&, k = 1 & )");
        VERIFY_CONTAINS(comparison.csv(), "\n'=1+1,2,0,0.85");
        QCOMPARE(csv_text("a \"b\", c"), R"("a ""b"", c")");
        export_metrics(store_, {store_.run(2)}, folder_ / "m.csv");
        VERIFY_CONTAINS(read_file(folder_ / "m.csv"), "\n2,e,'=1+1,2,3,test_accuracy,0.8,'=1+1\n");
    }

    void accents_take_no_column_and_wide_letters_two() { QCOMPARE(text_width("e\u0301\u6F22a"), 4); }

    void runs_are_selected_by_columns_and_settings() {
        QCOMPARE(count({"compression.compressor=TopK"}), 3);
        QCOMPARE(count({"compression.k=2", "status=finished"}), 1);
        QCOMPARE(count({"id=1", "id=4"}), 2);
        QCOMPARE(count({"variant=<b>|_&, k = 2"}), 2);
        QCOMPARE(count({"optimizer.learning_rate=1e-1", "network.bandwidth=1000Mbps", "variant==1+1"}), 2);
        VERIFY_CONTAINS(refusal([&] { select_runs(store_, {"compressor=topk"}); }),
                        "Did you mean compression.compressor?");
        VERIFY_CONTAINS(refusal([&] { select_runs(store_, {"seed=3"}); }), "no run has seed = 3. Found: 1, 2.");
    }

    void curves_are_means_and_ranges_over_seeds() {
        const Curve curve = read_curve(store_, group_runs(store_.runs())[0], "modelled_seconds", "test_accuracy");
        QCOMPARE(curve.x, std::vector<double>({100, 200, 300}));
        QCOMPARE(curve.mean[0], 0.6);
        QCOMPARE(curve.low, std::vector<double>({0.5, 0.7, 0.8}));
        QCOMPARE(curve.high, std::vector<double>({0.7, 0.85, 0.9}));
    }

    void figures_choose_log_axes_and_say_what_they_leave_off() {
        const std::vector<RunGroup> groups = group_runs(store_.runs());
        const FigureData figure =
            read_figure(store_, groups, chosen_panels("modelled_seconds", "test_accuracy, recovery_error", groups));
        QVERIFY(figure.panels[0].x.logarithmic && !figure.panels[0].y.logarithmic && figure.panels[1].y.logarithmic);
        QVERIFY(figure.panels[1].curves[1].x.empty());
        QCOMPARE(figure.labels[2], "<b>|_&, k = 2 (1 diverged)");
        VERIFY_CONTAINS(figure.caption.back(), "Values of 0 are left off");
        VERIFY_CONTAINS(refusal([&] { chosen_panels("", "accuracy", groups); }), "Did you mean test_accuracy?");
    }
};

QTEST_GUILESS_MAIN(ResultsTest)
#include "results_test.moc"
