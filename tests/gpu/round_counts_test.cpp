#include "tests/gpu/round_counts.h"

#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

const Words mlp{"model={name='mlp', hidden=[4]}", "training.batch_size=2"};
const Words gpt{"model={name='gpt', depth=2, heads=2, width=8, context=6}", "data.test_tokens=60",
                "training.batch_size=2"};
const Words unequal_clients{"training.mode=federated", "data.partition=dirichlet"};
const std::string feedback = "compression={compressor='topk', error_feedback='vanilla'}";
const std::string dithering = "compression.compressor=dithering";

}  // namespace

/// What steady rounds ask of a card, counted on the stand-in. $PRINT_COUNTS shows the counts.
class RoundCountsTest : public QObject {
    Q_OBJECT

    SyntheticData data_{480, 10};
    Folder folder_;
    Words table_{two_class_table(folder_, 600, 5), "model.hidden=[6]", "training.batch_size=2"};
    Words one_step_ = table_ + Words{"training.mode=federated", "federated.local_steps=1"};

private slots:
    static void a_round_of_any_model_is_one_graph_and_nothing_else() {
        for (const auto& [model, kernels] :
             std::vector<std::pair<Words, std::size_t>>{{mlp, 57},
                                                        {{"model.name=lenet"}, 114},
                                                        {{"data.augment=['crop', 'flip']", "model.name=resnet20"}, 817},
                                                        {gpt + Words{"optimizer={name='adamw', clip_norm=1}"}, 179},
                                                        {{"model={name='quadratic', noise=0.1}"}, 57}}) {
            VERIFY_NO_COMPLAINT(excesses(Words{"training.batch_size=2"} + model, {.kernels = kernels}));
        }
    }

    static void so_is_one_with_any_codec_or_mask() {
        std::vector<Words> runs{{"compression={compressor='topk', error_feedback='ef21'}"},
                                {"compression={compressor='onebit', error_feedback='vanilla', two_way=true}"},
                                {"compression={compressor='randomk', shared_seed=false}"},
                                {"compression={compressor='topk', values.compressor='int'}"},
                                {"aggregation={scheme='matrix-mask', matrix_size=10}"},
                                {"network={workers_per_node=2, intra_compressor='fp16'}"}};
        for (const auto& [name, method] : methods_of(compressors)) {
            runs.push_back({"compression.compressor=" + name});
        }
        VERIFY_NO_COMPLAINT(excesses_of_each(mlp, runs));
    }

    /// SparseLoCo is on a ring, because a server relays the packets of few workers and answers many with their mean.
    void so_is_one_of_any_named_method() {
        VERIFY_NO_COMPLAINT(excesses_of_each(
            gpt, {{"method={name='diloco', sync_every=2}"},
                  {"method={name='diloco', sync_every=2, fragments=2}"},
                  {"optimizer.name=muon", "network.topology=ring", "method={name='sparseloco', sync_every=2}"},
                  {"optimizer.name=sign", "method={name='local-sgd', sync_every=2}"},
                  {"method.name=demo"}}));
        const std::string some = "compression={compressor='randomk', k=0.3}";
        VERIFY_NO_COMPLAINT(excesses_of_each(table_, {{"method={name='dgc', k=0.1, warmup_epochs=0}"},
                                                      {"method={name='onebit-adam', freeze_after=2}"},
                                                      {some, "method.name=diana"},
                                                      {some, "method={name='marina', probability=0.5}"},
                                                      {"method={name='gossip', graph='torus'}"},
                                                      {"method={name='gossip', graph='complete'}"},
                                                      {some, "method={name='choco', graph='exponential'}"},
                                                      {"attack={kind='little-is-enough', workers=2}"}}));
        VERIFY_NO_COMPLAINT(excesses({table_.front(), "training.batch_size=2", "model.name=convex"}));
    }

