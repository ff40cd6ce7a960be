#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/support/files.h"

namespace gradwire {

constexpr std::size_t samples_per_second = 16'000;

/// One channel at `samples_per_second`; full scale is 1.
using Sound = std::vector<float>;

/// The mean of the file's channels, for at most its first `seconds`. Every failure is an InputError that names it.
Sound read_sound(const Path& path, double seconds);

// log_mel.cpp

constexpr std::size_t mel_bands = 32;
constexpr std::size_t mel_frames = 32;
constexpr std::size_t mel_values = mel_bands * mel_frames;

/// Writes the log-mel image of the first second: [bands from the lowest, frames]. What is missing counts as silence.
void log_mel(const Sound& sound, std::span<float> image);

// espeak.cpp
struct WordToSpeak {
    std::string word;  ///< Plain letters.
    int speed = 100;   ///< In percent of the voice's own.
    int pitch = 50;    ///< From 0 to 99.
};

/// One sound per word, without silence around it. Nothing if espeak-ng is not installed.
std::optional<std::vector<Sound>> speak_words(const std::string& voice, const std::vector<WordToSpeak>& words);

}  // namespace gradwire
