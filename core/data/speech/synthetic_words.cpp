#include <fmt/core.h>

#include <array>
#include <cmath>

#include "core/base/support/random.h"
#include "core/data/speech.h"
#include "core/data/speech/sound.h"
#include "core/data/speech/utterance.h"

namespace gradwire {
namespace {

// The ten commands of Speech Commands, in accents and variants that espeak-ng has without MBROLA.
constexpr std::array synthetic_words{"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"};
constexpr std::array synthetic_voices{"en-us+m3",      "en-us+f3",          "en+m1",     "en+f1",
                                      "en-gb-x-rp+m7", "en-gb-scotland+m4", "en-029+f2", "en-gb-x-gbclan+f4"};
constexpr std::size_t synthetic_takes = 12;
constexpr std::size_t synthetic_test_takes = 2;
constexpr std::size_t clips_per_voice = synthetic_words.size() * synthetic_takes;

/// What differs from clip to clip. The run's seed has no part in it: every run sees the same data.
struct Delivery {
    explicit Delivery(std::size_t row) : random{.purpose = Purpose::noise, .worker = static_cast<std::uint32_t>(row)} {}

    [[nodiscard]] float between(std::size_t position, float low, float high) const {
        return low + ((high - low) * random.uniform(position));
    }

    RandomStream random;
    int speed = static_cast<int>(between(0, 75, 125));
    int pitch = static_cast<int>(between(1, 30, 70));
    float gain = between(2, 0.3F, 1);
    float noise = std::pow(10.0F, between(3, -3, -2));
    std::size_t onset = static_cast<std::size_t>(between(4, 0, 0.25F) * samples_per_second);
};

std::vector<Utterance> synthetic_utterances() {
    std::vector<Utterance> utterances;
    for (const char* voice : synthetic_voices) {
        for (std::size_t take = 0; take < synthetic_takes; ++take) {
            const SpeechPart part = take < synthetic_test_takes ? SpeechPart::test : SpeechPart::training;
            for (const char* word : synthetic_words) {
                utterances.push_back({word, voice, std::to_string(take), part, {}, utterances.size()});
            }
        }
    }
    return utterances;
}

/// As a microphone would take it: late, at some distance, and over a hiss.
Sound as_recorded(const Sound& word, const Delivery& delivery) {
    RandomStream hiss = delivery.random;
    hiss.round = 1;
    Sound clip(samples_per_second);
    for (std::size_t i = 0; i < clip.size(); ++i) {
        const bool is_spoken = i >= delivery.onset && i - delivery.onset < word.size();
        clip[i] =
            (is_spoken ? delivery.gain * word[i - delivery.onset] : 0) + (delivery.noise * ((2 * hiss.uniform(i)) - 1));
    }
    return clip;
}

void synthesize_voice(const Settings& data, std::span<const Utterance> utterances, std::span<float> images) {
    std::vector<WordToSpeak> words;
    for (const Utterance& utterance : utterances) {
        const Delivery delivery(utterance.row);
        words.push_back({utterance.word, delivery.speed, delivery.pitch});
    }
    const std::optional<std::vector<Sound>> sounds = speak_words(utterances.front().speaker, words);
    if (!sounds) {
        data.refuse("name",
                    "but the program espeak-ng, which speaks them, is missing. Install Debian's package espeak-ng.");
    }
    for (std::size_t i = 0; i < utterances.size(); ++i) {
        const std::size_t row = utterances[i].row;
        log_mel(as_recorded((*sounds)[i], Delivery(row)), images.subspan(row * mel_values, mel_values));
    }
}

}  // namespace

Dataset make_synthetic_words(const Settings& data) {
    const std::vector<Utterance> utterances = synthetic_utterances();
    const std::vector<float> images =
        cached_features("synthetic-words", "", utterances.size() * mel_values, [&](std::span<float> values) {
            for (std::size_t first = 0; first < utterances.size(); first += clips_per_voice) {
                synthesize_voice(data, std::span(utterances).subspan(first, clips_per_voice), values);
            }
        });
    Dataset dataset = speech_dataset(utterances, images);
    dataset.notes.push_back(fmt::format(
        "this speech is synthetic: {} words in {} voices of espeak-ng. Its accuracy says little about real speech.",
        synthetic_words.size(), synthetic_voices.size()));
    return dataset;
}

}  // namespace gradwire
