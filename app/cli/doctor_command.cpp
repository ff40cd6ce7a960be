#include <fmt/core.h>

#include <list>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/doctor/doctor.h"
#include "core/backend/choice.h"
#include "core/base/support/text.h"
#include "core/base/support/version.h"
#include "core/data/inputs.h"

namespace gradwire::cli {
namespace {

void print_now(const std::string& text) {
    fmt::print("{}", text);
    static_cast<void>(std::fflush(stdout));
}

/// Returns whether the data is there.
bool describe_data() {
    try {
        const std::size_t examples = Inputs().dataset("fashion-mnist").labels.size();
        print_now(fmt::format("Fashion-MNIST: {} in {}\n", counted(examples, "image"), data_folder().string()));
        return true;
    } catch (const InputError& error) {
        print_now(fmt::format("Fashion-MNIST: {}\n", error.what()));
        return false;
    }
}

bool passes_checks(const std::vector<Patient>& patients, checks::Depth depth, bool quiet, const StopFlag& stop) {
    Examination examination;
    {
        TerminalListener listener(quiet);
        examination = examine(patients, depth, stop, [&](const std::string& text) { listener.show_progress(text); });
    }
    print_now('\n' + examination.table.render(TableFormat::text));
    print_now(fmt::format("\n{} passed, {} failed, {} not run.\n", counted(examination.passes, "case"),
                          examination.failures, examination.omissions));
    return examination.failures == 0;
}

void benchmark(Backend& backend, checks::Depth depth, bool has_data, const StopFlag& stop) {
    print_now(fmt::format("\nSpeed of the {} backend\n\n", backend.name()));
    print_now(time_kernels(backend, depth, stop).render(TableFormat::text) + '\n');
    print_now(time_masking(backend, depth, stop).render(TableFormat::text) + '\n');
    if (!stop) {
        print_now(has_data ? time_rounds(backend, depth, stop).render(TableFormat::text)
                           : "Rounds per second: not run, because Fashion-MNIST is missing.\n");
    }
}

}  // namespace

ExitStatus doctor(const Arguments& arguments) {
    const StopFlag& stop = stop_on_signals();
    const bool all = arguments.backend == "auto";
    print_now("gradwire " + program_version() + '\n');
    std::list<BackendChoice> found;
    std::vector<Patient> patients;
    for (const std::string& name : all ? std::vector<std::string>{"cuda", "cpu"} : std::vector{arguments.backend}) {
        try {
            Backend& backend = *found.emplace_back(choose_backend(name, arguments.threads)).backend;
            patients.push_back({backend.name(), &backend});
            print_now(found.back().text() + '\n');
        } catch (const BackendUnavailable& missing) {
            if (!all) {
                throw;
            }
            patients.push_back({name});
            print_now(fmt::format("{} backend: not available: {}\n", name, missing.reason));
        }
    }
    const bool has_data = describe_data();

    const checks::Depth depth = arguments.quick ? checks::Depth::quick : checks::Depth::full;
    if (!arguments.skip_checks && !passes_checks(patients, depth, arguments.quiet, stop)) {
        return failure;
    }
    for (const BackendChoice& choice : found) {
        if (arguments.bench && !stop) {
            benchmark(*choice.backend, depth, has_data, stop);
        }
    }
    if (stop) {
        fmt::print(stderr, "Interrupted.\n");
    }
    return stop ? interrupted : done;
}

}  // namespace gradwire::cli
