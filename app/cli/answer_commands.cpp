#include <fmt/core.h>

#include "app/cli/commands.h"
#include "app/cli/terminal.h"
#include "core/analysis/results/report.h"
#include "core/analysis/scores/scores.h"
#include "core/analysis/search/search.h"
#include "core/base/support/text.h"

namespace gradwire::cli {

ExitStatus search(const Arguments& arguments) {
    const StopFlag& stop = stop_on_signals();
    static_cast<void>(load_noting(arguments));
    const SearchRequest request{parse_toml(read_experiment_text(arguments.experiment), arguments.experiment),
                                arguments.experiment, arguments.assignments, arguments.target, arguments.budget};
    const std::string header = "# The winner of gradwire search.\n";
    if (!is_there(arguments.out) || !names_an_experiment(arguments.out) ||
        !read_experiment_text(arguments.out).starts_with(header)) {
        check_export_target(arguments.out);
    }
    check_export_target(arguments.report);
    const auto backend = open_backend(arguments);
    Store store(arguments.store, Store::Open::or_create);
    std::optional<SearchResult> result;
    {
        TerminalListener listener(arguments.quiet);
        result = gradwire::search(request, store, *backend, listener, stop);
    }
    if (!result) {
        fmt::print(stderr, "Interrupted. The same command continues from here.\n");
        return interrupted;
    }
    std::ranges::copy(result->verdict, std::back_inserter(result->table.notes));
    if (!result->winner.empty() && !arguments.out.empty()) {
        write_file(arguments.out, header + result->winner);
        result->table.notes.push_back(fmt::format("The winner's experiment is {}.", arguments.out));
    }
    fmt::print("{}{}", arguments.quiet ? "" : "\n", result->table.render(table_format(arguments.format)));
    if (result->winner.empty() || arguments.report.empty()) {
        return result->winner.empty() ? failure : done;
    }
    static_cast<void>(std::fflush(stdout));
    Arguments reporting;
    reporting.store = arguments.store;
    reporting.conditions = transformed(result->runs, [](const RunRecord& run) { return fmt::format("id={}", run.id); });
    reporting.target = arguments.target;
    reporting.lead = join(result->verdict, " ");
    reporting.out = arguments.report;
    return report(reporting);
}

ExitStatus scores(const Arguments& arguments) {
    const Store store(arguments.store);
    check_export_target(arguments.predictions, store);
    Inputs inputs;
    const Predictions made = predict(store, store.run(arguments.run.value_or(0)), inputs);
    if (!arguments.predictions.empty()) {
        write_file(arguments.predictions, predictions_csv(made));
    }
    if (arguments.predictions != "-") {
        TextTable table = confusion_table(made);
        table.notes.push_back(scores_text(made));
        fmt::print("{}", table.render(table_format(arguments.format)));
    }
    return done;
}

ExitStatus clients(const Arguments& arguments) {
    const StopFlag& stop = stop_on_signals();
    const Store store(arguments.store);
    const std::vector<RunRecord> runs = compared_runs(store, arguments).runs;
    const auto backend = open_backend(arguments);
    std::optional<TextTable> table;
    {
        TerminalListener listener(arguments.quiet);
        table =
            study_clients(store, runs, *backend, stop, [&](const std::string& text) { listener.show_progress(text); });
    }
    fmt::print("{}", table ? table->render(table_format(arguments.format)) : "");
    return table ? done : interrupted;
}

}  // namespace gradwire::cli
