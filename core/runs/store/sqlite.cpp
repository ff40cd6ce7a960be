#include "core/runs/store/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>

namespace gradwire {
namespace {

bool is_in_transaction(const Connection& connection) { return sqlite3_get_autocommit(connection.handle().get()) == 0; }

void roll_back(const Connection& connection) {
    if (is_in_transaction(connection)) {
        connection.handle().run("ROLLBACK");
    }
}

}  // namespace

ConnectionInUse Database::use() const {
    connection_->begin_use();
    ConnectionInUse connection(connection_.get(), [](Connection* used) { used->end_use(); });
    if (const std::int64_t opening = connection->times_opened();
        restore_ != nullptr && std::exchange(restored_opening_, opening) != opening) {
        restore_(*this);
    }
    return connection;
}

void Database::after_reopening(void (*restore)(const Database&)) const {
    restore_ = restore;
    restored_opening_ = connection_->times_opened();
}

void Database::script(const std::string& sql) const {
    const ConnectionInUse connection = use();
    connection->check(connection->handle().run(sql.c_str()));
}

std::int64_t Database::integer(std::string_view sql) const {
    Statement statement = query(sql);
    return statement.next() ? statement.integer(0) : 0;
}

std::int64_t Database::revision() const {
    try {
        const Waiting not_at_all(*this, [](double /*seconds*/) { return false; });
        revision_ = integer("PRAGMA data_version");
        revision_ += connection_->times_opened() << 32U;
    } catch (const LockedStore&) {
        return revision_;
    }
    return revision_;
}

void Database::check_length() const {
    const Snapshot snapshot(*this);
    const std::int64_t pages = integer("PRAGMA page_count");
    const std::int64_t page_bytes = integer("PRAGMA page_size");
    const std::int64_t bytes = size_and_time_of(file()).first;
    // A full disk may cut off a page on its way from the log, which then still has it.
    std::error_code no_log;
    const bool is_logged = std::filesystem::file_size(real_path().string() + "-wal", no_log) != 0 && !no_log;
    if (bytes < pages * page_bytes && !is_logged && bytes == size_and_time_of(file()).first) {
        throw DamagedStore(path(), fmt::format("it ends after {} of its {} bytes", bytes, pages * page_bytes));
    }
}

Transaction::Transaction(const Database& database)
    : database_(database), is_outermost_(!is_in_transaction(*database.connection_)) {
    if (is_outermost_) {
        database.prepare_for_writing();
        database.script("BEGIN IMMEDIATE");
    }
}

Transaction::~Transaction() {
    if (is_outermost_) {
        roll_back(*database_.connection_);
    }
}

void Transaction::commit() {
    if (is_outermost_) {
        database_.script("COMMIT");
        is_outermost_ = false;
    }
}

Snapshot::Snapshot(const Database& database)
    : connection_(database.use()), is_outermost_(!is_in_transaction(*connection_)) {
    if (is_outermost_) {
        database.script("BEGIN");
    }
}

Snapshot::~Snapshot() {
    if (is_outermost_) {
        roll_back(*connection_);
    }
}

Statement::Statement(const Database& database, std::string_view sql)
    : connection_(database.use()), statement_(nullptr, sqlite3_finalize) {
    sqlite3_stmt* prepared = nullptr;
    errno = 0;
    connection_->check(
        sqlite3_prepare_v2(connection_->handle().get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
    statement_.reset(prepared);
}

Statement& Statement::with_row(std::int64_t first, const Statement& row) {
    with(first);
    for (int column = 0; column < sqlite3_column_count(row.statement_.get()); ++column) {
        connection_->check(
            sqlite3_bind_value(statement_.get(), ++bound_, sqlite3_column_value(row.statement_.get(), column)));
    }
    return *this;
}

bool Statement::next() {
    errno = 0;
    const int status = sqlite3_step(statement_.get());
    connection_->check(status);
    if (!std::exchange(has_begun_, true) || status == SQLITE_DONE) {  // A caller reads one row, or all.
        connection_->check_unchanged();
    }
    return status == SQLITE_ROW;
}

void Statement::reset() {
    sqlite3_reset(statement_.get());
    bound_ = 0;
    has_begun_ = false;
}

void Statement::bind(int index, std::int64_t value) {
    connection_->check(sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, double value) {
    connection_->check(sqlite3_bind_double(statement_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
    connection_->check(sqlite3_bind_text64(statement_.get(), index, value.empty() ? "" : value.data(), value.size(),
                                           SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int index, std::span<const std::byte> value) {
    connection_->check(sqlite3_bind_blob64(statement_.get(), index, value.data(), value.size(), SQLITE_TRANSIENT));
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
