#include "core/runs/store/lease.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <fstream>
#include <iterator>
#include <optional>
#include <random>
#include <sstream>
#include <vector>

#include "core/base/support/hash.h"

namespace gradwire {
namespace {

std::string host_name() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    return host.data();
}

std::string new_owner() {
    std::random_device random;
    return fmt::format("{} {} {:08x}{:08x}", host_name(), getpid(), random(), random());
}

std::uint64_t mark_of(const std::string& owner) { return std::stoull(fingerprint(owner).substr(0, 16), nullptr, 16); }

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
    return fmt::format("{} {} {}", id, fields[start_time], host_name());
}

}  // namespace

// On a network a commit is slow and stops all readers, and the machines' clocks differ a little.
Lease::Lease(const Database& database)
    : owner_(new_owner()),
      file_(database.file()),
      interval_(database.commits_quickly() ? 1 : 10),
      term_(database.commits_quickly() ? 3 : 30),
      thread_([this, store = database.real_path()](const std::stop_token& stop) { keep_renewing(stop, store); }) {
    file_.mark(mark_of(owner_));
}

Lease::~Lease() { file_.unmark(mark_of(owner_)); }

void Lease::renew(const Database& database) const {
    database.execute("INSERT OR REPLACE INTO lease VALUES (?, julianday('now') + ? / 86400.0)", owner_,
                     std::int64_t{term_.count()});
}

void Lease::keep_renewing(const std::stop_token& stop, const Path& store) {
    std::optional<Database> database;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    while (!alarm.wait_for(lock, stop, interval_, [&] { return stop.stop_requested(); })) {
        if (!is_needed_) {
            continue;
        }
        try {
            const Database& own = database ? *database : database.emplace(store, false);
            const Waiting waiting(own, [&](double /*seconds*/) { return !stop.stop_requested(); });
            Transaction transaction(own);
            renew(own);
            transaction.commit();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run's own writes report what is wrong.
        }
    }
}

bool Lease::is_held(const Database& database, const std::string& owner) {
    const bool is_in_term =
        database.query("SELECT 1 FROM lease WHERE owner = ? AND julianday('now') < expires", owner).next();
    return database.file().is_marked(mark_of(owner), is_in_term) || is_alive(owner);
}

bool is_alive(const std::string& process) {
    long id = 0;
    std::istringstream(process) >> id;
    return !process.empty() && describe_process(id) == process;
}

}  // namespace gradwire
