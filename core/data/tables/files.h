#pragma once

#include <string>
#include <vector>

#include "core/base/settings/settings.h"
#include "core/base/support/files.h"

namespace gradwire {

struct TableFile {
    Path path;
    bool is_test = false;
    std::string client;  ///< Empty unless data.path is a folder.
    std::string text;
};

/// Reads the files that data.path and then data.test_path name, either of which may be a folder.
std::vector<TableFile> read_table_files(const Settings& data, std::vector<std::string>& notes);

}  // namespace gradwire
