#include <numeric>
#include <set>
#include <valarray>

#include "core/analysis/results/report.h"
#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// One feature and two classes. Each list is a client's values; the last example is also the test set.
Dataset clients_with(const std::vector<Floats>& values) {
    Dataset data;
    std::vector<std::string> labels;
    std::vector<std::string> owners;
    for (std::size_t client = 0; client < values.size(); ++client) {
        for (const float value : values[client]) {
            data.features.push_back(value);
            labels.emplace_back(labels.size() % 3 == 0 ? "yes" : "no");
            owners.push_back("site " + std::to_string(client));
        }
    }
    data.train_count = labels.size();
    data.features.push_back(data.features.back());
    labels.push_back(labels.back());
    owners.push_back(owners.back());
    label_examples(data, labels, owners);
    return data;
}

const Words federated{"training.mode=federated"};
const Words natural = federated + Words{"data={partition='natural', standardize=false}", "training.batch_size=full"};

/// A run that a test can step through.
class Stepped {
public:
    explicit Stepped(const Words& words, const std::optional<Dataset>& data = {})
        : inputs_(providing(data)), trainer(settings_of(words), 1, inputs_, memory_) {
        trainer.start();
    }

    Metrics advance(std::size_t rounds = 1) {
        for (std::size_t round = 0; round < rounds; ++round) {
            trainer.advance();
        }
        return trainer.evaluate(false).value_or(Metrics{});
    }
    Floats weights() { return concatenated(trainer.weights()); }
    /// Rows are padded with zeros to a multiple of 16.
    [[nodiscard]] Floats state(const std::string& name) const {
        const auto found = std::ranges::find(memory_.states(), name, &RunMemory::State::name);
        const auto* first = reinterpret_cast<const float*>(found->data);
        return {first, first + (found->bytes / 4)};
    }
    [[nodiscard]] Floats server_state() const {
        Floats all;
        for (const RunMemory::State& each : memory_.states()) {
            if (each.name.starts_with("server.") || each.name == "control") {
                std::ranges::copy(state(each.name), std::back_inserter(all));
            }
        }
        return all;
    }

private:
    static Inputs providing(const std::optional<Dataset>& data) {
        Inputs inputs;
        if (data) {
            inputs.provide("fashion-mnist", *data);
        }
        return inputs;
    }

    std::unique_ptr<Backend> backend_ = make_cpu_backend(1);
    RunMemory memory_{*backend_};
    Inputs inputs_;

public:
    Trainer trainer;
};

using Vector = std::valarray<double>;

/// Of the mean cross-entropy of one client's rows, for the scores w₀·v + w₂ and w₁·v + w₃.
Vector logistic_gradient(const Dataset& data, int client, const Vector& w) {
    Vector sum(4);
    double rows = 0;
    for (std::size_t i = 0; i < data.train_count; ++i) {
        if (data.clients[i] == client) {
            const double v = data.features[i];
            const double slope = (1 / (1 + std::exp(((w[0] - w[1]) * v) + w[2] - w[3]))) - data.labels[i];
            sum += Vector{-slope * v, slope * v, -slope, slope};
            ++rows;
        }
    }
    return sum / rows;
}

/// The algorithms as their papers give them: 4 rounds of 3 local steps at the rate 0.2, with momentum 0.5.
Vector by_the_book(const std::string& algorithm, const Dataset& data, const Vector& sizes, Vector x) {
    constexpr double rate = 0.2;
    const bool scaffold = algorithm == "scaffold";
    Vector c(4);
    Vector first(4);
    Vector second(4);
    std::vector<Vector> own(sizes.size(), Vector(4));
    for (int round = 0; round < 4; ++round) {
        Vector mean(4);
        Vector next_c = c;
        for (std::size_t i = 0; i < sizes.size(); ++i) {
            Vector w = x;
            Vector velocity(4);
            for (int step = 0; step < 3; ++step) {
                velocity = (0.5 * velocity) + logistic_gradient(data, static_cast<int>(i), w) +
                           ((algorithm == "fedprox" ? 0.7 : 0.0) * (w - x));
                w -= rate * (velocity + (scaffold ? Vector(c - own[i]) : Vector(4)));
            }
            const Vector change = ((x - w) / (3 * rate)) - c;
            own[i] += change;
            next_c += change / static_cast<double>(sizes.size());
            mean += (w - x) * (scaffold ? 1 / static_cast<double>(sizes.size()) : sizes[i] / sizes.sum());
        }
        c = next_c;
        if (algorithm == "fedadam") {
            first = (0.9 * first) + (0.1 * mean);
            second = (0.99 * second) + (0.01 * mean * mean);
            mean = first / (std::sqrt(second) + 1e-3);
        } else if (algorithm == "fedavgm") {
            first = (0.9 * first) + mean;
            mean = first;
        }
        x += 0.6 * mean;
    }
    return x;
}

