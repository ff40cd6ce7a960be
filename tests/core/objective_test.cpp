
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class ObjectiveTest : public QObject {
    Q_OBJECT

    static float top1_first_coordinate(const std::string& feedback) {
        return train({"model.name=top1-diverges", "training.rounds=100", "optimizer.learning_rate=0.01",
                      "compression={compressor='topk', k=1}", "compression.error_feedback=" + feedback})
            .weights[0];
    }

    static Trained sign_descent(const Words& words) {
        return train(words + Words{"model.name=sign-stalls", "training={rounds=1000, evaluate_every=1}",
                                   "optimizer.learning_rate=0.01", "compression.compressor=onebit"});
    }

private slots:
    void top1_diverges_without_error_feedback() {
        VERIFY_NEAR(top1_first_coordinate("none"), std::pow(1 + (11 * 0.01 / 6), 100), 1e-4);
        VERIFY_NEAR(top1_first_coordinate("vanilla"), 0.32385, 2e-5);
        VERIFY_NEAR(top1_first_coordinate("ef21"), 0.31880, 2e-5);
    }

    void sign_descent_stalls_without_error_feedback() {
        for (const auto& [round, metrics] : sign_descent({"compression.scaling=false"}).metrics) {
            QVERIFY(metrics.at("train_loss") >= 1 - 1e-6);
        }
        const Trained repaired = sign_descent({"compression.error_feedback=vanilla"});
        for (std::size_t round = 951; round <= 1000; ++round) {
            QVERIFY(repaired.metrics.at(round).at("train_loss") < 0.1);
        }
    }

    void descent_on_a_quadratic_contracts_at_the_rate_of_its_condition() {
        const Trained run = train({"model={name='quadratic', dimension=4, condition=50}",
                                   "training={rounds=200, evaluate_every=100}", "optimizer.learning_rate=1"});
        VERIFY_NEAR(run.last("distance_to_optimum") / run.metrics.at(100).at("distance_to_optimum"),
                    std::pow(1 - (1.0 / 50), 100), 2e-3);
    }

    void noise_keeps_descent_at_its_stationary_distance() {
        // With H = I and a rate of 1, each step lands on the optimum plus the mean of the workers' noise.
        const Trained run = train({"model={name='quadratic', dimension=900, condition=1, noise=0.2}",
                                   "training={workers=4, rounds=2}", "optimizer.learning_rate=1"});
        VERIFY_NEAR(run.last("distance_to_optimum"), 0.2 * 30 / 2, 0.3);
    }
};

QTEST_GUILESS_MAIN(ObjectiveTest)
#include "objective_test.moc"
