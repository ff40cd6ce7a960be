#include <fmt/core.h>

#include "core/analysis/doctor/doctor.h"
#include "core/base/support/text.h"
#include "core/round/training/trainer.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {
namespace {

constexpr std::string_view workloads = R"(
optimizer = { learning_rate = 0.02, momentum = 0.9, nesterov = true, momentum_at = "worker" }
training = { rounds = 1000000000, evaluate_every = 1000000000 }
model.name = "mlp"
compression = { compressor = "onebit", error_feedback = "vanilla", two_way = true }
variant = [
    { name = "MLP, uncompressed", compression.compressor = "none" },
    { name = "MLP, 1-bit" },
    { name = "MLP, top-k 1%", compression.compressor = "topk" },
    { name = "MLP, 1-bit, 64 workers of 8 examples", training = { workers = 64, batch_size = 8 } },
    { name = "LeNet, 1-bit", model.name = "lenet" },
    { name = "ResNet-20, 1-bit, 4 workers", model.name = "resnet20", training.workers = 4 },
]
)";

}  // namespace

TextTable time_rounds(Backend& backend, checks::Depth depth, const StopFlag& stop) {
    const bool is_full = depth == checks::Depth::full;
    TextTable table{{{"training"}, {"round", true}, {"rounds per second", true}}};
    Inputs inputs;
    for (const Setup& setup : parse_experiment(workloads, "doctor.toml").setups) {
        if (stop || (!is_full && table.rows.size() == 2)) {
            break;
        }
        try {
            RunMemory memory(backend);
            Trainer trainer(setup.settings, 1, inputs, memory);
            trainer.start();
            const double seconds = seconds_per_call(backend, 3, is_full ? 1 : 0.01, [&] { trainer.advance(); });
            table.rows.push_back({setup.label, seconds_text(seconds), fmt::format("{:.1f}", 1 / seconds)});
        } catch (const InputError&) {
            table.rows.push_back({setup.label, "not run", "too little data"});
        } catch (const OutOfMemory&) {
            table.rows.push_back({setup.label, "not run", "too little memory"});
        }
    }
    table.notes.emplace_back(
        "Measured without evaluation, by default with 8 workers of 32 examples. Compression is both ways, with error "
        "feedback.");
    return table;
}

}  // namespace gradwire
