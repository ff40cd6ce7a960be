#pragma once

#include "core/data/speech/utterance.h"

namespace gradwire {

struct RecordedImages {
    std::vector<float> images;          ///< [rows, mel_values]
    std::size_t cut_count = 0;          ///< Recordings longer than a second.
    std::vector<std::string> left_out;  ///< "FILE: why".
};

/// Computes the utterances' images, or takes them from the cache of `source`. Sets each utterance's row, and removes
/// those whose files cannot be used.
RecordedImages read_images(const std::string& source, std::vector<Utterance>& utterances);

}  // namespace gradwire
