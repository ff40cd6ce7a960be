#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "app/cli/commands.h"
#include "core/analysis/advice/question.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/figure_style.h"
#include "core/backend/choice.h"
#include "core/base/settings/catalog.h"
#include "core/base/support/stop.h"
#include "core/base/support/text.h"
#include "core/base/support/version.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire::cli {
namespace {

using Command = ExitStatus (*)(const Arguments&);

class CommandLine {
public:
    CommandLine() : app_("What does training gain and lose when workers send less?", "gradwire") {
        app_.set_version_flag("--version", "gradwire " + program_version());
        app_.require_subcommand(0, 1);
        app_.footer("`gradwire COMMAND --help` lists a command's options.");
        add_training_commands();
        add_recording_commands();
        add_store_commands();
        add_answer_commands();
        add_figure_commands();
        add_sample_command();
        CLI::App& reference =
            add("methods", "List keys, models, compressors and metrics, with their options.", methods);
        reference.add_option("topic", arguments_.topic,
                             "Only this table, such as compressors or metrics, or the one that has this method.");
        add_format(reference, {"text", "markdown"});
        CLI::App& checking = add("doctor", "Show the backends found, and check each against the reference.", doctor);
        add_backend(checking, "Only this one; auto, the default, checks cuda and cpu.");
        checking.add_flag("--bench", arguments_.bench, "Also measure kernels and rounds.");
        checking.add_flag("--skip-checks", arguments_.skip_checks,
                          "Only show what was found and, with --bench, measure.");
        checking.add_flag("--quick", arguments_.quick, "Leave out the largest sizes.");
        checking.add_flag("--quiet", arguments_.quiet, "Show no progress.");
    }

    int execute(int argc, char** argv) {
        if (argc > 1 && *argv[1] != '-' && !commands_.contains(argv[1])) {
            std::vector<std::string> names;
            std::ranges::transform(commands_, std::back_inserter(names), [](const auto& entry) { return entry.first; });
            throw InputError(fmt::format("{} is not a command. Did you mean `gradwire {}`?", one_line(argv[1]),
                                         std::string_view(argv[1]).ends_with(".toml") ? fmt::format("run {}", argv[1])
                                                                                      : nearest(argv[1], names)));
        }
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? done : bad_input;
        }
        if (app_.get_subcommands().empty()) {
            fmt::print(stderr, "{}", app_.help());
            return bad_input;
        }
        if (names_a_store(arguments_.experiment)) {
            throw InputError(Place{arguments_.experiment}, "an experiment file belongs here. Name a store with --db.");
        }
        arguments_.experiment = find_experiment(arguments_.experiment);
        if (std::error_code ignored; app_.got_subcommand("advise") && arguments_.gradients.size() == 1 &&
                                     !exists(Path(arguments_.gradients.front()), ignored)) {
            arguments_.gradients.front() = find_experiment(arguments_.gradients.front());
        }
        return commands_.at(app_.get_subcommands().front()->get_name())(arguments_);
    }

private:
    CLI::App& add(const std::string& name, const std::string& help, Command command) {
        commands_[name] = command;
        return *app_.add_subcommand(name, help)->footer("");
    }

    static CLI::Option* add_repeated(CLI::App& command, const std::string& flag, std::vector<std::string>& values,
                                     const std::string& form, const std::string& help) {
        return command.add_option(flag, values, help + " May be repeated.")->allow_extra_args(false)->option_text(form);
    }

    static CLI::Option* add_file(CLI::App& command, const std::string& flag, std::string& value,
                                 const std::string& help) {
        return command.add_option(flag, value, help)->type_name("FILE");
    }

    void add_experiment(CLI::App& command) {
        add_file(command, "experiment", arguments_.experiment, "The experiment: a TOML file, or a bundled one's name.")
            ->required();
        add_repeated(command, "--set", arguments_.assignments, "KEY=VALUE", "Override a setting in every variant.");
        add_backend(command, "Where to compute. auto, the default, takes a GPU if there is one.");
    }

    void add_backend(CLI::App& command, const std::string& help) {
        command.add_option("--backend", arguments_.backend, help)
            ->transform(CLI::IsMember(backend_names(), CLI::ignore_case))
            ->transform([](const std::string& name) { return lower_case(name) == "gpu" ? "cuda" : name; });
        command.add_option("--threads", arguments_.threads, "All cores by default. Results do not depend on it.")
            ->check(CLI::Range(1, 1024))
            ->option_text("N");
    }

