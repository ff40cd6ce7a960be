#include <algorithm>
#include <array>
#include <cmath>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "core/data/speech/sound.h"

namespace gradwire {
namespace {

constexpr std::size_t frame_length = 1024;
constexpr std::size_t frame_hop = 512;
constexpr std::size_t spectrum_bins = frame_length / 2;
constexpr double power_floor = 1e-6;  // Keeps the logarithm of silence finite.
static_assert(mel_frames == 1 + (samples_per_second / frame_hop));

double hertz_to_mel(double hertz) { return 2595 * std::log10(1 + (hertz / 700)); }
double mel_to_hertz(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

/// A triangle over the bins from `first_bin` on.
struct MelFilter {
    std::size_t first_bin = 0;
    std::vector<double> weights;
};

/// The peaks are 1 and evenly spaced in mel; each triangle ends at its neighbours' peaks.
MelFilter mel_filter(std::size_t band) {
    const auto corner = [](std::size_t index) {
        const double mel = hertz_to_mel(samples_per_second / 2.0) * static_cast<double>(index) / (mel_bands + 1);
        return mel_to_hertz(mel) * frame_length / samples_per_second;
    };
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    MelFilter filter{static_cast<std::size_t>(low) + 1, {}};
    for (std::size_t bin = filter.first_bin; bin < spectrum_bins && static_cast<double>(bin) < high; ++bin) {
        const auto place = static_cast<double>(bin);
        filter.weights.push_back(std::min((place - low) / (peak - low), (high - place) / (high - peak)));
    }
    return filter;
}

struct MelTables {
    MelTables() {
        for (std::size_t i = 0; i < frame_length; ++i) {
            hann[i] = 0.5 - (0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / frame_length));
        }
        for (std::size_t band = 0; band < mel_bands; ++band) {
            filters[band] = mel_filter(band);
        }
    }

    std::array<double, frame_length> hann{};
    std::array<MelFilter, mel_bands> filters;
};

}  // namespace

void log_mel(const Sound& sound, std::span<float> image) {
    static const MelTables tables;
    // In double, the power of no float sample overflows. Bin 0 also holds the 8 kHz bin; no filter uses either.
    thread_local const kissfft<double> fft(spectrum_bins, /*inverse=*/false);

    // Frame t is centred on sample t · hop.
    std::vector<float> padded(samples_per_second + frame_length);
    std::copy_n(sound.begin(), std::min(sound.size(), samples_per_second), padded.begin() + (frame_length / 2));
    std::array<double, frame_length> windowed{};
    std::array<std::complex<double>, spectrum_bins> spectrum;
    for (std::size_t frame = 0; frame < mel_frames; ++frame) {
        std::transform(tables.hann.begin(), tables.hann.end(), &padded[frame * frame_hop], windowed.begin(),
                       std::multiplies());
        fft.transform_real(windowed.data(), spectrum.data());
        for (std::size_t band = 0; band < mel_bands; ++band) {
            const MelFilter& filter = tables.filters[band];
            double power = power_floor;
            for (std::size_t i = 0; i < filter.weights.size(); ++i) {
                power += filter.weights[i] * std::norm(spectrum[filter.first_bin + i]);
            }
            image[(band * mel_frames) + frame] = static_cast<float>(std::log(power));
        }
    }
}

}  // namespace gradwire
