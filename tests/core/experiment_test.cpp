
#include "core/runs/experiment/keys.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Experiment parse(const std::string& document, const Words& assignments = {}) {
    return parse_experiment(document, "e.toml", assignments);
}

Words labels_of(const Experiment& experiment) {
    Words labels;
    std::ranges::transform(experiment.setups, std::back_inserter(labels), &Setup::label);
    return labels;
}

constexpr const char* swept = R"(
seeds = [4, 5]
[optimizer]
momentum = 0.5
schedule = { kind = "step", rounds = [3], factor = 0.5 }
[[variant]]
name = "whole"
[[variant]]
name = "sparse"
compression = { compressor = "topk" }
optimizer = { momentum = 0.7, schedule = { factor = 0.25 } }
sweep = { "compression.k" = [0.1, 5] }
[sweep]
optimizer.learning_rate = [0.01, 1]
)";

}  // namespace

class ExperimentTest : public QObject {
    Q_OBJECT

private slots:
    void variants_sweeps_and_seeds_are_crossed() {
        const Experiment experiment = parse(swept);
        QCOMPARE(experiment.name, "e");
        QCOMPARE(experiment.seeds, std::vector<std::uint64_t>({4, 5}));
        QCOMPARE(labels_of(experiment),
                 Words({"whole, learning_rate = 0.01", "whole, learning_rate = 1.0",
                        "sparse, k = 0.1, learning_rate = 0.01", "sparse, k = 0.1, learning_rate = 1.0",
                        "sparse, k = 5, learning_rate = 0.01", "sparse, k = 5, learning_rate = 1.0"}));
        QVERIFY(experiment.notes.empty());
    }

    void set_wins_over_variants_which_win_over_the_base_key_by_key() {
        const Settings sparse = parse(swept).setups.back().settings;
        QCOMPARE(sparse.real("optimizer.momentum"), 0.7);
        QCOMPARE(sparse.real("optimizer.schedule.factor"), 0.25);
        QCOMPARE(sparse.text("optimizer.schedule.rounds"), "[3]");
        const Experiment forced =
            parse(swept, {"optimizer.momentum=0.9", "optimizer.learning_rate=3", "seeds=[7]", "name=other"});
        QCOMPARE(labels_of(forced), Words({"whole", "sparse, k = 0.1", "sparse, k = 5"}));
        QCOMPARE(forced.setups.back().settings.real("optimizer.momentum"), 0.9);
        QCOMPARE(forced.seeds.size(), 1);
        QCOMPARE(forced.name, "other");
        QVERIFY(!parse("training.epochs = 3", {"training.rounds=1"}).setups[0].settings.has("training.epochs"));
    }

    void a_sweep_leaves_alone_the_variants_that_it_cannot_change() {
        QCOMPARE(labels_of(parse("[[variant]]\nname='a'\n[[variant]]\nname='b'\ncompression.compressor='topk'\n[sweep]"
                                 "\n'compression.k'=[1, 2]")),
                 Words({"a", "b, k = 1", "b, k = 2"}));
    }

    void what_has_no_effect_is_noted() {
        VERIFY_CONTAINS(parse("compression.compressor='topk'\nsweep.compression.k=[0.1, 1]").notes.at(0), "Write 1.0");
        VERIFY_CONTAINS(parse("[compression]\ncompressor='topk'\nrank=4").notes.at(0),
                        "e.toml:3:1: compression.rank changes no run: it is an option of powersgd");
        VERIFY_CONTAINS(parse("optimizer={name='adam', momentum=0.9}").notes.at(0),
                        "optimizer.momentum changes no run");
        VERIFY_CONTAINS(parse("network={topology='ring', servers=2}").notes.at(0), "only with a parameter server");
        VERIFY_CONTAINS(parse("[[variant]]\nname='a'\n[[variant]]\nname='b'").notes.at(0),
                        R"("b" repeats the settings of "a")");
        VERIFY_CONTAINS(parse("[[variant]]\ntraining.rounds=1\n[sweep]\ntraining.rounds=[2]").notes.at(0),
                        "the sweep replaces it");
    }

    void files_are_read_as_people_save_them() {
        const auto read = [](const std::string& document) {
            return parse(document).setups[0].settings.nested().toml();
        };
        const std::string clean = read("[compression]\ncompressor = 'topk'\n[network]\nbandwidth = '2 Gbit/s'\n");
        QCOMPARE(read("\xEF\xBB\xBF\r\n[data]\r\n[sweep]\r\n[Compression]\r\n\tCOMPRESSOR='TopK'\r\n\r\n[network]"
                      "\r\nbandwidth='2000Mbps'"),
                 clean);
    }

    void file_names_are_relative_to_the_experiment() {
        QCOMPARE(parse_experiment("model.initial_weights = '../w.safetensors'", "/a/b/e.toml")
                     .setups[0]
                     .settings.text("model.initial_weights"),
                 "/a/w.safetensors");
    }

    void an_exported_run_resolves_to_itself() {
        const Settings settings =
            parse(swept, {"model.layers=[{type='residual', body=[{type='dropout'}]}]", "training.epochs=0.5"})
                .setups.back()
                .settings;
        const Experiment again = parse(single_run_toml("a \"b\"\n\\", "c", 9, settings));
        QCOMPARE(again.name, "a \"b\"\n\\");
        QCOMPARE(again.setups[0].settings.nested().toml(), settings.nested().toml());
        QVERIFY(again.notes.empty());
    }

