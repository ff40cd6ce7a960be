#include <numeric>
#include <thread>

#include "core/methods/masks/schemes.h"
#include "core/methods/masks/secure_sum.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

const Words by_matrix{"aggregation.scheme=matrix-mask"};
const Words secure{"aggregation.scheme=secure"};

Floats mean_over_workers(const Floats& gradients, std::size_t workers) {
    Floats mean(gradients.size() / workers);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
        mean[i % mean.size()] += gradients[i] / static_cast<float>(workers);
    }
    return mean;
}

/// Of 5 clients' gradients from N(0, 0.01²).
double masking_error(const Words& words, std::size_t m, std::size_t length, std::uint64_t seed) {
    Floats gradients = normal_values(5 * length, seed);
    std::ranges::for_each(gradients, [](float& value) { value *= 0.01F; });
    Rig rig(by_matrix + words + Words{"aggregation.matrix_size=" + std::to_string(m)}, {length}, 5, {}, seed);
    const Floats exact = mean_over_workers(gradients, 5);
    return distance(rig.round(gradients), exact) / norm(exact);
}

double median_masking_error(const Words& words, std::size_t m) {
    std::vector<double> errors;
    for (std::uint64_t seed = 1; seed <= 9; ++seed) {
        errors.push_back(masking_error(words, m, 2000, seed));
    }
    std::ranges::sort(errors);
    return errors[4];
}

const Words masked_clients{"training={mode='federated', workers=12, batch_size=8, rounds=4}",
                           "model.name=logistic",
                           "data.partition=quantity",
                           "data.alpha=2",
                           "federated={clients_per_round=10, dropout=0.3}",
                           "optimizer.learning_rate=0.01"};

}  // namespace

class MaskingTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    void a_matrix_mask_takes_any_length_and_triples_the_bytes() {
        for (const auto& [m, length] : {std::pair(1U, 1U), std::pair(1U, 7U), std::pair(10U, 3U), std::pair(7U, 50U)}) {
            QVERIFY(masking_error({}, m, length, 1) < 1e-3);
            QVERIFY(masking_error({"aggregation.precision=float64"}, m, length, 1) < 1e-6);
        }
        Rig rig(by_matrix + Words{"aggregation.matrix_size=10"}, {25}, 2);
        rig.round(normal_values(50, 1));
        QCOMPARE(rig.metric("bytes_up"), 2 * (16 + (4 * 3 * 30)));
        QCOMPARE(rig.metric("bytes_down"), 2 * (16 + (4 * 25)));
    }

    void the_float32_error_grows_with_the_condition_unless_the_mixing_is_orthogonal() {
        const double small = median_masking_error({}, 10);
        const double large = median_masking_error({}, 100);
        QVERIFY(small < 5e-6 && large > 2 * small && large < 6e-3);
        QVERIFY(median_masking_error({"aggregation.mixing=orthogonal"}, 100) < 1e-6);
        Rig rig(by_matrix + Words{"aggregation={mixing='orthogonal', matrix_size=20}"}, {20}, 2);
        rig.round(normal_values(40, 1));
        VERIFY_NEAR(rig.metric("mask_condition"), 1, 1e-5);
    }

    void matrices_are_drawn_anew_when_asked() {
        Rig rig(by_matrix + Words{"aggregation={matrix_size=5, refresh_every=2}"}, {20}, 2);
        std::vector<double> conditions;
        for (int round = 0; round < 3; ++round) {
            rig.round(normal_values(40, 1));
            conditions.push_back(rig.metric("mask_condition"));
        }
        QVERIFY(conditions[0] == conditions[1] && conditions[1] != conditions[2]);
    }

    void only_secure_aggregation_hides_a_clients_update() {
        constexpr std::size_t n = 10'000;
        const auto leakage = [](const Words& words) {
            Rig rig(words, {n}, 3);
            rig.round(normal_values(3 * n, 1));
            return rig.metric("leakage");
        };
        VERIFY_NEAR(leakage({}), 1, 1e-9);
        VERIFY_NEAR(leakage(by_matrix), 1, 1e-6);
        VERIFY_NEAR(leakage({"compression.compressor=onebit"}), std::sqrt(2 / std::numbers::pi), 0.02);
        VERIFY_NEAR(leakage(secure), 0, 4 / std::sqrt(n));
    }

    void shares_recover_a_secret_only_from_the_threshold_on() {
        const std::vector<shamir::Scalar> polynomial{{42}, {7}, {3}};  // 42 + 7x + 3x²
        QCOMPARE(shamir::share_for(1, polynomial), shamir::Scalar{42 + 14 + 12});
        const std::vector<std::size_t> holders{300, 2, 8};
        std::vector<shamir::Scalar> shares;
        std::ranges::transform(holders, std::back_inserter(shares),
                               [&](std::size_t holder) { return shamir::share_for(holder, polynomial); });
        QCOMPARE(shamir::Combiner(holders).secret(shares), polynomial[0]);
        QVERIFY(shamir::Combiner(std::span(holders).first(2)).secret(shares) != polynomial[0]);
    }

    void the_secure_sum_is_exact_with_dropouts() {
        constexpr std::size_t n = 2500;
        const auto backend = make_cpu_backend(2);
        RunMemory memory(*backend);
        const Batch values = memory.scratch(10, n);
        const Batch ones = memory.scratch(10, 1);
        Floats numbers(10 * n);
        std::iota(numbers.begin(), numbers.end(), 0);
        backend->upload(numbers, values);
        backend->vectors().fill(ones, 1);
        std::vector<Reporter> survivors = equal_reporters(9);
        std::erase_if(survivors, [](const Reporter& one) { return one.place % 4 == 0; });
        for (const std::uint32_t bytes : {1U, 3U, 4U, 6U}) {
            const Packets packets = memory.packets(10, n * bytes, 0, n);
            SecureSum round(memory, 10, 9);
            round.open({10, {9, 6}, 0}, {.seed = bytes});
            backend->secure().mask_levels(values, {bytes}, {ones, round.keys_of({0, 10})}, packets, {}, memory.grace());
            QVERIFY_THROWS_EXCEPTION(std::runtime_error, std::ignore = round.close(std::span(survivors).first(5)));
            const Batch sum = memory.scratch(1, n);
            backend->secure().unmask_levels(packets, {bytes}, round.close(survivors), 1, sum, memory.grace());
            const Floats sums = backend->download(sum);
            for (std::size_t i = 0; i < n; ++i) {
                const auto exact = static_cast<int>((6 * i) + ((1 + 2 + 3 + 5 + 6 + 7) * n));
                QCOMPARE(static_cast<int>(sums[i]), bytes == 1 ? int{static_cast<std::int8_t>(exact)} : exact);
            }
        }
    }

    static void a_sparse_graph_gives_the_same_sum_for_fewer_bytes() {
        const Words words{"model={name='quadratic', dimension=5}", "training={mode='federated', workers=40, rounds=2}",
                          "federated.dropout=0.1", "aggregation={scheme='secure', bound=4}"};
        const Trained complete = train(words);
        const Trained sparse = train(words + Words{"aggregation={neighbours=10, threshold=4}"});
        QVERIFY(complete.last("dropouts") > 0 && same_bits(sparse.weights, complete.weights));
        // Each of the 80 sends 29 sealed shares fewer, and each survivor as many plain ones.
        QCOMPARE(complete.last("bytes_up") - sparse.last("bytes_up"),
                 29 * ((80 * 80) + (32 * (80 - sparse.last("dropouts")))));
        QVERIFY_THROWS_EXCEPTION(std::runtime_error,
                                 train(words + Words{"aggregation.neighbours=2", "federated.dropout=0.5"}));
    }

    // By exact binomial tails: for 1,000 clients, 44 is the least even number at which some threshold keeps corrupt
    // neighbours below 2⁻⁴¹/n and too many failures below 2⁻³⁰/n.
    static void the_graph_is_as_sparse_as_its_bounds_allow() {
        QCOMPARE(MaskGraph::sufficient(1000, 0.1).neighbours, 44);
        QCOMPARE(MaskGraph::sufficient(1000, 0.1).threshold, 21);
        QCOMPARE(MaskGraph::sufficient(20, 0.1).neighbours, 19);
        const MaskGraph graph(50, {6, 4}, 3);
        for (std::size_t client = 0; client < 50; ++client) {
            QCOMPARE(graph.circle(client).size(), 7);
            for (const std::size_t other : graph.circle(client)) {
                QVERIFY(std::ranges::binary_search(graph.circle(other), client));
            }
        }
        QVERIFY(
            settings_of({"training.workers=101", "aggregation.scheme=secure"}).is("aggregation.neighbours", "auto"));
    }

    static void magnitudes_of_over_1024_clients_do_not_wrap() {
        const auto backend = make_cpu_backend(0);
        RunMemory memory(*backend);
        const MagnitudeCode code = MagnitudeCode::for_clients(1500);
        const Batch values = memory.scratch(1500, 1);
        const Batch messages = memory.scratch(1500, code.digits());
        const Batch digits = memory.scratch(1, code.digits());
        const Batch ones = memory.scratch(1500, 1);
        backend->vectors().fill(values, 0xFFFFFF);
        backend->vectors().fill(ones, 1);
        SecureSum sum(memory, 1500, 2);
        sum.open({1500, {2, 2}, 1}, {.seed = 1});
        backend->secure().mask_magnitudes(values, code, {ones, sum.keys_of({0, 1500})}, messages);
        backend->secure().unmask_magnitudes(messages, sum.close(equal_reporters(1500)), digits);
        QCOMPARE(code.total(backend->download(digits).data()), 1500.0 * 0xFFFFFF);
    }

    // Its one round would take minutes.
    static void a_run_from_before_sparse_graphs_keeps_all_its_neighbours() {
        Settings::Map values = settings_of({"model.name=quadratic", "training={mode='federated', workers=120}",
                                            "aggregation.scheme=secure"})
                                   .values();
        QCOMPARE(values.erase("aggregation.neighbours"), 1U);
        const Settings stored(values, {});
        const Settings again = parse_experiment(single_run_toml("e", "v", 1, stored), "e.toml").setups.at(0).settings;
        QCOMPARE(identity_of(again, ""), identity_of(stored, ""));
    }

    static void a_long_round_is_given_up_for_a_stop() {
        const Folder folder;
        Store store(folder / "store", Store::Open::or_create);
        const Experiment experiment = experiment_of({"model={name='quadratic', dimension=1}",
                                                     "training={mode='federated', workers=900, rounds=1}",
                                                     "aggregation={scheme='secure', neighbours='all'}"});
        Recorder recorder;
        const std::jthread stopper([&] {
            QTest::qSleep(1000);
            recorder.stop = true;
        });
        run_into(store, experiment, recorder);
        QCOMPARE(store.run(1).status, Status::interrupted);
        VERIFY_CONTAINS(recorder.said, "stopped after round 0");
    }

    void the_sum_is_right_to_rounding_at_any_scale() {
        Rig rig(secure, {50}, 5);
        for (const float scale : {1e-30F, 1e-4F, 1.0F, 250.0F, 1e30F}) {
            Floats gradients = normal_values(250, 1);
            std::ranges::for_each(gradients, [&](float& value) { value *= scale; });
            const Floats exact = mean_over_workers(gradients, 5);
            VERIFY_NEAR(distance(rig.round(gradients), exact) / norm(exact), 0, 3e-7);
        }
        QCOMPARE(rig.round(Floats(250)), Floats(50));
        QCOMPARE(rig.metric("clipped"), 0);
    }

    void an_update_that_is_not_finite_is_not_hidden_in_the_sum() {
        for (const float broken : {NAN, INFINITY}) {
            QVERIFY(std::isnan(Rig(secure, {2}, 2).round({1, 2, broken, 4})[0]));
        }
    }

    // Two channels have a mean and a variance each. Masked, they take 6 bytes a value in place of 4.
    void batch_norm_statistics_are_masked_like_the_rest() {
        const Words layers{
            "model.layers=[{type='conv', channels=2, kernel=7, stride=7}, {type='batch-norm'}, "
            "{type='flatten'}, {type='linear', units=10}]"};
        const auto backend = make_cpu_backend(1);
        RunMemory memory(*backend);
        const Channel channel = std::move(
            make_sender_channels(statistics_settings(settings_of(secure)), {{"statistics", {4}, 0}}, memory, 3)
                .front());
        QCOMPARE(channel.traits.capacity, 4U * 6);
        for (const char* mode :
             {"training={workers=3, rounds=1}", "training={mode='federated', workers=3, rounds=1}"}) {
            const Trained plain = train(layers + Words{mode});
            const Trained masked = train(layers + secure + Words{mode});
            VERIFY_NEAR(distance(masked.weights, plain.weights), 0, 1e-5);
            // Per client and sum: 4 headers, 2 keys, 2 sealed pairs of shares, and 3 shares. The gradient and the
            // statistics each take one sum for their range, of 24 digits, and one for their values.
            constexpr double protocol = (4 * 16) + 64 + (2 * 80) + (3 * 32);
            constexpr double weights = (2 * 49) + 2 + 2 + 2 + 320 + 10;
            QCOMPARE(masked.last("bytes_up"), 3 * ((2 * ((2 * protocol) + (4 * 24))) + (4 * weights) + (6 * 4)));
        }
    }

    void the_memory_of_a_mask_counts_and_is_refused_before_the_data_is_read() {
        const Words words = by_matrix + Words{"data.path=/no/such/table.csv", "aggregation.matrix_size=2000",
                                              "model.hidden=[10000, 4000]", "training.workers=60000"};
        VERIFY_CONTAINS(refusal([&] { make_plan(experiment_of(words), *make_cpu_backend(1)); }), "needs at least");
        const auto bytes = [](const char* size) {
            return identify_runs(experiment_of(by_matrix + Words{"model.name=logistic", "training.batch_size=2", size}))
                .front()
                .memory_bytes;
        };
        // Drawing holds at least the mixing matrix, of 3m × 3m, and its inverse in float64.
        QVERIFY(bytes("aggregation.matrix_size=1000") - bytes("aggregation.matrix_size=1") >
                std::size_t{2} * 8 * 3000 * 3000);
    }

    void values_beyond_a_given_bound_are_clipped_and_reported() {
        Rig rig(secure + Words{"aggregation.bound=1"}, {2}, 3);
        QVERIFY(distance(rig.round({-2.5, -0.5, -2.5, -0.5, -2.5, -0.5}), {-1, -0.5}) < 1e-7);
        VERIFY_NEAR(rig.metric("recovery_error"), 0.588, 5e-4);
        QCOMPARE(rig.metric("clipped"), 3);
        // Each client: its packet; 2 keys; 2 sealed pairs of shares; 3 shares. Down: all keys; the same; a list; the
        // mean.
        QCOMPARE(rig.metric("bytes_up"), 3 * ((4 * 16) + 8 + 64 + (2 * 80) + (3 * 32)));
        QCOMPARE(rig.metric("bytes_down"), 3 * ((4 * 16) + (3 * 64) + (2 * 80) + 12 + 8));
    }

    void large_weights_at_the_bound_do_not_wrap() {
        const auto backend = make_cpu_backend(1);
        for (const int bits : {8, 32}) {
            RunMemory memory(*backend);
            const Settings settings =
                settings_of(secure + Words{"aggregation.bound=1", "aggregation.bits=" + std::to_string(bits)});
            const Channel channel = std::move(make_sender_channels(settings, {{"x", {2}, 0}}, memory, 16).front());
            const Step step{*backend, {0, 16, 0}};
            const Batch values = memory.scratch(1, 2);
            backend->upload(Floats{1, -1}, values);
            channel.codec->before_round(step, Floats(16, 60'000));
            channel.codec->encode(step, values.repeated(16), channel.packets);
            channel.codec->decode(step, channel.packets, Target::mean(values, 16));
            QVERIFY(distance(backend->download(values), {1, -1}) < (bits == 8 ? 0.1 : 1e-7));
        }
        VERIFY_CONTAINS(refusal([] { Rig(secure + Words{"aggregation.bits=8"}, {2}, 100); }),
                        "for 100 clients at least 16");
    }

    void masked_federated_rounds_follow_plain_ones() {
        for (const char* algorithm : {"federated.algorithm=fedavg", "federated.algorithm=scaffold"}) {
            const Words words = masked_clients + Words{algorithm};
            const Trained plain = train(words);
            QVERIFY(plain.last("dropouts") > 0);
            for (const Words& scheme : {by_matrix, by_matrix + Words{"aggregation.precision=float64"},
                                        secure + Words{"aggregation={threshold=3, bound=50}"}}) {
                const Trained masked = train(words + scheme);
                QVERIFY(distance(masked.weights, plain.weights) < 1e-4 * norm(plain.weights));
                QVERIFY(same_bits(masked.weights, train(words + scheme, *make_cpu_backend(2)).weights));
                QVERIFY(masked.last("bytes_up") > plain.last("bytes_up"));
                VERIFY_NEAR(masked.last("leakage"), masked.metrics.at(4).contains("clipped") ? 0 : 1, 0.05);
            }
        }
    }

    void a_run_stops_below_the_threshold_and_its_sweep_goes_on() {
        const Folder folder;
        Store store(folder / "s.sqlite", Store::Open::or_create);
        const Experiment sweep =
            parse_experiment("sweep.'aggregation.threshold' = [10, 3]", "test.toml", masked_clients + secure);
        QCOMPARE(run_into(store, sweep).failures, 1);
        VERIFY_CONTAINS(store.run(1).message, "clients reported, but secure aggregation needs 10");
        QCOMPARE(store.run(2).status, Status::finished);
    }

    void masked_runs_continue_to_the_same_bits() {
        const Folder folder;
        const Words small{"model={name='quadratic', dimension=30}", "training={workers=3, rounds=6}"};
        for (const Words& words :
             {small + secure, small + by_matrix + Words{"aggregation={matrix_size=8, refresh_every=2}"}}) {
            Store store(folder / words.back(), Store::Open::or_create);
            Recorder recorder;
            recorder.watch = [&](const Progress& progress) { recorder.stop = progress.round == 3; };
            QVERIFY(run_into(store, experiment_of(words), recorder).interrupted);
            run_into(store, experiment_of(words));
            const Trained whole = train(words);
            QVERIFY(same_bits(concatenated(store.weights(1)), whole.weights));
            QCOMPARE(store.series(1, "bytes_total").at(6), whole.last("bytes_total"));
            QCOMPARE(store.series(1, "leakage").at(3), whole.metrics.at(3).at("leakage"));
        }
    }

    void masks_refuse_compression_and_rings() {
        VERIFY_CONTAINS(refusal([] { settings_of(secure + Words{"compression.compressor=topk"}); }),
                        "masked packets can only be added");
        VERIFY_CONTAINS(refusal([] { settings_of(by_matrix + Words{"network.topology=ring"}); }),
                        "masks need a server");
    }
};

QTEST_GUILESS_MAIN(MaskingTest)
#include "masking_test.moc"
