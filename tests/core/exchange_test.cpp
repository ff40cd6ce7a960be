#include <numeric>

#include "core/methods/optimizers/schedule.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::size_t length = 50;

Floats mean_of(const Floats& gradients, std::size_t workers) {
    Floats mean(gradients.size() / workers);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
        mean[i % mean.size()] += gradients[i] / static_cast<float>(workers);
    }
    return mean;
}

Floats weights_after(const Words& words, std::size_t workers = 4) {
    Rig rig(words, {length}, workers, normal_values(length, 99));
    for (std::uint64_t round = 0; round < 8; ++round) {
        rig.round(normal_values(workers * length, round));
    }
    return rig.weights();
}

}  // namespace

class ExchangeTest : public QObject {
    Q_OBJECT

private slots:
    void error_feedback_rescales_its_residual_when_the_rate_steps() {
        Rig rig({"compression.compressor=topk", "compression.k=1", "compression.error_feedback=vanilla",
                 "optimizer.schedule={kind='step', rounds=[1], factor=0.25}"},
                {2}, 1);
        QCOMPARE(rig.round({3, 1}), Floats({3, 0}));
        QCOMPARE(rig.metric("residual_norm"), 1);
        QCOMPARE(rig.round({2, 1}), Floats({0, 5}));  // 1 + 4·1
    }

    void the_server_keeps_its_own_residual() {
        Rig rig({"compression.compressor=topk", "compression.k=1", "compression.error_feedback=vanilla",
                 "compression.two_way=true"},
                {2}, 2);
        QCOMPARE(rig.round({4, 0, 0, 2}), Floats({2, 0}));
        QCOMPARE(rig.round({0, 0, 0, 0}), Floats({0, 1}));
        QCOMPARE(rig.metric("bytes_down"), 2 * 2 * (16 + 8));
    }

    void ef21_sends_the_change_of_its_estimate() {
        Rig rig({"compression.compressor=topk", "compression.k=1", "compression.error_feedback=ef21"}, {2}, 1);
        QCOMPARE(rig.round({3, 1}), Floats({3, 0}));
        QCOMPARE(rig.round({3, 1}), Floats({3, 1}));
        QCOMPARE(rig.round({2, -1}), Floats({3, -1}));
    }

    void a_delayed_start_sends_early_rounds_whole() {
        Rig rig({"compression.compressor=topk", "compression.k=1", "compression.error_feedback=vanilla",
                 "compression.start_round=3"},
                {3}, 1);
        QCOMPARE(rig.round({3, 1, 2}), Floats({3, 1, 2}));
        QCOMPARE(rig.round({3, 1, 2}), Floats({3, 1, 2}));
        QCOMPARE(rig.round({3, 1, 2}), Floats({3, 0, 0}));
        QCOMPARE(rig.metric("bytes_up"), (2 * (16 + 12)) + 16 + 8);
    }

    void both_recovery_errors_follow_their_definitions() {
        for (const char* compressor : {"onebit", "topk", "dithering", "powersgd", "randomk"}) {
            for (const Words& feedback :
                 {Words{"compression.error_feedback=none"}, Words{"compression.error_feedback=ef21"},
                  Words{"compression.error_feedback=vanilla", "compression.two_way=true"}}) {
                Rig rig(feedback + Words{std::string("compression.compressor=") + compressor,
                                         "optimizer.schedule.kind=cosine"},
                        {5, 10}, 3);
                Floats exact_sum(length);
                Floats applied_sum(length);
                for (std::uint64_t round = 0; round < 6; ++round) {
                    const Floats gradients = normal_values(3 * length, round);
                    const Floats exact = mean_of(gradients, 3);
                    const Floats applied = rig.round(gradients);
                    std::ranges::transform(exact_sum, exact, exact_sum.begin(), std::plus{});
                    std::ranges::transform(applied_sum, applied, applied_sum.begin(), std::plus{});
                    VERIFY_NEAR(rig.metric("recovery_error"), distance(applied, exact) / norm(exact), 1e-4);
                    VERIFY_NEAR(rig.metric("accumulated_error"), distance(applied_sum, exact_sum) / norm(exact_sum),
                                1e-4);
                }
            }
        }
    }

    void uncompressed_decay_modes_equal_pytorchs_sgd() {
        for (const bool nesterov : {true, false}) {
            Floats x = normal_values(length, 99);
            Floats velocity(length);
            for (std::uint64_t round = 0; round < 8; ++round) {
                const Floats mean = mean_of(normal_values(4 * length, round), 4);
                for (std::size_t i = 0; i < length; ++i) {
                    const float g = mean[i] + (0.05F * x[i]);
                    velocity[i] = (0.9F * velocity[i]) + g;
                    x[i] -= 0.1F * (nesterov ? g + (0.9F * velocity[i]) : velocity[i]);
                }
            }
            for (const char* mode : {"coupled", "momentum"}) {
                for (const char* place : {"worker", "server"}) {
                    const Floats got =
                        weights_after({"optimizer={learning_rate=0.1, momentum=0.9, weight_decay=0.05}",
                                       std::string("optimizer.nesterov=") + (nesterov ? "true" : "false"),
                                       std::string("optimizer.weight_decay_mode=") + mode,
                                       std::string("optimizer.momentum_at=") + place});
                    VERIFY_NEAR(distance(got, x), 0, 1e-5);
                }
            }
        }
    }

