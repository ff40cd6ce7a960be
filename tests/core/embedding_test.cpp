#include <cmath>
#include <set>

#include "core/analysis/results/report.h"
#include "core/data/formats/array_file.h"
#include "core/models/embedding/model.h"
#include "core/models/embedding/neighbour_sampler.h"
#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// One batch of a model on the CPU, whose rows and weights a test may change.
struct OpenModel {
    explicit OpenModel(const Words& words)
        : settings(settings_of(words)),
          model(RegisteredEmbeddingModel::factory(settings.text("model.name"))({settings, 1, inputs, memory})),
          values(normal_values(total_length(model->weights()), 2)),
          weight_gradients(memory.scratch(3, values.size())) {
        model->choose(Stretch{0, 12}.part(0, 12), 1, {0, 3});
        for (const Tensor& tensor : model->weights()) {
            weights.push_back({&values[tensor.offset], 1, tensor.length(), tensor.length()});
        }
        for (const Lookup& lookup : model->lookups()) {
            const Batch rows = used(lookup.rows, lookup);
            backend->upload(normal_values(rows.length, rows.length), rows);
        }
    }

    static Batch used(Batch rows, const Lookup& lookup) { return rows.rows(0, lookup.touches.rows.size()).flat(); }

    [[nodiscard]] double loss() const {
        model->learn(weights, weight_gradients);
        return model->take_loss();
    }

    /// ‖gradient − central differences‖ / ‖gradient‖
    [[nodiscard]] double mismatch(std::span<float> at, const Floats& gradient) const {
        constexpr float nudge = 2e-3F;
        Floats differences;
        for (float& value : at) {
            const float original = std::exchange(value, value + nudge);
            const double above = loss();
            value = original - nudge;
            differences.push_back(static_cast<float>((above - loss()) / (2 * nudge)));
            value = original;
        }
        return distance(gradient, differences) / norm(gradient);
    }

    std::unique_ptr<Backend> backend = make_cpu_backend(1);
    RunMemory memory{*backend};
    Inputs inputs;
    Settings settings;
    std::unique_ptr<EmbeddingModel> model;
    Floats values;
    Batch weight_gradients;
    std::vector<ConstBatch> weights;
};

/// Its metrics after one step too small to change anything.
Trained at_rest(const Folder& folder, const Words& words, const std::vector<NamedArray>& arrays) {
    write_safetensors(folder / "given.safetensors", arrays);
    return train(words + Words{"training={workers=1, batch_size=1, rounds=1}",
                               "optimizer={name='sgd', learning_rate=1e-30}", "data.header=no",
                               "model.initial_weights=" + (folder / "given.safetensors").string()});
}

}  // namespace

class EmbeddingTest : public QObject {
    Q_OBJECT

    Folder folder_;
    std::vector<Words> runs_ = small_embedding_runs(folder_);

private slots:
    void gradients_match_finite_differences() {
        for (const Words& words : runs_) {
            OpenModel open(words);
            for (const Lookup& lookup : open.model->lookups()) {
                QVERIFY(open.loss() > 0);
                const Batch rows = OpenModel::used(lookup.rows, lookup);
                VERIFY_NEAR(open.mismatch({rows.data, rows.length},
                                          open.backend->download(OpenModel::used(lookup.gradients, lookup))),
                            0, 0.01);
            }
            for (const Tensor& tensor : open.model->weights()) {
                QVERIFY(open.loss() > 0);
                Floats sum(tensor.length());
                open.backend->vectors().add_rows(open.weight_gradients.columns(tensor.offset, sum.size()),
                                                 Target::sum({sum.data(), 1, sum.size()}));
                VERIFY_NEAR(open.mismatch(std::span(open.values).subspan(tensor.offset, sum.size()), sum), 0, 0.01);
            }
        }
    }

    void regularization_adds_each_touched_row_over_the_batch() {
        for (const Words& words : {runs_[2], runs_[4]}) {
            const OpenModel plain(words);
            const OpenModel penalized(words + Words{"model.regularization=6"});
            QCOMPARE(plain.loss(), penalized.loss());
            for (std::size_t table = 0; table < 2; ++table) {
                const Lookup& without = plain.model->lookups()[table];
                const Batch with = OpenModel::used(penalized.model->lookups()[table].gradients, without);
                for (std::size_t i = 0; i < with.length; ++i) {
                    VERIFY_NEAR(with.data[i] - without.gradients.data[i], without.rows.data[i] * 6 / 12, 1e-6);
                }
            }
        }
    }

