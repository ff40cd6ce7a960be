#pragma once

#include <fmt/core.h>

#include "core/backend/module.h"
#include "core/methods/masks/schemes.h"
#include "core/round/training/trainer.h"
#include "tests/stand_in/controls.h"
#include "tests/support/support.h"

namespace gradwire::testing {

using stand_in::controls;
using stand_in::Controls;

constexpr std::size_t few = 10;
constexpr std::size_t many = 30;
constexpr std::size_t counted_rounds = 4;

/// The most that a steady round may ask of a card. docs/gpu.md has the same table.
struct Budget {
    std::size_t graphs = 1;
    std::size_t waits = 0;
    std::size_t uploads = 0;
    std::size_t bytes_up = 0;  ///< These two for each worker.
    std::size_t bytes_down = 0;
    std::size_t kernels = 1000;
};

/// Kernels are run only where the host needs what they compute.
inline Controls count(const Words& words, std::size_t workers, bool waits) {
    const auto backend = load_backend(GRADWIRE_STAND_INS "/faithful.so");
    Inputs inputs;
    RunMemory memory(*backend);
    const Words run{fmt::format("training={{workers={}, rounds=100, evaluate_every=100}}", workers),
                    "optimizer.schedule.kind=cosine"};
    const Settings settings = settings_of(words + run);
    const bool computes = waits || is_masked(settings);
    Trainer trainer(settings, 1, inputs, memory);
    trainer.start();
    backend->synchronize();
    for (std::size_t round = 0; round < 6 + counted_rounds; ++round) {
        controls() = round <= 6 ? Controls{.computes = computes} : controls();
        trainer.advance();
    }
    const Controls counts = controls();
    backend->synchronize();
    stand_in::reset();
    return counts;
}

/// Empty if the run keeps to its budget, launches nothing outside graphs, and launches no more for more workers.
inline std::string excesses(const Words& words, const Budget& budget = {}) try {
    std::string found;
    std::size_t kernels_of_few = SIZE_MAX;
    for (const std::size_t workers : {few, many}) {
        const Controls counts = count(words, workers, budget.waits != 0);
        const auto hold = [&](const char* what, std::size_t counted, std::size_t most) {
            if (counted > most) {
                found += fmt::format("{}, {} workers: {} {} in {} rounds, not {}\n", words.back(), workers, counted,
                                     what, counted_rounds, most);
            }
        };
        hold("graphs", counts.graph_launches, counted_rounds * budget.graphs);
        hold("rounds without a graph", counted_rounds - std::min(counts.graph_launches, counted_rounds), 0);
        hold("launches outside graphs", counts.commands - counts.graph_launches - counts.transfers, 0);
        hold("captures and allocations", counts.captures + counts.allocations, 0);
        hold("waits", counts.waits, counted_rounds * budget.waits);
        hold("copies", counts.transfers, counted_rounds * (budget.uploads + budget.waits));
        hold("bytes up", counts.uploaded_bytes, counted_rounds * workers * budget.bytes_up);
        hold("bytes down", counts.downloaded_bytes, counted_rounds * workers * budget.bytes_down);
        hold("kernels", counts.graph_nodes, std::exchange(kernels_of_few, counts.graph_nodes));
        hold("kernels", counts.graph_nodes, counted_rounds * budget.kernels);
        if (qEnvironmentVariableIsSet("PRINT_COUNTS")) {
            fmt::print("{:4} kernels {:2} graphs {:2} waits {:2} copies {:6} up {:6} down: {} workers, {}\n",
                       counts.graph_nodes / counted_rounds, counts.graph_launches / counted_rounds,
                       counts.waits / counted_rounds, counts.transfers / counted_rounds,
                       counts.uploaded_bytes / counted_rounds, counts.downloaded_bytes / counted_rounds, workers,
                       words.back());
        }
    }
    return found;
} catch (const InputError& error) {
    return error.what() + std::string("\n");
}

inline std::string excesses_of_each(const Words& common, const std::vector<Words>& runs, const Budget& budget = {}) {
    return sum_of(runs, [&](const Words& run) { return excesses(common + run, budget); });
}

}  // namespace gradwire::testing