    void add_store(CLI::App& command) {
        add_file(command, "--db", arguments_.store, "The store; by default " + arguments_.store + '.')
            ->each([this](const std::string& /*name*/) { arguments_.names_store = true; });
    }

    void add_selection(CLI::App& command) {
        CLI::Option* file = add_file(command, "file", arguments_.experiment,
                                     "Only the runs that this experiment file makes as it stands now.");
        add_repeated(command, "--set", arguments_.assignments, "KEY=VALUE", "The overrides with which it was run.")
            ->needs(file);
        add_store(command);
        add_repeated(command, "--where", arguments_.conditions, "KEY=VALUE",
                     "Only runs with this id, experiment, variant, seed, status, tag or setting.");
    }

    void add_all(CLI::App& command) {
        command.add_flag("--all", arguments_.all_trials, "Also the trials that lost in [select].");
    }

    void add_format(CLI::App& command, const std::vector<std::string>& formats) {
        command.add_option("--format", arguments_.format, "text by default.")
            ->transform(CLI::IsMember(formats, CLI::ignore_case));
    }

    void add_training_commands() {
        CLI::App& training = add("run", "Train the runs that the store still lacks, and compare them.", run);
        training.footer([] {
            std::string names = "Bundled experiments, in " + (shared_folder() / "experiments").string() + ':';
            std::ranges::for_each(bundled_experiment_files(),
                                  [&](const Path& file) { names += "\n  " + file.stem().string(); });
            return names;
        });
        add_experiment(training);
        add_store(training);
        training.add_flag("--rerun", arguments_.rerun, "Redo runs that are already stored.");
        training.add_flag("--quiet", arguments_.quiet, "Show no progress.");
        training
            .add_option("--distribute", arguments_.distribute,
                        "Under mpirun or srun: deal the workers of each run, or whole runs, over the ranks.")
            ->transform(CLI::IsMember({"workers", "runs"}, CLI::ignore_case));
        training
            .add_option(
                "--keep-state", arguments_.keep_state,
                "Which finished runs keep the state from which more rounds go on. By default some: up to 256 MiB.")
            ->transform(CLI::IsMember({"some", "all", "none"}, CLI::ignore_case));

        CLI::App& resuming = add("resume", "Finish stored runs, with the settings that they were begun with.", resume);
        add_store(resuming);
        add_repeated(resuming, "--where", arguments_.conditions, "KEY=VALUE", "Only these runs.");
        add_backend(resuming, "Where to compute. auto, the default, takes a GPU if there is one.");
        resuming.add_flag("--quiet", arguments_.quiet, "Show no progress.");

        add_experiment(add("check", "Validate an experiment, and list its runs and their memory.", check));
    }

    void add_replay_options(CLI::App& command) {
        add_store(command);
        command.add_flag("--stacked", arguments_.stacked,
                         "Every array of a safetensors or .npz file is [steps, workers, ...].");
        command.add_flag("--rerun", arguments_.rerun, "Redo replays that are already stored.");
        command.add_flag("--quiet", arguments_.quiet, "Show no progress.");
    }

    void add_recording_commands() {
        CLI::App& recorded =
            add("replay", "Send recorded gradients through an experiment's codec and optimizer.", replay);
        add_experiment(recorded);
        add_repeated(
            recorded, "--gradients", arguments_.gradients, "PATH",
            "A recording; .npy of [rounds, workers, ...]; or one step as safetensors or .npz, or a folder of such.")
            ->required();
        add_replay_options(recorded);
        add_file(recorded, "--touches", arguments_.touches,
                 ".npy of [touches, 3]: round, worker and row. The gradients are then [touches, length].");
        add_file(recorded, "--initial", arguments_.initial, ".npy of the first weights; zero by default.");
        add_file(recorded, "--out", arguments_.out,
                 "For one .npy file's aggregates and weights, or else for tensors.csv.")
            ->type_name("FOLDER");

        CLI::App& advising =
            add("advise", "Rank codecs by their modelled step time for your model on your network.", advise);
        advising
            .add_option(
                "source", arguments_.gradients,
                "A recording; files of gradients; a JSON file of shapes; a store; or an experiment that --db holds.")
            ->type_name("PATH");
        for (const Option& option : question_options()) {
            const std::string preset =
                option.preset.empty() ? "" : fmt::format(" By default {}.", option.preset.text());
            const bool has_unit = option.kind == Option::Kind::bandwidth || option.kind == Option::Kind::time;
            advising
                .add_option_function<std::string>(
                    "--" + option.key,
                    [this, key = option.key](const std::string& text) { arguments_.answers[key] = text; },
                    option.help + preset)
                ->option_text(option.choices.empty() ? (has_unit ? "AMOUNT" : "N") : join(option.choices, "|"));
        }
        add_file(advising, "--codecs", arguments_.experiment,
                 "An experiment whose variants are compared, in place of the usual codecs.");
        advising.add_flag("--shapes-only", arguments_.shapes_only,
                          "Read no values, as for a checkpoint in place of gradients.");
        add_repeated(advising, "--where", arguments_.conditions, "KEY=VALUE", "Only these stored runs.");
        add_repeated(advising, "--set", arguments_.assignments, "KEY=VALUE",
                     "The overrides with which the experiment was run.");
        add_all(advising);
        add_replay_options(advising);
        add_backend(advising, "Where to replay and time the codecs.");
        add_format(advising, {"text", "markdown", "latex", "csv"});
        advising.add_flag("--json", arguments_.json, "Print JSON.");
    }

