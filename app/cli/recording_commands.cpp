#include <fmt/core.h>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/advice/advice.h"
#include "core/analysis/results/run_sheet.h"
#include "core/base/support/text.h"
#include "core/round/round.h"
#include "core/runs/running/replay.h"

namespace gradwire::cli {
namespace {

GradientFiles gradient_files(const Arguments& arguments) {
    return {{arguments.gradients.begin(), arguments.gradients.end()}, arguments.stacked, arguments.shapes_only};
}

ReplayJob replay_job(const Arguments& arguments, Backend& backend, Store* store, const StopFlag& stop,
                     TerminalListener& listener) {
    return {backend, store, arguments.rerun, stop,
            [&listener](const std::string& text) { listener.show_progress(text); }};
}

ExitStatus replay_into_arrays(const Arguments& arguments, const Experiment& experiment, Backend& backend,
                              const StopFlag& stop) {
    const std::vector<std::string> columns =
        arguments.touches.empty()
            ? std::vector<std::string>{"bytes_up", "bytes_down", "recovery_error", "accumulated_error"}
            : std::vector<std::string>{"bytes_total", "bytes_intra", "recovery_error", "underflows"};
    TextTable table{{{"variant"}, {"seed", true}}};
    for (const std::string& metric : columns) {
        table.columns.push_back({std::string(metric_info(metric).title), true});
    }
    table.columns.insert(table.columns.end(), {{"measured time", true}, {"folder"}});
    gradwire::replay(experiment, {arguments.gradients.front(), arguments.initial, arguments.out, arguments.touches},
                     backend, stop, [&](const ReplayResult& result) {
                         std::vector<std::string>& row =
                             table.rows.emplace_back(std::vector{result.label, std::to_string(result.seed)});
                         print_notes(result.notes);
                         for (const std::string& metric : columns) {
                             row.push_back(metric_text(result.metrics, metric));
                         }
                         row.insert(row.end(), {seconds_text(result.seconds), result.folder.string()});
                         if (const std::string warning = overflow_warning(result.metrics); !warning.empty()) {
                             fmt::print(stderr, "{}: {}.\n", one_line(result.label), warning);
                         }
                     });
    fmt::print("{}", table.render(TableFormat::text));
    return stop ? interrupted : done;
}

ExitStatus replay_into_store(const Arguments& arguments, const Experiment& experiment, Backend& backend,
                             const StopFlag& stop) {
    const RecordedModel model = open_recorded_model(gradient_files(arguments));
    if (model.steps == 0) {
        throw InputError(Place{model.name}, "it holds shapes, but no gradients to replay. `gradwire advise` takes it.");
    }
    print_notes(model.notes);
    Store store(arguments.store, Store::Open::or_create);
    make_folder(arguments.out);
    std::optional<std::vector<Trial>> trials;
    {
        TerminalListener listener(arguments.quiet);
        trials = replay_model(model, experiment, replay_job(arguments, backend, &store, stop, listener));
    }
    if (!trials) {
        return interrupted;
    }
    if (!arguments.out.empty()) {
        write_file(Path(arguments.out) / "tensors.csv", tensor_csv(*trials));
    }
    std::ranges::for_each(*trials, [&](const Trial& trial) { print_notes(trial_notes(model, trial)); });
    TextTable table = trial_table(*trials);
    table.notes.push_back(
        fmt::format("The figures per tensor are in the view replay_tensors of {}.", store.path().string()));
    fmt::print("{}", table.render(TableFormat::text));
    return done;
}

std::optional<Evidence> evidence_of_store(Arguments arguments, const ReplayJob& job) {
    const std::string source = arguments.gradients.empty() ? "" : arguments.gradients.front();
    if (arguments.gradients.size() > 1 || !arguments.experiment.empty() || arguments.stacked || arguments.shapes_only) {
        throw InputError(
            "a stored experiment brings its own model and codecs. Leave out other files, --codecs, --stacked and "
            "--shapes-only.");
    }
    if (!source.empty()) {
        (names_a_store(source) ? arguments.store : arguments.experiment) = source;
    }
    if (arguments.experiment.empty() && !arguments.assignments.empty()) {
        throw InputError("--set goes with an experiment's file. Select from a store with --where.");
    }
    const Store store(arguments.store);
    return gather_evidence(store, compared_runs(store, arguments).runs, job);
}

std::optional<Evidence> evidence_of_files(const Arguments& arguments, const Question& question, const ReplayJob& job) {
    if (!arguments.conditions.empty() || !arguments.assignments.empty() || arguments.all_trials) {
        throw InputError("--where, --set and --all select stored runs, and do not go with a recording.");
    }
    return gather_evidence(gradient_files(arguments),
                           arguments.experiment.empty() ? std::nullopt : std::optional(load_noting(arguments)),
                           question, arguments.store, job);
}

}  // namespace

ExitStatus replay(const Arguments& arguments) {
    const StopFlag& stop = stop_on_signals();
    const Experiment experiment = load_noting(arguments);
    const auto backend = open_backend(arguments);
    const bool is_one_array =
        arguments.gradients.size() == 1 && (!arguments.touches.empty() || is_npy_file(arguments.gradients.front()) ||
                                            arguments.gradients.front().ends_with(".npy"));
    const bool writes_arrays = is_one_array && !arguments.out.empty();
    if (!writes_arrays && (!arguments.touches.empty() || !arguments.initial.empty())) {
        throw InputError("--initial and --touches go with one .npy file of gradients, and with --out.");
    }
    if (writes_arrays) {
        const ExitStatus status = replay_into_arrays(arguments, experiment, *backend, stop);
        if (status != done || !arguments.names_store || !arguments.touches.empty()) {
            return status;
        }
    }
    return replay_into_store(arguments, experiment, *backend, stop);
}

ExitStatus advise(const Arguments& arguments) {
    const StopFlag& stop = stop_on_signals();
    const Settings::Map answers = read_answers(arguments.answers);
    if (arguments.gradients.empty() && !arguments.names_store && arguments.conditions.empty()) {
        throw InputError(
            "name a recording, a file of shapes or gradients, or a stored experiment: gradwire advise recording/");
    }
    const auto backend = open_backend(arguments);
    std::optional<Evidence> evidence;
    {
        TerminalListener listener(arguments.quiet);
        const ReplayJob job = replay_job(arguments, *backend, nullptr, stop, listener);
        const bool is_stored = arguments.gradients.empty() || names_a_store(arguments.gradients.front()) ||
                               arguments.gradients.front().ends_with(".toml");
        evidence = is_stored ? evidence_of_store(arguments, job) : evidence_of_files(arguments, Question(answers), job);
    }
    if (!evidence) {
        return interrupted;
    }
    const Advice advice(*evidence, Question(answers, evidence->known));
    if (arguments.json) {
        fmt::print("{}\n", to_json(advice.json(), true));
    } else {
        fmt::print("{}", arguments.format == "csv" ? advice.csv() : advice.render(table_format(arguments.format)));
    }
    return done;
}

}  // namespace gradwire::cli