    /// The downloads and the server's part are a graph each, and so is each local step.
    static void federated_rounds_launch_no_more_for_more_clients() {
        const Words two_steps = Words{"model={name='mlp', hidden=[4]}", "training={mode='federated', batch_size=2}",
                                      "federated.local_steps=2"};
        VERIFY_NO_COMPLAINT(excesses_of_each(two_steps,
                                             {{"federated.algorithm=fedavg"},
                                              {"optimizer.name=adam", "federated.algorithm=fedprox"},
                                              {"federated.algorithm=fedadam"},
                                              {"aggregation={scheme='matrix-mask', matrix_size=10}"},
                                              {"network.workers_per_node=2"}},
                                             {.graphs = 4}));
        // Here the clients, or the weights of their rows, change from round to round.
        VERIFY_NO_COMPLAINT(
            excesses_of_each(two_steps,
                             {{feedback, "federated.algorithm=scaffold"},
                              {"compression={compressor='onebit', error_feedback='vanilla', two_way=true}"},
                              {"compression.compressor=powersgd"},
                              {feedback, "federated.clients_per_round=4"},
                              {"federated={algorithm='fedbuff', concurrency=5, buffer=3}"}},
                             {.graphs = 4, .uploads = 2, .bytes_up = 150}));
    }

    static void clients_with_unequal_batches_take_a_step_together() {
        VERIFY_NO_COMPLAINT(excesses_of_each(unequal_clients + Words{"model={name='mlp', hidden=[4]}"},
                                             {{"training.batch_size=200", "federated.local_epochs=1"},
                                              {"training.batch_size=full", "federated.algorithm=fedsgd"}},
                                             {.graphs = 3}));
    }

    void a_round_under_a_robust_rule_is_one_graph_and_nothing_else() {
        VERIFY_NO_COMPLAINT(excesses_of_each(table_, {{"aggregation.rule=trimmed-mean"},
                                                      {feedback, "aggregation.rule=median"},
                                                      {"aggregation={rule='centered-clipping', radius=0.01}"},
                                                      {"aggregation.rule=geometric-median"},
                                                      {"aggregation.rule=krum"},
                                                      {"aggregation={rule='multi-krum', mix_neighbours=true}"}}));
    }

    void federated_rounds_wait_neither_for_norms_nor_for_lengths() {
        VERIFY_NO_COMPLAINT(excesses_of_each(one_step_,
                                             {{"data.standardize=false", "privacy={clip=0.01, noise=0.5}"},
                                              {"aggregation.rule=krum"},
                                              {dithering},
                                              {dithering, "compression.two_way=true"}},
                                             {.graphs = 3}));
    }

    /// A sum of 8 bytes comes back for each client, and two more.
    void where_lengths_decide_who_reports_they_take_one_wait() {
        const Words both_ways = one_step_ + Words{dithering, "compression.two_way=true"};
        VERIFY_NO_COMPLAINT(
            excesses(both_ways + Words{"federated.deadline='1 s'"}, {.graphs = 4, .waits = 1, .bytes_down = 10}));
        VERIFY_NO_COMPLAINT(excesses(both_ways + Words{"federated={algorithm='fedbuff', concurrency=5, buffer=3}"},
                                     {.graphs = 3, .waits = 1, .uploads = 2, .bytes_up = 12, .bytes_down = 4}));
    }

