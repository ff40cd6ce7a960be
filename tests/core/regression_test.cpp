#include <fmt/core.h>

#include "core/analysis/results/comparison.h"
#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class RegressionTest : public QObject {
    Q_OBJECT

    Folder folder_;

    /// y = offset + unit·(3a − 2b + noise of deviation 0.5)
    [[nodiscard]] Words table(double unit, double offset) const {
        std::string text = "a,b,y\n";
        for (std::size_t row = 0; row < 5000; ++row) {
            const Floats x = normal_values(3, row);
            text += fmt::format("{},{},{}\n", x[0], x[1], offset + (unit * ((3 * x[0]) - (2 * x[1]) + (0.5 * x[2]))));
        }
        return words_for("table.csv", text);
    }
    [[nodiscard]] Words words_for(const std::string& name, const std::string& text) const {
        return {"data.task=regression", "data.path=" + folder_.write(name, text).string()};
    }
    static std::vector<double> targets_of(const Words& words) {
        Inputs inputs;
        const Dataset& data = inputs.dataset_for(settings_of(words));
        std::vector<double> targets =
            transformed(data.targets, [&](float target) { return target + data.target_origin; });
        std::ranges::sort(targets);
        return targets;
    }

private slots:
    void a_linear_model_finds_the_coefficients() {
        const Trained run = train(table(1, 7) + Words{"model.name=logistic", "data.standardize=false"});
        QVERIFY(distance(run.weights, {3, -2, 7}) < 0.04);
        VERIFY_NEAR(run.last("test_rmse"), 0.5, 0.03);
        VERIFY_NEAR(run.last("test_loss"), std::pow(run.last("test_rmse"), 2), 1e-12);
        VERIFY_NEAR(run.last("train_loss"), 0.25, 0.02);
    }

    // Prices, lengths in metres, and Unix times.
    void the_defaults_reach_the_noise_in_any_unit() {
        for (const auto& [unit, offset] : {std::pair(1e5, 3e5), {1e-6, 0}, {10, 1.7e9}}) {
            VERIFY_NEAR(train(table(unit, offset)).last("test_rmse") / unit, 0.5, 0.04);
        }
    }

    void clients_may_be_dealt_by_the_size_of_the_label() {
        const Trained run = train(table(100, 0) + Words{"model.name=logistic", "training={mode='federated', rounds=30}",
                                                        "data.partition=dirichlet"});
        VERIFY_NEAR(run.last("test_rmse"), 50, 4);
        VERIFY_NEAR(run.last("train_loss"), 2500, 300);
    }

    void labels_are_read_like_features() {
        const std::vector<double> expected{-2, 0.5, 3, 4, 1200.25};
        QCOMPARE(targets_of(words_for("a.csv", "x,y\n1,\"$1,200.25\"\n2,$0.50\n3,-$2\n4,$3\n5,\n6,$4\n")), expected);
        QCOMPARE(targets_of(words_for("b.csv", "x;y\r\n1;1.200,25\r\n2;0,5\r\n3;-2\r\n7;3\r\n6;4\r\n")), expected);
        QCOMPARE(targets_of(words_for("c.libsvm", "1200.25 1:1\n.5 1:2\n-2 1:3\n3 1:1\n+4 1:5\n")), expected);
        VERIFY_CONTAINS(refusal([&] { targets_of(words_for("d.csv", "x,y\n1,2\n2,3\n3,high\n4,1\n5,2\n")); }),
                        R"(d.csv:4: column 2 ("y") holds "high", but regression needs a number)");
        VERIFY_CONTAINS(refusal([&] { train({table(1, 0).back()}); }), R"(data.task = "regression")");
    }

    void the_lower_error_wins() {
        Store store(folder_ / "s.sqlite", Store::Open::or_create);
        run_into(store, sweep_of(table(10, 0) + Words{"model.name=logistic", "training.rounds=200"},
                                 "'optimizer.learning_rate'=[1e-4, 0.02]"));
        const Comparison comparison(store, store.runs(), {8});
        const std::string verdicts = join(comparison.verdicts(), " ");
        VERIFY_CONTAINS(verdicts, "Lowest RMSE: " + comparison.rows()[1].label);
        VERIFY_CONTAINS(verdicts, "First to RMSE 8 with every seed: " + comparison.rows()[1].label);
        QVERIFY(!comparison.rows()[0].reaches_target());
    }
};

QTEST_GUILESS_MAIN(RegressionTest)
#include "regression_test.moc"
