#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/analysis/scores/scores.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class ScoresTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;
    /// Positives score 3, 1 and −1, and negatives 1 and −2.
    Predictions two_{{"no", "=yes"}, {1, 1, 1, 0, 0}, {0, 3, 0, 1, 0, -1, 0, 1, 0, -2}};

private slots:
    void two_classes_have_the_scores_of_the_second() {
        const Metrics scores = class_scores(two_);
        VERIFY_NEAR(scores.at("test_auc"), (2 + 1.5 + 1) / 6, 1e-12);
        VERIFY_NEAR(scores.at("test_f1"), 2.0 / 3, 1e-12);
        VERIFY_NEAR(scores.at("test_balanced_accuracy"), ((2.0 / 3) + 0.5) / 2, 1e-12);
        QCOMPARE(confusion_table(two_).rows, (std::vector<Words>{{"no", "1", "1"}, {"=yes", "1", "2"}}));
        VERIFY_CONTAINS(predictions_csv(two_), "\n1,'=yes,'=yes,0.04742587,0.9525741\n");  // 1/(1 + e³)
    }

    static void a_class_that_the_test_set_lacks_does_not_count() {
        const Metrics scores = class_scores({{"a", "b", "c"}, {0, 0, 1}, {9, 0, 0, 0, 1, 9, 0, 9, 0}});
        VERIFY_NEAR(scores.at("test_balanced_accuracy"), 0.75, 1e-12);
        VERIFY_NEAR(scores.at("test_f1"), ((2.0 / 3) + 1) / 2, 1e-12);
    }

    void a_client_is_judged_on_its_own_tests_or_by_its_classes() {
        const Words classes{"=yes", "=yes", "=yes", "no", "no"};
        VERIFY_NEAR(client_accuracies(two_, classes, {{"a", {{"no", 1}, {"=yes", 3}}}}).at(0), (0.5 + 2) / 4, 1e-12);
        QCOMPARE(client_accuracies(two_, classes, {{"a", {{"no", 1}}, 1, 1, 4, 1}, {"b", {{"no", 1}}}}),
                 std::vector{0.25});
    }

    void stored_weights_predict_what_the_run_measured() {
        Store store(folder_ / "measured", Store::Open::or_create);
        for (const Words& model :
             {Words{"model.name=mlp", "data.validation=0.2"}, Words{"model.name=resnet20", "training.batch_size=4"},
              Words{two_class_table(folder_, 300, 4), "model.name=convex"}}) {
            const RunId id = run_into(store, experiment_of(model + Words{"training={workers=2, rounds=3}"})).runs.at(0);
            Inputs inputs;
            const Predictions made = predict(store, store.run(id), inputs);
            double loss = 0;
            for (std::size_t example = 0; example < made.labels.size(); ++example) {
                const auto scores = std::span(made.scores).subspan(example * made.classes.size(), made.classes.size());
                loss += std::log(sum_of(scores, [](double score) { return std::exp(score); })) -
                        scores[static_cast<std::size_t>(made.labels[example])];
            }
            VERIFY_NEAR(loss / static_cast<double>(made.labels.size()), store.last_metrics(id).at("test_loss"), 1e-4);
        }
        const SyntheticData other(200, 50, 2);
        Inputs inputs;
        VERIFY_CONTAINS(refusal([&] { predict(store, store.run(1), inputs); }), "run 1: its data has changed");
    }

    // Each site has its own rule, y = [x > 0] or the opposite, so no shared line suits both.
    void clients_alone_beat_a_shared_model_when_their_rules_differ() {
        std::string rows = "site,x,y\n";
        for (int row = 0; row < 300; ++row) {
            const bool is_first = row < 200;
            rows += std::string(is_first ? "A," : "B,") + (row % 2 == 0 ? "1," : "-1,") +
                    ((row % 2 == 0) == is_first ? "1\n" : "0\n");
        }
        const std::string file = folder_.write("sites.csv", rows).string();
        Store store(folder_ / "sites", Store::Open::or_create);
        run_into(
            store,
            experiment_of({"data.path=" + file, "data.test_path=" + file, "data={client='site', partition='natural'}",
                           "model={name='convex', positive=[0]}",
                           "training={mode='federated', rounds=10, batch_size='full'}", "optimizer.learning_rate=1"}));
        const TextTable table = study_clients(store, store.runs(), *make_cpu_backend(1), false, [](const std::string&) {
                                }).value_or(TextTable{});
        QCOMPARE(table.rows, (std::vector<Words>{{"base", "66.67%", "50.00%", "0.00%"},
                                                 {"centralized", "66.67%", "50.00%", "0.00%"},
                                                 {"local only", "-", "100.00%", "100.00%"}}));
        QCOMPARE(Comparison(store, store.runs(), {.columns = {"Worst_Client_Accuracy"}}).table().rows.at(0).at(1),
                 "0.00");
    }
};

QTEST_GUILESS_MAIN(ScoresTest)
#include "scores_test.moc"
