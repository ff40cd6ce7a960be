#pragma once

#include "core/data/formats/npy.h"

struct zip;

namespace gradwire {

/// What numpy.savez and numpy.savez_compressed write: a zip archive of .npy files.
class NpzFile {
public:
    explicit NpzFile(const Path& path);

    /// In the order written, without ".npy".
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    /// Reading forward is fast; going back starts the array's unpacking again.
    [[nodiscard]] NpyReader open(const std::string& name) const;

private:
    Path path_;
    std::shared_ptr<zip> archive_;
    std::vector<std::string> names_;
};

}  // namespace gradwire
