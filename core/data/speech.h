#pragma once

#include <vector>

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

/// Judges by the name's ending alone.
bool is_named_as_audio(const Path& file);

/// The files in the folder and in those directly inside it, sorted, without hidden ones and _background_noise_.
/// Throws an InputError if a folder cannot be read or there are too many files.
std::vector<Path> speech_files(const Path& folder);

/// Whether the folder, or one directly inside it, holds audio files.
bool has_recordings(const Path& folder);

/// The recordings in the folder that a [data] table names, as 32 × 32 log-mel images. Speakers are the clients.
Dataset load_speech(const Settings& data);

/// The same for words that espeak-ng speaks in several voices.
Dataset make_synthetic_words(const Settings& data);

}  // namespace gradwire
