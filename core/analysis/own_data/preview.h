#pragma once

#include "core/base/support/files.h"
#include "core/base/support/text_table.h"

/// From a file or a folder to an experiment, without the user writing one.
namespace gradwire {

struct DataChoice {
    enum class Kind : std::uint8_t { classes, number, text };

    Path path;
    Kind kind = Kind::classes;
    std::string label;   ///< A column; empty for the last.
    std::string client;  ///< A column; with one, the experiment is federated.
};

struct DataPreview {
    DataChoice::Kind kind = DataChoice::Kind::classes;
    std::string summary;
    TextTable table;                   ///< Its notes are the reader's.
    std::vector<std::string> columns;  ///< Of a table, but for the label and the client.
    std::string document;
};

/// Whether a path that was dropped on the window is data, and no recording or store.
bool looks_like_data(const Path& path);

/// Reads the data as the experiment will. Throws that reader's InputError.
DataPreview preview_data(const DataChoice& choice);
/// The same, with the kind that its name and content suggest.
DataPreview preview_data(const Path& path);

}  // namespace gradwire
