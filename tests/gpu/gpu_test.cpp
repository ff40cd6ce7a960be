#include <fmt/core.h>

#include <QProcess>
#include <set>

#include "core/analysis/doctor/doctor.h"
#include "core/backend/checks/checks.h"
#include "core/backend/choice.h"
#include "core/backend/module.h"
#include "core/base/support/text.h"
#include "core/round/training/trainer.h"
#include "tests/stand_in/controls.h"
#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;
using stand_in::controls;

namespace {

/// The CUDA backend's source on the host. $MUTANT names a version with a deliberate mistake.
std::unique_ptr<Backend> emulated() {
    return load_backend(GRADWIRE_STAND_INS "/" + qEnvironmentVariable("MUTANT", "faithful").toStdString() + ".so");
}

/// Of the checks whose operation starts with `operation`; empty if all pass.
std::string failures(const std::vector<checks::Check>& all, Backend& backend, const std::string& operation = "") {
    std::string found;
    std::size_t ran = 0;
    for (const checks::Check& check : all) {
        if (check.operation.starts_with(operation)) {
            const std::string failure = run_check(check, {&backend}).front();
            found += failure.empty() ? "" : check.name() + ": " + failure + '\n';
            ++ran;
        }
    }
    return ran == 0 ? "there is no such check" : found;
}

std::string failure_of(const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "no error";
}

const Words small_mlp{"model={name='mlp', hidden=[16]}", "training={workers=3, batch_size=4, rounds=12}",
                      "optimizer={learning_rate=0.02, momentum=0.9}"};

const Words small_gpt{"model={name='gpt', depth=1, heads=2, width=8, context=6, bias=true}", "data.test_tokens=60",
                      "training={workers=2, batch_size=2, rounds=5}", "optimizer={epsilon=0.01, clip_norm=0.5}"};

const Words every_layer{
    "model.layers=[{type='pad', size=1}, {type='conv', channels=4, kernel=3, stride=2}, {type='batch-norm'}, "
    "{type='relu'}, {type='max-pool'}, {type='conv', channels=6, kernel=3, padding=1}, "
    "{type='group-norm', groups=2}, {type='flatten'}, {type='dropout'}, {type='linear', units=10}]",
    "data.augment=['crop', 'flip']", "training={workers=3, batch_size=4, rounds=6}", "optimizer.learning_rate=0.02"};

}  // namespace

class GpuTest : public QObject {
    Q_OBJECT

    SyntheticData data_{50, 30};

private slots:
    static void cleanup() {
        QCOMPARE(stand_in::allocated_bytes() + stand_in::pinned_bytes(), 0);
        stand_in::reset();
    }

    void a_real_card_agrees_with_the_reference() {
        try {
            const auto card = make_cuda_backend();
            VERIFY_NO_COMPLAINT(failures(operation_checks(checks::Depth::full), *card) +
                                failures(round_checks(), *card));
        } catch (const BackendUnavailable& missing) {
            QSKIP(missing.what());
        }
    }

    void operations_agree_with_the_reference() {
        const std::string only = qEnvironmentVariable("OPERATION").toStdString();
        const checks::Depth depth = only.empty() ? checks::Depth::full : checks::Depth::quick;
        VERIFY_NO_COMPLAINT(failures(operation_checks(depth), *emulated(), only));
    }

    void rounds_agree_with_the_reference() { VERIFY_NO_COMPLAINT(failures(round_checks(), *emulated())); }

    void a_download_is_complete_on_return() {
        Floats back(3);
        const auto backend = emulated();
        RunMemory memory(*backend);
        const Batch values = memory.scratch(1, back.size());
        backend->vectors().fill(values, 7);
        backend->download_bytes(reinterpret_cast<std::byte*>(values.data), std::as_writable_bytes(std::span(back)));
        QCOMPARE(back, Floats(3, 7));
    }

