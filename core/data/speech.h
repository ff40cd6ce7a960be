#pragma once

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

/// Whether the folder, or one directly inside it, holds audio files.
bool has_recordings(const Path& folder);

/// The recordings in the folder that a [data] table names, as 32 × 32 log-mel images. Speakers are the clients.
Dataset load_speech(const Settings& data);

/// The same for words that espeak-ng speaks in several voices.
Dataset make_synthetic_words(const Settings& data);

}  // namespace gradwire
