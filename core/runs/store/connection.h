#pragma once

#include <functional>
#include <optional>

#include "core/runs/store/file_system.h"
#include "core/runs/store/journal.h"

namespace gradwire {

class DamagedStore : public InputError {
public:
    DamagedStore(const Path& file, const std::string& finding);

    Path store;
};

class LockedStore : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Says whether to go on waiting for another program's lock, after so many seconds.
using Patience = std::function<bool(double seconds)>;
inline constexpr double usual_seconds_of_patience = 60;

/// Opens a database in the way that is safe where it lies, waits for its locks, and puts SQLite's codes into words.
///
/// SQLite reads a file with a log only through two files beside it. One who may not write cannot make them, or would
/// lock the owner out with them, and on a network they do not work. While the log is closed, such a reader therefore
/// takes the file "as it lies": as immutable, but under a reader's lock, and opened anew whenever it has changed.
class Connection : Immovable {
public:
    Connection(Path path, bool create);

    [[nodiscard]] const Path& path() const { return path_; }
    /// Absolute, and free of links.
    [[nodiscard]] const Path& file() const { return file_; }
    [[nodiscard]] Handle& handle() const { return *handle_; }
    [[nodiscard]] std::int64_t times_opened() const { return times_opened_; }
    /// Known after prepare_for_writing().
    [[nodiscard]] bool uses_log() const { return uses_log_; }

    /// Every use of the handle lies between these two, which nest.
    void begin_use();
    void end_use() noexcept;
    /// Throws if the file, read as it lies, has changed during this use.
    void check_unchanged() const;

    /// Chooses the journal, or refuses.
    void prepare_for_writing();

    Patience exchange_patience(Patience patience) { return std::exchange(patience_, std::move(patience)); }

    void check(int status);
    [[nodiscard]] bool ran_out_of_room() const { return ran_out_of_room_; }
    [[noreturn]] void report_lack_of_room() const;

private:
    [[nodiscard]] bool may_write() const;
    void refuse_unless_writable();
    void open(Handle::Open how);
    /// False if SQLite can read the file by itself.
    bool open_as_it_lies();
    void adopt(std::unique_ptr<Handle> handle);
    void lock(Handle& immutable);
    void empty_log(bool for_good);
    void choose_journal();
    /// Sleeps a little; false if it is time to give up.
    bool wait(int attempts) noexcept;

    Path path_;
    Path file_;
    FileSystem file_system_;
    Patience patience_;
    std::chrono::steady_clock::time_point waiting_since_;
    std::unique_ptr<Handle> handle_;
    std::unique_ptr<LogMover> log_mover_;
    std::optional<FileState> as_it_lay_;
    std::int64_t times_opened_ = 0;
    std::size_t uses_ = 0;
    bool is_prepared_ = false;
    bool uses_log_ = false;
    bool ran_out_of_room_ = false;
};

}  // namespace gradwire
