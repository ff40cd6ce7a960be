#pragma once

#include <functional>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"
#include "core/runs/running/runner.h"

/// The best method and rate for an experiment's model, data and network, by successive halving. docs/search.md has the
/// rungs.
namespace gradwire {

struct SearchRequest {
    Value document;  ///< An experiment, as for make_experiment().
    Path file;
    std::vector<std::string> assignments;
    std::string target;  ///< As for read_target(). With one, the winner is the first there; else the best at the end.
    std::string budget;  ///< Of real time, such as "90 s" or "5 min"; or empty.
    /// Asked once the runs are planned, since that is when their parts are known.
    std::function<bool()> allows_side_by_side = [] { return true; };
};

struct SearchResult {
    std::vector<RunRecord> runs;  ///< Of the furthest rung that has any finished.
    TextTable table;
    std::vector<std::string> verdict;
    std::string winner;  ///< An experiment file; empty if no run has finished.
    std::optional<double> target;
};

/// Does what the store lacks of a search. Empty if it was stopped.
std::optional<SearchResult> search(const SearchRequest& request, Store& store, Backend& backend, RunListener& listener,
                                   const StopFlag& stop);

/// Quality against bytes and against modelled time.
FigureData search_figure(const Store& store, const SearchResult& result);

// contenders.cpp
/// One method at one rate.
struct Contender {
    std::size_t method;
    Setup setup;
    std::size_t rounds;
    double factor = 1;  ///< Its rate over the one that the experiment gives its method.
};

struct SearchSpace {
    std::string name;
    std::vector<std::uint64_t> seeds;
    std::string metric;                 ///< Of validation data, or else of the training objective.
    std::vector<Contender> contenders;  ///< The methods take turns, from their own rates outward.
    std::vector<std::string> notes;
};

SearchSpace make_search_space(const SearchRequest& request, Backend& backend, Inputs& inputs);

/// The contender with that many rounds, its schedule scaled to them, and one evaluation.
Setup shortened(const Contender& contender, std::size_t rounds);

// search_verdict.cpp
/// Names the winner among the finished `runs` of one rung.
SearchResult judge_search(const Store& store, const SearchSpace& space, std::vector<RunRecord> runs,
                          std::optional<double> target);

}  // namespace gradwire