    /// Against rounds that are each evaluated. The longest run has more rounds than lengths are held for.
    void rounds_that_are_counted_later_give_the_same_accounts() {
        const auto backend = load_backend(GRADWIRE_STAND_INS "/faithful.so");
        const Words run = one_step_ + Words{"model.hidden=[2]", "training={workers=4, rounds=8}", dithering};
        const std::string two_way = "compression.two_way=true";
        for (const Words& words :
             {Words{two_way, "federated={clients_per_round=2, dropout=0.3, catch_up='cheaper'}"},
              Words{two_way, "optimizer.name=adam", "federated.algorithm=fedadam", "compression.start_round=3"},
              Words{two_way, "federated={algorithm='fedbuff', concurrency=3, buffer=2}"},
              Words{two_way, "federated.deadline='1 s'"},
              Words{"training={workers=1, rounds=260}", "compression.granularity=model"}}) {
            const Trained each = train(run + words + Words{"training.evaluate_every=1"}, *backend);
            const Trained once = train(run + words + Words{"training.evaluate_every=1000"}, *backend);
            QCOMPARE(once.weights, each.weights);
            for (const char* name : {"bytes_up", "bytes_down", "modelled_seconds", "epoch", "empty_rounds"}) {
                QCOMPARE(once.last(name), each.last(name));
            }
        }
    }

    void a_checkpoint_has_the_rounds_that_were_not_yet_counted() {
        const auto backend = load_backend(GRADWIRE_STAND_INS "/faithful.so");
        const Experiment experiment =
            experiment_of(one_step_ + Words{"training={workers=3, rounds=6, evaluate_every=6}", dithering,
                                            "compression.two_way=true"});
        const auto run_until = [&](const char* name, std::size_t rounds) {
            Store store(folder_ / name, Store::Open::or_create);
            Recorder recorder;
            recorder.watch = [&](const Progress& /*progress*/) { recorder.stop = recorder.rounds >= rounds; };
            Plan plan = make_plan(experiment, *backend);
            run_plan(plan, store, *backend, {}, recorder, recorder.stop);
            return results_of(store, 1);
        };
        VERIFY_CONTAINS(run_until("stopped", 3), "interrupted");
        QCOMPARE(run_until("stopped", SIZE_MAX), run_until("whole", SIZE_MAX));
    }

    /// The lists have some numbers of 4 bytes for each touch of a row, or each edge.
    void an_embedding_round_is_one_graph_and_one_copy_of_its_lists() {
        const std::vector<Words> runs = small_embedding_runs(folder_);
        constexpr std::size_t batch = 4;
        const std::array<std::size_t, 5> numbers_per_example{200, 200, 72, 56, 17};
        for (std::size_t run = 0; run < runs.size(); ++run) {
            const Budget lists{.uploads = 1, .bytes_up = 4 * batch * numbers_per_example.at(run), .kernels = 66};
            VERIFY_NO_COMPLAINT(excesses_of_each(runs[run],
                                                 {{"embedding={exchange='all-to-all', values='int8'}"},
                                                  {"embedding={exchange='shared-memory', placement='device'}"},
                                                  {"embedding.exchange=all-reduce"},
                                                  {"optimizer.name=adam"}},
                                                 lists));
        }
    }

    static void an_evaluation_waits_no_more_for_more_workers() {
        const auto evaluation = [](std::size_t workers) {
            const auto backend = load_backend(GRADWIRE_STAND_INS "/faithful.so");
            Inputs inputs;
            RunMemory memory(*backend);
            Trainer trainer(
                settings_of(mlp + Words{feedback, fmt::format("training={{workers={}, rounds=1}}", workers)}), 1,
                inputs, memory);
            trainer.start();
            trainer.advance();
            controls() = {};
            return trainer.evaluate(false) ? controls() : Controls{};
        };
        const Controls of_few = evaluation(few);
        const Controls of_many = evaluation(many);
        constexpr std::size_t per_worker = 4 * sizeof(double);  // Its loss, right answers, residual and overflows.
        QVERIFY(of_few.waits > 0 && of_few.downloaded_bytes < 200 + (few * per_worker));
        QCOMPARE(of_many.waits, of_few.waits);
        QCOMPARE(of_many.commands, of_few.commands);
        QCOMPARE(of_many.downloaded_bytes - of_few.downloaded_bytes, (many - few) * per_worker);
    }
};

QTEST_GUILESS_MAIN(RoundCountsTest)
#include "round_counts_test.moc"
