#pragma once

#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

/// Judges by the name's ending alone.
bool is_named_as_audio(const Path& file);

/// The files in the folder and in those directly inside it, sorted, without hidden ones and _background_noise_.
/// Throws an InputError if a folder cannot be read or there are too many files.
std::vector<Path> speech_files(const Path& folder);

}  // namespace gradwire
