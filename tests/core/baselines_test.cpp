#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/round/network/gossip_graph.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// The deviation of the workers' weights from their mean shrinks by this factor a step at most.
double second_eigenvalue_of_ring(double workers) { return (1 + (2 * std::cos(2 * std::acos(-1.0) / workers))) / 3; }

}  // namespace

class BaselinesTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void methods_with_their_own_routes_compete_with_the_others() {
        const Folder folder;
        Store store(folder / "store", Store::Open::or_create);
        run_into(store, parse_experiment("model.name = 'quadratic'\ntraining.rounds = 5\n[[variant]]\nname = "
                                         "'SGD'\n[[variant]]\nname = 'gossip'\nmethod.name = 'gossip'",
                                         "e.toml"));
        const Words verdicts = Comparison(store, store.runs()).verdicts();
        QCOMPARE(verdicts.size(), 1U);
        QVERIFY(verdicts[0].starts_with("Nearest the optimum"));
    }

    static void dgc_clears_both_sums_where_it_sends() {
        Rig rig({"method={name='dgc', k=0.25}", "optimizer.momentum=0.5"}, {2, 2}, 1);
        QCOMPARE(rig.round({4, 2, 1, 0}), (Floats{4, 0, 0, 0}));
        QCOMPARE(rig.round({1, 2, 0, 0}), (Floats{0, 2 + 1 + 2, 0, 0}));
        QCOMPARE(rig.round({0, 0, 0, 0}), (Floats{0, 0, 1 + 0.5F + 0.25F, 0}));
        QCOMPARE(rig.round({0, 0, 0, 0}), (Floats{1 + 0.5F + 0.25F, 0, 0, 0}));
    }

    // An epoch is 200/(2·20) = 5 rounds. Of 7,840 weights it sends 10%, 1%, then 0.1%, rounded up, and the 10 biases.
    static void dgc_warms_up_by_epochs() {
        const Trained run = train({"model.name=logistic", "method={name='dgc', k=0.001, warmup_epochs=2}",
                                   "training={workers=2, batch_size=20, rounds=20, evaluate_every=5}"});
        double bytes = 0;
        for (std::size_t round = 0; const int values : {784, 79, 8, 8}) {
            bytes += 5 * 2 * (16 + (8 * values) + 16 + 40);
            round += 5;
            QCOMPARE(run.metrics.at(round).at("bytes_up"), bytes);
        }
    }

    static void onebit_adam_sends_its_momentum_in_chunks_with_v_frozen() {
        Rig rig({"method={name='onebit-adam', freeze_after=1}",
                 "optimizer={learning_rate=1, betas=[0.5, 0.75], epsilon=1e-30}"},
                {4}, 2);
        rig.round({2, 2, 2, 2, 2, 2, 2, 2});  // m = 1 and v = 1.
        QCOMPARE(rig.weights(), Floats(4, -1));
        const double plain_bytes = rig.metric("bytes_total");
        QCOMPARE(plain_bytes, 2 * (16 + 16));
        // They send (3, 3, 3, −3) and (1, 1, −1, −1). Their mean is (2, 2, 1, −2), and its second half has the scale
        // √2.5.
        const Floats m = rig.round({5, 5, 5, -7, 1, 1, -3, -3});
        const float root = std::sqrt(2.5F);
        QVERIFY(distance(m, {2, 2, root, -root}) < 1e-6);
        QVERIFY(distance(rig.weights(), {-3, -3, -1 - root, root - 1}) < 1e-6);
        // Half of each packet of signs crosses a link, and the reply's two chunks once.
        QCOMPARE(rig.metric("bytes_total") - plain_bytes, (16 + 8) + (16 + (2 * (16 + 8))));
    }

    static void marina_with_every_round_whole_or_nothing_lost_is_gradient_descent() {
        const Words words{"model={name='mlp', hidden=[8]}", "training={workers=4, batch_size='full', rounds=8}",
                          "optimizer={learning_rate=0.02, weight_decay=0.1, decay_on='matrices'}"};
        const Trained plain = train(words);
        for (const Words& marina : {Words{"method={name='marina', probability=1}", "compression.compressor=topk"},
                                    Words{"method={name='marina', probability=1e-9}"}}) {
            const Trained run = train(words + marina);
            QVERIFY(distance(run.weights, plain.weights) < 1e-5 * norm(plain.weights));
            VERIFY_NEAR(run.last("train_loss"), plain.last("train_loss"), 1e-5);
            QCOMPARE(run.last("bytes_up"), plain.last("bytes_up"));
        }
    }

    // A whole round takes 16 + 400 bytes and one gradient, any other 16 + 8 + 40 and two.
    static void marinas_coin_has_its_chance_and_its_price() {
        const Trained run = train({"model.name=quadratic", "method={name='marina', probability=0.2}",
                                   "compression={compressor='randomk', k=10}", "training={workers=2, rounds=2500}",
                                   "network.compute_time='1 s'"});
        const double whole = ((run.last("bytes_up") / 2) - (2500 * 64)) / (416 - 64);
        QCOMPARE(whole, std::round(whole));
        VERIFY_NEAR(whole, 500, 4 * 20);
        VERIFY_NEAR(run.last("modelled_compute_seconds"), 5000 - whole, 1e-6);
    }

    static void every_graph_is_doubly_stochastic_and_has_its_degree() {
        const std::map<std::pair<std::string, std::size_t>, std::size_t> degrees{
            {{"ring", 1}, 0},        {{"ring", 2}, 1},        {{"ring", 9}, 2},
            {{"torus", 4}, 2},       {{"torus", 8}, 3},       {{"torus", 12}, 4},
            {{"exponential", 8}, 3}, {{"exponential", 9}, 4}, {{"complete", 5}, 4}};
        for (const auto& [which, degree] : degrees) {
            const GossipGraph graph(settings_of({"method.name=gossip", "method.graph=" + which.first}), which.second);
            QCOMPARE(graph.degree(), degree);
            for (std::size_t worker = 0; worker < which.second; ++worker) {
                const auto all = indices_below(which.second);
                QCOMPARE(filtered(all, [&](std::size_t other) { return graph.hears(worker, other); }).size(), degree);
                QCOMPARE(filtered(all, [&](std::size_t other) { return graph.hears(other, worker); }).size(), degree);
                for (std::size_t index = 0; index < degree; ++index) {
                    QVERIFY(graph.hears(worker, graph.neighbour(worker, index)));
                }
            }
        }
        VERIFY_CONTAINS(refusal([] { train({"method={name='gossip', graph='torus'}", "training.workers=5"}); }),
                        "make no grid");
    }

    // The quadratic's workers share their Hessian, so if mixing keeps the mean, that takes the steps of gradient
    // descent.
    static void gossip_and_choco_keep_the_mean_of_the_weights() {
        const Words words{"model={name='quadratic', dimension=30}", "training={workers=12, rounds=30}"};
        const Floats descent = train(words).weights;
        for (const std::string graph : {"ring", "torus", "exponential", "complete"}) {
            for (const Words& method :
                 {Words{"method.name=gossip"}, Words{"method.name=gossip", "compression={compressor='int', bits=3}"},
                  Words{"method.name=choco", "compression={compressor='topk', k=3}"},
                  Words{"method.name=choco", "compression.compressor=dithering"}}) {
                const Trained run = train(words + method + Words{"method.graph=" + graph});
                QVERIFY(distance(run.weights, descent) < 1e-5 * norm(descent));
                QCOMPARE(run.last("consensus_distance") < 1e-10, graph == "complete" && method.size() == 1);
            }
        }
    }

    static void gossip_agrees_at_the_rate_of_its_graph_and_pays_for_each_neighbour() {
        const Trained run =
            train({"model.name=quadratic", "method.name=gossip", "training={workers=8, rounds=30, evaluate_every=1}",
                   "optimizer.schedule={kind='step', rounds=[1], factor=1e-20}",
                   "network={bandwidth='8 kbit/s', latency='1 s'}"});
        VERIFY_NEAR(run.last("consensus_distance") / run.metrics.at(29).at("consensus_distance"),
                    std::pow(second_eigenvalue_of_ring(8), 2), 1e-3);
        QCOMPARE(run.last("bytes_total"), 30 * 8 * 2 * 416);
        VERIFY_NEAR(run.last("modelled_wire_seconds"), 30 * (1 + (2 * 0.416)), 1e-9);
    }

    static void recorded_gradients_are_refused_where_they_will_not_do() {
        for (const char* word :
             {"method.name=marina", "method.name=gossip", "method.name=choco", "attack.kind=label-flip"}) {
            VERIFY_CONTAINS(refusal([&] { const Rig rig({word}, {4}, 2); }), "here are only gradients");
        }
    }
};

QTEST_GUILESS_MAIN(BaselinesTest)
#include "baselines_test.moc"
