#include "core/runs/experiment/bundled.h"

#include "core/base/support/text.h"

namespace gradwire {

std::vector<Path> bundled_experiment_files() { return files_ending_in(shared_folder() / "experiments", ".toml"); }

Path find_experiment(const std::string& name) {
    std::error_code ignored;
    if (name.empty() || name.find_first_of("/.") != std::string::npos ||
        (exists(Path(name), ignored) && !is_directory(Path(name), ignored))) {
        return name;
    }
    if (exists(Path(name + ".toml"), ignored)) {
        return name + ".toml";
    }
    std::vector<std::string> names;
    for (const Path& file : bundled_experiment_files()) {
        if (names.emplace_back(file.stem()) == lower_case(name)) {
            return file;
        }
    }
    if (names.empty() || exists(Path(name), ignored)) {
        return name;
    }
    throw InputError(Place{one_line(name)},
                     "there is no such file, nor a bundled experiment. Those are " + alternatives(names, "and") + '.');
}

bool names_an_experiment(const Path& file) { return lower_case(file.extension().string()) == ".toml"; }

}  // namespace gradwire
