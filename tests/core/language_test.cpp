#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/base/support/text.h"
#include "core/models/tasks/writer.h"
#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

struct Started {
    explicit Started(const Words& words) : trainer(settings_of(words), 1, inputs, memory) { trainer.start(); }

    std::unique_ptr<Backend> backend = make_cpu_backend(2);
    Inputs inputs;
    RunMemory memory{*backend};
    Trainer trainer;
};

std::string written(Started& run, const WritingRequest& request) {
    std::string text;
    Writer(run.trainer.description(), run.trainer.weights(), {}, *run.backend)
        .write(request, [&](std::string_view piece) {
            text += piece;
            return true;
        });
    return text;
}

}  // namespace

/// tests/python/test_language.py holds the model's arithmetic to PyTorch's.
class LanguageTest : public QObject {
    Q_OBJECT

    Folder folder_;
    Words verse_;
    Words coins_;

private slots:
    void initTestCase() {
        std::string verse;
        std::string coins;
        for (std::size_t i = 0; i < 20'000; ++i) {
            verse += i < 200 ? "to be or not to bé\n" : "";
            coins += RandomStream{}.uniform(i) < 0.5 ? 'h' : 't';
        }
        const Words small{"model={name='gpt', depth=1, heads=2, width=16, context=16}", "optimizer.learning_rate=0.01",
                          "training={workers=2, rounds=300, evaluate_every=300}"};
        verse_ = small + Words{"data.path=" + folder_.write("verse.txt", verse).string()};
        coins_ = small + Words{"data.path=" + folder_.write("coins.txt", coins).string()};
    }

