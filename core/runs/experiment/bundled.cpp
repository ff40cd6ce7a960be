#include "core/runs/experiment/experiment.h"

#include "core/base/support/text.h"

namespace gradwire {

std::vector<Path> bundled_experiment_files() { return files_ending_in(shared_folder() / "experiments", ".toml"); }

Path find_experiment(const std::string& name) {
    if (name.empty() || name.find_first_of("/.") != std::string::npos || (is_there(name) && !is_folder(name))) {
        return name;
    }
    if (is_there(name + ".toml")) {
        return name + ".toml";
    }
    std::vector<std::string> names;
    for (const Path& file : bundled_experiment_files()) {
        if (names.emplace_back(file.stem()) == lower_case(name)) {
            return file;
        }
    }
    if (names.empty() || is_there(name)) {
        return name;
    }
    throw InputError(Place{one_line(name)},
                     "there is no such file, nor a bundled experiment. Those are " + alternatives(names, "and") + '.');
}

bool names_an_experiment(const Path& file) { return ending_of(file) == ".toml"; }

}  // namespace gradwire