    void add_store_commands() {
        CLI::App& listing = add("list", "List the stored runs.", list);
        add_selection(listing);
        listing.add_flag("--json", arguments_.json, "Print JSON.");

        CLI::App& showing = add("show", "Show one run's settings and last metrics.", show);
        showing.add_option("run", arguments_.run, "The run's id.")->required();
        add_store(showing);
        showing.add_flag("--json", arguments_.json, "Print JSON.");

        CLI::App& comparing = add("table", "Compare the stored runs, as means over seeds.", table);
        add_selection(comparing);
        add_all(comparing);
        comparing
            .add_option("--target", arguments_.target,
                        "Give the modelled time to this accuracy (0.85 or 85%), MRR, loss or RMSE.")
            ->option_text("VALUE");
        add_repeated(comparing, "--metric", arguments_.metrics, "NAME", "Add a column.")->delimiter(',');
        add_repeated(
            comparing, "--columns", arguments_.columns, "NAME,…",
            "Only these: metrics, settings, seeds, compression_ratio, upload_ratio, time_to_target, test_auc, test_f1, "
            "test_balanced_accuracy, mean_client_accuracy, worst_client_accuracy.")
            ->delimiter(',');
        add_format(comparing, {"text", "markdown", "latex", "csv"});

        CLI::App& exporting = add("export", "Write metrics as CSV, or one run's weights or experiment.", export_files);
        add_selection(exporting);
        add_file(exporting, "--csv", arguments_.csv, "Every stored metric, one value per line.");
        add_file(exporting, "--clients", arguments_.clients, "Each federated client's examples and results, as CSV.");
        CLI::Option* id =
            exporting.add_option("--run", arguments_.run, "The run's id.")->excludes("--where")->excludes("file");
        add_file(exporting, "--weights", arguments_.weights, "The run's last weights, as safetensors.")->needs(id);
        add_file(exporting, "--description", arguments_.description,
                 "Its standardization, categories and names, as JSON. The weights carry them too.")
            ->needs(id);
        add_file(exporting, "--experiment", arguments_.exported_experiment, "An experiment file that repeats the run.")
            ->needs(id);

        CLI::App& merging = add("merge", "Copy the runs and replays of other stores into one.", merge);
        merging.add_option("stores", arguments_.other_stores, "These stay as they are.")->type_name("FILE")->required();
        add_file(merging, "--db", arguments_.store, "The store that receives them, new or not.")->required();
    }

