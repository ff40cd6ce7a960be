#include <fmt/core.h>

#include <cmath>

#include "core/analysis/inspection/inspection.h"
#include "core/analysis/results/what_if.h"
#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// 784·6 + 6, 6·5 + 5 and 5·10 + 10 weights in three layers.
const Words three_layers{"model.hidden=[6, 5]", "training={workers=3, batch_size=4}", "optimizer.learning_rate=0.05"};
constexpr std::array<std::size_t, 4> layer_ends{0, 4710, 4745, 4805};

/// Streaming DiLoCo as its paper has it, with plain SGD inside, a layer in each fragment and H = 6.
class StreamingByHand {
public:
    explicit StreamingByHand(std::size_t overlap) : overlap_(overlap) { task_->start({}); }

    Floats after(std::size_t rounds) {
        for (std::size_t round = 1; round <= rounds; ++round) {
            for (std::size_t worker = 0; worker < own_.size(); ++worker) {
                step(round, worker);
            }
            for (std::size_t layer = 0; layer < 3; ++layer) {
                if (round == rounds || round % 6 == 2 * (layer + 1) % 6) {
                    exchange(layer);
                }
                if (round > overlap_ && (round - overlap_) % 6 == 2 * (layer + 1) % 6) {
                    merge(layer, overlap_ == 0 ? 0 : 0.25F);
                }
            }
        }
        return shared_;
    }

private:
    void step(std::size_t round, std::size_t worker) {
        backend_->upload(own_[worker], room_.row(0));
        task_->gradients(round, {worker}, room_.row(0), room_.row(1));
        std::ranges::transform(own_[worker], backend_->download(room_.row(1)), own_[worker].begin(),
                               [](float weight, float gradient) { return weight - (0.05F * gradient); });
    }
    void exchange(std::size_t layer) {
        for (std::size_t i = layer_ends.at(layer); i < layer_ends.at(layer + 1); ++i) {
            const float change = shared_[i] - ((own_[0][i] + own_[1][i] + own_[2][i]) / 3);
            momentum_[i] = (0.9F * momentum_[i]) + change;
            shared_[i] -= 0.7F * (change + (0.9F * momentum_[i]));
        }
    }
    void merge(std::size_t layer, float mix) {
        for (Floats& weights : own_) {
            for (std::size_t i = layer_ends.at(layer); i < layer_ends.at(layer + 1); ++i) {
                weights[i] = (mix * weights[i]) + ((1 - mix) * shared_[i]);
            }
        }
    }

    std::size_t overlap_;
    std::unique_ptr<Backend> backend_ = make_cpu_backend(1);
    RunMemory memory_{*backend_};
    Inputs inputs_;
    Settings settings_ = settings_of(three_layers);
    std::unique_ptr<Task> task_ = RegisteredTask::factory("mlp")({settings_, 1, inputs_, memory_});
    Floats shared_ = task_->initial_values().weights;
    Floats momentum_ = Floats(shared_.size());
    std::vector<Floats> own_{3, shared_};
    Batch room_ = memory_.scratch(2, shared_.size());
};

const Words streaming = three_layers + Words{"method={name='diloco', sync_every=6, fragments=3, mix=0.25}"};

}  // namespace

class LocalStepsTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;

