#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "core/runs/store/sqlite.h"

namespace gradwire {

/// Shows that the owner of some runs lives, in two ways.
///
/// gradwire goes by a mark on the file, which lasts exactly as long as the process does, on any machine and however
/// long it is suspended. SQL cannot see that, so the `runs` view goes by a time that a thread keeps pushing ahead.
class Lease : Immovable {
public:
    explicit Lease(const Database& database);
    ~Lease();

    /// Unlike that of any other lease.
    [[nodiscard]] const std::string& owner() const { return owner_; }
    /// Inside a transaction.
    void renew(const Database& database) const;
    /// The thread writes only while there are runs to vouch for.
    void set_needed(bool needed) { is_needed_ = needed; }

    static bool is_held(const Database& database, const std::string& owner);

private:
    void keep_renewing(const std::stop_token& stop, const Path& store);

    std::string owner_;
    OpenFile file_;
    std::chrono::seconds interval_;
    std::chrono::seconds term_;
    std::atomic<bool> is_needed_ = false;
    std::jthread thread_;
};

/// Whether a process that format 1 named as a run's owner, by its id, start time and host, still exists on this host.
bool is_alive(const std::string& process);

}  // namespace gradwire
