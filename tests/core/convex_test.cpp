#include <cmath>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class ConvexTest : public QObject {
    Q_OBJECT

    Folder folder_;
    Words problem_{two_class_table(folder_, 250, 12), "model={name='convex', l2=0.05}",
                   "data={partition='dirichlet', alpha=2}", "training={workers=5, rounds=4000}",
                   "optimizer.learning_rate=theory"};
    /// Workers 1 and 2 have the rows ±(2, 0) and ±(0, 1), each on the side of its class.
    Words axes_{"data.path=" + folder_.write("axes.csv", "site,a,b,y\nA,2,0,1\nA,-2,0,0\nB,0,1,1\nB,0,-1,0\n").string(),
                "data.test_path=" + (folder_ / "axes.csv").string(),
                "data={client='site', partition='natural'}",
                "model={name='convex', l2=0.1}",
                "training.rounds=1",
                "optimizer.learning_rate=theory"};

private slots:
    // f = ½·softplus(−2x₁) + ½·softplus(−x₂) + 0.05‖x‖², so each coordinate can be solved alone.
    void the_optimum_and_the_constants_are_those_of_the_formulas() {
        const auto part = [](double a, double x) { return (std::log1p(std::exp(-a * x)) / 2) + (0.05 * x * x); };
        const auto least = [&](double a) {
            double x = 0;
            for (int step = 0; step < 2000; ++step) {
                x += (a / 2 / (1 + std::exp(a * x))) - (0.1 * x);
            }
            return part(a, x);
        };
        const Trained run = train(axes_);
        VERIFY_NEAR(run.last("smoothness"), 0.1 + (4.0 / 2 / 4), 1e-12);
        VERIFY_NEAR(run.last("largest_smoothness"), 0.1 + (4.0 / 4), 1e-12);
        VERIFY_NEAR(run.weights[0], 0.5 / 0.6, 1e-6);  // One step of 1/L from 0.
        VERIFY_NEAR(run.weights[1], 0.25 / 0.6, 1e-6);
        const double value = part(2, run.weights[0]) + part(1, run.weights[1]);
        VERIFY_NEAR(run.last("train_loss"), value, 1e-12);
        VERIFY_NEAR(run.last("suboptimality"), value - least(2) - least(1), 1e-12);
        const auto slope = [](double a, double x) { return (0.1 * x) - (a / 2 / (1 + std::exp(a * x))); };
        VERIFY_NEAR(run.last("gradient_norm_squared"),
                    std::pow(slope(2, run.weights[0]), 2) + std::pow(slope(1, run.weights[1]), 2), 1e-12);
        QCOMPARE(run.last("bits_per_worker"), 8 * (16 + 8));
    }

    // L = 0.6, the Lᵢ are 1.1 and 0.35, n = 2, and one of two values gives ω = 1 or δ = ½.
    void each_method_takes_its_papers_step() {
        const double typical = std::sqrt(((1.1 * 1.1) + (0.35 * 0.35)) / 2);
        const double theta = 1 - std::sqrt(0.5);
        const std::string random_k = "compression={compressor='randomk', k=1, unbiased=true, shared_seed=false}";
        const std::map<Words, double> steps{
            {{random_k}, 1 / (1.1 * 2)},
            {{random_k, "compression.shared_seed=true"}, 1 / (1.1 * 3)},
            {{random_k, "method.name=diana"}, 1 / (1.1 * 4)},
            {{random_k, "method={name='marina', probability=0.5}"}, 1 / (typical * 2)},
            {{"compression={compressor='topk', k=1, error_feedback='ef21'}"}, 1 / (0.6 + (typical / theta))},
            {{"compression={compressor='topk', k=1, error_feedback='vanilla'}"}, 0.5 / (28 * 1.1)},
            {{"method.name=gossip"}, 1 / 1.1},
            {{"method={name='local-sgd', sync_every=3}"}, 1 / (16 * 1.1)}};
        for (const auto& [words, step] : steps) {
            VERIFY_NEAR(train(axes_ + words).last("learning_rate"), step, 1e-9);
        }
    }

    void what_no_proof_covers_gets_no_step() {
        const std::map<std::string, std::string> cases{
            {"compression.compressor=topk", "needs an unbiased compressor"},
            {"compression={compressor='fp16', error_feedback='ef21'}", "needs a known contraction"},
            {"method.name=choco", "no proven constant step"},
            {"optimizer.momentum=0.9", "without optimizer.momentum"},
            {"training.batch_size=1", "training.batch_size = full"},
            {"model.name=logistic", "model.name = convex"}};
        for (const auto& one : cases) {
            VERIFY_CONTAINS(refusal([&] { train(axes_ + Words{one.first}); }), one.second);
        }
        const SyntheticData ten_classes;
        VERIFY_CONTAINS(refusal([] { train({"model.name=convex"}); }), "takes 2 classes");
    }

    void three_methods_reach_the_optimum_where_their_compressors_alone_stall() {
        const Words random_k{"compression={compressor='randomk', k=3, unbiased=true, shared_seed=false}"};
        QVERIFY(train(problem_ + random_k).last("distance_to_optimum") > 1e-2);
        QVERIFY(train(problem_ + random_k + Words{"method.name=diana"}).last("distance_to_optimum") < 1e-5);
        QVERIFY(train(problem_ + random_k + Words{"method.name=marina"}).last("distance_to_optimum") < 1e-5);
        const Words top_k{"compression={compressor='topk', k=3}"};
        QVERIFY(train(problem_ + top_k + Words{"optimizer.learning_rate=0.1"}).last("distance_to_optimum") > 1e-2);
        QVERIFY(train(problem_ + top_k + Words{"compression.error_feedback=ef21"}).last("distance_to_optimum") < 1e-4);
    }

    // Shares of 40: one batch of that size is the whole share, in another order.
    void a_chain_with_a_bias_and_a_schedule_get_no_step() {
        VERIFY_CONTAINS(
            refusal([&] {
                train(problem_ + Words{"method.name=diana",
                                       "compression={compressor='topk', k=8, values={compressor='dithering'}}"});
            }),
            "needs an unbiased compressor");
        VERIFY_CONTAINS(refusal([&] { train(problem_ + Words{"optimizer.schedule.kind=cosine"}); }),
                        "schedule.kind = constant");
    }

    // Below 1/L a longer step comes nearer.
    void select_picks_by_the_distance_from_the_least_value() {
        Store store(folder_ / "tuned", Store::Open::or_create);
        const Words words(axes_.begin(), axes_.end() - 1);
        const RunOutcome outcome =
            run_into(store, sweep_of(words + Words{"select.seeds=1"}, "'optimizer.learning_rate' = [0.1, 1, 0.5]"));
        QCOMPARE(store.run(outcome.runs.at(0)).settings.real("optimizer.learning_rate"), 1);
    }

    void batches_and_clients_follow_the_same_function() {
        const Words even = problem_ + Words{"data.partition=iid", "optimizer.learning_rate=0.5", "training.rounds=5"};
        const Floats whole = train(even).weights;
        QVERIFY(distance(train(even + Words{"training.batch_size=40"}).weights, whole) < 1e-6);
        const Trained clients =
            train(problem_ + Words{"optimizer.learning_rate=1", "training={mode='federated', rounds=400}"});
        QVERIFY(clients.last("distance_to_optimum") < 1e-5);
    }
};

QTEST_GUILESS_MAIN(ConvexTest)
#include "convex_test.moc"
