#include "core/runs/store/connection.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>

namespace gradwire {
namespace {

using FileSystemKind = FileSystem::Kind;

Path real_path_of(const Path& path) {
    std::error_code problem;
    Path file = absolute(path);
    // A link may name a file that is yet to be made.
    for (int links = 0; links < 40 && is_symlink(file, problem); ++links) {
        file = file.parent_path() / read_symlink(file, problem);
    }
    const Path real = weakly_canonical(file, problem);
    return problem ? file : real;
}

}  // namespace

DamagedStore::DamagedStore(const Path& file, const std::string& finding)
    : InputError(
          Place{file.string()},
          fmt::format("the store is damaged: {}. Was it copied whole, and while no run was writing to it?", finding)),
      store(file) {}

Connection::Connection(Path path, bool create)
    : path_(std::move(path)), file_(real_path_of(path_)), file_system_(file_system_of(file_)) {
    if (create) {
        refuse_unless_writable();
    }
    open(create ? Handle::Open::or_create : Handle::Open::existing);
}

bool Connection::may_write() const {
    return file_system_.kind != FileSystemKind::lockless && access(file_.parent_path().c_str(), W_OK) == 0 &&
           (access(file_.c_str(), W_OK) == 0 || errno == ENOENT);
}

void Connection::refuse_unless_writable() {
    if (file_system_.kind == FileSystemKind::lockless) {
        throw InputError(Place{path_.string()},
                         fmt::format("this file system ({}) has no locks that hold between machines, so a store cannot "
                                     "be written safely on it. Give --db a file on a local disk, such as in $TMPDIR, "
                                     "and copy that here afterwards: reading is safe.",
                                     file_system_.name));
    }
    if (!may_write()) {
        check(SQLITE_READONLY);
    }
}

void Connection::open(Handle::Open how) {
    const bool is_ordinary = file_system_.kind == FileSystemKind::local && may_write();
    if (is_ordinary || access(file_.c_str(), F_OK) != 0 || !open_as_it_lies()) {
        adopt(std::make_unique<Handle>(file_, how));
    }
}

bool Connection::open_as_it_lies() {
    Handle probe(file_, Handle::Open::immutable);
    check(probe.status_of_opening());
    if (file_system_.kind == FileSystemKind::shared && !probe.file().can_be_locked()) {
        file_system_ = {FileSystemKind::lockless, file_system_.name + ", which refuses locks"};
    }
    lock(probe);  // It also keeps the owner from removing the log's files.
    FileState state(file_, probe.file());
    if (state.has_open_log && file_system_.kind == FileSystemKind::local) {
        adopt(std::make_unique<Handle>(file_, Handle::Open::existing));
        check(handle_->touch());
        return true;
    }
    if (state.has_open_log && may_write()) {
        probe.unlock();
        empty_log(false);
        lock(probe);
        state = FileState(file_, probe.file());
    }
    if (may_write() && (!state.uses_log() || state.has_hot_journal)) {
        return false;
    }
    if (state.has_open_log || state.has_hot_journal) {
        const std::string other = file_.filename().string() + (state.has_open_log ? "-wal" : "-journal");
        throw InputError(Place{path_.string()},
                         fmt::format("part of the store is in {}, which cannot be used from here. Once nothing is "
                                     "writing to them, copy both files to a local disk and open the copy.",
                                     other));
    }
    // Not the probe: a handle keeps the length that the file had when it was opened.
    adopt(std::make_unique<Handle>(file_, Handle::Open::immutable));
    as_it_lay_ = state;
    return true;
}

void Connection::adopt(std::unique_ptr<Handle> handle) {
    check(handle->status_of_opening());
    log_mover_.reset();
    handle_ = std::move(handle);
    log_mover_ = std::make_unique<LogMover>(file_, *handle_);
    as_it_lay_.reset();
    ++times_opened_;
    sqlite3_busy_handler(
        handle_->get(), [](void* self, int attempts) { return static_cast<Connection*>(self)->wait(attempts) ? 1 : 0; },
        this);
}

void Connection::lock(Handle& immutable) {
    if (file_system_.kind != FileSystemKind::lockless) {
        int status = immutable.lock();
        for (int attempts = 0; status == SQLITE_BUSY && wait(attempts); ++attempts) {
            status = immutable.lock();
        }
        check(status);
    }
}

void Connection::empty_log(bool for_good) {
    // Two that held a reader's lock and waited for the writer's would wait for each other, so each attempt lets go.
    std::minstd_rand random(static_cast<unsigned>(gettid()));
    int status = SQLITE_BUSY;
    for (unsigned attempts = 1; status == SQLITE_BUSY && attempts < 120; ++attempts) {
        sqlite3_sleep(static_cast<int>(random() % attempts));
        const FileState state(file_, OpenFile(file_));
        status = (for_good ? state.uses_log() : state.has_open_log) ? empty_log_alone(file_, for_good) : SQLITE_OK;
    }
    if (status == SQLITE_BUSY) {
        throw InputError(Place{path_.string()},
                         fmt::format("another program has the store open in a way that is not safe on this file system "
                                     "({}). Close that program, on whichever machine it runs, and try again.",
                                     file_system_.name));
    }
    check(status);
}

void Connection::begin_use() {
    while (uses_ == 0 && as_it_lay_) {
        lock(*handle_);
        if (FileState(file_, handle_->file()) == as_it_lay_) {
            break;
        }
        handle_->unlock();
        open(Handle::Open::existing);
    }
    ++uses_;
}

void Connection::end_use() noexcept {
    if (--uses_ == 0 && as_it_lay_) {
        handle_->unlock();
    }
}

// A reader's lock does not stop an owner with a log, who changes the file once that log has grown.
void Connection::check_unchanged() const {
    if (as_it_lay_ && size_and_time_of(handle_->file()) != as_it_lay_->size_and_time) {
        throw std::runtime_error(path_.string() + ": the store was written to while it was read. Try again.");
    }
}

void Connection::prepare_for_writing() {
    if (is_prepared_) {
        return;
    }
    refuse_unless_writable();
    if (as_it_lay_) {
        if (uses_ != 0) {
            throw std::logic_error("the first write to a store must not lie inside a read.");
        }
        if (file_system_.kind == FileSystemKind::shared) {
            empty_log(true);
        }
        adopt(std::make_unique<Handle>(file_, Handle::Open::existing));
    }
    // Debian's SQLite overwrites what is deleted, so that all of it would pass through the journal.
    check(handle_->run("PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF"));
    choose_journal();
    // Only with the log does a commit need no flush to be safe.
    check(handle_->run(uses_log_ ? "PRAGMA synchronous = NORMAL"
                                 : "PRAGMA synchronous = FULL; PRAGMA main.journal_size_limit = 1048576"));
    is_prepared_ = true;
}

void Connection::choose_journal() {
    bool wants_log = file_system_.kind == FileSystemKind::local;
    if (wants_log && size_and_time_of(handle_->file()).first != 0) {
        check(handle_->touch());
        uses_log_ = FileState(file_, handle_->file()).uses_log();
        if (uses_log_) {
            return;
        }
        // A journal that nobody here is writing was left by a machine that mounts this disk, and may still use it.
        check(handle_->run("BEGIN IMMEDIATE"));
        wants_log =
            FileState(file_, handle_->file()).uses_log() || access((file_.string() + "-journal").c_str(), F_OK) != 0;
        check(handle_->run("ROLLBACK"));
    }
    if (!wants_log) {
        // The journal's file stays, since NFS may go on telling another machine that a new file is not there.
        check(handle_->run("PRAGMA main.journal_mode = PERSIST"));
        return;
    }
    // SQLite waits for readers here, but fails one of two that switch at once.
    int status = SQLITE_BUSY;
    const auto start = std::chrono::steady_clock::now();
    for (int attempts = 0; status == SQLITE_BUSY && std::chrono::steady_clock::now() - start < std::chrono::seconds(20);
         ++attempts) {
        sqlite3_sleep(attempts);
        status = handle_->run("PRAGMA main.journal_mode = WAL");
    }
    check(status);
    uses_log_ = true;
}

bool Connection::wait(int attempts) noexcept {
    const auto now = std::chrono::steady_clock::now();
    waiting_since_ = attempts == 0 ? now : waiting_since_;
    const double seconds = std::chrono::duration<double>(now - waiting_since_).count();
    try {
        if (patience_ ? !patience_(seconds) : seconds >= usual_seconds_of_patience) {
            return false;
        }
    } catch (const std::exception&) {
        return false;
    }
    sqlite3_sleep(std::min(1 + attempts, 50));
    return true;
}

void Connection::report_lack_of_room() const {
    throw std::runtime_error(path_.string() +
                             ": there is no room to write: the disk is full, or a quota is used up. What was stored is "
                             "kept. Make room, and the same command continues.");
}

void Connection::check(int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) {
        return;
    }
    // SQLite does not keep the system's reason for a failed commit, but errno still has it.
    const int cause = status == SQLITE_IOERR || status == SQLITE_CANTOPEN ? errno : 0;
    if (status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        ran_out_of_room_ = true;
        report_lack_of_room();
    }
    const Place place{path_.string()};
    switch (status) {
        case SQLITE_NOTADB:
            throw InputError(place, "this is not a gradwire store, nor any SQLite file. It was left as it is.");
        case SQLITE_CORRUPT:
            check_unchanged();
            throw DamagedStore(path_, "SQLite cannot follow its pages");
        case SQLITE_BUSY:
            throw LockedStore(place.text() + ": another program keeps the store locked. Try again when it is done.");
        case SQLITE_CANTOPEN:
        case SQLITE_READONLY:
            throw InputError(place,
                             "the store cannot be opened. It must be a file that you may write, in a folder that "
                             "you may write to.");
        default:
            const bool is_own = handle_ && sqlite3_errcode(handle_->get()) == status;
            throw std::runtime_error(
                fmt::format("{}: {}", place.text(), is_own ? sqlite3_errmsg(handle_->get()) : sqlite3_errstr(status)));
    }
}

}  // namespace gradwire
