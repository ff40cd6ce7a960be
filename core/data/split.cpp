#include "core/data/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/text.h"

namespace gradwire {

Split::Split(const Settings& settings, const Dataset& data)
    : data_(data),
      workers_(settings.count("training.workers")),
      used_(std::min(data.train_count, settings.count_or("data.train_limit", data.train_count))),
      validation_(
          static_cast<std::size_t>(std::llround(settings.real("data.validation") * static_cast<double>(used_)))),
      standardize_(settings.flag("data.standardize")) {
    if (settings.real("data.validation") > 0 && (validation_ == 0 || validation_ == used_)) {
        settings.refuse("data.validation",
                        fmt::format("which holds out {} of the {}.", validation_ == 0 ? "none" : "all",
                                    counted(used_, "training example")));
    }
    if (train_count() < workers_) {
        settings.refuse("training.workers", fmt::format("but the training set has only {}. Each worker needs one.",
                                                        counted(train_count(), "example")));
    }
}

std::size_t Split::share_begin(std::size_t worker) const {
    return (worker * (train_count() / workers_)) + std::min(worker, train_count() % workers_);
}

std::vector<std::uint32_t> Split::examples(std::uint64_t seed) const {
    // The validation set ignores the seed, so that all runs are judged on the same examples.
    const Permutation held_out_last(used_, RandomStream{.purpose = Purpose::validation}.digest());
    const Permutation dealt(train_count(), RandomStream{seed, Purpose::partition}.digest());
    std::vector<std::uint32_t> order(used_ + test_count());
    for (std::size_t i = 0; i < used_; ++i) {
        order[i] = held_out_last[i < train_count() ? dealt[i] : i];
    }
    std::iota(order.begin() + static_cast<std::ptrdiff_t>(used_), order.end(),
              static_cast<std::uint32_t>(data_.train_count));
    return order;
}

std::vector<float> Split::scaling(std::span<const std::uint32_t> examples) const {
    const Extent& extent = data_.extent;
    std::vector<float> scaling(2 * extent.channels);
    for (std::size_t channel = 0; channel < extent.channels; ++channel) {
        std::uint64_t sum = 0;
        std::uint64_t squares = 0;
        for (const std::uint32_t example : examples.first(standardize_ ? train_count() : 0)) {
            const std::uint8_t* image = &data_.pixels[example * extent.size()];
            for (std::size_t i = channel; i < extent.size(); i += extent.channels) {
                sum += image[i];
                squares += std::uint64_t{image[i]} * image[i];
            }
        }
        const auto count = static_cast<double>(train_count() * extent.positions());
        const double mean = static_cast<double>(sum) / count;
        const double variance = (static_cast<double>(squares) / count) - (mean * mean);
        const double unit = variance > 0 ? std::sqrt(variance) : 255;
        scaling[channel] = static_cast<float>(1 / unit);
        scaling[extent.channels + channel] = static_cast<float>(-mean / unit);
    }
    return scaling;
}

}  // namespace gradwire
