#pragma once

#include <memory>

#include "core/runs/store/open_file.h"

struct sqlite3;

namespace gradwire {

/// SQLite's connection as it comes: it returns SQLite's codes and waits for nothing.
class Handle : Immovable {
public:
    enum class Open : std::uint8_t { existing, or_create, immutable };

    Handle(const Path& file, Open how);
    ~Handle();

    [[nodiscard]] int status_of_opening() const { return status_of_opening_; }
    [[nodiscard]] sqlite3* get() const { return connection_; }
    [[nodiscard]] const OpenFile& file() const { return *file_; }

    int run(const char* sql);
    /// Reads the file for the first time, which joins its log or recovers it.
    int touch() { return run("PRAGMA schema_version"); }

    /// A reader's lock, for an immutable handle, which takes none by itself.
    int lock();
    void unlock();

private:
    sqlite3* connection_ = nullptr;
    int status_of_opening_;
    std::unique_ptr<OpenFile> file_;
};

}  // namespace gradwire
