#pragma once

#include "core/base/support/files.h"

namespace gradwire {

/// The experiments that are installed with the program, by name.
std::vector<Path> bundled_experiment_files();

/// What a user means by `name`. A bare word that is no file stands for WORD.toml here, or else for a bundled
/// experiment.
Path find_experiment(const std::string& name);

/// By its ending, in any letter case.
bool names_an_experiment(const Path& file);

}  // namespace gradwire
