#include "core/runs/store/owner.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace gradwire {
namespace {

/// Empty if there is no such process, or it has ended and only waits to be reaped.
std::string describe_process(long id) {
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", id)), line);
    std::istringstream after_name(line.substr(line.rfind(')') + 1));
    const std::vector<std::string> fields{std::istream_iterator<std::string>(after_name), {}};
    constexpr std::size_t start_time = 19;
    if (fields.size() <= start_time || fields.front() == "Z") {
        return "";
    }
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    return fmt::format("{} {} {}", id, fields[start_time], host.data());
}

}  // namespace

bool is_alive(const std::string& process) {
    long id = 0;
    std::istringstream(process) >> id;
    return !process.empty() && describe_process(id) == process;
}

}  // namespace gradwire
