#include "core/base/support/text.h"
#include "core/round/training/trainer.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::size_t many_workers = 270;
/// So many threads hold every worker at once.
constexpr std::size_t many_threads = 17;

struct Need {
    std::size_t all;
    std::size_t state;
};

Need need_of(const Words& words, std::size_t threads) {
    const auto backend = make_cpu_backend(threads);
    Inputs inputs;
    RunMemory memory(*backend, RunMemory::Mode::count_only);
    const Trainer trainer(settings_of(words), 1, inputs, memory);
    return {memory.bytes(), sum_of(memory.states(), &RunMemory::State::bytes)};
}

Words crowd() {
    return {"model.layers=[{type='avg-pool', size=4}, {type='flatten'}, {type='linear', units=10}]",
            "training={batch_size=1, rounds=3, evaluate_every=2}", "training.workers=" + std::to_string(many_workers)};
}

}  // namespace

class WavesTest : public QObject {
    Q_OBJECT

    SyntheticData data_{2700, 20};

    static void compare_with_all_at_once(const Words& words) {
        Trained in_waves = train(crowd() + words, *make_cpu_backend(2));
        Trained at_once = train(crowd() + words, *make_cpu_backend(many_threads));
        for (Trained* run : {&in_waves, &at_once}) {
            std::ranges::for_each(run->metrics, [](auto& entry) { entry.second.erase("wall_seconds"); });
        }
        QVERIFY2(same_bits(in_waves.weights, at_once.weights), join(words, " ").c_str());
        QVERIFY2(in_waves.metrics == at_once.metrics, join(words, " ").c_str());
    }

private slots:
    void few_threads_hold_few_packets_and_many_hold_all() {
        const auto per_worker = [](std::size_t threads) {
            const Words fewer{"training.workers=" + std::to_string(many_workers - 10), "model.name=logistic",
                              "training.batch_size=1"};
            const Words more{"training.workers=" + std::to_string(many_workers), "model.name=logistic",
                             "training.batch_size=1"};
            return static_cast<double>(need_of(more, threads).all - need_of(fewer, threads).all) / 10 / (4 * 7850);
        };
        QVERIFY(per_worker(2) < 0.05);
        VERIFY_NEAR(per_worker(many_threads), 2, 0.05);  // Its update, and its packet.
    }

    void every_codec_sums_to_the_same_bits_in_waves() {
        for (const auto& [name, method] : methods_of(compressors)) {
            const Words codec{"compression={two_way=true, error_feedback='vanilla'}", "compression.compressor=" + name};
            compare_with_all_at_once(codec);
            compare_with_all_at_once(codec + Words{"training.mode=federated", "data.partition=quantity"});
        }
    }

    void every_kind_of_round_does() {
        const Words federated{"training.mode=federated", "compression.compressor=dithering"};
        for (const Words& words : std::vector<Words>{
                 {"network.topology=ring", "compression={compressor='fp16', start_round=2}"},
                 {"compression={compressor='topk', k=0.2, error_feedback='ef21'}"},
                 {"compression={compressor='topk', k=0.5, tile=4, transform='dct'}"},
                 {"compression={compressor='randomk', k=0.5}"},
                 {"method={name='diloco', sync_every=2}", "compression.compressor=bf16"},
                 {"method.name=diana", "compression.compressor=dithering"},
                 {"method.name=marina", "compression.compressor=randomk"},
                 {"aggregation.rule=median"},
                 {"network.workers_per_node=2"},
                 federated + Words{"federated.dropout=0.2"},
                 {"training.mode=federated", "privacy={clip=0.01, noise=0.5}"},
                 federated + Words{"privacy={clip=0.01, noise=0.5}", "federated={dropout=0.2, clients_per_round=240}"},
                 {"training.mode=federated", "privacy={clip=0.01, noise=0.5}",
                  "compression={compressor='topk', k=0.2, error_feedback='ef21', start_round=2}"},
                 federated + Words{"federated.algorithm=scaffold"},
                 federated + Words{"federated.algorithm=fedsgd"},
                 federated + Words{"federated.algorithm=fedbuff", "federated={concurrency=80, buffer=60}"}}) {
            compare_with_all_at_once(words);
        }
    }

    void a_large_model_has_few_workers_in_progress_to_the_same_bits() {
        const Words large{"model={name='mlp', hidden=[12600]}", "training={workers=7, batch_size=2, rounds=2}",
                          "compression={compressor='topk', error_feedback='vanilla'}", "training.mode=federated",
                          "federated.local_steps=1"};
        QCOMPARE(need_of(large, 7).all, need_of(large, 4).all);
        QVERIFY(same_bits(train(large, *make_cpu_backend(7)).weights, train(large, *make_cpu_backend(2)).weights));
    }

    void only_a_model_that_mostly_convolves_has_a_worker_on_each_thread() {
        const Words workers{"training={workers=7, batch_size=2}"};
        const Words vgg = workers + Words{"model.name=vgg11"};
        const Words dense = workers + Words{
                                          "model.layers=[{type='conv', channels=4, kernel=5}, {type='flatten'}, "
                                          "{type='linear', units=4400}, {type='linear', units=10}]"};
        QVERIFY(need_of(vgg, 7).all > need_of(vgg, 4).all);
        QCOMPARE(need_of(dense, 7).all, need_of(dense, 4).all);
    }

    void a_hundred_large_workers_need_their_state_and_a_gibibyte() {
        const Words large{"model={name='mlp', hidden=[12600]}", "training={workers=100, batch_size=8}"};
        const Words feedback{"compression={error_feedback='vanilla', two_way=true}"};
        std::vector<Words> methods{{},
                                   {"training.mode=federated"},
                                   {"training.mode=federated", "privacy={clip=1, noise=1}"},
                                   {"method.name=diloco"},
                                   {"method={name='diloco', fragments=2}"},
                                   {"method.name=demo"}};
        for (const std::string name : {"fp16", "int", "onebit", "topk", "randomk", "dithering", "powersgd"}) {
            methods.push_back(feedback + Words{"compression.compressor=" + name});
        }
        for (const Words& method : methods) {
            const Need need = need_of(large + method, 64);
            QVERIFY2(need.all - need.state < std::size_t{1} << 30U,
                     (join(method, " ") + ": " + bytes_text(static_cast<double>(need.all - need.state))).c_str());
        }
    }
};

QTEST_GUILESS_MAIN(WavesTest)
#include "waves_test.moc"