    void a_graph_layer_takes_the_mean_of_each_relation() {
        // Node a hears b and c through p, and d through q: relu(3·10 + 8·(−2) + 1·0.5 + 1) = 15.5.
        const Words words{"data.path=" + folder_.write("e.tsv", "a\tp\tb\na\tp\tc\na\tq\td\n").string(),
                          "data.reverse_edges=false",
                          "data.labels_path=" + folder_.write("l.tsv", "b\tx\nc\ty\n").string(),
                          "data.test_path=" + folder_.write("t.tsv", "a\tx\n").string(),
                          "model={name='rgcn', dimension=1, hidden=[1], fanout='all'}"};
        std::vector<NamedArray> arrays{{"node.weight", {4, 1}, {1, 2, 4, 8}},
                                       {"layers.0.bias", {1}, {1}},
                                       {"classifier.weight", {1, 1, 2}, {0, 0.1F}},
                                       {"classifier.bias", {2}, {1, 0}},
                                       {"layers.0.weight", {3, 1, 1}, {10, -2, 0.5F}}};
        const double loss = std::log(1 + std::exp(0.55));
        VERIFY_NEAR(at_rest(folder_, words, arrays).last("test_loss"), loss, 1e-6);
        arrays.back() = {"layers.0.bases", {2, 1, 1}, {2, 0.5F}};
        arrays.push_back({"layers.0.coefficients", {3, 2}, {4, 4, -1, 0, 0, 1}});
        VERIFY_NEAR(at_rest(folder_, words + Words{"model.bases=2"}, arrays).last("test_loss"), loss, 1e-6);
    }

    static void neighbours_are_drawn_evenly_and_without_replacement() {
        LabelledGraph star{.nodes = 11, .relations = 1};
        for (std::uint32_t leaf = 1; leaf <= 10; ++leaf) {
            star.edges.push_back({0, 0, leaf});
        }
        const auto backend = make_cpu_backend(1);
        RunMemory memory(*backend);
        ListBuffer lists(memory, 100);
        NeighbourSampler sampler(star);
        std::array<int, 11> drawn{};
        for (std::uint32_t round = 0; round < 2000; ++round) {
            Touches nodes{{0}, {0, 1}};
            sampler.sample({3, false}, {.round = round}, nodes, lists);
            lists.send();
            QCOMPARE(std::set(nodes.rows.begin(), nodes.rows.end()).size(), 3);
            std::ranges::for_each(nodes.rows, [&](std::uint32_t node) { ++drawn.at(node); });
        }
        for (std::size_t leaf = 1; leaf <= 10; ++leaf) {
            VERIFY_NEAR(drawn.at(leaf), 600, 4 * std::sqrt(2000 * 0.3 * 0.7));
        }
    }

    void ranks_are_filtered_and_ties_count_against_the_model() {
        const Words words{"data.path=" + folder_.write("train.tsv", "a\tr\te\nd\tr\tc\n").string(),
                          "data.test_path=" + folder_.write("test.tsv", "a\tr\tb\n").string()};
        // As a tail, b ties with c and is behind d; e is a known answer. As a head, a is behind all four.
        const Trained real = at_rest(folder_, words + Words{"model={name='distmult', dimension=1}"},
                                     {{"entity.weight", {5, 1}, {1, 2, 2, 3, 4}}, {"relation.weight", {1, 1}, {1}}});
        VERIFY_NEAR(real.last("test_mrr"), (1.0 / 3 + 1.0 / 5) / 2, 1e-12);
        QCOMPARE(real.last("test_hits_at_10"), 1);
        // r = i turns a = 1 into b = i, and not the other way.
        const Trained turned = at_rest(
            folder_, words + Words{"model={name='complex', dimension=2}"},
            {{"entity.weight", {5, 2}, {1, 0, 0, 1, -1, 0, 0, -1, 0.5F, 0.5F}}, {"relation.weight", {1, 2}, {0, 1}}});
        QCOMPARE(turned.last("test_mrr"), 1);
    }

    void a_rating_is_the_mean_the_product_and_two_biases() {
        const Words words{"data.path=" + folder_.write("r.csv", "u,x,2\nv,y,4\n").string(),
                          "data.test_path=" + folder_.write("rt.csv", "u,y,5\n").string(),
                          "model={name='factorization', dimension=2}"};
        const Trained trained = at_rest(
            folder_, words, {{"user.weight", {2, 2}, {2, 0.25F, 0, 0}}, {"item.weight", {2, 2}, {0, 0, 3, -1}}});
        QCOMPARE(trained.last("test_rmse"), 3 + 6 + 0.25 - 1 - 5);
    }

