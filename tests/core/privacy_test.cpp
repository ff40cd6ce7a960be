#include <cmath>

#include "core/methods/privacy/accountant.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Clients at rest, so that the weights move by the noise alone.
const Words resting{"model={name='logistic'}", "training={mode='federated', workers=40, rounds=1}",
                    "optimizer.learning_rate=1e-30", "federated.clients_per_round=5"};

}  // namespace

class PrivacyTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

    static double moved(const Words& words, const Words& more) {
        return distance(train(words + more).weights, train(words + Words{"optimizer.learning_rate=1e-30"}).weights);
    }

private slots:
    // The figures are those of Opacus's RDP accountant.
    static void epsilon_is_that_of_the_reference() {
        VERIFY_NEAR(Accountant(0.1, 1.1).epsilon(50, 1e-5), 4.8991, 1e-4);
        VERIFY_NEAR(Accountant(0.01, 0.8).epsilon(300, 1e-6), 3.15962, 1e-5);
        VERIFY_NEAR(Accountant(1, 4).epsilon(10, 1e-3), 2.66294, 1e-5);
        const Trained run = train(resting + Words{"training={workers=100, rounds=50}", "federated.clients_per_round=10",
                                                  "privacy.noise=1.1"});
        VERIFY_NEAR(run.last("epsilon"), 4.8991, 1e-4);
    }

    // Without sampling, the divergence of order α is α/2z².
    static void little_noise_is_accounted_as_exactly() {
        VERIFY_NEAR(Accountant(1, 0.02).epsilon(1, 0.1), (1.1 / 0.0008) - (std::log(0.11) / 0.1) + std::log(0.1 / 1.1),
                    1e-6);
    }

    static void a_target_is_met_and_not_by_much() {
        const Trained run = train(resting + Words{"training={workers=100, rounds=50}", "federated.clients_per_round=10",
                                                  "privacy.target_epsilon=4.8991"});
        VERIFY_NEAR(run.last("noise_multiplier"), 1.1, 1e-4);
        QVERIFY(run.last("epsilon") <= 4.8991);
        VERIFY_CONTAINS(refusal([] { train(resting + Words{"privacy.target_epsilon=0.01"}); }), "cannot go below");
    }

    // Of 7,850 values, the estimate is good to 0.8%.
    static void the_noise_has_the_stated_deviation_even_if_nobody_reports() {
        for (const char* more : {"federated.dropout=0", "federated.dropout=1", "aggregation.scheme=secure",
                                 "compression.compressor=topk"}) {
            VERIFY_NEAR(moved(resting, {more, "privacy={clip=0.5, noise=2}"}) / std::sqrt(7850), 2 * 0.5 / 5, 0.006);
        }
    }

    static void clients_are_sampled_each_on_their_own() {
        const Trained run = train({"model={name='quadratic', dimension=1}",
                                   "training={mode='federated', workers=40, rounds=2000, evaluate_every=1}",
                                   "federated.clients_per_round=10", "privacy.noise=0"});
        const auto moment = [&](double power) {
            return sum_of(
                       run.metrics,
                       [&](const auto& round) { return std::pow(round.second.at("clients_reporting") - 10, power); }) /
                   2000;
        };
        VERIFY_NEAR(moment(1), 0, 0.25);
        VERIFY_NEAR(moment(2), 40 * 0.25 * 0.75, 1);
        QVERIFY(!run.metrics.at(1).contains("epsilon"));
    }

    static void no_client_moves_the_sum_by_more_than_the_clip() {
        const Words one{"model.name=logistic", "training={mode='federated', workers=1, rounds=1}"};
        const Words clipped{"privacy={clip=0.01, noise=0}", "optimizer.learning_rate=1"};
        VERIFY_NEAR(moved(one, clipped), 0.01, 1e-6);
        for (const char* codec :
             {"compression={compressor='randomk', unbiased=true}", "compression={compressor='onebit', scaling=false}",
              "compression={compressor='dithering', norm='l2', levels=1}"}) {
            VERIFY_NEAR(moved(one, clipped + Words{codec}), 0.01, 1e-6);
        }
        const Words two = one + Words{"training.workers=2"};
        const Words secure = clipped + Words{"aggregation.scheme=secure"};
        QVERIFY(distance(train(two + secure).weights, train(two + clipped).weights) < 1e-6);
        QVERIFY(moved(two, secure + Words{"aggregation.bits=16"}) <= 0.01);
    }

    static void a_lone_sampled_client_still_counts_under_masks() {
        const Words words = resting + Words{"optimizer.learning_rate=0.1", "training.rounds=12",
                                            "federated.clients_per_round=1", "privacy={clip=0.1, noise=0}"};
        QVERIFY(distance(train(words + Words{"aggregation.scheme=secure"}).weights, train(words).weights) < 1e-4);
    }

    static void no_sample_makes_a_masked_round_fail() {
        const Trained run = train(resting + Words{"training.rounds=40", "federated={clients_per_round=2, dropout=0.5}",
                                                  "privacy.noise=1", "aggregation.scheme=secure"});
        QVERIFY(run.last("empty_rounds") > 0 && run.last("dropouts") > 0);
        VERIFY_CONTAINS(
            refusal([] { train(resting + Words{"privacy.noise=1", "aggregation={scheme='secure', bits=8}"}); }),
            "at least 16");
    }

    static void a_baseline_must_not_be_scaled_unasked() {
        const std::string document =
            "training.mode = 'federated'\n[[variant]]\nname = 'a'\n[[variant]]\nname = 'b'\nprivacy.noise = 1";
        const auto planned = [&](const Words& more) {
            return refusal([&] { make_plan(parse_experiment(document, "e.toml", more), *make_cpu_backend(1)); });
        };
        VERIFY_CONTAINS(planned({}), "write standardize = false");
        QCOMPARE(planned({"data.standardize=false"}), "no error");
    }

    static void whatever_would_not_earn_its_epsilon_is_refused() {
        const std::map<Words, std::string> cases{
            {{"training.mode=data-parallel"}, "privacy is per client"},
            {{"federated.algorithm=scaffold"}, "variates travel beside it"},
            {{"federated.algorithm=fedbuff"}, "fast clients come more often"},
            {{"aggregation.rule=median"}, "takes no sum"},
            {{"attack.kind=sign-flip"}, "repeat the others' updates"},
            {{"compression.compressor=powersgd"}, "agree on a plain mean"},
            {{"model.name=resnet20"}, "running statistics"},
            {{"data.standardize=true"}, "not private"},
            {{"network.workers_per_node=5"}, "on its own"},
            {{"aggregation.scheme=matrix-mask"}, "can lengthen"},
            {{"aggregation.scheme=secure", "federated.deadline='1 s'"}, "who else is sampled"}};
        for (const auto& one : cases) {
            VERIFY_CONTAINS(refusal([&] { train(resting + Words{"privacy.noise=1"} + one.first); }), one.second);
        }
        VERIFY_CONTAINS(refusal([] { train(resting + Words{"privacy.clip=1"}); }), "needs privacy.noise");
    }

    static void a_run_for_a_target_extends_no_shorter_one() {
        const Folder folder;
        Store store(folder / "store", Store::Open::or_create);
        Recorder recorder;
        for (const char* rounds : {"training.rounds=2", "training.rounds=4"}) {
            run_into(store, experiment_of(resting + Words{"privacy.target_epsilon=3", rounds}), recorder,
                     {.keep_state = KeepState::all});
        }
        VERIFY_CONTAINS(recorder.said, "its noise depends on its length");
    }
};

QTEST_GUILESS_MAIN(PrivacyTest)
#include "privacy_test.moc"
