#pragma once

#include <sys/stat.h>

#include "tests/support/support.h"

namespace gradwire::testing {

/// While it lives, an environment variable has this value.
class ScopedVariable {
public:
    ScopedVariable(const char* name, const Path& value) : name_(name), previous_(qgetenv(name)) {
        qputenv(name, value.c_str());
    }
    ScopedVariable(const ScopedVariable&) = delete;
    ScopedVariable& operator=(const ScopedVariable&) = delete;
    ~ScopedVariable() { qputenv(name_, previous_); }

private:
    const char* name_;
    QByteArray previous_;
};

inline Path only_file_in(const Path& folder) {
    const std::vector<Path> files(std::filesystem::directory_iterator(folder), {});
    return files.size() == 1 ? files.front() : Path();
}

/// A cache that is written again gets another.
inline ino_t inode_of(const Path& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace gradwire::testing