    void add_figure_commands() {
        CLI::App& plotting = add("plot", "Draw stored runs as PNG, SVG or PDF.", plot);
        add_selection(plotting);
        add_all(plotting);
        plotting
            .add_option("--y", arguments_.y, "Metrics, one panel each, separated by commas. By default an overview.")
            ->option_text("METRIC");
        plotting.add_option("--x", arguments_.x, "One metric, or one per panel; round by default.")
            ->option_text("METRIC");
        plotting.add_option("--log", arguments_.scale, "Which axes are logarithmic; auto by default.")
            ->transform(CLI::IsMember({"auto", "none", "x", "y", "xy"}, CLI::ignore_case));
        std::vector<std::string> kinds = figure_kinds();
        kinds.emplace_back("round");
        plotting.add_option("--kind", arguments_.kind, "curves by default.")
            ->transform(CLI::IsMember(kinds, CLI::ignore_case));
        plotting.add_option("--target", arguments_.target, "For what-if and winners; by default that of the table.")
            ->option_text("VALUE");
        plotting
            .add_option("--round", arguments_.round,
                        "For the kind round, which shows the first selected run; 1 by default.")
            ->option_text("N");
        for (const FigureStyle::Key& key : FigureStyle::keys()) {
            plotting.add_option_function<std::string>(
                std::string("--") + key.name,
                [this, name = key.name](const std::string& text) { arguments_.style[name] = text; }, key.help);
        }
        plotting
            .add_option("--smooth", arguments_.smoothing, "How much a point counts beside the next, from 0 to 0.99.")
            ->check(CLI::Range(0.0, 0.99))
            ->option_text("WEIGHT");
        add_file(plotting, "--out", arguments_.out, "The figure; its ending picks the format.")->required();

        CLI::App& reporting = add("report", "Write stored runs as one web page, with tables and figures.", report);
        add_selection(reporting);
        add_all(reporting);
        reporting.add_option("--target", arguments_.target, "As for table.")->option_text("VALUE");
        add_file(reporting, "--out", arguments_.out, "The page.")->required();
    }

    void add_answer_commands() {
        CLI::App& searching =
            add("search", "Find the best method and rate for an experiment's model, data and network.", search);
        add_experiment(searching);
        add_store(searching);
        searching
            .add_option("--target", arguments_.target,
                        "The winner is the first to this accuracy (0.85 or 85%) or loss on validation data. By default "
                        "it is the best at the end.")
            ->option_text("VALUE");
        searching
            .add_option("--budget", arguments_.budget,
                        "Answer after this much real time, such as \"5 min\", from what has finished.")
            ->option_text("TIME");
        add_file(searching, "--out", arguments_.out, "Write the winner as an experiment.");
        add_file(searching, "--report", arguments_.report,
                 "Write the answer, the frontiers and the map of winners as a web page.");
        add_format(searching, {"text", "markdown", "latex"});
        searching.add_flag("--quiet", arguments_.quiet, "Show no progress.");

        CLI::App& scoring =
            add("scores", "Show a classifier's confusion matrix, AUC, F1 and balanced accuracy.", scores);
        scoring.add_option("run", arguments_.run, "The run's id.")->required();
        add_store(scoring);
        add_file(scoring, "--predictions", arguments_.predictions, "Write each test example's probabilities as CSV.");
        add_format(scoring, {"text", "markdown", "latex", "csv"});

        CLI::App& studying =
            add("clients", "Compare the worst and the mean client with centralized and local-only training.", clients);
        add_selection(studying);
        add_backend(studying, "Where to train the baselines.");
        add_format(studying, {"text", "markdown", "latex", "csv"});
        studying.add_flag("--quiet", arguments_.quiet, "Show no progress.");
    }

    void add_sample_command() {
        CLI::App& sampling = add("sample", "Write text with a trained language model.", sample);
        WritingRequest& writing = arguments_.writing;
        sampling.add_option("run", arguments_.run, "The run's id.")->required();
        add_store(sampling);
        sampling.add_option("--prompt", writing.prompt, "The text to go on from.");
        sampling.add_option("--tokens", writing.length, "How many to write; 500 by default.")
            ->check(CLI::Range(1, 1'000'000))
            ->option_text("N");
        sampling
            .add_option("--temperature", writing.temperature,
                        "Divides the scores; 0.8 by default. 0 always takes the likeliest token.")
            ->check(CLI::Range(0.0, 100.0))
            ->option_text("T");
        sampling.add_option("--top-k", writing.top_k, "Choose only among so many of the likeliest.")
            ->check(CLI::Range(1, 1 << 24))
            ->option_text("N");
        sampling.add_option("--seed", writing.seed, "1 by default.")->option_text("N");
        add_backend(sampling, "Where to compute. auto, the default, takes a GPU if there is one.");
    }

    CLI::App app_;
    Arguments arguments_;
    std::map<std::string, Command> commands_;
};

}  // namespace
}  // namespace gradwire::cli

int main(int argc, char** argv) {
    using namespace gradwire::cli;
    try {
        gradwire::quit_on_signals();
        gradwire::load_plugins();
        const int status = CommandLine().execute(argc, argv);
        if (std::fflush(stdout) != 0) {
            throw std::runtime_error("standard output cannot be written.");
        }
        return status;
    } catch (const std::exception&) {
        return report_failure(std::current_exception());
    }
}