    void plain_decay_is_ten_times_weaker_at_momentum_nine_tenths() {
        const auto decay_per_round = [](const std::string& mode) {
            Rig rig({"optimizer={learning_rate=0.1, momentum=0.9, nesterov=true, weight_decay=1e-3}",
                     "optimizer.weight_decay_mode=" + mode},
                    {1}, 1, {1});
            for (int round = 0; round < 100; ++round) {
                rig.round({0});
            }
            const double before = rig.weights()[0];
            rig.round({0});
            return 1 - (rig.weights()[0] / before);
        };
        VERIFY_NEAR(decay_per_round("plain"), 1e-4, 1e-7);
        VERIFY_NEAR(decay_per_round("momentum"), 1e-3, 2e-5);
    }

    void adam_and_adagrad_follow_their_formulas() {
        Rig adam({"optimizer={name='adam', learning_rate=0.1, betas=[0.5, 0.75], epsilon=1e-20}"}, {1}, 1);
        adam.round({2});
        VERIFY_NEAR(adam.weights()[0], -0.1, 1e-7);
        adam.round({4});  // m = 2.5 of 0.75; v = 4.75 of 0.4375
        VERIFY_NEAR(adam.weights()[0], -0.1 - (0.1 * (2.5 / 0.75) / std::sqrt(4.75 / 0.4375)), 1e-7);
        Rig adagrad({"optimizer={name='adagrad', weight_decay=0.5, weight_decay_mode='plain'}"}, {1}, 1);
        adagrad.round({3});
        adagrad.round({4});
        VERIFY_NEAR(adagrad.weights()[0], -0.01 - (0.01 * ((4.0 / 5) - (0.5 * 0.01))), 1e-8);
    }

    void schedules_count_rounds_from_one() {
        const auto rate = [](const std::string& schedule, std::size_t round) {
            return Schedule(settings_of({"optimizer.learning_rate=2", "optimizer.schedule=" + schedule}), 104)
                .rate(round);
        };
        QCOMPARE(rate("{kind='step', rounds=[60, 80]}", 60), 2);
        QCOMPARE(rate("{kind='step', rounds=[60, 80]}", 61), 0.2);
        QCOMPARE(rate("{kind='step', rounds=[60, 80]}", 81), 0.02);
        QCOMPARE(rate("{warmup=4}", 1), 0.5);
        QCOMPARE(rate("{warmup=4}", 4), 2);
        QCOMPARE(rate("{kind='cosine', warmup=4}", 5), 2);
        QCOMPARE(rate("{kind='cosine', warmup=4}", 55), 1.0);
        QCOMPARE(rate("{kind='cosine', warmup=4, final_factor=0.5}", 55), 1.5);
        QVERIFY(rate("{kind='cosine'}", 104) > 0);
    }

    void a_machine_acts_as_one_worker_with_its_workers_mean() {
        Rig rig({"compression.compressor=topk", "compression.k=1", "network.workers_per_node=2"}, {2}, 4);
        QCOMPARE(rig.round({4, 3, -4, 3, 8, 0, 0, 2}), Floats({2, 1.5F}));  // The machines hold (0, 3) and (4, 1).
        QCOMPARE(rig.metric("bytes_up"), 2 * (16 + 8));
        QCOMPARE(rig.metric("bytes_intra"), 4 * (16 + 8));
        Rig halved({"network.workers_per_node=2", "network.intra_compressor=fp16"}, {1}, 2);
        QCOMPARE(halved.round({2049, 0}), Floats{1024});
        VERIFY_CONTAINS(refusal([] { Rig({"network.workers_per_node=3"}, {1}, 4); }), "does not divide the 4 workers");
    }

    void the_topology_never_changes_the_arithmetic() {
        for (const auto& [name, method] : methods_of(compressors)) {
            const Words words{"compression.compressor=" + name};
            QVERIFY2(same_bits(weights_after(words), weights_after(words + Words{"network.topology=ring"})),
                     name.c_str());
        }
    }

    // Theory bounds the residual of a δ-contraction by 2‖g‖/δ. Here δ is 0.1 for random-k, and more for dithering.
    static void error_feedback_around_an_unbiased_codec_stays_bounded() {
        for (const char* codec : {"compression={compressor='randomk', k=0.1, unbiased=true}",
                                  "compression={compressor='dithering', levels=1, norm='l2'}"}) {
            Rig rig({codec, "compression.error_feedback=vanilla"}, {100}, 1);
            Floats owed(100);
            for (std::uint64_t round = 1; round <= 300; ++round) {
                const Floats gradient = normal_values(100, round);
                const Floats sent = rig.round(gradient);
                for (std::size_t i = 0; i < owed.size(); ++i) {
                    owed[i] += gradient[i] - sent[i];
                }
            }
            QVERIFY2(norm(owed) < 2 * std::sqrt(100) / 0.1, codec);
        }
    }

    static void a_rate_that_nears_zero_leaves_the_errors_as_they_are() {
        for (const char* mode : {"training.mode=data-parallel", "training.mode=federated"}) {
            const Words words{mode, "model={name='quadratic', noise=1}", "training.rounds=400",
                              "optimizer.learning_rate=0.01",
                              "compression={compressor='onebit', error_feedback='vanilla'}"};
            const Trained level = train(words);
            const Trained falling = train(words + Words{"optimizer.schedule.kind=cosine"});
            for (const char* metric : {"recovery_error", "residual_norm"}) {
                QVERIFY2(falling.last(metric) < 2 * level.last(metric), metric);
            }
        }
    }
};

QTEST_GUILESS_MAIN(ExchangeTest)
#include "exchange_test.moc"
