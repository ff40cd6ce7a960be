#include <fmt/core.h>

#include "app/cli/commands.h"
#include "core/backend/choice.h"
#include "core/base/support/text.h"

namespace gradwire::cli {

void print_notes(const std::vector<std::string>& notes) {
    for (const std::string& note : notes) {
        fmt::print(stderr, "note: {}\n", note);
    }
}

Experiment load_noting(const Arguments& arguments) {
    Experiment experiment = load_experiment(arguments.experiment, arguments.assignments);
    print_notes(experiment.notes);
    return experiment;
}

std::unique_ptr<Backend> open_backend(const Arguments& arguments) {
    BackendChoice choice = choose_backend(arguments.backend, arguments.threads);
    if (!arguments.quiet || choice.missed_a_gpu) {
        fmt::print(stderr, "{}\n", choice.explained_text());
    }
    return std::move(choice.backend);
}

bool names_a_store(const std::string& file) { return file.ends_with(".sqlite") || file.ends_with(".db"); }

ExitStatus report_failure(const std::exception_ptr& failed, const std::string& speaker) {
    const auto say = [&](const std::string& message, ExitStatus status) {
        static_cast<void>(std::fprintf(stderr, "%s: %s\n", speaker.c_str(), message.c_str()));
        return status;
    };
    try {
        std::rethrow_exception(failed);
    } catch (const InputError& error) {
        return say(error.what(), bad_input);
    } catch (const OutOfMemory& error) {
        return say("out of memory: a block of " + bytes_text(static_cast<double>(error.bytes)) + " was refused.",
                   failure);
    } catch (const std::bad_alloc&) {
        return say("out of memory.", failure);
    } catch (const std::exception& error) {
        return say(error.what(), failure);
    }
}

}  // namespace gradwire::cli