    void deliberate_mistakes_turn_tests_red() {
        const std::vector<std::array<QString, 3>> cases{
            {"swapped_transpose", "operations_agree_with_the_reference", "gemm"},
            {"removed_barrier", "operations_agree_with_the_reference", "top-k"},
            {"removed_wait", "a_download_is_complete_on_return"},
            {"removed_event_wait", "a_staged_row_touched_in_successive_rounds_equals_the_devices"},
            {"stale_graph", "rounds_agree_with_the_reference"}};
        for (const auto& [mutant, test, operation] : cases) {
            QProcess process;
            process.start(
                "env", {"MUTANT=" + mutant, "OPERATION=" + operation, QCoreApplication::applicationFilePath(), test});
            QVERIFY(process.waitForFinished(-1));
            const std::string output = process.readAllStandardOutput().toStdString();
            if (operation != "top-k" || process.exitStatus() != QProcess::CrashExit) {  // Unwritten indices may crash.
                VERIFY_CONTAINS(output, "FAIL!  : GpuTest::" + test.toStdString());
            }
            QVERIFY2(output.find("cannot be used") == std::string::npos, output.c_str());
        }
    }

    void training_follows_the_reference() {
        for (const Words& words :
             {small_mlp, small_mlp + Words{"training.batch_size=full"}, every_layer,
              Words{"model={name='quadratic', noise=0.1}", "training.rounds=9"},
              small_gpt + Words{"method={name='diloco', sync_every=4, fragments=2, overlap=1}"},
              small_gpt + Words{"method={name='sparseloco', sync_every=2, k=512}", "optimizer.name=muon"}}) {
            const Trained expected = train(words, *make_reference_backend());
            const Trained trained = train(words, *emulated());
            QVERIFY(distance(trained.weights, expected.weights) < 1e-5 * norm(expected.weights));
            for (const auto& [name, value] : expected.metrics.rbegin()->second) {
                if (name != "wall_seconds") {
                    VERIFY_NEAR(trained.last(name), value, 1e-4 * value);
                }
            }
        }
    }

    void baselines_rules_and_privacy_follow_the_reference() {
        const Folder folder;
        const Words table{two_class_table(folder, 60, 5), "model.hidden=[6]",
                          "training={workers=6, batch_size=4, rounds=6}"};
        // Two classes have gradients of equal size, among which top-k would choose by rounding.
        const std::string some = "compression={compressor='randomk', k=0.3}";
        for (const Words& words : std::vector<Words>{
                 {"method={name='dgc', k=0.1, warmup_epochs=1}"},
                 {"method={name='onebit-adam', freeze_after=2}"},
                 {"method.name=diana", some},
                 {"method={name='marina', probability=0.3}", some},
                 {"method={name='gossip', graph='torus'}"},
                 {"method={name='gossip', graph='complete'}"},
                 {"method={name='choco', graph='exponential'}", some},
                 {"aggregation={rule='trimmed-mean', mix_neighbours=true}", "attack.kind=little-is-enough"},
                 {"aggregation.rule=multi-krum", "attack.kind=label-flip"},
                 {"aggregation.rule=geometric-median", "attack.kind=sign-flip", "training.mode=federated"},
                 {"aggregation={rule='centered-clipping', radius=0.1}"},
                 {"training.mode=federated", "privacy={clip=0.1, noise=0.5}", "federated.clients_per_round=3", some},
                 {"training.mode=federated", "federated={algorithm='fedbuff', concurrency=5, buffer=2}"},
                 {"model.name=convex"},
                 {"model.name=convex", "training.batch_size=full", "optimizer.learning_rate=theory"}}) {
            const Trained expected = train(table + words, *make_reference_backend());
            const Trained trained = train(table + words, *emulated());
            QVERIFY2(distance(trained.weights, expected.weights) < 1e-5 * norm(expected.weights),
                     words.front().c_str());
            for (const auto& [name, value] : expected.metrics.rbegin()->second) {
                VERIFY_NEAR(trained.last(name), value,
                            name == "wall_seconds" ? HUGE_VAL : (1e-3 * std::abs(value)) + 1e-9);
            }
        }
    }

