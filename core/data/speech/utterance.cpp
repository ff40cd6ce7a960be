#include "core/data/speech/utterance.h"

#include <map>

#include "core/base/support/files.h"
#include "core/base/support/hash.h"
#include "core/base/support/version.h"
#include "core/data/speech/sound.h"

namespace gradwire {

std::string Utterance::shuffle_key() const { return fingerprint(word + '/' + speaker + '/' + take); }

Dataset speech_dataset(const std::vector<Utterance>& utterances, std::span<const float> images) {
    // Shuffled, so that data.train_limit keeps every word.
    std::multimap<std::pair<SpeechPart, std::string>, const Utterance*> ordered;
    for (const Utterance& utterance : utterances) {
        ordered.emplace(std::pair(utterance.part, utterance.shuffle_key()), &utterance);
    }
    Dataset data;
    data.clients_are_speakers = true;
    data.extent = {mel_bands, mel_frames, 1};
    data.features.reserve(utterances.size() * mel_values);
    std::vector<std::string> words;
    std::vector<std::string> speakers;
    for (const auto& [key, utterance] : ordered) {
        const auto image = images.subspan(utterance->row * mel_values, mel_values);
        data.features.insert(data.features.end(), image.begin(), image.end());
        words.push_back(utterance->word);
        speakers.push_back(utterance->speaker);
        data.train_count += utterance->part == SpeechPart::test ? 0 : 1;
        data.validation_count += utterance->part == SpeechPart::validation ? 1 : 0;
    }
    label_examples(data, words, speakers);
    return data;
}

std::vector<float> cached_features(const std::string& source, const std::string& state, std::size_t count,
                                   FunctionRef<void(std::span<float>)> compute) {
    std::vector<float> values(count);
    fill_through_cache("speech-" + fingerprint(source), program_version() + '\n' + state,
                       std::as_writable_bytes(std::span(values)), [&] { compute(values); });
    return values;
}

}  // namespace gradwire
