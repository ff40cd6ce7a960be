#include <fmt/core.h>

#include "core/base/support/hash.h"
#include "core/base/support/text.h"
#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

std::vector<Words> pinned_runs() {
    const std::vector<Words> modes{
        {"optimizer={momentum=0.5, momentum_at='worker', weight_decay=0.01}"},
        {"optimizer.name=adam", "network={topology='ring', workers_per_node=2}", "compression.start_round=2"},
        {"training.mode=federated", "federated={clients_per_round=3, dropout=0.2}", "optimizer.momentum=0.5"},
        {"training.mode=federated", "federated={algorithm='scaffold', clients_per_round=3}"},
        {"training.mode=federated", "federated.algorithm=fedsgd", "compression.start_round=2"}};
    std::vector<Words> runs;
    for (const Words& mode : modes) {
        const Words base = mode + Words{"model.hidden=[6]"};
        const bool has_server = mode.front() != "optimizer.name=adam";
        for (const char* codec : {"compressor='fp16'", "compressor='onebit'", "compressor='topk', k=0.2",
                                  "compressor='randomk', k=0.2", "compressor='dithering'", "compressor='powersgd'",
                                  "compressor='topk', k=2, tile=4, indices='packed', values.compressor='int'"}) {
            for (const std::string feedback : {"none", "vanilla", "ef21"}) {
                runs.push_back(base + Words{fmt::format("compression={{{}, error_feedback='{}'}}", codec, feedback)});
                if (has_server && feedback != "ef21") {
                    runs.push_back(runs.back() + Words{"compression.two_way=true"});
                }
            }
        }
        runs.push_back(base);
        if (has_server) {
            runs.push_back(base + Words{"aggregation={scheme='secure', threshold=2}", "federated.dropout=0"});
            runs.push_back(base + Words{"aggregation={scheme='matrix-mask', matrix_size=4}"});
        }
    }
    for (const char* optimizer : {"sgd", "sparse-adam", "adagrad"}) {
        for (const char* exchange : {"all-to-all", "all-reduce"}) {
            runs.push_back({"model={name='factorization', dimension=4}", "data={users=9, items=7, ratings=80}",
                            fmt::format("optimizer.name={}", optimizer),
                            fmt::format("embedding.exchange={}", exchange)});
        }
    }
    return runs;
}

Dataset small_table() {
    Dataset data{.extent = {1, 1, 8}, .train_count = 24, .features = Floats(std::size_t{28} * 8)};
    const RandomStream random{.seed = 3};
    for (std::size_t i = 0; i < data.features.size(); ++i) {
        data.features[i] = random.uniform(i);
    }
    Words labels;
    for (int example = 0; example < 28; ++example) {
        labels.push_back(std::to_string(example % 4));
    }
    label_examples(data, labels, {});
    return data;
}

/// The bytes, and digests of the weights, of all metrics and of the checkpoint.
std::string outcome_of(const Words& words) {
    const auto backend = make_reference_backend();
    RunMemory memory(*backend);
    Inputs inputs;
    inputs.provide("fashion-mnist", small_table());
    Trainer trainer(
        settings_of(Words{"training={workers=4, batch_size=3, rounds=4}", "optimizer.learning_rate=0.05"} + words), 1,
        inputs, memory);
    trainer.start();
    for (std::size_t round = 0; round < trainer.rounds(); ++round) {
        trainer.advance();
    }
    Metrics metrics = trainer.evaluate(false).value_or(Metrics{});
    std::erase_if(metrics, [](const auto& metric) {  // The share is a quotient of two pinned metrics.
        return metric.first == "wall_seconds" || metric.first == "modelled_compute_share" ||
               metric.first.starts_with("memory_");
    });
    std::string measured;
    for (const auto& [name, value] : metrics) {
        measured += fmt::format("{}={:.9g} ", name, value);
    }
    std::map<std::string, std::string> states;
    for (const RunMemory::State& state : memory.states()) {
        states[state.name] = fingerprint({state.data, state.bytes});
    }
    std::string checkpoint;
    for (const auto& [name, digest] : states) {
        checkpoint += name + digest;
    }
    const Floats weights = concatenated(trainer.weights());
    return fmt::format("{} {:.8} {:.8} {:.8}", metrics.at("bytes_total"),
                       fingerprint(std::as_bytes(std::span(weights))), fingerprint(measured), fingerprint(checkpoint));
}

}  // namespace

/// Stored runs continue only as long as every mode, codec and feedback keeps its bits. Other tests show that those are
/// right. GRADWIRE_PIN=1 writes the file anew, which only a further case may need.
class PinnedTest : public QObject {
    Q_OBJECT

private slots:
    static void every_combination_keeps_its_bytes_weights_metrics_and_checkpoint() {
        const Path file = Path(GRADWIRE_SOURCE_DIR) / "tests/stores/pinned.txt";
        const std::vector<Words> runs = pinned_runs();
        std::string all;
        for (const Words& words : runs) {
            all += outcome_of(words) + '\n';
        }
        if (qEnvironmentVariableIsSet("GRADWIRE_PIN")) {
            write_file(file, all);
        }
        const QStringList found = QString::fromStdString(all).split('\n');
        const QStringList pinned = QString::fromStdString(read_file(file)).split('\n');
        QCOMPARE(found.size(), pinned.size());
        for (qsizetype line = 0; line + 1 < found.size(); ++line) {
            const QString run = QString::fromStdString(join(runs[static_cast<std::size_t>(line)], " ")) + ": ";
            QCOMPARE(run + found[line], run + pinned[line]);
        }
    }
};

QTEST_GUILESS_MAIN(PinnedTest)
#include "pinned_test.moc"