    void federated_rounds_follow_the_reference() {
        const Words clients{"training={mode='federated', workers=6, batch_size=4, rounds=3}",
                            "data.partition=dirichlet", "federated={clients_per_round=4, dropout=0.2}"};
        for (const Words& words :
             {small_mlp + clients + Words{"aggregation={scheme='matrix-mask', matrix_size=10, precision='float64'}"},
              small_mlp + clients + Words{"aggregation={scheme='secure', threshold=2}"},
              small_mlp + Words{"aggregation={scheme='matrix-mask', matrix_size=10, refresh_every=5}"},
              clients + Words{"model={name='mlp', hidden=[16]}", "federated.local_epochs=2",
                              "optimizer={name='adam', epsilon=0.01}"},
              small_mlp + clients + Words{"federated.algorithm=fedsgd", "training.batch_size=full"},
              small_mlp + clients + Words{"network={workers_per_node=2, intra_compressor='fp16'}"},
              every_layer + clients + Words{"federated.algorithm=scaffold", "optimizer.momentum=0.5"},
              small_mlp + clients +
                  Words{"federated.algorithm=fedprox", "compression={compressor='powersgd', two_way=true}"},
              small_mlp + clients +
                  Words{"federated.algorithm=fedsgd", "compression={compressor='dithering', error_feedback='ef21'}"}}) {
            const Trained expected = train(words, *make_reference_backend());
            const Trained trained = train(words, *emulated());
            QVERIFY(distance(trained.weights, expected.weights) < 1e-3 * norm(expected.weights));
            VERIFY_NEAR(trained.last("bytes_total"), expected.last("bytes_total"), 100);
        }
    }

    /// The reference gives each size of batch a pass of its own, and leaves resting clients out.
    void padded_batches_and_batched_masks_follow_the_reference() {
        const Folder folder;
        std::string rows = "x,y\n";
        std::string text;
        for (int row = 0; row < 41; ++row) {
            rows += fmt::format("{},{}.5\n", row % 7, row);
            text += fmt::format("{} ", row * row);
        }
        const Words regression{
            fmt::format("data={{path='{}', task='regression'}}", folder.write("r.csv", rows).string()),
            "model.hidden=[4]"};
        const Words table{two_class_table(folder, 60, 5), "data.partition=dirichlet"};
        const Words mlp = table + Words{"model.hidden=[6, 5]"};
        const Words convex = table + Words{"model.name=convex"};
        const Words images = every_layer + Words{"data.partition=dirichlet"};
        const Words whole{"training={workers=5, batch_size='full', rounds=3}", "optimizer.learning_rate=0.02"};
        const Words clients{"training={mode='federated', workers=8, rounds=3}", "optimizer.learning_rate=0.02"};
        const Words epochs = clients + Words{"training.batch_size=3", "federated.local_epochs=2"};
        const Words steps = clients + Words{"training.batch_size=7", "federated={local_steps=3, clients_per_round=6}"};
        const Words scaffold = mlp + steps + Words{"federated.algorithm=scaffold"};
        const std::string machines = "network.workers_per_node=2";
        const std::vector<Words> runs{
            mlp + epochs + Words{"optimizer={name='adam', epsilon=0.01}"},
            mlp + epochs + Words{"optimizer={name='muon', epsilon=0.01}"},
            mlp + epochs + Words{"optimizer={name='adamw', epsilon=0.01}", "data.alpha=0.05", machines},
            mlp + steps + Words{"data.alpha=0.05", machines},
            images + epochs + Words{"optimizer.momentum=0.5", "training.rounds=1", machines},
            images + steps + Words{"training.rounds=1"},
            images + whole,
            regression + whole,
            regression + steps,
            small_gpt + steps +
                Words{fmt::format("data={{path='{}', test_tokens=20}}", folder.write("t.txt", text).string()),
                      "training.batch_size=full"},
            convex + whole + Words{"data.alpha=5"},
            convex + steps,
            convex + steps + Words{"training.batch_size=full", machines},
            clients + Words{"model={name='quadratic', noise=0.1}", "federated={local_steps=2, clients_per_round=3}"},
            scaffold + Words{"aggregation={scheme='matrix-mask', matrix_size=7}"},
            scaffold + Words{"aggregation={scheme='matrix-mask', matrix_size=7, precision='float64'}"},
            scaffold + Words{"aggregation={scheme='secure', threshold=2}"}};
        for (std::size_t run = 0; run < runs.size(); ++run) {
            const Trained expected = train(runs[run], *make_reference_backend());
            const Trained trained = train(runs[run], *emulated());
            const double error = distance(trained.weights, expected.weights) / norm(expected.weights);
            QVERIFY2(error < 1e-5, fmt::format("run {} is off by {}", run, error).c_str());
            VERIFY_NEAR(trained.last("train_loss"), expected.last("train_loss"), 1e-4 * expected.last("train_loss"));
        }
    }

