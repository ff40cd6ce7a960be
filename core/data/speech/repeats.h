#pragma once

#include "core/data/speech/layout.h"

namespace gradwire {

/// Gives words, and speakers, that differ only in letter case their most common spelling.
void unify_letter_case(RecordingFolder& folder, std::vector<std::string>& notes);

/// Keeps one file for each word, speaker and take, so that no recording counts twice or both trains and tests.
void keep_one_file_per_take(RecordingFolder& folder, std::vector<std::string>& notes);

}  // namespace gradwire