const Words batch_norm_first{"model.layers=[{type='batch-norm', momentum=1}, {type='linear', units=2}]"};

const Words busy_round =
    federated + Words{"model={name='mlp', hidden=[12]}", "data={partition='dirichlet', alpha=0.3}",
                      "training={workers=20, batch_size=4, rounds=6, evaluate_every=2}",
                      "federated={clients_per_round=5, dropout=0.3}", "optimizer.learning_rate=0.02"};

/// Three steps of Adam, or else of Adagrad, at a rate of 0.2 and with ε = 0.01.
Vector after_adaptive_steps(const Dataset& data, int client, Vector w, bool is_adam) {
    Vector mean(4);
    Vector square(4);
    for (const double t : {1, 2, 3}) {
        const Vector g = logistic_gradient(data, client, w);
        mean = is_adam ? Vector((0.9 * mean) + (0.1 * g)) : g;
        square = is_adam ? Vector((0.999 * square) + (0.001 * g * g)) : Vector(square + (g * g));
        const auto unbiased = [&](const Vector& v, double beta) -> Vector {
            return v / (is_adam ? 1 - std::pow(beta, t) : 1);
        };
        w -= 0.2 * unbiased(mean, 0.9) / (std::sqrt(unbiased(square, 0.999)) + 0.01);
    }
    return w;
}

}  // namespace

class FederatedTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    void algorithms_follow_their_papers() {
        const Dataset data = clients_with({{1, 2, -1}, {0.5F, -2, 3, 1, 1, -0.5F, 2}, {-3, 0.1F}});
        for (const std::string algorithm : {"fedavg", "fedprox", "scaffold", "fedavgm", "fedadam"}) {
            Stepped run(natural + Words{"model.name=logistic", "optimizer={learning_rate=0.2, momentum=0.5}",
                                        "federated={local_steps=3, server_learning_rate=0.6, mu=0.7}",
                                        "federated.algorithm=" + algorithm},
                        data);
            const Floats start = run.weights();
            const Vector expected = by_the_book(algorithm, data, {3, 7, 2}, {start[0], start[1], start[2], start[3]});
            run.advance(4);
            for (std::size_t i = 0; i < 4; ++i) {
                VERIFY_NEAR(run.weights()[i], expected[i], 2e-5);
            }
        }
    }

    // Their state starts at zero in every round, and each client counts its own steps.
    void clients_train_with_adam_or_adagrad() {
        const Dataset data = clients_with({{1, 2, -1}, {0.5F, -2, 3, 1, 1, -0.5F, 2}});
        for (const std::string name : {"adam", "adagrad"}) {
            Stepped run(natural + Words{"model.name=logistic", "optimizer={learning_rate=0.2, epsilon=0.01}",
                                        "optimizer.name=" + name, "federated.local_steps=3"},
                        data);
            const Floats start = run.weights();
            Vector x{start[0], start[1], start[2], start[3]};
            for (int round = 0; round < 2; ++round) {
                Vector next(4);
                for (const int client : {0, 1}) {
                    next += (client == 0 ? 0.3 : 0.7) * after_adaptive_steps(data, client, x, name == "adam");
                }
                x = next;
            }
            run.advance(2);
            for (std::size_t i = 0; i < 4; ++i) {
                VERIFY_NEAR(run.weights()[i], x[i], 2e-5);
            }
        }
    }

    // A weighted mean of weighted means is the weighted mean. A packet has 16 bytes and 2 weights, or as many biases.
    void clients_of_one_machine_send_one_update() {
        const Dataset data = clients_with({{1, 2, -1}, {0.5F, -2, 3, 1, 1, -0.5F, 2}, {-3, 0.1F}, {4}});
        const Words words = natural + Words{"model.name=logistic", "federated.local_steps=3"};
        Stepped alone(words, data);
        Stepped paired(words + Words{"network.workers_per_node=2"}, data);
        QCOMPARE(alone.advance(3).at("bytes_up"), 3 * 4 * 48);
        const Metrics metrics = paired.advance(3);
        QCOMPARE(metrics.at("bytes_up"), 3 * 2 * 48);
        QCOMPARE(metrics.at("bytes_intra"), 3 * 4 * 48);
        QCOMPARE(metrics.at("clients_reporting"), 4);
        QVERIFY(distance(paired.weights(), alone.weights()) < 1e-6);
    }

    // Batch norm cannot train on one example, so the last client is idle. Its variances lie beyond float16's range.
    void a_machine_counts_only_its_working_clients_and_keeps_their_statistics_whole() {
        const Dataset data = clients_with({{900, -800, 100}, {500, -2000}, {-3000, 100}, {4}});
        const Words words = natural + Words{"model.layers=[{type='batch-norm'}, {type='linear', units=2}]",
                                            "data.standardize=false", "federated.local_steps=3"};
        Stepped alone(words, data);
        Stepped paired(words + Words{"network={workers_per_node=2, intra_compressor='fp16'}"}, data);
        alone.advance(3);
        QCOMPARE(paired.advance(3).at("clients_reporting"), 3);
        QVERIFY(distance(paired.weights(), alone.weights()) < 1e-5 * norm(alone.weights()));
    }

    void fedsgd_on_equal_full_shares_is_data_parallel_training() {
        const Words words{"model.name=logistic", "training={workers=4, batch_size='full', rounds=5}",
                          "optimizer={name='adam', epsilon=1e-3, weight_decay=0.1}"};
        const Trained parallel = train(words);
        const Trained sampled = train(words + federated + Words{"federated.algorithm=fedsgd"});
        QVERIFY(distance(parallel.weights, sampled.weights) < 1e-5 * norm(parallel.weights));
        for (const char* name : {"bytes_up", "bytes_down", "epoch", "train_loss", "modelled_wire_seconds"}) {
            VERIFY_NEAR(sampled.last(name), parallel.last(name), 1e-5 * parallel.last(name));
        }
    }

    void scaffold_removes_the_drift_that_fedavg_has() {
        const Words words =
            federated + Words{"model={name='quadratic', dimension=10, heterogeneity=3}",
                              "training={workers=12, rounds=300}", "federated={clients_per_round=3, local_steps=5}",
                              "optimizer.learning_rate=0.1"};
        QVERIFY(train(words).last("distance_to_optimum") > 0.1);
        QVERIFY(train(words + Words{"federated.algorithm=scaffold"}).last("distance_to_optimum") < 1e-3);
    }

    void scaffold_stays_exact_under_a_lossy_reply_and_under_clipping() {
        const Words words =
            federated + Words{"model={name='quadratic', dimension=10}", "training={workers=5, rounds=600}",
                              "federated={algorithm='scaffold', local_steps=2}", "optimizer.learning_rate=0.05"};
        QVERIFY(
            train(words + Words{"compression={compressor='topk', k=0.5, two_way=true}"}).last("distance_to_optimum") <
            0.05);
        const Trained clipped = train(words + Words{"aggregation={scheme='secure', bound=0.2}"});
        QVERIFY(clipped.last("clipped") > 0 && clipped.last("distance_to_optimum") < 0.05);
    }

    void a_majority_vote_moves_each_weight_by_the_rate() {
        const Words words{"model={name='quadratic', dimension=10}", "training={workers=5, rounds=7}",
                          "optimizer.learning_rate=0.01",
                          "compression={compressor='onebit', scaling=false, two_way=true}"};
        QVERIFY(distance(train(words + federated + Words{"federated.algorithm=fedsgd"}).weights, train(words).weights) <
                1e-6);
    }

    void a_shared_random_k_reply_loses_nothing() {
        const Words words =
            federated + Words{"model.name=quadratic", "training.rounds=5", "optimizer.learning_rate=0.1",
                              "compression={compressor='randomk', k=0.1, unbiased=true}"};
        const Floats one_way = train(words).weights;
        QVERIFY(distance(train(words + Words{"compression.two_way=true"}).weights, one_way) < 1e-5 * norm(one_way));
    }

    void late_clients_download_again_and_a_lone_client_starts_no_secure_round() {
        const Words late{"model={name='quadratic', dimension=21}", "training={workers=1, rounds=5}",
                         "federated.deadline='1 ms'"};
        QCOMPARE(train(federated + late).last("bytes_down"), 5 * 100);
        const Trained lone = train(federated + Words{"model.name=logistic", "data.train_limit=1",
                                                     "training={workers=3, rounds=2}", "aggregation.scheme=secure"});
        QCOMPARE(lone.last("empty_rounds"), 2);
    }

    void every_algorithm_works_with_every_compressor_on_any_threads() {
        for (const std::string algorithm : {"fedsgd", "fedavg", "fedprox", "scaffold", "fedavgm", "fedadam"}) {
            const Words base =
                busy_round + Words{"federated.algorithm=" + algorithm, "federated.server_learning_rate=0.1"};
            const Trained whole = train(base);
            for (const auto& [name, method] : methods_of(compressors)) {
                for (const char* way :
                     {"compression={two_way=true, error_feedback='vanilla'}", "compression.error_feedback=ef21"}) {
                    const Words words = base + Words{"compression.compressor=" + name, way};
                    const Trained trained = train(words);
                    QVERIFY2(same_bits(trained.weights, train(words, *make_cpu_backend(2)).weights),
                             (algorithm + name).c_str());
                    QVERIFY(std::isfinite(trained.last("test_loss")));
                    QCOMPARE(trained.last("dropouts"), whole.last("dropouts"));
                    QCOMPARE(trained.last("bytes_up") < whole.last("bytes_up"), name != "none");
                    QCOMPARE(trained.last("recovery_error") > 0, name != "none");
                    if (name == "fp16") {
                        QVERIFY(distance(trained.weights, whole.weights) < 1e-2 * norm(whole.weights));
                    }
                }
            }
        }
    }

    void clients_in_one_group_train_as_they_would_alone() {
        const Words words =
            busy_round + Words{"federated={algorithm='scaffold', local_epochs=2}", "optimizer.momentum=0.5",
                               "model.name=custom",
                               "model.layers=[{type='conv', channels=2, kernel=5, stride=4}, {type='flatten'}, "
                               "{type='dropout'}, {type='linear', units=10}]"};
        const Floats alone = train(words).weights;
        QVERIFY(distance(train(words, *make_reference_backend()).weights, alone) < 1e-4 * norm(alone));
    }

    void a_step_inside_the_backward_pass_equals_a_separate_one() {
        const Words words =
            federated + Words{
                            "model.layers=[{type='conv', channels=3, kernel=4, stride=4}, {type='flatten'}, "
                            "{type='linear', units=20},"
                            " {type='batch-norm'}, {type='relu'}, {type='linear', units=10}]",
                            "training={workers=4, batch_size=10, rounds=2}", "optimizer.learning_rate=0.02"};
        const Floats inside = train(words).weights;
        const Floats separate = train(words + Words{"optimizer.weight_decay=1e-30"}).weights;
        const Floats untrained = train(words + Words{"optimizer.learning_rate=1e-30"}).weights;
        VERIFY_NEAR(distance(inside, separate) / distance(inside, untrained), 0, 1e-3);
    }

    void a_client_keeps_its_residual_while_it_sits_out() {
        // With two equal reporters a round, all that was ever lost is half of what the clients still hold.
        Stepped run(federated + Words{"model={name='quadratic', dimension=16}", "training.workers=7",
                                      "federated.clients_per_round=2",
                                      "compression={compressor='topk', k=2, error_feedback='vanilla'}",
                                      "optimizer.learning_rate=0.1"});
        run.advance(9);
        const Floats residuals = run.state("weights.up.kept");
        Floats held(16);
        for (std::size_t i = 0; i < residuals.size(); ++i) {
            held[i % 16] += residuals[i] / 2;
        }
        const Floats sums = run.state("recovery.vectors");
        QVERIFY(norm(held) > 0.1 && distance(held, Floats(sums.end() - 16, sums.end())) < 1e-5);
    }

    void a_round_without_reports_changes_nothing() {
        Stepped run(busy_round + Words{"federated={algorithm='fedadam', clients_per_round=1, dropout=0.5}"});
        double empty = 0;
        for (int round = 0; round < 12; ++round) {
            const Floats weights = run.weights();
            const Floats mean = run.state("server.mean");
            const Metrics metrics = run.advance();
            const bool is_empty = metrics.at("clients_reporting") == 0;
            empty += is_empty ? 1 : 0;
            QCOMPARE(metrics.at("empty_rounds"), empty);
            QCOMPARE(same_bits(run.weights(), weights), is_empty);
            QCOMPARE(same_bits(run.state("server.mean"), mean), is_empty);
            QCOMPARE(metrics.contains("train_loss"), !is_empty);
        }
        QVERIFY(empty > 0 && empty < 12);
    }

    void a_round_of_empty_clients_leaves_every_servers_state_alone() {
        for (const std::string algorithm : {"fedavgm", "fedadam", "scaffold"}) {
            Stepped run(federated + Words{"model.name=logistic",
                                          "data={train_limit=50, partition='dirichlet', alpha=0.1}",
                                          "training.workers=100", "federated.clients_per_round=1",
                                          "federated.algorithm=" + algorithm});
            std::set<bool> seen;
            for (int round = 0; round < 20; ++round) {
                const Floats weights = run.weights();
                const Floats state = run.server_state();
                const bool is_empty = run.advance().at("clients_reporting") == 0;
                seen.insert(is_empty);
                QCOMPARE(same_bits(run.weights(), weights), is_empty);
                QCOMPARE(same_bits(run.server_state(), state), is_empty);
            }
            QCOMPARE(seen.size(), 2);
        }
    }

    void empty_clients_are_counted_and_send_nothing() {
        const Words words =
            federated + Words{"model.name=logistic", "data.train_limit=50", "training={workers=100, rounds=1}"};
        VERIFY_CONTAINS(make_plan(experiment_of(words), *make_cpu_backend(1)).notes.at(0),
                        "50 of 100 clients have no examples");
        const Words skewed = words + Words{"data.partition=dirichlet", "data.alpha=0.001"};
        VERIFY_CONTAINS(make_plan(experiment_of(skewed), *make_cpu_backend(1)).notes.at(0),
                        "of 100 clients have no examples");
        QCOMPARE(train(words).last("bytes_up"), 50 * (32 + (4 * 7850)));
    }

    void statistics_are_averaged_by_examples_and_counted() {
        Stepped run(natural + batch_norm_first + Words{"compression={compressor='onebit', two_way=true}"},
                    clients_with({Floats(10, 0), Floats(30, 4)}));
        // Four tensors of signs, and the two statistics as they are.
        QCOMPARE(run.advance().at("bytes_up"), 2 * ((4 * (16 + 8)) + 16 + 8));
        QCOMPARE(run.state("statistics")[0], 3.0F);
    }

    void the_servers_optimizer_leaves_the_statistics_alone() {
        const float spread = std::sqrt(0.025F);
        Stepped run(natural + batch_norm_first + Words{"federated.algorithm=fedadam"},
                    clients_with({{-spread, spread}, {-spread, spread}}));
        run.advance();
        VERIFY_NEAR(run.state("statistics")[1], 0.05, 1e-7);
    }

    void a_last_batch_of_one_is_left_out_only_under_batch_norm() {
        const Dataset data = clients_with({normal_values(33, 1)});
        const Words words = natural + Words{"training.batch_size=32"};
        const Words normalized{
            "model.layers=[{type='linear', units=3}, {type='batch-norm'}, {type='linear', units=2}]"};
        QCOMPARE(Stepped(words + Words{"model.name=logistic"}, data).advance().at("epoch"), 1);
        Stepped run(words + normalized, data);
        QCOMPARE(run.advance().at("epoch"), 32.0 / 33);
        QVERIFY(std::isfinite(norm(run.weights())));
        VERIFY_CONTAINS(refusal([&] { Stepped(words + normalized + Words{"training.batch_size=1"}, data); }),
                        "batch norm cannot");
    }

    void an_epoch_uses_every_example_once() {
        // At a tiny rate the steps add up, and a short batch has the same weight as a whole one.
        const Dataset data = clients_with({{1, 2, 3, 4, 5, 6}});
        const Words words = natural + Words{"model.name=logistic"};
        Stepped batches(
            words + Words{"training.batch_size=2", "optimizer.learning_rate=1e-4", "federated.local_epochs=2"}, data);
        Stepped whole(words + Words{"optimizer.learning_rate=6e-4"}, data);
        const Floats start = whole.weights();
        batches.advance();
        whole.advance();
        QVERIFY(distance(batches.weights(), whole.weights()) < 0.01 * distance(whole.weights(), start));
    }

    // A reply has 16 + 4 + 8 bytes and the weights 16 + 4·64, so up to 9 replies are the cheaper.
    void a_client_downloads_the_cheaper_of_the_replies_that_it_missed_and_the_weights() {
        const Words words =
            federated + Words{"model={name='quadratic', dimension=64}", "training={workers=12, rounds=40}",
                              "federated.clients_per_round=2", "compression={compressor='onebit', two_way=true}"};
        const std::unique_ptr<Backend> backend = make_reference_backend();
        RunMemory memory(*backend);
        const RoundContext run{settings_of(words), Workload::recorded({}, 12, 40), 1, memory, Courier::none()};
        const std::unique_ptr<Cadence> cadence = RegisteredPart<Cadence>::make(run.recipe, run);
        std::map<std::uint32_t, double> last_round;
        double cheaper = 0;
        double whole = 0;
        for (std::size_t round = 1; round <= 40; ++round) {
            Turn turn{round};
            cadence->draw(turn);
            for (const std::uint32_t client : turn.members) {
                const auto now = static_cast<double>(round);
                const double missed = last_round.contains(client) ? now - last_round[client] : HUGE_VAL;
                cheaper += std::min(28 * missed, 272.0);
                whole += missed == 1 ? 28 : 272;
                last_round[client] = now;
            }
        }
        QCOMPARE(train(words).last("bytes_down"), cheaper);
        QCOMPARE(train(words + Words{"federated.algorithm=scaffold"}).last("bytes_down"), 2 * cheaper);
        const Trained forgetful = train(words + Words{"federated.catch_up=weights"});
        QCOMPARE(forgetful.last("bytes_down"), whole);
        QVERIFY(same_bits(forgetful.weights, train(words).weights));
    }

    void the_deadline_follows_declared_speeds_and_counted_bytes() {
        // A packet has 16 + 4·21 = 100 bytes. The clients need 0.2 + 0.2 + 1 s, 0.2 + 2 + 1 s and 0.2 + 0.2 + 4 s.
        const Words words =
            federated + Words{"model={name='quadratic', dimension=21}", "training={workers=3, rounds=1}",
                              "federated.local_steps=2",
                              "network={latency='100 ms', compute_time='0.5 s', client_speeds=[1, 1, 0.25], "
                              "client_bandwidths=['1 kB/s', '100 B/s']}"};
        VERIFY_NEAR(train(words).last("modelled_seconds"), 4.4, 1e-9);
        for (const auto& [deadline, reporting] :
             {std::pair(4.5, 3), std::pair(3.3, 2), std::pair(3.1, 1), std::pair(1.3, 0), std::pair(0.1, 0)}) {
            const Trained trained = train(words + Words{"federated.deadline='" + std::to_string(deadline) + " s'"});
            QCOMPARE(trained.last("clients_reporting"), reporting);
            QCOMPARE(trained.last("late_clients"), 3 - reporting);
            QCOMPARE(trained.last("bytes_total"), 600);
            VERIFY_NEAR(trained.last("modelled_seconds"), std::min(deadline, 4.4), 1e-9);
        }
    }

    void a_run_of_empty_rounds_says_so() {
        const Folder folder;
        Store store(folder / "store", Store::Open::or_create);
        Recorder recorder;
        run_into(store,
                 experiment_of(federated + Words{"model.name=quadratic", "training={workers=3, rounds=4}",
                                                 "federated.deadline='1 ms'"}),
                 recorder);
        VERIFY_CONTAINS(recorder.said, "4 of 4 rounds had no report that the server could use (late reports: 12,");
        VERIFY_CONTAINS(store.run(1).message, "4 of 4 rounds");
    }

    void a_stopped_run_continues_to_the_same_bits_and_stores_its_clients() {
        const Folder folder;
        for (const std::string compressor : {"dithering", "powersgd"}) {
            const Words words =
                busy_round + Words{"federated.algorithm=scaffold", "compression.compressor=" + compressor,
                                   "compression={two_way=true, error_feedback='vanilla', start_round=2}"};
            Store store(folder / compressor, Store::Open::or_create);
            Recorder recorder;
            recorder.watch = [&](const Progress& progress) { recorder.stop = progress.round == 3; };
            QVERIFY(run_into(store, experiment_of(words), recorder).interrupted);
            QVERIFY(store.clients(1).empty());
            run_into(store, experiment_of(words));
            const Trained whole = train(words);
            QVERIFY(same_bits(concatenated(store.weights(1)), whole.weights));
            for (const auto& [name, value] : whole.metrics.at(4)) {
                QVERIFY2(name == "wall_seconds" || store.series(1, name).at(4) == value, name.c_str());
            }
            export_clients(store, store.runs(), folder / "clients.csv");
            const std::string exported = read_file(folder / "clients.csv");
            QCOMPARE(std::ranges::count(exported, '\n'), 1 + store.run(1).settings.count("training.workers"));
            const Database database(store.path(), false);
            QCOMPARE(database.integer("SELECT count(*) FROM clients"), 20);
            QCOMPARE(database.integer("SELECT sum(examples) FROM client_labels"), 200);
        }
    }

    void reports_give_each_natural_clients_accuracy() {
        const Dataset data = clients_with({{5, -1, -2}, {-4, -1, 3, 6, -2}});  // "yes" is at 5, −4 and 6.
        Stepped run(natural + Words{"model.name=logistic", "optimizer.learning_rate=0.3"}, data);
        run.advance(50);
        const Floats w = run.weights();
        std::array<std::size_t, 2> correct{};
        for (std::size_t i = 0; i < data.train_count; ++i) {
            const bool says_yes = ((w[1] - w[0]) * data.features[i]) + w[3] - w[2] > 0;
            correct.at(i < 3 ? 0 : 1) += says_yes == (data.labels[i] == 1) ? 1U : 0U;
        }
        const std::vector<ClientReport> reports = run.trainer.client_reports();
        QCOMPARE(reports.at(1).name, "site 1");
        QCOMPARE(reports[1].label_counts, (std::map<std::string, std::size_t>{{"no", 3}, {"yes", 2}}));
        QCOMPARE((std::array{reports[0].correct, reports[1].correct}), correct);
        QCOMPARE((std::array{reports[0].test_examples, reports[1].test_examples}), (std::array<std::size_t, 2>{0, 1}));
    }

    void a_store_from_before_federated_mode_opens_and_grows() {
        const Folder folder;
        std::filesystem::copy(Path(GRADWIRE_SOURCE_DIR) / "tests/stores/format-1.sqlite", folder / "old.sqlite");
        Database(folder / "old.sqlite", false)
            .script("DROP VIEW clients; DROP VIEW client_labels; DROP TABLE client_label; DROP TABLE client");
        QVERIFY(Store(folder / "old.sqlite").clients(1).empty());
        Store store(folder / "old.sqlite", Store::Open::or_create);
        run_into(store, experiment_of(busy_round));
        QCOMPARE(store.run(1).status, Status::finished);
        QCOMPARE(store.clients(5).size(), 20);
    }

    void what_has_no_meaning_here_is_refused() {
        const std::map<std::string, std::string> cases{{"network.topology=ring", "need a server"},
                                                       {"federated.clients_per_round=21", "only 20 clients"},
                                                       {"data.partition=natural", "names no clients"},
                                                       {"network.device=measured", "declared speeds"}};
        VERIFY_CONTAINS(refusal([] { settings_of(federated + Words{"training.epochs=1"}); }), "local_epochs");
        for (const auto& entry : cases) {
            VERIFY_CONTAINS(
                refusal([&] { make_plan(experiment_of(busy_round + Words{entry.first}), *make_cpu_backend(1)); }),
                entry.second);
        }
    }
};

QTEST_GUILESS_MAIN(FederatedTest)
#include "federated_test.moc"
