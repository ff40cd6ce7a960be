#pragma once

#include <span>

#include "core/data/speech/sound.h"

namespace gradwire {

constexpr std::size_t mel_bands = 32;
constexpr std::size_t mel_frames = 32;
constexpr std::size_t mel_values = mel_bands * mel_frames;

/// Writes the log-mel image of the first second: [bands from the lowest, frames]. What is missing counts as silence.
void log_mel(const Sound& sound, std::span<float> image);

}  // namespace gradwire