    void a_staged_row_touched_in_successive_rounds_equals_the_devices() {
        const auto backend = emulated();
        const auto table_at = [&](const std::string& placement) {
            TableRig rig({"embedding.placement=" + placement}, 4, 2, *backend);
            for (const float gradient : {1.0F, -2.0F, 3.0F}) {
                rig.round({{1, 0, {gradient, 1}}});
            }
            return rig.everything();
        };
        QVERIFY(same_bits(table_at("host"), table_at("device")));
    }

    void tables_are_the_cpus_for_every_exchange_and_placement() {
        const auto backend = emulated();
        for (const char* state : {"optimizer.state_dtype=float32", "optimizer.state_dtype=float16"}) {
            const Floats expected = after_mixed_touches({state}, *make_cpu_backend(1));
            for (const char* exchange : {"embedding.partition=remainder", "embedding.partition=range",
                                         "embedding.exchange=shared-memory", "embedding.exchange=all-reduce"}) {
                for (const std::string placement : {"device", "pinned", "host"}) {
                    QVERIFY(
                        same_bits(after_mixed_touches({state, exchange, "embedding.placement=" + placement}, *backend),
                                  expected));
                }
            }
        }
    }

    void auto_pins_and_sends_all_to_all_and_pins_end_with_their_run() {
        const auto backend = emulated();
        TableRig({"embedding.placement=device"}, 10, 2, *backend).round({{0, 1, {1, 1}}});
        const std::size_t for_lists = stand_in::pinned_bytes();
        {
            TableRig rig({"embedding.placement=auto", "optimizer.name=sgd"}, 10, 2, *backend);
            rig.round({{0, 1, {1, 1}}});
            QCOMPARE(stand_in::pinned_bytes(), for_lists + 80);
            QCOMPARE(rig.metric("memory_pinned"), 80);
            QCOMPARE(rig.metric("bytes_to_device"), 2 * 8);
            QCOMPARE(rig.metric("bytes_total"), (3 * 16) + 4 + 8 + 16);
        }
        QCOMPARE(stand_in::pinned_bytes(), for_lists);
    }

    void embedding_models_follow_the_reference() {
        const Folder folder;
        for (const Words& run : small_embedding_runs(folder)) {
            const Words words =
                run + Words{"training.rounds=4", "optimizer.epsilon=0.01", "embedding.exchange=all-to-all"};
            const Trained expected = train(words, *make_reference_backend());
            const Trained trained = train(words + Words{"embedding.placement=host"}, *emulated());
            QVERIFY(distance(trained.weights, expected.weights) < 1e-5 * norm(expected.weights));
            for (const auto& [name, value] : expected.metrics.rbegin()->second) {
                if (name.starts_with("t") || name == "bytes_total") {
                    VERIFY_NEAR(trained.last(name), value, 1e-4 * value);
                }
            }
        }
    }

    void graphs_change_no_bit() {
        const Words words = every_layer + Words{"compression={compressor='randomk', start_round=3}",
                                                "training={rounds=12, evaluate_every=4}"};
        const Trained captured = train(words, *emulated());
        QVERIFY(std::exchange(controls().graph_launches, 0) > 0);
        qputenv("GRADWIRE_CUDA_GRAPHS", "0");
        const Trained launched = train(words, *emulated());
        qunsetenv("GRADWIRE_CUDA_GRAPHS");
        QCOMPARE(controls().graph_launches, 0);
        QVERIFY(same_bits(captured.weights, launched.weights));
    }

