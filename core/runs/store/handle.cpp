#include "core/runs/store/handle.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>

namespace gradwire {
namespace {

int open_connection(const Path& file, Handle::Open how, sqlite3*& connection) {
    std::string uri = "file://";
    for (const char letter : file.string()) {
        uri += std::string_view("%?#").find(letter) == std::string_view::npos ? std::string{letter}
                                                                              : fmt::format("%{:02X}", letter);
    }
    uri += how == Handle::Open::immutable ? "?immutable=1" : "";
    // SQLite opens a write-protected file for reading.
    const int access = how == Handle::Open::immutable ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    errno = 0;
    return sqlite3_open_v2(uri.c_str(), &connection,
                           SQLITE_OPEN_URI | access | (how == Handle::Open::or_create ? SQLITE_OPEN_CREATE : 0),
                           nullptr);
}

sqlite3_file* file_under(sqlite3* connection) {
    sqlite3_file* file = nullptr;
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
    return file;
}

}  // namespace

Handle::Handle(const Path& file, Open how) : status_of_opening_(open_connection(file, how, connection_)) {
    const int cause = errno;
    file_ = std::make_unique<OpenFile>(file);
    errno = cause;
}

Handle::~Handle() { sqlite3_close_v2(connection_); }

int Handle::run(const char* sql) {
    errno = 0;
    return sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr);
}

int Handle::lock() {
    sqlite3_file* file = file_under(connection_);
    return file->pMethods->xLock(file, SQLITE_LOCK_SHARED);
}

void Handle::unlock() {
    sqlite3_file* file = file_under(connection_);
    file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
}

}  // namespace gradwire
