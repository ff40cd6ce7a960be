#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "app/cli/commands.h"

namespace gradwire::cli {

/// This program links no Qt, so it hands over to the desktop program, which needs no display for figures.
ExitStatus plot(const Arguments& arguments) {
    const Path desktop = std::filesystem::read_symlink("/proc/self/exe").replace_filename("gradwire-desktop");
    std::vector<std::string> words{desktop.string(), "--figure=" + arguments.out, "--x=" + arguments.x,
                                   "--y=" + arguments.y, "--log=" + arguments.scale};
    for (const RunRecord& run : selected_runs(Store(arguments.store), arguments)) {
        words.push_back(fmt::format("--where=id={}", run.id));
    }
    words.insert(words.end(), {"--", arguments.store});
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (std::string& word : words) {
        pointers.push_back(word.data());
    }
    pointers.push_back(nullptr);
    execv(desktop.c_str(), pointers.data());
    throw std::runtime_error(
        fmt::format("figures are drawn by gradwire-desktop, which {}: {}. `gradwire export --csv` gives "
                    "the values for other tools.",
                    errno == ENOENT ? "is not installed" : "cannot be started", desktop.string()));
}

}  // namespace gradwire::cli
