#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/support/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gradwire {

class Database;

/// A prepared statement. Values are always bound, never pasted into SQL.
class Statement {
public:
    Statement(const Database& database, std::string_view sql);

    /// Starts over with these values for its parameters.
    template <class... Values>
    Statement& with(const Values&... values) {
        reset();
        (bind(++bound_, values), ...);
        return *this;
    }

    /// Runs to the next row; false at the end.
    bool next();

    [[nodiscard]] std::int64_t integer(int column) const;
    [[nodiscard]] std::size_t size(int column) const { return static_cast<std::size_t>(integer(column)); }
    [[nodiscard]] double real(int column) const;
    [[nodiscard]] std::string text(int column) const;
    /// Valid until next().
    [[nodiscard]] std::span<const std::byte> blob(int column) const;

private:
    void reset();
    void bind(int index, std::int64_t value);
    void bind(int index, std::size_t value) { bind(index, static_cast<std::int64_t>(value)); }
    void bind(int index, double value);
    void bind(int index, std::string_view value);
    void bind(int index, std::span<const std::byte> value);

    const Database* database_;
    int bound_ = 0;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// A connection. Its errors name the file.
class Database {
public:
    Database(Path path, bool create);

    [[nodiscard]] const Path& path() const { return path_; }

    template <class... Values>
    [[nodiscard]] Statement query(std::string_view sql, const Values&... values) const {
        Statement statement(*this, sql);
        statement.with(values...);
        return statement;
    }
    template <class... Values>
    void execute(std::string_view sql, const Values&... values) const {
        query(sql, values...).next();
    }
    /// Several statements without parameters.
    void script(const std::string& sql) const;
    void enter_wal_mode() const;
    /// Makes another file readable under that schema name, until `DETACH`.
    void attach(const Path& other, const std::string& name) const;
    /// The first column of the first row.
    [[nodiscard]] std::int64_t integer(std::string_view sql) const;

    /// Whether a write has ever failed for lack of room.
    [[nodiscard]] bool ran_out_of_room() const { return ran_out_of_room_; }
    [[noreturn]] void report_lack_of_room() const;

private:
    friend class Statement;
    friend class Transaction;

    void check(int status) const;

    Path path_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    mutable bool ran_out_of_room_ = false;
};

/// Takes the write lock at once, and rolls back unless committed.
class Transaction {
public:
    explicit Transaction(const Database& database) : database_(database) { database.script("BEGIN IMMEDIATE"); }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void commit() { database_.script("COMMIT"); }

private:
    const Database& database_;
};

}  // namespace gradwire
