#pragma once

#include <array>
#include <chrono>

#include "core/runs/store/handle.h"

/// How a store survives a crash: by SQLite's write-ahead log (`-wal`) on a local disk, and by its rollback journal
/// (`-journal`) elsewhere, since the log needs memory that all processes share.
namespace gradwire {

/// What a look at a database's files shows, without SQLite.
struct FileState {
    FileState(const Path& file, const OpenFile& opened);

    std::array<unsigned char, 100> header{};
    std::pair<std::int64_t, std::int64_t> size_and_time;
    bool has_open_log = false;     ///< It is in use, or may hold commits that the file lacks.
    bool has_hot_journal = false;  ///< Under a reader's lock: a crash has left the file half written.

    [[nodiscard]] bool uses_log() const { return header[19] == 2 || has_open_log; }
    bool operator==(const FileState&) const = default;
};

std::pair<std::int64_t, std::int64_t> size_and_time_of(const OpenFile& file);

/// Moves what the log holds into the file without shared memory, and with `for_good` leaves the log for the journal.
/// Returns SQLite's code, which is SQLITE_BUSY while anybody else has the file open.
int empty_log_alone(const Path& file, bool for_good);

/// Moves a connection's commits from the log into the file, in place of SQLite's automatic checkpoints.
///
/// Those let another connection commit meanwhile. If that commit starts the log over, SQLite before 3.51.3 may count
/// the new log's pages as moved and lose them: the WAL-reset bug. So a second connection holds the write lock here.
/// SQLite's FULL checkpoint would not do, since it goes on without that lock when it cannot get it.
class LogMover : Immovable {
public:
    LogMover(Path file, Handle& handle);
    ~LogMover();

private:
    void after_commit(int pages_in_log) noexcept;
    void move() noexcept;

    Path file_;
    Handle& handle_;
    std::unique_ptr<Handle> guard_;
    bool has_unmoved_commits_ = false;
    std::chrono::steady_clock::time_point last_move_ = std::chrono::steady_clock::now();
};

}  // namespace gradwire
