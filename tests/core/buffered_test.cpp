#include <cmath>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Two clients whose gradient is (1.5, −0.5) while x₁ > |x₂|, and (−0.5, 1.5) while x₂ > |x₁|. A step takes the first 1
/// s and the second 2.5 s, and nothing else takes time to speak of.
const Words two_speeds{"model.name=sign-stalls", "training={mode='federated', workers=2, rounds=3, evaluate_every=1}",
                       "federated={algorithm='fedbuff', concurrency=2, buffer=1}",
                       "network={compute_time='1 s', client_speeds=[1, 0.4], latency='0 s'}"};

}  // namespace

class BufferedTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void equal_clients_and_a_full_buffer_are_fedavg() {
        const Words words{"model={name='mlp', hidden=[8]}",
                          "training={mode='federated', workers=10, batch_size=5, rounds=6}",
                          "compression={compressor='topk', k=0.1, error_feedback='vanilla'}"};
        const Trained all = train(words);
        const Trained buffered = train(words + Words{"federated={algorithm='fedbuff', concurrency=10, buffer=10}"});
        const Trained some = train(words + Words{"federated.clients_per_round=4"});
        const Trained buffered_some = train(words + Words{"federated={algorithm='fedbuff', concurrency=4, buffer=4}"});
        for (const auto& [run, expected] : {std::pair(&buffered, &all), std::pair(&buffered_some, &some)}) {
            QVERIFY(distance(run->weights, expected->weights) < 1e-5 * norm(expected->weights));
            QCOMPARE(run->last("staleness"), 0);
            QCOMPARE(run->last("bytes_total"), expected->last("bytes_total"));
            VERIFY_NEAR(run->last("modelled_seconds"), expected->last("modelled_seconds"), 1e-12);
        }
    }

    // The first arrives at 1 s and 2 s. The second arrives at 2.5 s, with the gradient at the start, two steps old.
    static void an_old_update_comes_from_its_own_weights_and_counts_less() {
        const Trained run = train(two_speeds);
        VERIFY_NEAR(run.metrics.at(2).at("modelled_seconds"), 2, 1e-4);
        VERIFY_NEAR(run.last("modelled_seconds"), 2.5, 1e-4);
        VERIFY_NEAR(run.metrics.at(2).at("x1"), 1 - 0.15 + 0.05, 1e-6);
        VERIFY_NEAR(run.metrics.at(2).at("x2"), 1 + 0.05 - 0.15, 1e-6);
        const Trained slower = train(two_speeds + Words{"network.client_speeds=[1, 0.7]", "training.rounds=2"});
        VERIFY_NEAR(slower.last("x1"), 1 - 0.15 - (0.15 / std::sqrt(2)),
                    1e-6);  // From the present weights it would rise.
        VERIFY_NEAR(run.last("x1") - run.metrics.at(2).at("x1"), -0.15 / std::sqrt(3), 1e-6);
        VERIFY_NEAR(run.last("staleness"), 2.0 / 3, 1e-12);
        QCOMPARE(run.last("largest_staleness"), 2);
    }

    static void the_store_has_each_clients_share() {
        const Folder folder;
        Store store(folder / "store", Store::Open::or_create);
        run_into(store, experiment_of(two_speeds + Words{"network.client_speeds=[1, 0.28]", "training.rounds=12"}));
        QCOMPARE(transformed(store.client_updates(1), &ClientUpdates::updates), (std::vector<std::size_t>{10, 2}));
        QCOMPARE(
            Database(store.path(), false).integer("SELECT round(share * 12) FROM client_updates WHERE client = '2'"),
            2);
        VERIFY_NEAR(store.last_metrics(1).at("busiest_client"), 10.0 / 6, 1e-12);
    }

    static void dropouts_download_and_take_their_time() {
        const Trained run =
            train(two_speeds + Words{"training={workers=20, rounds=400}", "federated={concurrency=1, dropout=0.5}",
                                     "network.client_speeds=[1]"});
        VERIFY_NEAR(run.last("dropouts"), 400, 4 * std::sqrt(800));
        VERIFY_NEAR(run.last("modelled_seconds"), 400 + run.last("dropouts"), 0.01);
        QCOMPARE(run.last("bytes_up"), 400 * 24);
    }

    static void the_servers_link_bounds_the_pace() {
        const Trained run = train(two_speeds + Words{"training={workers=20, rounds=100}", "federated.concurrency=20",
                                                     "network={bandwidth='8 bit/s', client_bandwidths=['1 Gbit/s']}"});
        QVERIFY(run.last("modelled_seconds") >= run.last("bytes_total"));
    }

    static void what_needs_a_fixed_round_is_refused() {
        VERIFY_CONTAINS(refusal([] { train(two_speeds + Words{"aggregation.scheme=secure"}); }),
                        "known only when it is full");
        VERIFY_CONTAINS(refusal([] { train(two_speeds + Words{"federated.buffer=3"}); }), "only 2 clients");
        VERIFY_CONTAINS(refusal([] { train(two_speeds + Words{"federated.dropout=1"}); }), "hardly ever fill");
    }
};

QTEST_GUILESS_MAIN(BufferedTest)
#include "buffered_test.moc"
