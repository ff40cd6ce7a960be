#pragma once

#include <string>

#include "core/base/support/files.h"

namespace gradwire {

/// What a store can rely on where it lies.
struct FileSystem {
    enum class Kind : std::uint8_t {
        local,     ///< Only this machine sees it, so processes can share memory through it.
        shared,    ///< Other machines may see it, and a lock on a file holds for all of them.
        lockless,  ///< Other machines may see it, and nothing keeps two of them from writing at once.
    };

    Kind kind = Kind::shared;
    std::string name;  ///< Such as "nfs4, mounted with nolock".
};

/// `file` is absolute and free of links. A file system that is not known to be local is taken to be shared.
FileSystem file_system_of(const Path& file);

}  // namespace gradwire
