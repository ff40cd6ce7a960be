#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "app/cli/commands.h"

namespace gradwire::cli {

namespace {

/// This program links no Qt, so it hands over to the desktop program, which needs no display for figures.
[[noreturn]] void hand_over(std::vector<std::string> words, const Arguments& arguments) {
    const Path desktop = std::filesystem::read_symlink("/proc/self/exe").replace_filename("gradwire-desktop");
    words.insert(words.begin(), desktop.string());
    const SiftedRuns sifted = compared_runs(Store(arguments.store), arguments);
    for (const RunRecord& run : sifted.runs) {
        words.push_back(fmt::format("--where=id={}", run.id));
    }
    for (const RunRecord& run : sifted.beaten) {
        words.push_back(fmt::format("--beaten={}", run.id));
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

}  // namespace

ExitStatus plot(const Arguments& arguments) {
    std::vector<std::string> words{"--figure=" + arguments.out,    "--kind=" + arguments.kind,
                                   "--x=" + arguments.x,           "--y=" + arguments.y,
                                   "--log=" + arguments.scale,     fmt::format("--smooth={}", arguments.smoothing),
                                   "--target=" + arguments.target, fmt::format("--round={}", arguments.round)};
    for (const auto& [key, text] : arguments.style) {
        words.push_back(fmt::format("--look={}={}", key, text));
    }
    hand_over(words, arguments);
}

ExitStatus report(const Arguments& arguments) {
    hand_over({"--report=" + arguments.out, "--target=" + arguments.target, "--lead=" + arguments.lead}, arguments);
}

}  // namespace gradwire::cli