    void mistakes_are_refused_with_their_place_and_a_remedy() {
        const std::vector<std::pair<std::string, std::string>> cases{
            {"\n[optimizer]\nlerning_rate = 1",
             "e.toml:3:1: optimizer.lerning_rate is not a setting. Did you mean optimizer.learning_rate?"},
            {"[training]\nlearning_rate = 1", "Did you mean optimizer.learning_rate?"},
            {"[optimizer]\nlr = 1", "Did you mean optimizer.learning_rate?"},
            {"[optimiser]\nmomentum = 1", "Did you mean optimizer.momentum?"},
            {"[[variants]]\nname = 'a'", "Did you mean variant?"},
            {"[variant]\nname = 'a'", "[[variant]]"},
            {"[trainig]", "Did you mean training?"},
            {"optimizer.learning_rate = {}", "must be a number"},
            {"[sweep]\ntraining.rounds = [1]\ntraining.epochs = [1]",
             "both training.rounds and training.epochs are swept"},
            {"[training]\nseeds = [1]", "above the first table"},
            {"model = 'mlp'", "must be a table. Did you mean the key model.name?"},
            {"compression.name = 'topk'", "Did you mean compression.compressor?"},
            {"compression.compressor = 'QSGD'", R"(Did you mean "dithering" with norm = "l2"?)"},
            {"compression.k = [0.1, 0.2]", "under [sweep]"},
            {"compression.compressor = 'top-k'", R"(Did you mean "topk"?)"},
            {"training.workers = '8'", "Leave out the quotes."},
            {"training.workers = 2.5", "must be a whole number from 1 to 65536"},
            {"optimizer.momentum = 1", "at least 0 and below 1"},
            {"optimizer.learning_rate = nan", "above 0"},
            {"optimizer.learning_rate = 0,5", "e.toml:1:28: this is not valid TOML"},
            {"name = 'caf\xE9'", "not UTF-8"},
            {"network.bandwidth = 100", "a rate with its unit"},
            {"compression.k = 1.5", "a fraction above 0 and at most 1"},
            {"seeds = [1, 1]", "seed 1 is listed twice"},
            {"seeds = []", "seeds is empty"},
            {"", "holds no settings"},
            {"training.rounds = 1\ntraining.ROUNDS = 2", "given twice"},
            {"training = { rounds = 1, epochs = 1 }", "Keep one of them"},
            {"model = { name = 'mlp', layers = [] }", "Keep one of them"},
            {"model.name = 'quadratic'\ntraining.epochs = 1", "no data to pass over"},
            {"optimizer.schedule.kind = 'step'", "which needs optimizer.schedule.rounds"},
            {"optimizer = { name = 'adam', momentum_at = 'worker' }", "adam has no momentum that workers could apply"},
            {"optimizer = { name = 'adagrad', weight_decay = 1, weight_decay_mode = 'momentum' }",
             "needs the momentum of"},
            {"compression = { compressor = 'topk', error_feedback = 'ef21', two_way = true }", "EF21 needs"},
            {"compression = { compressor = 'topk', two_way = true }\n[[variant]]\nname = 'r'\nnetwork.topology = "
             "'ring'",
             R"((In variant "r".))"},
            {"[[variant]]\nname = 'a'\n[[variant]]\nname = 'a'", "e.toml:4:1: two variants are named"},
            {"[sweep]\n'training.rounds' = 5", "must be a list"},
            {"[sweep]\n'training.rounds' = [1,\n  'x']", "e.toml:3:3: training.rounds is \"x\""},
            {"a = " + std::string(40, '[') + std::string(40, ']'), "nested more than 32 deep"}};
        for (const auto& bad : cases) {
            VERIFY_CONTAINS(refusal([&] { parse(bad.first); }), bad.second);
        }
        VERIFY_CONTAINS(refusal([] { experiment_of({"training.round=1"}); }),
                        "--set training.round=1: training.round is not a setting");
        VERIFY_CONTAINS(refusal([] { Rig({"compression={compressor='powersgd', granularity='model'}"}, {9, 9}, 1); }),
                        "factors matrices");
        VERIFY_CONTAINS(
            refusal([] { Rig({"compression={compressor='dithering', spacing='natural', levels=32}"}, {9}, 1); }),
            "at most 31");
    }

    void a_huge_sweep_is_refused_before_it_is_expanded() {
        std::string document = "[sweep]\n";
        for (const char* key :
             {"training.rounds", "training.workers", "training.batch_size", "network.servers", "compression.k"}) {
            document += std::string(key) + " = [1, 2, 3, 4, 5, 6, 7]\n";
        }
        VERIFY_CONTAINS(refusal([&] { parse(document); }), "more than 10000 runs");
    }

    void bundled_experiments_are_valid_and_state_their_question() {
        std::size_t count = 0;
        for (const auto& file : std::filesystem::directory_iterator(GRADWIRE_SOURCE_DIR "/experiments")) {
            const Experiment experiment = load_experiment(file);
            QCOMPARE(experiment.name, file.path().stem().string());
            QVERIFY(experiment.notes.empty() && !make_plan(experiment, *make_cpu_backend(1)).runs.empty());
            VERIFY_CONTAINS(read_file(file).substr(0, read_file(file).find("name =")), "?");
            ++count;
        }
        QVERIFY(count >= 2);
    }
};

QTEST_GUILESS_MAIN(ExperimentTest)
#include "experiment_test.moc"