    void models_train_to_the_same_bits_however_their_tables_lie() {
        for (const Words& run : runs_) {
            const Words words = run + Words{"optimizer.state_dtype=float16"};
            const Trained expected = train(words);
            for (const char* choice : {"embedding={exchange='all-to-all', partition='range', placement='host'}",
                                       "embedding={exchange='all-reduce', placement='pinned'}"}) {
                const Trained trained = train(words + Words{choice}, *make_cpu_backend(2));
                QVERIFY(same_bits(trained.weights, expected.weights));
                QCOMPARE(trained.last("train_loss"), expected.last("train_loss"));
            }
        }
        const Trained apart =
            train(runs_[4] + Words{"embedding={user_placement='host', item_placement='pinned'}", "optimizer.name=sgd"});
        QCOMPARE(apart.last("memory_host"), 9 * 6 * 4);
        QCOMPARE(apart.last("memory_pinned"), (11 * 6 * 4) + (9 * 7 * 4));
    }

    void a_stopped_run_continues_to_the_same_bits() {
        for (const Words& run : runs_) {
            const Words words = run + Words{"embedding={values='int8', exchange='all-to-all', placement='host'}"};
            const Folder folder;
            Store store(folder / "store", Store::Open::or_create);
            for (const std::size_t round : {3U, 5U}) {
                Recorder recorder;
                recorder.watch = [&](const Progress& progress) { recorder.stop = progress.round == round; };
                QVERIFY(run_into(store, experiment_of(words), recorder).interrupted);
            }
            run_into(store, experiment_of(words));
            const Trained whole = train(words);
            QVERIFY(same_bits(concatenated(store.weights(1)), whole.weights));
            for (const auto& [name, value] : whole.metrics.at(5)) {
                QVERIFY2(name == "wall_seconds" || store.series(1, name).at(5) == value, name.c_str());
            }
            const Database database(store.path(), false);
            QCOMPARE(database.integer("SELECT count(DISTINCT shard) FROM shards WHERE run = 1 AND size > 0"), 3);
        }
    }

    void gathered_tables_go_on_under_another_worker_count() {
        for (const Words& run : runs_) {
            for (const char* optimizer : {"optimizer.state_dtype=float16", "optimizer.semantics=torch"}) {
                const Words words = run + Words{optimizer};
                const Folder folder;
                Store store(folder / "store", Store::Open::or_create);
                run_into(store, experiment_of(words + Words{"training.rounds=5"}));
                export_weights(store, store.run(1), folder / "half.safetensors", store.description(1));
                const Words rest = words + Words{"training.rounds=5",
                                                 "model.initial_weights=" + (folder / "half.safetensors").string()};
                const Floats whole = train(words).weights;
                QVERIFY(same_bits(train(rest + Words{"embedding.placement=host"}).weights, whole));
                // PyTorch's sum does not depend on who made the touches, apart from rounding.
                if (std::string(optimizer).ends_with("torch")) {
                    const Floats regrouped =
                        train(rest + Words{"training={workers=2, batch_size=6}", "embedding.partition=range"}).weights;
                    VERIFY_NEAR(distance(regrouped, whole) / norm(whole), 0, 1e-5);
                }
            }
        }
    }

    void going_on_with_smaller_rounds_takes_the_examples_that_are_left() {
        std::string ratings;
        for (int user = 0; user < 20; ++user) {
            ratings += "u" + std::to_string(user) + ",x," + std::to_string(user % 5) + '\n';
        }
        const Words words{"data.path=" + folder_.write("once.csv", ratings).string(),
                          "data.test_path=" + folder_.write("last.csv", "u0,x,1\n").string(), "data.header=no",
                          "model={name='factorization', dimension=1}", "training={workers=3, batch_size=2, rounds=2}"};
        Store store(folder_ / "twice", Store::Open::or_create);
        run_into(store, experiment_of(words));
        export_weights(store, store.run(1), folder_ / "12.safetensors", "");
        const Words rest = words + Words{"training={workers=1, rounds=4}",
                                         "model.initial_weights=" + (folder_ / "12.safetensors").string()};
        run_into(store, experiment_of(rest));
        const std::vector<NamedArray> arrays = store.weights(2);
        QCOMPARE(std::ranges::find(arrays, "user.weight.step", &NamedArray::name)->values, Floats(20, 1));
        QCOMPARE(std::ranges::find(arrays, "mean", &NamedArray::name)->values, Floats{2});

        Recorder recorder;
        run_into(store, experiment_of(rest + Words{"data.train_limit=1"}), recorder);
        VERIFY_CONTAINS(recorder.said, "have no names, so their rows are taken by number");
        const std::vector<NamedArray> moved = store.weights(3);
        QCOMPARE(std::ranges::find(moved, "mean", &NamedArray::name)->values, Floats{2});
    }