    // nanoGPT's model for a CPU has 804,096 weights with 65 characters, which are 128 each.
    void gpt_has_nanogpts_sizes_and_deviations() {
        Started run({"model.name=gpt", verse_.back()});
        QCOMPARE(run.trainer.facts().parameters, 804'096 - ((65 - 9) * 128));
        for (const NamedArray& array : run.trainer.weights()) {
            const double size = norm(array.values) / std::sqrt(static_cast<double>(array.values.size()));
            const double expected = array.name.find("c_proj") != std::string::npos ? 0.02 / std::sqrt(8) : 0.02;
            VERIFY_NEAR(size, array.shape.size() == 1 ? 1 : expected, 0.05 * expected);
        }
    }

    // A model that saw the next token would do better than a coin's ln 2.
    void nothing_predicts_a_coin() {
        const Trained run = train(coins_);
        VERIFY_NEAR(run.last("test_loss"), std::log(2), 0.02);
        VERIFY_NEAR(run.last("train_loss"), std::log(2), 0.02);
        VERIFY_NEAR(run.last("test_perplexity"), std::exp(run.last("test_loss")), 1e-12);
        QCOMPARE(run.last("tokens"), 300 * 2 * 4 * 16);
    }

    void a_trained_model_writes_its_text() {
        Started run(verse_);
        while (!run.trainer.evaluation_due()) {
            run.trainer.advance();
        }
        QCOMPARE(written(run, {.prompt = "or not t", .length = 24, .temperature = 0}),
                 "or not to bé\nto be or not to bé\n");
        QCOMPARE(written(run, {.prompt = "or n", .length = 2, .temperature = 99, .top_k = 1}), "or not");
        QCOMPARE(written(run, {.temperature = 9, .seed = 1}), written(run, {.temperature = 9, .seed = 1}));
        QVERIFY(written(run, {.temperature = 9, .seed = 1}) != written(run, {.temperature = 9, .seed = 2}));
        VERIFY_CONTAINS(refusal([&] { written(run, {.prompt = "to X"}); }), R"(no token for "X")");
    }

    void the_bits_do_not_depend_on_the_threads() {
        const Words words = verse_ + Words{"model={width=160, context=40, bias=true}", "optimizer.name=muon",
                                           "training={workers=2, batch_size=9, rounds=3}", "optimizer.clip_norm=0.1"};
        QVERIFY(same_bits(train(words, *make_cpu_backend(1)).weights, train(words, *make_cpu_backend(5)).weights));
    }

    void clients_learn_a_text() {
        const Trained run = train(verse_ + Words{"training={mode='federated', rounds=15, evaluate_every=1}",
                                                 "optimizer.learning_rate=0.003", "federated.local_epochs=1"});
        QCOMPARE(settings_of(verse_ + Words{"training.mode=federated"}).count("federated.local_steps"), 10);
        QVERIFY(run.last("test_loss") < 0.4);
        VERIFY_NEAR(run.last("train_loss"), run.last("test_loss"), 0.15);
        QCOMPARE(run.last("tokens"), 15 * (3419 / 16) * 16);
    }

    void layers_make_a_model_of_text() {
        const auto with = [&](const std::string& layers) {
            return Words{verse_.back(), "training={workers=2, rounds=300}", "optimizer.learning_rate=0.02",
                         "model.layers=[{type='embedding', width=12, context=8}, " + layers + ']'};
        };
        QVERIFY(train(with("{type='residual', body=[{type='linear', units=36}, {type='attention', heads=2}, "
                           "{type='dropout', rate=0.01}]},"
                           "{type='linear', units=30}, {type='gelu'}, {type='linear', units=9}"))
                    .last("test_loss") < 0.5);
        const std::map<std::string, std::string> faults{
            {"{type='batch-norm'}", "see the later ones"},
            {"{type='flatten'}", "see the later ones"},
            {"{type='conv', channels=2, kernel=1}", "see the later ones"},
            {"{type='attention', heads=3}", "three times the width"},
            {"{type='embedding', width=2}", "the model's first layer"},
            {"{type='linear', units=4}, {type='tied-output'}", "the embedding's width"},
            {"{type='layer-norm', name='a'}, {type='layer-norm', name='a'}", "an earlier layer"},
            {"{type='gelu'}", "the text has 9 different tokens"}};
        for (const auto& fault : faults) {
            VERIFY_CONTAINS(refusal([&] { train(with(fault.first)); }), fault.second);
        }
    }

    void weights_come_as_nanogpt_saves_them() {
        Started first(verse_);
        const std::vector<NamedArray> own = first.trainer.weights();
        const auto loaded = [&](const std::vector<NamedArray>& arrays, const std::string& description = "") {
            write_safetensors(folder_ / "w.safetensors", arrays, description);
            return concatenated(Started(verse_ + Words{"model.initial_weights=" + (folder_ / "w.safetensors").string()})
                                    .trainer.weights());
        };
        std::vector<NamedArray> saved = own;
        saved.push_back({"transformer.h.0.attn.bias", {1, 1, 2, 2}, {1, 0, 1, 1}});
        saved.push_back({"lm_head.weight", own[0].shape, own[0].values});
        QVERIFY(same_bits(loaded(saved), concatenated(own)));
        QVERIFY(same_bits(loaded({saved.begin() + 1, saved.end()}), concatenated(own)));
        saved.back().values[0] += 1;
        VERIFY_CONTAINS(refusal([&] { loaded(saved); }), "the model ties the two");
        VERIFY_CONTAINS(refusal([&] { loaded(own, R"({"tokenizer": "characters", "characters": ["x"]})"); }),
                        "trained on other characters");
        VERIFY_CONTAINS(refusal([&] { loaded(own, R"({"tokenizer": "x", "layers": [{"body": [{"heads": 4}]}]})"); }),
                        "with 4 heads, but this model has 2");
    }

    void selection_and_tables_go_by_the_lowest_loss() {
        Store store(folder_ / "s.sqlite", Store::Open::or_create);
        run_into(store,
                 sweep_of(Words{verse_.front(), verse_.back(), "training.workers=2",
                                "training={rounds=60, evaluate_every=10}", "data.validation=0.1", "select.seeds=1"},
                          "'optimizer.learning_rate'=[1e-5, 0.01]"));
        const std::vector<RunRecord> runs = store.runs();
        QVERIFY(runs[0].annotation.tags.empty() && !runs[1].annotation.tags.empty());
        const Series losses = store.series(runs[1].id, "test_loss");
        const Comparison comparison(store, runs, {losses.at(30)});
        QCOMPARE(comparison.rows()[0].seconds_to_target.seeds, 0);
        QCOMPARE(comparison.rows()[1].seconds_to_target.mean, store.series(runs[1].id, "modelled_seconds").at(30));
        VERIFY_CONTAINS(join(comparison.verdicts(), " "),
                        "Lowest loss on validation data: " + comparison.rows()[1].label);
    }
};

QTEST_GUILESS_MAIN(LanguageTest)
#include "language_test.moc"
