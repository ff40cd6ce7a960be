#pragma once

#include "core/base/support/files.h"

namespace gradwire {

/// A file's bytes as read-only memory, which the system fills as it is touched and may take back.
class Mapping {
public:
    Mapping() = default;
    /// Without its first `skipped` bytes.
    explicit Mapping(const Path& path, std::size_t skipped = 0);

    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
    /// Passes over all in pieces of 16 MiB, and holds no more than one in memory.
    void scan(FunctionRef<void(std::span<const std::byte>)> visit) const;

private:
    friend class Spool;
    void map(std::FILE* file, std::size_t size, const Place& place);

    std::shared_ptr<std::byte> pages_;
    std::span<const std::byte> bytes_;
};

/// A file without a name, which is written in any order and then mapped. A large one lies in the user's cache folder.
class Spool {
public:
    explicit Spool(std::size_t size);

    void write(std::size_t offset, std::span<const std::byte> bytes);
    [[nodiscard]] Mapping mapped() const;

private:
    std::size_t size_;
    Place place_;
    std::unique_ptr<std::FILE, FileCloser> file_;
};

}  // namespace gradwire
