#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/hash.h"
#include "core/data/speech/recordings.h"
#include "core/data/speech/sound.h"
#include "core/data/speech/utterance.h"

namespace gradwire {
namespace {

// A little more than is used, so that the resampler's filter does not ring at the cut.
constexpr double seconds_to_read = 1.1;

/// The content counts, because copies keep their times and clocks are coarse. Only a long file's end is left to them.
std::string file_state(const Path& path) {
    constexpr std::size_t most_bytes = 1'000'000;
    try {
        const InputFile file(path);
        std::error_code ignored;
        const auto changed = file.size() > most_bytes ? last_write_time(path, ignored).time_since_epoch().count() : 0;
        return fmt::format("{} {} {}", file.size(), changed,
                           fingerprint(file.read_text(0, std::min(file.size(), most_bytes))));
    } catch (const InputError&) {
        return "unreadable";
    }
}

/// Returns what is wrong with the file, or nothing after writing its image and its length in samples.
std::string analyse_file(const Path& path, std::span<float> image, float& length) {
    try {
        const Sound sound = read_sound(path, seconds_to_read);
        log_mel(sound, image);
        length = static_cast<float>(sound.size());
        return "";
    } catch (const InputError& error) {
        return error.what();
    }
}

}  // namespace

RecordedImages read_images(const std::string& source, std::vector<Utterance>& utterances) {
    const std::size_t rows = utterances.size();
    std::string state;
    for (std::size_t row = 0; row < rows; ++row) {
        utterances[row].row = row;
        state += file_state(utterances[row].file) + '\n';
    }
    // The cache holds all images, then all lengths.
    const auto length_at = [&](const Utterance& utterance) { return (rows * mel_values) + utterance.row; };
    const auto analyse = [&](const Utterance& utterance, std::span<float> values) {
        return analyse_file(utterance.file, values.subspan(utterance.row * mel_values, mel_values),
                            values[length_at(utterance)]);
    };
    RecordedImages result;
    result.images = cached_features(source, state, rows * (mel_values + 1), [&](std::span<float> values) {
        std::ranges::for_each(utterances, [&](const Utterance& utterance) { analyse(utterance, values); });
    });
    std::vector<Utterance> usable;
    for (Utterance& utterance : utterances) {
        // A file that failed is tried again, so the cache need not keep the reason.
        std::string problem = result.images[length_at(utterance)] == 0 ? analyse(utterance, result.images) : "";
        if (problem.empty()) {
            result.cut_count += result.images[length_at(utterance)] > samples_per_second ? 1 : 0;
            usable.push_back(std::move(utterance));
        } else {
            result.left_out.push_back(std::move(problem));
        }
    }
    utterances = std::move(usable);
    result.images.resize(rows * mel_values);
    return result;
}

}  // namespace gradwire
