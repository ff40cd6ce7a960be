#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/support/text_table.h"
#include "core/models/tasks/writer.h"
#include "core/runs/choice/trials.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire::cli {

enum ExitStatus : std::uint8_t { done = 0, failure = 1, bad_input = 2, interrupted = 130 };

/// Everything that a command line can say. Each command reads its own part.
struct Arguments {
    std::string experiment;
    std::vector<std::string> assignments;
    std::string backend = "auto";
    std::size_t threads = 0;
    bool quiet = false;
    bool rerun = false;
    bool bench = false;
    bool quick = false;
    bool skip_checks = false;
    std::string distribute;
    std::string keep_state = "some";

    std::string store = Store::default_path();
    bool names_store = false;
    std::vector<std::string> other_stores;
    std::vector<std::string> conditions;
    std::optional<RunId> run;
    bool all_trials = false;
    bool json = false;
    std::string format = "text";
    std::string target;
    std::vector<std::string> metrics;
    std::vector<std::string> columns;
    std::string budget;
    std::string report;
    std::string lead;  ///< What a report begins with.
    std::string topic;

    std::string csv;
    std::string clients;
    std::string weights;
    std::string description;
    std::string predictions;
    std::string exported_experiment;
    std::vector<std::string> gradients;
    bool stacked = false;
    bool shapes_only = false;
    std::map<std::string, std::string> answers;  ///< By the keys of question_options().
    std::string touches;
    std::string initial;
    std::string out;
    std::string x;
    std::string y;
    std::string scale = "auto";
    std::string kind = "curves";
    double smoothing = 0;
    std::size_t round = 1;
    std::map<std::string, std::string> style;  ///< By the keys of FigureStyle.
    WritingRequest writing;
};

void print_notes(const std::vector<std::string>& notes);
Experiment load_noting(const Arguments& arguments);
/// Says which it is before anything can be refused for its sake.
std::unique_ptr<Backend> open_backend(const Arguments& arguments);
bool names_a_store(const std::string& file);
/// Prints it, and returns the status that it calls for.
ExitStatus report_failure(const std::exception_ptr& failed, const std::string& speaker = "gradwire");

ExitStatus run(const Arguments& arguments);
ExitStatus resume(const Arguments& arguments);
ExitStatus search(const Arguments& arguments);
ExitStatus check(const Arguments& arguments);
ExitStatus replay(const Arguments& arguments);
ExitStatus advise(const Arguments& arguments);

/// The runs that the experiment file and the --where conditions leave.
std::vector<RunRecord> selected_runs(const Store& store, const Arguments& arguments);
/// The same, without the trials that lost, unless --all or their ids ask for them.
SiftedRuns compared_runs(const Store& store, const Arguments& arguments);

ExitStatus list(const Arguments& arguments);
ExitStatus show(const Arguments& arguments);
ExitStatus table(const Arguments& arguments);
ExitStatus scores(const Arguments& arguments);
ExitStatus clients(const Arguments& arguments);
ExitStatus export_files(const Arguments& arguments);
ExitStatus sample(const Arguments& arguments);
ExitStatus merge(const Arguments& arguments);
ExitStatus methods(const Arguments& arguments);

ExitStatus plot(const Arguments& arguments);
ExitStatus report(const Arguments& arguments);
ExitStatus doctor(const Arguments& arguments);

}  // namespace gradwire::cli
