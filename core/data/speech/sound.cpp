#include "core/data/speech/sound.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sndfile.hh>

namespace gradwire {
namespace {

// A damaged header can claim any rate, and the work grows with its ratio to ours.
constexpr int lowest_rate = 1'000;
constexpr int highest_rate = 768'000;

std::vector<float> mean_of_channels(SndfileHandle& audio, std::size_t most_frames) {
    constexpr std::size_t block_frames = 4096;
    const auto channels = static_cast<std::size_t>(audio.channels());
    std::vector<float> block(block_frames * channels);
    std::vector<float> mean;
    while (const sf_count_t frames =
               audio.readf(block.data(), static_cast<sf_count_t>(std::min(block_frames, most_frames - mean.size())))) {
        for (std::size_t frame = 0; frame < static_cast<std::size_t>(frames); ++frame) {
            const float* first = &block[frame * channels];
            mean.push_back(std::accumulate(first, first + channels, 0.0F) / static_cast<float>(channels));
        }
    }
    return mean;
}

Sound resampled(const std::vector<float>& samples, double rate) {
    Sound sound(static_cast<std::size_t>(std::ceil(static_cast<double>(samples.size() * samples_per_second) / rate)));
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    std::size_t made = 0;
    if (const soxr_error_t problem = soxr_oneshot(rate, samples_per_second, 1, samples.data(), samples.size(), nullptr,
                                                  sound.data(), sound.size(), &made, nullptr, &quality, nullptr)) {
        throw std::runtime_error(fmt::format("resampling from {} Hz failed: {}", rate, problem));
    }
    sound.resize(made);
    return sound;
}

}  // namespace

Sound read_sound(const Path& path, double seconds) {
    const InputFile file(path);  // Refuses a pipe, on which libsndfile would wait for ever.
    // Given a name, libsndfile would take any bytes for the format that its ending suggests.
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        file.refuse("cannot be read.");
    }
    SndfileHandle audio(descriptor, /*close_desc=*/true);
    if (audio.error() != SF_ERR_NO_ERROR) {
        file.refuse(fmt::format("it is not audio that can be read. libsndfile says: {}", audio.strError()));
    }
    const int rate = audio.samplerate();
    if (rate < lowest_rate || rate > highest_rate) {
        file.refuse(fmt::format("its rate is {} Hz, outside {} to {} Hz.", rate, lowest_rate, highest_rate));
    }
    const std::vector<float> samples = mean_of_channels(audio, static_cast<std::size_t>(seconds * rate));
    if (samples.empty()) {
        file.refuse("it holds no samples.");
    }
    Sound sound = resampled(samples, rate);
    if (!std::ranges::all_of(sound, [](float sample) { return std::isfinite(sample); })) {
        file.refuse("some of its samples are not finite numbers.");
    }
    return sound;
}

}  // namespace gradwire
