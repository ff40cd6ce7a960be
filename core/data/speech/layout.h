#pragma once

#include "core/base/settings/settings.h"
#include "core/data/speech/utterance.h"

namespace gradwire {

/// What the names in a folder say, in the Speech Commands or the Free Spoken Digit layout. No file is opened.
struct RecordingFolder {
    /// The folder that `key` of the [data] table names. Refuses it if it holds no recording.
    RecordingFolder(const Settings& data, const std::string& key);

    Path path;
    bool has_word_folders = false;      ///< The Speech Commands layout.
    std::vector<Utterance> utterances;  ///< All for training.
    std::vector<std::string> left_out;  ///< "FILE: why", for the other files among them.
    std::string table_hint;             ///< Ends a refusal if the folder also holds CSV files.
};

}  // namespace gradwire
