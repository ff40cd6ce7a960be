#include <fmt/core.h>

#include "app/cli/commands.h"
#include "core/backend/choice.h"
#include "core/runs/running/runner.h"

namespace gradwire::cli {

ExitStatus sample(const Arguments& arguments) {
    const Store store(arguments.store);
    const RunRecord run = store.run(arguments.run.value_or(0));
    const Place place{fmt::format("{}, run {}", store.path().string(), run.id)};
    const std::vector<NamedArray> weights = store.weights(run.id);
    if (weights.empty()) {
        throw InputError(place, fmt::format("it is {}, and has no weights yet. `gradwire resume` finishes it.",
                                            status_name(run.status)));
    }
    const std::string description = store.description(run.id);
    const std::unique_ptr<Backend> backend = choose_backend(arguments.backend, arguments.threads).backend;
    Writer(description.empty() ? Value{} : parse_json(description, place), weights, place, *backend)
        .write(arguments.writing, [](std::string_view text) {
            return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
        });
    fmt::print("\n");
    return done;
}

}  // namespace gradwire::cli
