#include "core/analysis/results/report.h"

#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/run_sheet.h"
#include "core/analysis/results/what_if.h"
#include "core/base/support/lists.h"
#include "core/base/support/version.h"

namespace gradwire {
namespace {

void add_experiment(Report& report, const Store& store, const SiftedRuns& sifted) {
    const std::vector<RunRecord>& runs = sifted.runs;
    const std::vector<RunGroup> groups = group_runs(runs);
    const auto add = [&](const char* heading, auto part) {
        report.parts.emplace_back(Report::Heading{3, heading});
        report.parts.emplace_back(std::move(part));
    };
    report.parts.emplace_back(Report::Heading{2, runs.front().experiment});
    report.parts.emplace_back(Comparison(store, runs).table());
    report.parts.emplace_back(make_figure(store, groups, {}));
    if (groups.size() > 1) {
        add("Quality against bytes", make_figure(store, groups, {"frontier"}));
    }
    if (const std::vector<RunGroup> tried = group_runs(sifted.with_trials()); has_sweep(tried)) {
        add("The sweep", make_figure(store, tried, {"heat-map"}));
    }
    if (const WhatIf what_if(store, groups); groups.size() > 1 && !what_if.empty()) {
        add("On other networks", what_if.figure(what_if.common_target(), what_if.stored_wire()));
        report.parts.emplace_back(what_if.table(what_if.common_target(), what_if.stored_wire()));
    }
    add("Runs", RunSheet(store, runs).table);
    add("Settings of all runs", common_settings(runs));
}

}  // namespace

Report read_report(const Store& store, const SiftedRuns& sifted) {
    Report report{"Results in " + store.path().filename().string()};
    for (std::vector<RunRecord> rest = sifted.runs; !rest.empty();) {
        const auto is_own = [name = rest.front().experiment](const RunRecord& run) { return run.experiment == name; };
        add_experiment(report, store, {filtered(rest, is_own), filtered(sifted.beaten, is_own)});
        std::erase_if(rest, is_own);
    }
    report.parts.emplace_back(Report::Markdown{"Made by gradwire " + std::string(program_version()) + '.'});
    return report;
}

}  // namespace gradwire
