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

// held_out.cpp

/// Marks the recordings that validation_list.txt names, in the Speech Commands layout.
void hold_out_validation_set(RecordingFolder& folder, std::vector<std::string>& notes);

/// Marks those that testing_list.txt names, or takes 0 to 4 of spoken digits. If there are none, it marks a fifth and
/// says so.
void hold_out_test_set(RecordingFolder& folder, std::vector<std::string>& notes);

// repeats.cpp

/// Gives words, and speakers, that differ only in letter case their most common spelling.
void unify_letter_case(RecordingFolder& folder, std::vector<std::string>& notes);

/// Keeps one file for each word, speaker and take, so that no recording counts twice or both trains and tests.
void keep_one_file_per_take(RecordingFolder& folder, std::vector<std::string>& notes);

// recorded_images.cpp

struct RecordedImages {
    std::vector<float> images;          ///< [rows, mel_values]
    std::size_t cut_count = 0;          ///< Recordings longer than a second.
    std::vector<std::string> left_out;  ///< "FILE: why".
};

/// Computes the utterances' images, or takes them from the cache of `source`. Sets each utterance's row, and removes
/// those whose files cannot be used.
RecordedImages read_images(const std::string& source, std::vector<Utterance>& utterances);

}  // namespace gradwire
