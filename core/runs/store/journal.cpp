#include "core/runs/store/journal.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace gradwire {
namespace {

constexpr int most_pages_in_log = 1000;  // As in SQLite.
/// So that after a kill the file by itself lacks little.
constexpr std::chrono::seconds longest_stay_in_log{10};

}  // namespace

std::pair<std::int64_t, std::int64_t> size_and_time_of(const OpenFile& file) {
    struct stat status{};
    fstat(file.descriptor(), &status);
    return {status.st_size, (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec};
}

FileState::FileState(const Path& file, const OpenFile& opened) : size_and_time(size_and_time_of(opened)) {
    if (pread(opened.descriptor(), header.data(), header.size(), 0) < 0) {
        header = {};
    }
    std::error_code absent;
    const std::uintmax_t log_bytes = std::filesystem::file_size(file.string() + "-wal", absent);
    has_open_log = !absent && (log_bytes != 0 || is_there(file.string() + "-shm"));
    has_hot_journal = std::ifstream(file.string() + "-journal", std::ios::binary).get() > 0;
}

int empty_log_alone(const Path& file, bool for_good) {
    Handle alone(file, Handle::Open::existing);
    int status = alone.status_of_opening();
    // Set before the first read, this mode keeps the log's index in private memory. Closing empties the log.
    status = status == SQLITE_OK ? alone.run("PRAGMA locking_mode = EXCLUSIVE") : status;
    status = status == SQLITE_OK ? alone.run("BEGIN EXCLUSIVE; COMMIT; PRAGMA wal_checkpoint(TRUNCATE)") : status;
    if (std::error_code ignored; status == SQLITE_OK) {
        std::filesystem::remove(file.string() + "-shm", ignored);
    }
    return status == SQLITE_OK && for_good ? alone.run("PRAGMA journal_mode = PERSIST") : status;
}

LogMover::LogMover(Path file, Handle& handle) : file_(std::move(file)), handle_(handle) {
    sqlite3_wal_hook(
        handle.get(),
        [](void* mover, sqlite3* /*connection*/, const char* /*schema*/, int pages_in_log) {
            static_cast<LogMover*>(mover)->after_commit(pages_in_log);
            return SQLITE_OK;
        },
        this);
}

LogMover::~LogMover() {
    sqlite3_wal_hook(handle_.get(), nullptr, nullptr);
    if (has_unmoved_commits_) {  // SQLite does this only for the last connection, and a window may stay open for days.
        move();
    }
}

void LogMover::after_commit(int pages_in_log) noexcept {
    has_unmoved_commits_ = true;
    if (pages_in_log >= most_pages_in_log || std::chrono::steady_clock::now() - last_move_ > longest_stay_in_log) {
        move();
    }
}

// Whatever stops it leaves the commits in the log, and the next writer tries again.
void LogMover::move() noexcept {
    try {
        if (!guard_ || guard_->status_of_opening() != SQLITE_OK) {
            guard_ = std::make_unique<Handle>(file_, Handle::Open::existing);
        }
    } catch (const std::exception&) {
        return;
    }
    if (guard_->status_of_opening() == SQLITE_OK && guard_->run("BEGIN IMMEDIATE") == SQLITE_OK) {
        int in_log = 0;
        int moved = 0;
        const int status = sqlite3_wal_checkpoint_v2(handle_.get(), "main", SQLITE_CHECKPOINT_PASSIVE, &in_log, &moved);
        guard_->run("ROLLBACK");
        has_unmoved_commits_ = status != SQLITE_OK || moved < in_log;
        last_move_ = std::chrono::steady_clock::now();
    }
}

}  // namespace gradwire
