#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/support/function_ref.h"
#include "core/data/dataset.h"

namespace gradwire {

/// In the order in which a Dataset holds them.
enum class SpeechPart : std::uint8_t { training, validation, test };

/// One word, spoken once.
struct Utterance {
    std::string word;
    std::string speaker;
    std::string take;
    SpeechPart part = SpeechPart::training;
    Path file;            ///< Empty if it is synthetic.
    std::size_t row = 0;  ///< Of its image.

    /// Sorting by this shuffles, in a way that does not depend on the folder's place or on the other recordings.
    [[nodiscard]] std::string shuffle_key() const;
};

/// `images` is [rows, mel_values].
Dataset speech_dataset(const std::vector<Utterance>& utterances, std::span<const float> images);

/// The `count` values that `compute` writes. They come from the user's cache folder if this very program left them
/// there, undamaged, for the same `source` and `state`. A source has one file, which a new state replaces.
std::vector<float> cached_features(const std::string& source, const std::string& state, std::size_t count,
                                   FunctionRef<void(std::span<float>)> compute);

}  // namespace gradwire
