#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/support/files.h"
#include "core/runs/experiment/tuning.h"

namespace gradwire {

/// A variant at one point of its sweep. It becomes one run per seed.
struct Setup {
    std::string variant;
    std::string label;               ///< The variant's name and the values swept.
    Settings settings;               ///< Resolved: everything that applies, defaults included.
    std::vector<std::string> swept;  ///< The keys that its sweep sets, where they apply.
};

struct Experiment {
    std::string name;
    std::vector<std::uint64_t> seeds;
    std::vector<Setup> setups;
    std::vector<std::string> variants;  ///< All names, also of those that repeat another's settings.
    bool overridden = false;            ///< By --set.
    std::vector<std::string> notes;     ///< What the user should know, such as a setting that no run uses.
    std::optional<Tuning> tuning;
};

/// `contests` names the contest of each setup that runs. With [select], only winners run on the later seeds.
std::size_t run_count(const Experiment& experiment, const std::vector<std::string>& contests);

inline constexpr std::size_t most_runs = 10'000;

/// Reads, checks and expands an experiment file. `assignments` are the KEY=VALUE texts of --set.
Experiment load_experiment(const Path& file, const std::vector<std::string>& assignments = {});

/// Refuses a file that is too large to be one.
std::string read_experiment_text(const Path& file);

/// The same for a document that claims to be `file`.
Experiment parse_experiment(std::string_view document, const Path& file,
                            const std::vector<std::string>& assignments = {});

/// The same for one that is parsed already, with its keys in lower case.
Experiment make_experiment(const Value& root, const Path& file, const std::vector<std::string>& assignments = {});

/// The same error, saying which variant it arose in.
InputError in_variant(const InputError& error, const std::string& variant);

/// An experiment file that makes exactly one run again.
std::string single_run_toml(const std::string& name, const std::string& variant, std::uint64_t seed,
                            const Settings& settings);

// bundled.cpp
/// The experiments that are installed with the program, by name.
std::vector<Path> bundled_experiment_files();

/// What a user means by `name`. A bare word that is no file stands for WORD.toml here, or else for a bundled
/// experiment.
Path find_experiment(const std::string& name);

/// By its ending, in any letter case.
bool names_an_experiment(const Path& file);

}  // namespace gradwire
