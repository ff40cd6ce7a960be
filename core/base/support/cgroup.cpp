#include "core/base/support/host_memory.h"

#include <algorithm>
#include <fstream>

namespace gradwire {

std::optional<std::size_t> cgroup_memory_limit(const Path& root) {
    std::optional<std::size_t> tightest;
    const auto obey = [&](const Path& file) {
        if (std::size_t limit = 0; std::ifstream(file) >> limit) {  // Without a limit it says "max".
            tightest = std::min(limit, tightest.value_or(limit));
        }
    };
    std::ifstream memberships(root / "proc/self/cgroup");
    for (std::string number, controllers, group; std::getline(memberships, number, ':') &&
                                                 std::getline(memberships, controllers, ':') &&
                                                 std::getline(memberships, group);) {
        if (controllers.empty() || controllers == "memory") {  // Versions 2 and 1.
            const char* const name = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
            Path folder = root / "sys/fs/cgroup" / controllers;
            obey(folder / name);
            for (const Path& part : Path(group).relative_path()) {
                folder /= part;
                obey(folder / name);
            }
        }
    }
    return tightest;
}

}  // namespace gradwire
