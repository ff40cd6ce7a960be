#pragma once

#include <string>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// An experiment file with what its leading comment says.
struct GalleryEntry {
    Path file;
    std::string question;
    std::string duration;  ///< From a line such as "# About 40 s on 2 cores."
};

/// Those in ../share/gradwire/experiments beside the program's folder, by name.
std::vector<GalleryEntry> bundled_experiments();

/// $XDG_DATA_HOME/gradwire/lessons
Path own_lesson_folder();

/// The bundled lessons' texts by name, and then those in own_lesson_folder().
std::vector<Path> lesson_files();

}  // namespace gradwire
