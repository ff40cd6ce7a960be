#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/base/settings/settings.h"
#include "core/base/support/files.h"

namespace gradwire {

/// The files of the training, validation and test examples. An empty path is a part without a file.
using PartFiles = std::array<Path, 3>;

/// Whether `data` names the built-in set rather than files. Refuses any other name, and a mix of the two.
bool names_built_in_set(const Settings& data, const std::string& name);

/// Empty if the key is absent.
Path file_named_by(const Settings& data, const std::string& key);

/// The files that `train_key`, data.validation_path and data.test_path name.
PartFiles part_files(const Settings& data, const std::string& train_key);

/// The same for data.path, which may also be a folder with files named after the parts.
PartFiles part_files_or_folder(const Settings& data, std::vector<std::string>& notes);

}  // namespace gradwire
