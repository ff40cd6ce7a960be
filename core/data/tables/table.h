#pragma once

#include <string>
#include <vector>

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

struct TableFile {
    Path path;
    bool is_test = false;
    std::string client;  ///< Empty unless data.path is a folder.
    std::string text;
};

/// All that is in the folder that `key` names, sorted.
std::vector<Path> folder_entries(const Settings& data, const std::string& key);

/// The CSV or LIBSVM data that a [data] table names.
Dataset load_table(const Settings& data);

// csv.cpp and libsvm.cpp

/// Fills `table` from CSV files with the same columns.
void fill_from_csv(const Settings& data, const std::vector<TableFile>& files, Dataset& table);

/// Whether most of the first lines are a label followed by INDEX:VALUE pairs.
bool looks_like_libsvm(std::string_view text);
void fill_from_libsvm(const Settings& data, const std::vector<TableFile>& files, Dataset& table);

}  // namespace gradwire