    void copies_in_a_round_keep_their_place_among_its_operations() {
        const auto backend = emulated();
        RunMemory memory(*backend);
        const Batch values = memory.scratch(2, 20'000);  // More than the first inbox holds.
        const Batch sum = memory.scratch(1, values.length);
        for (const float value : {1.0F, 2.0F, 2.0F, 0.0F, 3.0F, 4.0F}) {
            backend->run_round([&] {
                backend->vectors().fill(sum, 0);
                for (const float factor : {1.0F, 10.0F, 100.0F}) {
                    backend->upload(Floats(2 * values.length, factor * value), values);
                    backend->vectors().move_rows(values, std::vector<RowMove>{{0, 0}, {1, 0, 2}}, sum, true);
                    if (factor == 10) {
                        QCOMPARE(backend->download(sum), Floats(sum.length, 33 * value));
                    }
                }
            });
            QCOMPARE(backend->download(sum), Floats(sum.length, 333 * value));
        }
        QVERIFY(train(small_mlp + Words{"network.device=measured"}, *backend).last("modelled_compute_seconds") > 0);
    }

    void packets_cross_between_backends() {
        const std::array backends{emulated(), make_cpu_backend(1)};
        const Tensor tensor{"tensor", {9001}, 0};
        const Floats values = normal_values(tensor.length(), 1);
        for (const std::string name : {"fp16", "bf16", "onebit", "topk", "randomk", "dithering"}) {
            const Settings options = settings_of({"compression.compressor=" + name}).section("compression");
            // Decodes the given bytes or, without any, a packet of the backend's own, which it leaves in them.
            const auto pass = [&](Backend& backend, std::vector<std::byte>& wire) {
                RunMemory memory(backend);
                const Channel channel = std::move(make_channels(options, {tensor}, memory, 1).front());
                const Step step{backend, {}, {5, Purpose::codec, 3}, memory.scratch<std::uint64_t>(1, 1)};
                const Batch rows = memory.scratch(1, values.size());
                if (wire.empty()) {
                    backend.upload(values, rows);
                    channel.codec->encode(step, rows, channel.packets);
                    wire = backend.download(channel.packets.bytes);
                }
                backend.upload(wire, channel.packets.bytes);
                channel.codec->decode(step, channel.packets, Target::sum(rows));
                return backend.download(rows);
            };
            std::array<std::vector<std::byte>, 2> wires;
            for (const std::size_t from : {0U, 1U}) {
                const Floats at_home = pass(*backends.at(from), wires.at(from));
                QVERIFY(norm(at_home) > 0 && at_home == pass(*backends.at(1 - from), wires.at(from)));
            }
            QVERIFY2(wires[0] == wires[1] || name == "onebit", name.c_str());  // Its scale is a sum in another order.
        }
    }

    void fused_signs_equal_the_separate_operations() {
        const auto backend = emulated();
        RunMemory memory(*backend);
        constexpr std::size_t n = 9001;
        const Batch all = memory.scratch(10, n);
        for (const std::size_t first : {0U, 5U}) {
            backend->upload(normal_values(5 * n, 1), all.rows(first, 5));
            const Update update{all.row(first), {}, 0, all.row(first + 1), 0.9F, true, {}, all.row(first + 2), 1.5F};
            const Packets packets = memory.packets(1, sign_payload_bytes(n), 0, n);
            const SgdStep step{{all.row(first + 3), all.row(first + 4), 0.1F, 0.01F}};
            if (first == 0) {
                backend->codecs().pack_signs_with_feedback(update, true, packets);
                backend->codecs().add_and_step(packets, Format::signs, {Target::sum(all.row(3)), {}, step});
            } else {
                backend->vectors().form_update(update);
                backend->codecs().pack_signs(update.residual, true, packets);
                backend->codecs().add_signs(packets, Target::add(update.residual, -1));
                backend->codecs().add_signs(packets, Target::sum(all.row(8)));
                backend->vectors().take_step(step);
            }
        }
        QVERIFY(same_bits(backend->download(all.rows(0, 5)), backend->download(all.rows(5, 5))));
    }

    void a_lower_precision_acts_only_where_it_is_asked_for_and_exists() {
        const Words tf32{"training.precision=tf32"};
        const Words bf16{"training.precision=bf16"};
        for (const Words& words : {small_mlp, every_layer, small_gpt}) {
            const Floats full = train(words, *emulated()).weights;
            const double change = distance(train(words + tf32, *emulated()).weights, full) / norm(full);
            const double coarser = distance(train(words + bf16, *emulated()).weights, full) / norm(full);
            QVERIFY2(change > 1e-6 && change < 1e-2, std::to_string(change).c_str());
            QVERIFY2(coarser > change && coarser < 8e-2, std::to_string(coarser).c_str());
        }
        std::set identities{identify_runs(experiment_of(small_mlp)).front().record.identity};
        controls().compute_major = 7;
        for (const auto& [words, lack] : {std::pair(tf32, "has no TF32"), {bf16, "has no tensor cores for bf16"}}) {
            const Experiment experiment = experiment_of(small_mlp + words);
            VERIFY_CONTAINS(refusal([&] { make_plan(experiment, *make_cpu_backend(1)); }), lack);
            VERIFY_CONTAINS(refusal([&] { make_plan(experiment, *emulated()); }), lack);
            QVERIFY(identities.insert(identify_runs(experiment).front().record.identity).second);
        }
        VERIFY_NO_COMPLAINT(failures(operation_checks(checks::Depth::quick), *emulated(), "gemm"));
    }

    // 1 + 2⁻⁷ + 2⁻⁹ + 2⁻¹² needs 13 significant bits.
    void products_keep_24_11_or_8_bits_of_their_factors() {
        const auto backend = emulated();
        RunMemory memory(*backend);
        const Batch values = memory.scratch(3, 1);
        const Workspace room = memory.scratch<std::byte>(1, product_workspace(Precision::bf16, 1, 1, 1));
        backend->upload(Floats{0x1.029p0F, 1, 0}, values);
        const auto product = [&](Precision precision, Workspace workspace) {
            backend->vectors().gemm({.m = 1,
                                     .n = 1,
                                     .k = 1,
                                     .a = values.row(0),
                                     .b = values.row(1),
                                     .c = values.row(2),
                                     .precision = precision,
                                     .workspace = workspace});
            return backend->download(values.row(2));
        };
        QVERIFY(product(Precision::float32, room) == Floats{0x1.029p0F});
        QVERIFY(product(Precision::tf32, room) == Floats{0x1.028p0F});
        QVERIFY(product(Precision::bf16, room) == Floats{0x1.02p0F});
        QVERIFY(product(Precision::bf16, {}) == Floats{0x1.02p0F});
    }

    void secure_rounds_and_random_k_are_graphs_that_do_not_grow_with_the_workers() {
        const auto backend = emulated();
        Inputs inputs;
        for (const char* method : {"aggregation.scheme=secure", "aggregation={scheme='secure', bound=0.01, bits=24}",
                                   "compression={compressor='randomk', shared_seed=false}"}) {
            std::set<std::size_t> sizes;
            for (const char* workers : {"training.workers=2", "training.workers=9"}) {
                RunMemory memory(*backend);
                Trainer trainer(
                    settings_of(small_mlp + Words{method, workers, "training={rounds=100, evaluate_every=100}"}), 1,
                    inputs, memory);
                trainer.start();
                for (int round = 0; round < 4; ++round) {
                    trainer.advance();
                }
                controls() = {};
                trainer.advance();
                trainer.advance();
                QCOMPARE(controls().graph_launches, 2);
                const std::size_t copies_of_keys = std::string_view(method).starts_with("aggregation") ? 2 : 0;
                QCOMPARE(controls().transfers, copies_of_keys);
                QCOMPARE(controls().commands, 2 + copies_of_keys);
                QCOMPARE(controls().captures + controls().allocations + controls().waits, 0);
                sizes.insert(controls().graph_nodes);
            }
            QCOMPARE(sizes.size(), 1);
        }
    }

    // The stand-in runs nothing until the host waits, so keys that were overwritten too early would spoil the sums.
    void secure_rounds_have_the_cpus_bits() {
        constexpr std::size_t n = 2500;
        constexpr std::size_t workers = 5;
        constexpr std::size_t rounds = 9;
        const auto outcome = [&](const char* scheme, Backend& backend) {
            RunMemory memory(backend);
            const Batch recording = memory.scratch(rounds * workers, n);
            backend.upload(normal_values(rounds * workers * n, 1), recording);
            Workload workload = Workload::recorded({{"tensor", {n}, 0}}, workers, rounds);
            workload.work = [&](const Turn& turn, Group group, Batch into) {
                backend.vectors().copy(group.own(recording.rows((turn.number - 1) * workers, workers)), into);
            };
            Round round(settings_of({scheme, "optimizer.learning_rate=1"}), workload, 1, memory);
            for (std::size_t number = 1; number <= rounds; ++number) {
                round.run(number, number == rounds);
            }
            return std::pair(backend.download(round.weights()), round.metrics({rounds}).at("clipped"));
        };
        for (const char* scheme : {"aggregation.scheme=secure", "aggregation={scheme='secure', bound=0.5, bits=24}"}) {
            const auto [expected, clipped] = outcome(scheme, *make_cpu_backend(2));
            const auto [weights, clipped_there] = outcome(scheme, *emulated());
            QVERIFY2(norm(expected) > 1 && same_bits(weights, expected), scheme);
            QCOMPARE(clipped_there, clipped);
        }
    }

    void every_status_is_checked() {
        const auto use_every_library = [] {
            const auto backend = emulated();
            RunMemory memory(*backend);
            const Batch values = memory.scratch(3, 4);
            for (const float round : {1.0F, 2.0F, 3.0F}) {
                backend->run_round([&] {
                    backend->vectors().fill(values, round);
                    backend->vectors().gemm({2, 2, 2, values.row(0), values.row(1), values.row(2)});
                });
            }
            const Matrix m = memory.scratch<double>(6, 2);
            backend->upload(std::vector<double>{1, 2, 3, 4}, m.rows(0, 2));
            backend->matrices().orthogonalize(m.rows(0, 2));
            backend->matrices().decompose(m.rows(0, 2), {m.row(0).columns(2, 2), m.rows(2, 2), m.rows(4, 2)});
            backend->matrices().solve(m.rows(2, 2), m.rows(4, 2));
            const Workspace pinned = memory.joined<std::byte>(1, 4, Site::pinned);
            backend->start_download(reinterpret_cast<std::byte*>(values.data), {pinned.data, 4});
            backend->finish_copies();
        };
        use_every_library();
        const std::size_t calls = controls().calls - 1;  // The last frees the pinned memory, and only prints a failure.
        QVERIFY(calls > 80);
        for (std::size_t call = 1; call <= calls; ++call) {
            controls() = {.failing_call = call};
            VERIFY_CONTAINS(failure_of(use_every_library), " failed to ");
        }
        controls() = {.forced_info = -4};
        VERIFY_CONTAINS(failure_of(use_every_library), "refused its argument 4");
        controls() = {.forced_info = 1};
        VERIFY_CONTAINS(failure_of(use_every_library), "did not converge");
    }

    void a_missing_device_is_explained() {
        controls().has_device = false;
        VERIFY_CONTAINS(refusal(emulated), "cannot be used: CUDA failed to find a card: there is no device");
        controls() = {.memory_bytes = 1000};
        VERIFY_CONTAINS(refusal(emulated), "memory is full");
        VERIFY_CONTAINS(refusal([] { load_backend("absent.so"); }), "absent.so");
        VERIFY_CONTAINS(refusal([] { load_backend(GRADWIRE_STAND_INS "/libstand_in_runtime.so"); }), "not a backend");
    }

    void a_lack_of_memory_leaves_the_store_whole_and_the_run_continues_later() {
        const Folder folder;
        Store store(folder / "s.sqlite", Store::Open::or_create);
        const Experiment experiment =
            experiment_of(small_mlp + Words{"compression={compressor='fp16', error_feedback='vanilla'}"});
        Recorder on_cpu;
        on_cpu.watch = [&](const Progress& progress) { on_cpu.stop = progress.round == 5; };
        QVERIFY(run_into(store, experiment, on_cpu).interrupted);
        const Floats stopped = concatenated(store.weights(1));

        const auto backend = emulated();
        Plan plan = make_plan(experiment, *backend);
        const std::size_t needed = plan.runs.front().memory_bytes;
        controls().memory_bytes = stand_in::allocated_bytes() + needed - 1000;  // Another program has taken some.
        Recorder starved;
        QCOMPARE(run_plan(plan, store, *backend, {}, starved, false).failures, 1);
        VERIFY_CONTAINS(starved.said,
                        "out of memory on the stand-in backend: it needs " + bytes_text(static_cast<double>(needed)));
        QCOMPARE(store.run(1).status, Status::interrupted);
        QVERIFY(same_bits(concatenated(store.weights(1)), stopped));

        controls() = {};
        Recorder resumed;
        QCOMPARE(run_plan(plan, store, *backend, {}, resumed, false).failures, 0);
        VERIFY_CONTAINS(resumed.said, "continuing after round 5");
        QCOMPARE(store.run(1).backend, "cpu, then stand-in");
        const Floats whole =
            train(small_mlp + Words{"compression={compressor='fp16', error_feedback='vanilla'}"}).weights;
        QVERIFY(distance(concatenated(store.weights(1)), whole) < 1e-4 * norm(whole));
    }

    void a_run_too_large_for_the_card_is_refused_before_it_starts() {
        const auto backend = emulated();
        VERIFY_CONTAINS(
            refusal([&] {
                make_plan(experiment_of({"model={name='mlp', hidden=[30000]}", "training={workers=25, batch_size=1}"}),
                          *backend);
            }),
            "GB of memory, but there is only 1.84 GB on the stand-in backend");
    }
};

QTEST_GUILESS_MAIN(GpuTest)
#include "gpu_test.moc"
