#include "core/analysis/advice/recorded_model.h"

#include <fmt/core.h>

#include "core/analysis/results/run_sheet.h"
#include "core/base/support/text.h"
#include "core/data/formats/array_file.h"
#include "core/runs/store/sqlite.h"
#include "tests/support/array_files.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Tensor by tensor, then step by step, then worker by worker.
Floats all_gradients(const RecordedModel& model) {
    Floats all;
    for (std::size_t tensor = 0; tensor < model.tensors.size(); ++tensor) {
        for (std::size_t turn = 0; turn < model.steps * model.workers; ++turn) {
            Floats one(model.tensors[tensor].length());
            model.read(tensor, turn / model.workers, turn % model.workers, one);
            all.insert(all.end(), one.begin(), one.end());
        }
    }
    return all;
}

std::string manifest_of(const std::string& steps, int format = 1) {
    return fmt::format(R"({{"format": {}, "ranks": [0, 2], "world_size": 4, "device": "cuda", "dtype": "float32",
        "steps": {}, "tensors": [{{"name": "w", "shape": [2], "lead_seconds": 0.25}}],
        "times": {{"accumulation": 3, "pass_seconds": 0.5, "update_seconds": 0.125, "wait_seconds": 1, "step_seconds": 2}}}})",
                       format, steps);
}

}  // namespace

class ModelReplayTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Folder> folder_;
    std::unique_ptr<Backend> backend_ = make_cpu_backend(2);
    StopFlag stop_ = false;
    std::size_t tensors_replayed_ = 0;

    Path step_file(const std::string& name, const std::vector<NamedArray>& arrays) const {
        write_safetensors(*folder_ / name, arrays);
        return *folder_ / name;
    }
    [[nodiscard]] std::string fault(const std::vector<Path>& paths) const {
        return refusal([&] { all_gradients(open_recorded_model({paths})); });
    }
    std::optional<std::vector<Trial>> replayed(const GradientFiles& files, const Words& assignments,
                                               Store* store = nullptr) {
        return replay_model(open_recorded_model(files), experiment_of(assignments),
                            {*backend_, store, false, stop_, [&](const std::string&) { ++tensors_replayed_; }});
    }
    Trial only_trial(const GradientFiles& files, const Words& assignments, Store* store = nullptr) {
        return replayed(files, assignments, store).value_or(std::vector<Trial>()).at(0);
    }

