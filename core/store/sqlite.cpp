#include "core/store/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>

namespace gradwire {

namespace {

/// Reading a write-ahead database needs files beside it. A read-only folder has no place for them, and beside a
/// write-protected file they would stay, protected too. If there are none yet, nobody is writing.
bool is_archived(const Path& path) {
    std::error_code ignored;
    const Path file = weakly_canonical(absolute(path), ignored);
    return access(file.c_str(), F_OK) == 0 && access((file.string() + "-wal").c_str(), F_OK) != 0 &&
           (access(file.c_str(), W_OK) != 0 || access(file.parent_path().c_str(), W_OK) != 0);
}

std::string uri_of(const Path& path) {
    std::string uri = "file://";
    for (const char letter : absolute(path).string()) {
        uri += std::string_view("%?#").find(letter) == std::string_view::npos ? std::string{letter}
                                                                              : fmt::format("%{:02X}", letter);
    }
    return uri + (is_archived(path) ? "?immutable=1" : "");
}

}  // namespace

Database::Database(Path path, bool create) : path_(std::move(path)), connection_(nullptr, sqlite3_close) {
    if (create && is_archived(path_)) {
        check(SQLITE_READONLY);
    }
    sqlite3* opened = nullptr;
    // SQLite opens a write-protected file for reading.
    const int status =
        sqlite3_open_v2(uri_of(path_).c_str(), &opened,
                        SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0), nullptr);
    connection_.reset(opened);
    check(status);
    check(sqlite3_busy_timeout(opened, 60'000));
}

void Database::script(const std::string& sql) const {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::attach(const Path& other, const std::string& name) const {
    const std::string uri = uri_of(other);
    execute("ATTACH ? AS ?", uri + (uri.find('?') == std::string::npos ? "?" : "&") + "mode=ro", name);
}

void Database::enter_wal_mode() const {
    // Two processes that switch at once would deadlock, so SQLite fails one of them without its usual wait.
    int status = SQLITE_BUSY;
    for (int attempt = 0; attempt < 200 && status == SQLITE_BUSY; ++attempt) {
        sqlite3_sleep(attempt);
        status = sqlite3_exec(connection_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    }
    check(status);
}

std::int64_t Database::integer(std::string_view sql) const {
    Statement statement = query(sql);
    return statement.next() ? statement.integer(0) : 0;
}

void Database::report_lack_of_room() const {
    throw std::runtime_error(path_.string() +
                             ": there is no room to write: the disk is full, or a quota is used up. What was stored is "
                             "kept. Make room, and the same command continues.");
}

void Database::check(int status) const {
    // SQLite does not keep the system's reason for a failed commit, but errno still has it.
    const int cause = status == SQLITE_IOERR || status == SQLITE_CANTOPEN ? errno : 0;
    if (status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
        ran_out_of_room_ = true;
        report_lack_of_room();
    }
    const Place place{path_.string()};
    switch (status) {
        case SQLITE_OK:
        case SQLITE_ROW:
        case SQLITE_DONE:
            return;
        case SQLITE_NOTADB:
            throw InputError(place, "this is not a gradwire store, nor any SQLite file. It was left as it is.");
        case SQLITE_CORRUPT:
            throw InputError(place, "the store is damaged. Was it copied whole, and while no run was writing to it?");
        case SQLITE_CANTOPEN:
        case SQLITE_READONLY:
            throw InputError(place,
                             "the store cannot be opened. It must be a file that you may write, in a folder that "
                             "you may write to.");
        default:
            throw std::runtime_error(fmt::format("{}: {}", place.text(), sqlite3_errmsg(connection_.get())));
    }
}

Transaction::~Transaction() {
    sqlite3* connection = database_.connection_.get();
    if (sqlite3_get_autocommit(connection) == 0) {
        sqlite3_exec(connection, "ROLLBACK", nullptr, nullptr, nullptr);
    }
}

Statement::Statement(const Database& database, std::string_view sql)
    : database_(&database), statement_(nullptr, sqlite3_finalize) {
    sqlite3_stmt* prepared = nullptr;
    database.check(
        sqlite3_prepare_v2(database.connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
    statement_.reset(prepared);
}

bool Statement::next() {
    errno = 0;
    const int status = sqlite3_step(statement_.get());
    database_->check(status);
    return status == SQLITE_ROW;
}

void Statement::reset() {
    sqlite3_reset(statement_.get());
    bound_ = 0;
}

void Statement::bind(int index, std::int64_t value) {
    database_->check(sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, double value) { database_->check(sqlite3_bind_double(statement_.get(), index, value)); }

void Statement::bind(int index, std::string_view value) {
    database_->check(sqlite3_bind_text64(statement_.get(), index, value.empty() ? "" : value.data(), value.size(),
                                         SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int index, std::span<const std::byte> value) {
    database_->check(sqlite3_bind_blob64(statement_.get(), index, value.data(), value.size(), SQLITE_TRANSIENT));
}

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Statement::text(int column) const {
    const std::span<const std::byte> bytes = blob(column);
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::span<const std::byte> Statement::blob(int column) const {
    const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(statement_.get(), column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

}  // namespace gradwire
