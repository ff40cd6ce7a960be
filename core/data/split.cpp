#include "core/data/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

struct Moments {
    double mean = 0;
    double variance = 0;
};

/// Exact sums of integers.
Moments pixel_moments(const Dataset& data, std::span<const std::uint32_t> examples, std::size_t channel) {
    constexpr std::size_t block = 16;  // A fixed length, which the compiler turns into vector instructions.
    const Extent& extent = data.extent;
    std::uint64_t sum = 0;
    std::uint64_t squares = 0;
    for (const std::uint32_t example : examples) {
        const std::uint8_t* image = &data.pixels[example * extent.size()];
        std::size_t i = channel;
        for (; extent.channels == 1 && i + block <= extent.size(); i += block) {
            std::int32_t block_sum = 0;
            std::int32_t block_squares = 0;
            for (std::size_t j = 0; j < block; ++j) {
                const std::int16_t value = image[i + j];
                block_sum += value;
                block_squares += value * value;
            }
            sum += static_cast<std::uint64_t>(block_sum);
            squares += static_cast<std::uint64_t>(block_squares);
        }
        for (; i < extent.size(); i += extent.channels) {
            sum += image[i];
            squares += std::uint64_t{image[i]} * image[i];
        }
    }
    const auto count = static_cast<double>(examples.size() * extent.positions());
    const double mean = static_cast<double>(sum) / count;
    return {mean, (static_cast<double>(squares) / count) - (mean * mean)};
}

/// Taken about the first example, so that a large constant column has a variance of exactly 0.
std::vector<Moments> feature_moments(const Dataset& data, std::span<const std::uint32_t> examples) {
    const Extent& extent = data.extent;
    const float* origin = &data.features[examples.front() * extent.size()];
    std::vector<Moments> all(extent.channels);
    for (const std::uint32_t example : examples) {
        const float* values = &data.features[example * extent.size()];
        for (std::size_t position = 0; position < extent.positions(); ++position, values += extent.channels) {
            for (std::size_t channel = 0; channel < extent.channels; ++channel) {
                const double offset = static_cast<double>(values[channel]) - origin[channel];
                all[channel].mean += offset;
                all[channel].variance += offset * offset;
            }
        }
    }
    const auto count = static_cast<double>(examples.size() * extent.positions());
    for (std::size_t channel = 0; channel < extent.channels; ++channel) {
        const double offset = all[channel].mean / count;
        all[channel] = {origin[channel] + offset, (all[channel].variance / count) - (offset * offset)};
    }
    return all;
}

/// Sorted data loses whole classes or clients to data.train_limit.
void note_losses_to_limit(const Dataset& data, std::size_t used, std::size_t pool, std::vector<std::string>& notes) {
    std::vector<std::string> kept;
    const auto compare = [&](std::span<const std::int32_t> numbers, const char* what) {
        const auto different = [&](std::size_t count) {
            const auto first = numbers.first(std::min(count, numbers.size()));
            return std::set(first.begin(), first.end()).size();
        };
        if (different(used) < different(pool)) {
            kept.push_back(fmt::format("{} of the {} {}", different(used), different(pool), what));
        }
    };
    compare(data.labels, "classes");
    compare(data.clients, "clients");
    if (!kept.empty()) {
        notes.push_back(fmt::format("data.train_limit keeps the first {} of {} training examples, which have only {}.",
                                    used, pool, join(kept, " and ")));
    }
}

void note_unused_clients(const Settings& settings, const Dataset& data, std::vector<std::string>& notes) {
    if (!data.clients_are_speakers && data.client_names.size() > 1 && !settings.is("data.partition", "natural")) {
        notes.push_back(fmt::format(
            R"(With data.partition = "{}", the data's {} clients are not the workers. "natural" makes them so.)",
            settings.text("data.partition"), data.client_names.size()));
    }
}

}  // namespace

Split::Split(const Settings& settings, const Dataset& data, std::uint64_t seed)
    : data_(data), standardize_(settings.flag("data.standardize")), notes_(data.notes) {
    const double held_out = settings.real("data.validation");
    const std::size_t pool = data.train_count - (held_out > 0 ? 0 : data.validation_count);
    const std::size_t used = std::min(pool, settings.count_or("data.train_limit", pool));
    const auto validation = static_cast<std::size_t>(std::llround(held_out * static_cast<double>(used)));
    if (held_out > 0 && (validation == 0 || validation == used)) {
        settings.refuse("data.validation",
                        fmt::format("which holds out {} of the {}.", validation == 0 ? "none" : "all",
                                    counted(used, "training example")));
    }
    if (used < pool) {
        note_losses_to_limit(data, used, pool, notes_);
    }
    note_unused_clients(settings, data, notes_);
    // The validation set ignores the seed, so that all runs are judged on the same examples.
    const Permutation held_out_last(used, RandomStream{.purpose = Purpose::validation}.digest());
    std::vector<std::uint32_t> shuffled(used - validation);
    const Permutation dealt(shuffled.size(), RandomStream{seed, Purpose::partition}.digest());
    for (std::size_t i = 0; i < shuffled.size(); ++i) {
        shuffled[i] = held_out_last[dealt[i]];
    }
    for (const std::vector<std::uint32_t>& share : deal_shares(settings, data, shuffled, seed)) {
        examples_.insert(examples_.end(), share.begin(), share.end());
        share_begins_.push_back(static_cast<std::uint32_t>(examples_.size()));
    }
    for (std::size_t i = shuffled.size(); i < used; ++i) {
        examples_.push_back(held_out_last[i]);
    }
    for (std::size_t example = pool; example < data.labels.size(); ++example) {
        examples_.push_back(static_cast<std::uint32_t>(example));
    }
}

std::vector<std::size_t> Split::share_sizes() const {
    std::vector<std::size_t> sizes(workers());
    std::transform(share_begins_.begin() + 1, share_begins_.end(), share_begins_.begin(), sizes.begin(), std::minus());
    return sizes;
}

std::vector<Standardization> Split::standardization() const {
    const std::size_t channels = data_.extent.channels;
    const bool has_pixels = data_.features.empty();
    std::vector<std::uint32_t> training(examples_.begin(),
                                        examples_.begin() + static_cast<std::ptrdiff_t>(train_count()));
    if (has_pixels) {  // Their sums are the same in any order, and memory is fastest in its own.
        std::ranges::sort(training);
    }
    std::vector<Moments> moments =
        standardize_ && !has_pixels ? feature_moments(data_, training) : std::vector<Moments>(channels);
    std::vector<Standardization> all;
    for (std::size_t channel = 0; channel < channels; ++channel) {
        if (standardize_ && has_pixels) {
            moments[channel] = pixel_moments(data_, training, channel);
        } else if (!standardize_ && !data_.origins.empty()) {
            moments[channel].mean = -data_.origins[channel];
        }
        const double plain_unit = has_pixels ? 255 : 1;
        const double unit = moments[channel].variance > 0 ? std::sqrt(moments[channel].variance) : plain_unit;
        all.push_back({moments[channel].mean, unit});
    }
    return all;
}

std::vector<float> scaling_of(const std::vector<Standardization>& channels) {
    std::vector<float> scaling(2 * channels.size());
    for (std::size_t channel = 0; channel < channels.size(); ++channel) {
        scaling[channel] = static_cast<float>(1 / channels[channel].unit);
        scaling[channels.size() + channel] = static_cast<float>(-channels[channel].centre / channels[channel].unit);
    }
    return scaling;
}

}  // namespace gradwire