private slots:
    void init() {
        folder_ = std::make_unique<Folder>();
        stop_ = false;
    }

    void every_type_and_order_gives_the_same_gradients() {
        const Floats expected{1, -2, 0.5, 4, 0, -1};
        const std::string halves = bytes_of<std::uint16_t>({0x3C00, 0xC000, 0x3800, 0x4400, 0, 0xBC00});
        const std::string brains = bytes_of<std::uint16_t>({0x3F80, 0xC000, 0x3F00, 0x4080, 0, 0xBF80});
        const std::string doubles = bytes_of<double>({1, -2, 0.5, 4, 0, -1});
        const auto check = [&](const Path& path) {
            const RecordedModel model = open_recorded_model({{path}});
            QCOMPARE(model.tensors.at(0).shape, Shape({2, 3}));
            QCOMPARE(all_gradients(model), expected);
        };
        for (const std::string& array :
             {npy_of("<f2", {2, 3}, halves), npy_of("|V2", {2, 3}, brains), npy_of("<f8", {2, 3}, doubles),
              npy_of("<f4", {2, 3}, bytes_of<float>({1, 4, -2, 0, 0.5, -1}), true),
              npy_of(">f2", {2, 3}, bytes_of<std::uint16_t>({0x3C, 0xC0, 0x38, 0x44, 0, 0xBC}))}) {
            check(folder_->write("g.npy", array));
            check(write_npz(*folder_ / "g.npz", {{"w", array}}));
        }
        for (const auto& [type, data] : NpzMembers{{"F16", halves}, {"BF16", brains}, {"F64", doubles}}) {
            const std::string header =
                fmt::format(R"({{"w":{{"dtype":"{}","shape":[2,3],"data_offsets":[0,{}]}}}})", type, data.size());
            check(folder_->write("g.safetensors", safetensors_with(header, data)));
        }
    }

    void the_stored_type_is_the_one_that_travels() {
        QCOMPARE(open_recorded_model({{folder_->write("g.npy", npy_of("<f2", {1}, "<<"))}}).dtype, "float16");
        QCOMPARE(open_recorded_model({{write_npz(*folder_ / "g.npz", {{"w", npy_of("|V2", {1}, "<<")}})}}).dtype,
                 "bfloat16");
        QCOMPARE(open_recorded_model({{folder_->write("g.npy", npy_of("<f8", {1}, "<<<<<<<<"))}}).dtype, "float32");
    }

    void a_folder_is_read_in_the_order_of_its_numbers_and_tensors_by_name() {
        step_file("step-10.safetensors", {{"b", {1}, {4}}, {"a", {1}, {2}}});
        step_file("step-9.safetensors", {{"a", {1}, {1}}, {"b", {1}, {3}}});
        folder_->write("notes.txt", "not a step");
        QCOMPARE(all_gradients(open_recorded_model({{*folder_ / ""}})), (Floats{1, 2, 3, 4}));
    }

    void stacked_arrays_hold_steps_and_workers() {
        const Path path = write_npz(*folder_ / "g.npz", {{"w", npy_file({3, 2, 1}, {1, 2, 3, 4, 5, 6})},
                                                         {"count", npy_of("<i8", {}, bytes_of<std::int64_t>({7}))}});
        const RecordedModel model = open_recorded_model({.paths = {path}, .stacked = true});
        QCOMPARE(std::pair(model.steps, model.workers), std::pair(3UL, 2UL));
        QCOMPARE(all_gradients(model), (Floats{1, 2, 3, 4, 5, 6}));
        VERIFY_CONTAINS(model.notes.at(0), R"(they are no floats: "count")");
        QCOMPARE(open_recorded_model({{path}}).tensors.at(0).shape, Shape({3, 2, 1}));
    }

    void a_recording_gives_the_steps_that_all_its_ranks_have() {
        folder_->write("rank-0.json", manifest_of("[11, 12]"));
        step_file("rank-0-step-11.safetensors", {{"w", {2}, {9, 8}}});
        step_file("rank-0-step-12.safetensors", {{"w", {2}, {1, 2}}});
        RecordedModel model = open_recorded_model({{*folder_ / ""}});
        QCOMPARE(all_gradients(model), (Floats{9, 8, 1, 2}));
        VERIFY_CONTAINS(join(model.notes, " "), "Rank 2 is left out");
        QCOMPARE(model.times.value_or(StepTimes()).accumulation, 3U);
        QCOMPARE(model.times.value_or(StepTimes()).lead_seconds, std::vector{0.25});

        folder_->write("rank-2.json", manifest_of("[12]"));
        VERIFY_CONTAINS(fault({*folder_ / ""}), "rank-2-step-12.safetensors");
        step_file("rank-2-step-12.safetensors", {{"w", {2}, {3, 4}}});
        model = open_recorded_model({{*folder_ / "rank-2.json"}});
        QCOMPARE(model.workers, 2U);
        QCOMPARE(all_gradients(model), (Floats{1, 2, 3, 4}));
        VERIFY_CONTAINS(join(model.notes, " "), "Only 1 of 2 steps");

        folder_->write("rank-0.json", manifest_of("[]", 2));
        VERIFY_CONTAINS(fault({*folder_ / ""}), "Use a newer gradwire");
    }

    void files_that_do_not_fit_are_refused() {
        VERIFY_CONTAINS(fault({*folder_ / ""}), "neither a recording");
        const Path first = step_file("a.safetensors", {{"w", {2}, {1, 2}}});
        VERIFY_CONTAINS(fault({first, step_file("b", {{"w", {1, 2}, {1, 2}}})}), R"(b: it lacks "w" of shape [2])");
        VERIFY_CONTAINS(fault({first, step_file("b", {{"w", {2}, {1, 2}}, {"v", {1}, {1}}})}), "the first step lacks");
        VERIFY_CONTAINS(fault({first, step_file("b", {{"w", {2}, {1, INFINITY}}})}),
                        R"(b: in "w", the value at index 1)");
        VERIFY_CONTAINS(fault({folder_->write("s.json", R"({"w": [2, -1]})")}), R"(the shape of "w")");
        VERIFY_CONTAINS(fault({folder_->write("s.json", R"({"w": [1, 100000, 100000]})")}), "over a limit");
        VERIFY_CONTAINS(fault({folder_->write("s.json", "[]")}), "each tensor's shape");
    }

    // Top-1 of (3, 4) sends (0, 4). With the residual, the second step sends (6, 0) and keeps (0, 4).
    void errors_and_bytes_are_per_tensor_and_add_up_over_the_model() {
        const Path step = step_file("g.safetensors", {{"w", {2}, {3, 4}}, {"=b", {1}, {12}}});
        const Trial trial = only_trial(
            {{step, step}}, {"compression.compressor=topk", "compression.k=1", "compression.error_feedback=vanilla"});
        const TensorTrial& weight = trial.tensors.at(0);
        QCOMPARE(weight.bytes, 16.0 + 8);
        QCOMPARE(weight.reply_bytes, 16.0 + (2 * 4));
        VERIFY_NEAR(weight.step_errors.relative(), std::sqrt((9.0 + 25) / (25 + 25)), 1e-6);
        VERIFY_NEAR(weight.accumulated.relative(), 4.0 / 10, 1e-6);
        QVERIFY(weight.encode_seconds > 0 && weight.decode_seconds > 0);
        QCOMPARE(trial.tensors.at(1).accumulated.relative(), 0.0);
        VERIFY_NEAR(trial.total().accumulated.relative(), 4.0 / 26, 1e-6);
        VERIFY_CONTAINS(tensor_csv({trial}), ",'=b,");
    }

    void a_tensor_that_travels_whole_counts_in_the_models_error() {
        const Path step = step_file("g.safetensors", {{"w", {2}, {3, 4}}, {"b", {1}, {12}}});
        const Words top_1{"compression.compressor=topk", "compression.k=1"};
        VERIFY_NEAR(only_trial({{step}}, top_1 + Words{"compression.min_bytes=8"}).total().accumulated.relative(),
                    3.0 / 13, 1e-6);
        const Trial whole = only_trial({{step}}, top_1 + Words{"compression.granularity=model"});
        QCOMPARE(whole.tensors.size(), 1U);
        VERIFY_NEAR(whole.total().accumulated.relative(), 5.0 / 13, 1e-6);
    }

    // A packet has 16 bytes, 2 packed indices in a word, a scale, and 2 values of 4 bits in a word.
    void chains_and_rules_go_by_each_tensors_name() {
        const Words words{"compression={compressor='topk', k=2, indices='packed', values={compressor='int', bits=4}}",
                          "compression.rules=[{match='b', compressor='none'}]"};
        const Path step = step_file("g.safetensors", {{"a", {4}, {7, 1, -3, 0}}, {"b", {4}, {7, 1, -3, 0}}});
        VERIFY_NEAR(only_trial({{step}}, words).total().accumulated.relative(), 1 / std::sqrt(2 * 59.0), 1e-6);
        for (const Path& file : {step, folder_->write("shapes.json", R"({"a": [4], "b": [4]})")}) {
            const Trial trial = only_trial({{file}}, words);
            QCOMPARE(trial.tensors.at(0).bytes, 16.0 + 4 + 4 + 4);
            QCOMPARE(trial.tensors.at(1).bytes, 16.0 + 16);
        }
    }

    // Top-1 of (3, 4) sends (0, 4). The shift is then (0, 4α), and with α = 1 the second aggregate is exact.
    void a_replay_with_another_method_is_made_again() {
        const Path step = step_file("g.safetensors", {{"w", {2}, {3, 4}}});
        Store store(*folder_ / "s.sqlite", Store::Open::or_create);
        const Words diana{"compression={compressor='topk', k=1}", "method.name=diana"};
        VERIFY_NEAR(only_trial({{step, step}}, diana + Words{"method.alpha=1"}, &store).total().accumulated.relative(),
                    0.3, 1e-6);
        VERIFY_NEAR(
            only_trial({{step, step}}, diana + Words{"method.alpha=0.1"}, &store).total().accumulated.relative(), 0.6,
            1e-6);
    }

    void replays_are_stored_and_made_again_only_for_other_files() {
        const Path step = step_file("g.safetensors", {{"w", {2}, {3, 4}}});
        const Words top_1{"compression.compressor=topk", "compression.k=1"};
        Store store(*folder_ / "s.sqlite", Store::Open::or_create);
        const Trial made = only_trial({{step}}, top_1, &store);
        const Database database(store.path(), false);
        QCOMPARE(database.integer("SELECT count(*) FROM replays JOIN replay_tensors ON replay = id WHERE tensor = 'w' "
                                  "AND bytes = 24 AND abs(recovery_error - 0.6) < 1e-6 AND encode_seconds > 0 AND "
                                  "json_extract(config, '$.compression.compressor') = 'topk'"),
                 1);
        tensors_replayed_ = 0;
        QCOMPARE(only_trial({{step}}, top_1, &store).total().encode_seconds, made.total().encode_seconds);
        QCOMPARE(tensors_replayed_, 0U);

        step_file("g.safetensors", {{"w", {3}, {0, 0, 4}}});
        stop_ = true;
        QVERIFY(!replayed({{step}}, top_1, &store));
        stop_ = false;
        QCOMPARE(only_trial({{step}}, top_1, &store).total().accumulated.relative(), 0.0);
        QCOMPARE(database.integer("SELECT count(*) FROM replays"), 2);
    }
};

QTEST_GUILESS_MAIN(ModelReplayTest)
#include "model_replay_test.moc"
