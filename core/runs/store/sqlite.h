#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/runs/store/connection.h"

struct sqlite3_stmt;

namespace gradwire {
class Database;

using ConnectionInUse = std::unique_ptr<Connection, void (*)(Connection*)>;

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

    /// Starts over with `first`, and then the columns of another statement's row.
    Statement& with_row(std::int64_t first, const Statement& row);

    /// Runs to the next row; false at the end.
    bool next();
    /// What `read` makes of each of the remaining rows.
    template <class Read>
    auto all(const Read& read) {
        std::vector<decltype(read(*this))> rows;
        while (next()) {
            rows.push_back(read(*this));
        }
        return rows;
    }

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

    ConnectionInUse connection_;
    int bound_ = 0;
    bool has_begun_ = false;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

/// One connection's SQL. Its errors name the file.
class Database {
public:
    Database(Path path, bool create) : connection_(std::make_unique<Connection>(std::move(path), create)) {}

    [[nodiscard]] const Path& path() const { return connection_->path(); }
    /// Absolute, and free of links.
    [[nodiscard]] const Path& real_path() const { return connection_->file(); }
    [[nodiscard]] const OpenFile& file() const { return connection_->handle().file(); }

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
    /// The first column of the first row.
    [[nodiscard]] std::int64_t integer(std::string_view sql) const;

    /// Changes whenever another connection has written. It does not wait for one that is writing.
    [[nodiscard]] std::int64_t revision() const;
    /// A connection may be opened anew between two queries, and then has lost its temporary tables.
    void after_reopening(void (*restore)(const Database&)) const;
    /// Chooses the journal, or refuses. A Transaction does it too.
    void prepare_for_writing() const { connection_->prepare_for_writing(); }
    /// Once prepared: whether a commit is cheap, as it is on a local disk.
    [[nodiscard]] bool commits_quickly() const { return connection_->uses_log(); }
    /// Throws if the file ends inside a page. SQLite would fill that up with zeros.
    void check_length() const;

    /// Whether a write has ever failed for lack of room.
    [[nodiscard]] bool ran_out_of_room() const { return connection_->ran_out_of_room(); }
    [[noreturn]] void report_lack_of_room() const { connection_->report_lack_of_room(); }

private:
    friend class Snapshot;
    friend class Statement;
    friend class Transaction;
    friend class Waiting;

    [[nodiscard]] ConnectionInUse use() const;

    std::unique_ptr<Connection> connection_;
    mutable std::int64_t revision_ = 0;
    mutable void (*restore_)(const Database&) = nullptr;
    mutable std::int64_t restored_opening_ = 0;
};

/// Takes the write lock at once, and rolls back unless committed. One inside another is a part of that one.
class Transaction : Immovable {
public:
    explicit Transaction(const Database& database);
    ~Transaction();

    void commit();

private:
    const Database& database_;
    bool is_outermost_;
};

/// While it lives, all queries see the database as the first of them did.
class Snapshot : Immovable {
public:
    explicit Snapshot(const Database& database);
    ~Snapshot();

private:
    ConnectionInUse connection_;
    bool is_outermost_;
};

/// While it lives, the database waits for locks with this patience.
class Waiting : Immovable {
public:
    Waiting(const Database& database, Patience patience)
        : connection_(*database.connection_), before_(connection_.exchange_patience(std::move(patience))) {}
    ~Waiting() { connection_.exchange_patience(std::move(before_)); }

private:
    Connection& connection_;
    Patience before_;
};

}  // namespace gradwire