private slots:
    // SGD's momentum and decay are linear, so the mean of the workers' is that of the mean.
    static void local_sgd_with_one_step_is_data_parallel_sgd() {
        for (const std::string mode : {"coupled", "plain", "momentum"}) {
            const Words words = three_layers + Words{"training.rounds=12", "optimizer={momentum=0.8, weight_decay=0.1}",
                                                     "optimizer.weight_decay_mode=" + mode};
            const Floats expected = train(words).weights;
            QVERIFY(distance(train(words + Words{"method={name='local-sgd', sync_every=1}"}).weights, expected) <
                    1e-5 * norm(expected));
        }
    }

    static void one_worker_keeps_its_optimizers_state_over_all_exchanges() {
        for (const std::string name : {"adamw", "muon"}) {
            const Words words =
                three_layers + Words{"training={workers=1, rounds=11}", "optimizer.name=" + name,
                                     "optimizer={epsilon=0.01, weight_decay=0.3, decay_on='matrices', clip_norm=0.5}"};
            const Floats expected = train(words).weights;
            QVERIFY(distance(train(words + Words{"method={name='local-sgd', sync_every=4}"}).weights, expected) <
                    1e-4 * norm(expected));
        }
    }

    static void streaming_diloco_follows_its_rule() {
        for (const std::size_t overlap : {0U, 1U}) {
            const Floats expected = StreamingByHand(overlap).after(17);
            const Trained run =
                train(streaming + Words{"training.rounds=17", fmt::format("method.overlap={}", overlap)});
            QVERIFY(distance(run.weights, expected) < 1e-5 * norm(expected));
        }
    }

    static void a_rhythm_counts_what_it_makes_due() {
        for (std::uint32_t number = 0; number < 300; ++number) {
            const RandomStream random{.seed = 17, .round = number};
            Rhythm rhythm({}, 1 + (random.bits(0) % 40));
            rhythm.every = 1 + (random.bits(1) % 12);
            rhythm.fragments = 1 + (random.bits(2) % rhythm.every);
            const std::size_t fragment = random.bits(3) % rhythm.fragments;
            for (std::size_t round = 1, count = 0, last = 0; round <= rhythm.rounds; ++round) {
                if (rhythm.due(round).holds(fragment)) {
                    QVERIFY(round - last == rhythm.every ||
                            ((count == 0 || round == rhythm.rounds) && round - last < rhythm.every));
                    last = round;
                    ++count;
                }
                QCOMPARE(rhythm.exchanges(fragment, round), count);
            }
        }
    }

    // In 17 rounds each layer goes 3 times: in rounds 2, 8 and 14 and at the end for the first, and so on.
    static void a_fragments_travel_hides_behind_the_steps_that_overlap_it() {
        const Words words = streaming + Words{"training.rounds=17",
                                              "network={bandwidth='8 Mbit/s', latency='1 ms', compute_time='10 ms'}"};
        const std::array bytes{32 + (4 * 4710.0), 32 + (4 * 35.0), 32 + (4 * 60.0)};
        const auto travel = [&](std::size_t layer) { return 2e-3 + (2 * 3 * bytes.at(layer) / 1e6); };
        const Trained blocking = train(words);
        QCOMPARE(blocking.last("bytes_up"), 3 * ((4 * bytes[0]) + (4 * bytes[1]) + (3 * bytes[2])));
        const double waiting = (4 * travel(0)) + (4 * travel(1)) + (3 * travel(2));
        VERIFY_NEAR(blocking.last("modelled_wire_seconds"), waiting, 1e-12);
        // One step hides all of a small layer's travel, and 10 ms of the large one's. The last exchange is in the open.
        const Trained overlapped = train(words + Words{"method.overlap=1"});
        const double left = waiting - (3 * 0.01) - (3 * travel(1)) - (2 * travel(2));
        VERIFY_NEAR(overlapped.last("modelled_wire_seconds"), left, 1e-12);
        // The last layer has just left in round 6, and no step has hidden it yet.
        VERIFY_NEAR(overlapped.metrics.at(6).at("modelled_wire_seconds"), travel(0) - 0.01 + travel(2), 1e-12);
        VERIFY_NEAR(overlapped.last("modelled_compute_share"), 0.17 / (0.17 + left), 1e-3);
    }

    void what_if_knows_the_overlap() {
        Store store(folder_ / "what-if.sqlite", Store::Open::or_create);
        run_into(store, sweep_of(three_layers + Words{"method={name='diloco', sync_every=6, overlap=2}",
                                                      "training={rounds=20, evaluate_every=20}",
                                                      "network.compute_time='10 ms'"},
                                 "'network.bandwidth'=['1 Gbit/s', '1 Mbit/s']"));
        const WhatIf what_if(store, group_runs(store.runs()));
        VERIFY_NEAR(what_if.cost_to(0, 0).value_or(WhatIf::Cost{}).seconds({1e6, 1e-3}),
                    store.last_metrics(2).at("modelled_seconds"), 1e-9);
    }

    // Two tiles of 4 values, of which each sends 4·8/4² = 2. A bin is 0.75 deviations wide.
    static void sparseloco_quantizes_what_it_chose_and_averages_over_senders() {
        Rig rig(
            {"method={name='sparseloco', sync_every=1, tile=4, k=8, bits=3, error_decay=0.5, outer_learning_rate=2}"},
            {8}, 2);
        // The first chooses 2·(4, 3) and 2·(−1, −2), whose bins have the means 7 and −3. The second sends 2·(1, 1, 1,
        // 1).
        QCOMPARE(rig.round({4, 3, 0.5F, 0, -1, -2, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1}),
                 (Floats{4.5F, 7, 2, 0, -0.5F, -3, 0, 2}));
        QCOMPARE(rig.weights()[1], -14);
        // Half of its (1, −1, 1, 0, 1, −1, 0, 0) is left. The second chooses zeros, at the same places.
        QCOMPARE(rig.round(Floats(16)), (Floats{0.25F, -0.25F, 0, 0, 0.25F, -0.25F, 0, 0}));
    }

    // The DCT of (a, b) is (a + b, a − b)/√2.
    static void demo_steps_along_the_signs_of_the_largest_coefficients() {
        Rig rig(
            {"method={name='demo', tile=2, k=1, error_decay=0.5}", "optimizer={learning_rate=0.5, weight_decay=0.1}"},
            {4}, 2, {10, 10, 10, 10});
        QVERIFY(distance(rig.round({3, 1, 0, 0, 4, -2, 0, 0}), {5, -1, 0, 0}) < 1e-5);
        QCOMPARE(rig.weights(), (Floats{9, 10, 9.5F, 9.5F}));
        QVERIFY(distance(rig.round(Floats(8)), {1, 0, 0, 0}) < 1e-5);  // Half of (1, −1) and of (1, 1).
    }

    // A packet has 16 bytes of header, 32 indices of 12 bits and 32 floats.
    static void a_server_passes_sparse_packets_on_until_the_mean_is_shorter() {
        for (const std::size_t workers : {4U, 100U}) {
            Rig rig({"method.name=demo"}, {64, 64}, workers);
            rig.round(normal_values(workers * 4096, 1));
            const auto senders = static_cast<double>(workers);
            QCOMPARE(rig.metric("bytes_up"), senders * 192);
            QCOMPARE(rig.metric("bytes_down"), senders * (workers == 4 ? 4 * 192 : 16 + (4 * 4096)));
        }
    }

    static void clipping_and_decay_act_where_the_optimizer_does() {
        Rig clipped({"optimizer={learning_rate=1, clip_norm=1}"}, {2}, 2);
        QCOMPARE(clipped.round({6, 0, 0, 8}), (Floats{3, 4}));
        QVERIFY(distance(clipped.weights(), {-0.6F, -0.8F}) < 1e-6);
        Rig decayed({"optimizer={learning_rate=0.5, clip_norm=1, weight_decay=1}"}, {2}, 1, {10, 20});
        decayed.round({3, 4});
        QVERIFY(distance(decayed.weights(), {4.7F, 9.6F}) < 1e-5);
        for (const std::string mode : {"coupled", "plain"}) {
            for (const Shape& shape : {Shape{2}, Shape{1, 2}}) {
                Rig rig({"optimizer={learning_rate=0.5, weight_decay=1, decay_on='matrices'}",
                         "optimizer.weight_decay_mode=" + mode},
                        shape, 1, {4, 8});
                rig.round({0, 0});
                QCOMPARE(rig.weights(), shape.size() == 1 ? (Floats{4, 8}) : (Floats{2, 4}));
            }
        }
    }

    static void inspection_goes_to_the_next_exchange() {
        Inputs inputs;
        const Inspection seen =
            inspect_round(settings_of(streaming), 1, 3, inputs, *make_cpu_backend(1), false, [](std::size_t /*round*/) {
            }).value_or(Inspection{});
        QCOMPARE(seen.round, 4);
        QCOMPARE(seen.wanted.size(), 35);
        QCOMPARE(seen.packets.at(0).tensor, "3.weight");
    }

    void only_a_run_that_ended_in_step_is_extended() {
        for (const std::size_t rounds : {6U, 7U}) {
            const Words words =
                three_layers + Words{"method={name='diloco', sync_every=3}", "training.evaluate_every=3"};
            Store store(folder_ / fmt::format("{}.sqlite", rounds), Store::Open::or_create);
            run_into(store, experiment_of(words + Words{fmt::format("training.rounds={}", rounds)}));
            Recorder recorder;
            run_into(store, experiment_of(words + Words{"training.rounds=12"}), recorder);
            VERIFY_CONTAINS(recorder.said, rounds == 6 ? "extends run 1" : "an exchange out of turn");
            QVERIFY(same_bits(concatenated(store.weights(2)), train(words + Words{"training.rounds=12"}).weights));
        }
    }

    static void what_cannot_be_is_refused() {
        VERIFY_CONTAINS(refusal([] { train(streaming + Words{"method.overlap=2"}); }), "Give at most 1");
        VERIFY_CONTAINS(refusal([] { train(streaming + Words{"method.fragments=7"}); }), "within the 6 steps");
        VERIFY_CONTAINS(refusal([] { train(streaming + Words{"method.fragments=4"}); }), "only 3 layers");
        VERIFY_CONTAINS(refusal([] { refuse_local_steps(settings_of({"method={name='diloco', sync_every=1}"})); }),
                        "recorded gradients belong to shared weights");
        VERIFY_CONTAINS(join(experiment_of({"method.name=demo", "optimizer.name=adam"}).notes, " "),
                        R"(with "demo" it is "sign")");
    }
};

QTEST_GUILESS_MAIN(LocalStepsTest)
#include "local_steps_test.moc"
