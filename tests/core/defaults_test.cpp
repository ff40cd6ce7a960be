#include <fmt/core.h>

#include "core/runs/experiment/keys.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Words names_in(const Family& family) {
    Words names;
    for (const auto& entry : methods_of(family)) {
        names.push_back(entry.first);
    }
    return names;
}

Words choices_of(const std::string& key) { return std::ranges::find(common_options(), key, &Option::key)->choices; }

/// Names each value of the key in turn. Returns those whose runs end with the metric outside the range.
std::string misses(const Words& base, const std::string& key, const Words& values, const char* metric, double low,
                   double high) {
    std::string found;
    for (const std::string& value : values) {
        const double reached =
            train(base + Words{fmt::format("{}={}", key, value), "training.evaluate_every=1000000"}).last(metric);
        qInfo("%s = %s: %.4f", key.c_str(), value.c_str(), reached);
        found += reached >= low && reached <= high ? "" : value + ' ';
    }
    return found;
}

Words table_optimizers() { return {"adagrad", "adam", "sgd", "sparse-adagrad", "sparse-adam"}; }

Words dense_optimizers() {
    Words names = names_in(optimizers);
    std::erase_if(names, [](const std::string& name) { return name.starts_with("sparse-"); });
    return names;
}

}  // namespace

/// Every method, only named, on the real default data. A linear model reaches 84% of Fashion-MNIST.
class DefaultsTest : public QObject {
    Q_OBJECT

private slots:
    static void an_experiment_without_settings_beats_a_linear_model() {
        QVERIFY(train({"name=bare"}).last("test_accuracy") > 0.84);
    }

    static void every_data_parallel_method_trains() {
        const Words small{"model.hidden=[32]"};
        VERIFY_NO_COMPLAINT(misses(small, "optimizer.name", dense_optimizers(), "test_accuracy", 0.8, 1));
        VERIFY_NO_COMPLAINT(misses(small, "method.name", names_in(named_methods), "test_accuracy", 0.8, 1));
        VERIFY_NO_COMPLAINT(misses(small, "optimizer.schedule.kind", {"cosine"}, "test_accuracy", 0.8, 1));
        VERIFY_NO_COMPLAINT(
            misses(small, "aggregation.scheme", choices_of("aggregation.scheme"), "test_accuracy", 0.8, 1));
        VERIFY_NO_COMPLAINT(misses({}, "compression.compressor", names_in(compressors), "test_accuracy", 0.8, 1));
    }

    // Random-k sends a coordinate once in a hundred rounds, and is slow at any rate.
    static void momentum_and_variance_do_not_make_a_default_rate_diverge() {
        VERIFY_NO_COMPLAINT(misses({"optimizer.momentum=0.9"}, "compression.compressor", names_in(compressors),
                                   "test_accuracy", 0.7, 1));
        VERIFY_NO_COMPLAINT(misses({"compression={compressor='randomk', unbiased=true}"}, "optimizer.momentum",
                                   {"0", "0.9"}, "test_accuracy", 0.7, 1));
        VERIFY_NO_COMPLAINT(misses({"compression.compressor=randomk", "model.hidden=[32]"}, "optimizer.name",
                                   {"adam", "adagrad"}, "test_accuracy", 0.7, 1));
    }

    // Each character's frequency alone gives 3.1 nats, and the character before it 2.5.
    static void every_method_and_optimizer_learns_the_dictionary() {
        const Words small{"model={name='gpt', depth=1, context=16}", "training.workers=2", "data.test_tokens=20000"};
        VERIFY_NO_COMPLAINT(misses(small, "optimizer.name", dense_optimizers(), "test_loss", 0, 2.7));
        Words methods = names_in(named_methods);
        std::erase(methods, "dgc");  // Its paper's k sends a value about once in these thousand rounds.
        VERIFY_NO_COMPLAINT(misses(small, "method.name", methods, "test_loss", 0, 2.7));
        VERIFY_NO_COMPLAINT(misses(small + Words{"method.k=0.01"}, "method.name", {"dgc"}, "test_loss", 0, 2.7));
    }

    static void every_federated_algorithm_trains() {
        const Words clients{"training={mode='federated', workers=10, rounds=10}", "data.train_limit=4000"};
        Words algorithms = names_in(gradwire::algorithms);
        std::erase(algorithms, "fedsgd");   // Its round is a single step.
        std::erase(algorithms, "fedbuff");  // Its round has 4 updates, so 25 have as many as 10 of the others.
        VERIFY_NO_COMPLAINT(misses(clients + Words{"training.rounds=25"}, "federated.algorithm", {"fedbuff"},
                                   "test_accuracy", 0.74, 1));
        VERIFY_NO_COMPLAINT(misses(clients, "federated.algorithm", algorithms, "test_accuracy", 0.74, 1));
        VERIFY_NO_COMPLAINT(misses(clients + Words{"training.rounds=130"}, "federated.algorithm", {"fedsgd"},
                                   "test_accuracy", 0.74, 1));
    }

    // The ratings' deviation is 0.76, of which 0.3 is noise.
    static void every_optimizer_trains_tables() {
        VERIFY_NO_COMPLAINT(
            misses({"model.name=factorization"}, "optimizer.name", table_optimizers(), "test_rmse", 0, 0.5));
        VERIFY_NO_COMPLAINT(misses({"model.name=rgcn", "training.rounds=100"}, "optimizer.name",
                                   {"sparse-adam", "sparse-adagrad", "sgd"}, "test_accuracy", 0.8, 1));
    }

    static void sgd_trains_dense_weights_through_random_k() {
        VERIFY_NO_COMPLAINT(
            misses({"model.name=rgcn", "optimizer.name=sgd", "compression.compressor=randomk", "training.workers=4"},
                   "compression.unbiased", {"true", "false"}, "test_accuracy", 0.85, 1));
    }

    static void the_rate_of_sgd_on_tables_follows_the_size_of_a_round() {
        VERIFY_NO_COMPLAINT(misses({"model.name=factorization", "optimizer.name=sgd", "training.epochs=2"},
                                   "training.workers", {"1", "2"}, "test_rmse", 0, 0.5));
    }

    // Two groups of 20 entities, each linked within itself: a perfect model ranks every answer first.
    static void every_optimizer_trains_link_prediction() {
        std::string triples;
        for (int pair = 0; pair < 40 * 20; ++pair) {
            const int head = pair / 20;
            triples += fmt::format("e{},same,e{}\n", head, (head / 20 * 20) + (pair % 20));
        }
        const Folder folder;
        for (const char* model : {"model.name=distmult", "model.name=complex"}) {
            const Words words{model, "data.path=" + folder.write("groups.csv", triples).string(), "data.header=no",
                              "training={workers=2, batch_size=32}"};
            VERIFY_NO_COMPLAINT(misses(words, "optimizer.name", table_optimizers(), "test_mrr", 0.8, 1));
        }
    }

    static void float16_state_comes_within_a_point() {
        for (const char* optimizer : {"optimizer.name=sparse-adam", "optimizer.name=sparse-adagrad"}) {
            const Words words{"model.name=rgcn", "training={batch_size=64, epochs=1, evaluate_every=1000}", optimizer};
            VERIFY_NEAR(train(words + Words{"optimizer.state_dtype=float16"}).last("test_accuracy"),
                        train(words).last("test_accuracy"), 0.01);
        }
    }
};

QTEST_GUILESS_MAIN(DefaultsTest)
#include "defaults_test.moc"