    void exported_rows_carry_their_names_and_are_loaded_by_them() {
        const auto run_on = [&](const std::string& name, const std::string& ratings, const Words& more) {
            const std::string file = folder_.write(name + ".csv", ratings).string();
            Store store(folder_ / name, Store::Open::or_create);
            run_into(store, experiment_of(more + Words{"data.path=" + file, "data.test_path=" + file, "data.header=no",
                                                       "model={name='factorization', dimension=2}",
                                                       "training={workers=1, batch_size=1, rounds=1}"}));
            export_weights(store, store.run(1), folder_ / (name + ".safetensors"), store.description(1));
            return read_safetensors(folder_ / (name + ".safetensors"));
        };
        const auto users = [](const SavedWeights& saved) {
            return std::ranges::find(saved.arrays, "user.weight", &NamedArray::name)->values;
        };
        const SavedWeights first = run_on("first", "eve,x,1\nbob,y,2\n", {});
        QCOMPARE(to_json(first.description, false), R"({"names":{"item":["x","y"],"user":["bob","eve"]}})");
        const Words still{"optimizer.learning_rate=1e-30"};
        const Words loading = still + Words{"model.initial_weights=" + (folder_ / "first.safetensors").string()};
        const std::string later = "ann,x,1\nbob,y,2\ncat,y,3\n";
        Floats expected = users(run_on("fresh", later, still));
        std::copy_n(users(first).begin(), 2, expected.begin() + 2);
        QCOMPARE(users(run_on("second", later, loading)), expected);
        VERIFY_CONTAINS(refusal([&] { run_on("third", "zoe,x,1\n", loading); }),
                        R"(it has no user of this data, such as "zoe")");
    }

    void a_file_without_the_optimizers_state_is_noted_and_a_wrong_one_refused() {
        const Words words = runs_[4] + Words{"model.initial_weights=" + (folder_ / "w.safetensors").string()};
        const auto planned = [&](const std::vector<NamedArray>& arrays) {
            write_safetensors(folder_ / "w.safetensors", arrays);
            std::string notes;
            const std::string refused =
                refusal([&] { notes = make_plan(experiment_of(words), *make_cpu_backend(1)).notes.back(); });
            return refused + notes;
        };
        const NamedArray users{"user.weight", {9, 6}, Floats(54)};
        const NamedArray items{"item.weight", {11, 6}, Floats(66)};
        VERIFY_CONTAINS(planned({users, items}), "without this optimizer's state");
        VERIFY_CONTAINS(planned({users}), "needs item.weight of shape [11, 6]");
        VERIFY_CONTAINS(planned({users, {"item.weight", {6, 11}, Floats(66)}}), "has shape [6, 11]");
        VERIFY_CONTAINS(planned({users, items, {"film.weight", {1}, {0}}}), "film.weight, for which");
        VERIFY_CONTAINS(planned({users, items, {"user.weight.exp_avg_sq", {9, 6}, Floats(54, -1)}}),
                        "holds the value -1");
    }

    static void ten_million_rows_are_planned_with_little_beside_them() {
        const Experiment experiment =
            experiment_of({"model={name='factorization', dimension=64}", "data={users=10000000, ratings=1000}",
                           "optimizer.name=sparse-adagrad"});
        VERIFY_NEAR(static_cast<double>(identify_runs(experiment).front().memory_bytes), 1e7 * 64 * 8, 2e7);
    }

    static void wordnet_reaches_85_percent_in_an_epoch() {
        const Trained trained = train({"model.name=rgcn", "training={epochs=1, evaluate_every=1000}",
                                       "optimizer.learning_rate=0.01", "embedding.store=nothing"});
        QVERIFY(trained.last("test_accuracy") > 0.85);
    }
};

QTEST_GUILESS_MAIN(EmbeddingTest)
#include "embedding_test.moc"
