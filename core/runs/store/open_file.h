#pragma once

#include <cstdint>
#include <utility>

#include "core/base/support/files.h"

namespace gradwire {

/// A descriptor of a database's file, beside SQLite's own. Closing any descriptor drops all of a process's ordinary
/// locks on the file, so every connection has an OpenFile, and they share one descriptor until the last has gone.
class OpenFile {
public:
    explicit OpenFile(const Path& file);
    OpenFile(const OpenFile& other);
    OpenFile& operator=(const OpenFile&) = delete;
    ~OpenFile();

    /// Negative if the file cannot be read.
    [[nodiscard]] int descriptor() const;

    /// A mark is a lock on one byte far beyond the file's end. All processes on all machines see it, and the system
    /// removes it when this process ends, however that happens. No copy of the file has it.
    void mark(std::uint64_t number) const;
    void unmark(std::uint64_t number) const;
    /// `otherwise` is the answer of a system that cannot tell.
    [[nodiscard]] bool is_marked(std::uint64_t number, bool otherwise) const;
    /// False where the file system refuses all locks, as NFS does without its lock service.
    [[nodiscard]] bool can_be_locked() const;

private:
    std::pair<std::uint64_t, std::uint64_t> inode_;
};

}  // namespace gradwire
