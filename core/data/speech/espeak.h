#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/speech/sound.h"

namespace gradwire {

struct WordToSpeak {
    std::string word;  ///< Plain letters.
    int speed = 100;   ///< In percent of the voice's own.
    int pitch = 50;    ///< From 0 to 99.
};

/// One sound per word, without silence around it. Nothing if espeak-ng is not installed.
std::optional<std::vector<Sound>> speak_words(const std::string& voice, const std::vector<WordToSpeak>& words);

}  // namespace gradwire
