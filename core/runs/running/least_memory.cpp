
#include "core/models/tasks/batching.h"
#include "core/round/training/trainer.h"
#include "core/runs/experiment/keys.h"
#include "core/runs/running/plan.h"

namespace gradwire {
namespace {

/// The side of the largest image that a ready model needs at the least.
constexpr std::size_t largest_outline_side = 32;
constexpr std::size_t most_outline_examples = 1U << 22U;

/// The same run with equal shares, and without files.
Settings outline_settings(const Settings& real) {
    Settings::Map values = real.values();
    std::erase_if(values, [](const auto& entry) {
        return is_data_path(entry.first) || entry.first == "data.train_limit" || entry.first == "model.initial_weights";
    });
    values["data.name"] = {std::string("outline")};
    values["data.partition"] = {std::string("iid")};
    values["data.validation"] = {0.0};
    values.try_emplace("training.workers", Value::whole(real.count_or("federated.clients_per_round", 2)));
    return {std::move(values), real.place_of("training.workers")};
}

/// Examples without values: one batch for each worker, and one to test.
Dataset outline_data(const Settings& settings, std::size_t side) {
    const Value::List layers = settings.list("model.layers");
    const Value* units = layers.empty() ? nullptr : layers.back().find("units");
    const std::size_t batch = settings.is("training.batch_size", "full") ? 2 : settings.count("training.batch_size");
    Dataset data{.extent = {side, side, 1},
                 .classes = units == nullptr ? 2 : static_cast<std::size_t>(units->number()),
                 .train_count = std::min(settings.count("training.workers") * (is_federated(settings) ? 2 : batch),
                                         most_outline_examples)};
    data.labels.resize(data.train_count + 1);
    return data;
}

/// False if the run cannot be built on this data. The real data then shows why.
bool require_memory_with(const Settings& settings, Inputs inputs, const Place& place, Backend& backend) {
    RunMemory memory(backend, RunMemory::Mode::count_only);
    try {
        const Trainer counted(settings, 1, inputs, memory);
    } catch (const InputError&) {
        return false;
    }
    require_memory(memory, place, "at least ");
    return true;
}

}  // namespace

void require_least_memory(const Setup& setup, Backend& backend) {
    const Place place = setup.settings.place_of("training.workers");
    if (setup.settings.has("data.ratings")) {
        Settings::Map values = setup.settings.values();
        values["data.ratings"] = Value::whole(std::min<std::size_t>(setup.settings.count("data.ratings"), 1000));
        values.erase("model.initial_weights");
        require_memory_with({std::move(values), place}, {}, place, backend);
    } else if (setup.settings.has("data.partition") && !reads_text(setup.settings)) {
        const Settings settings = outline_settings(setup.settings);
        const std::size_t least_side = setup.settings.is("data.name", "fashion-mnist") ? 28 : 1;
        for (std::size_t side = least_side; side <= largest_outline_side; ++side) {
            Inputs inputs;
            inputs.provide("outline", outline_data(settings, side));
            if (require_memory_with(settings, std::move(inputs), place, backend)) {
                return;
            }
        }
    }
}

}  // namespace gradwire
