#pragma once

#include "core/data/dataset.h"
#include "core/settings/settings.h"

namespace gradwire {

/// Which examples train which worker, and which validate and test.
class Split {
public:
    /// Refuses settings that leave a worker or the validation set without examples.
    Split(const Settings& settings, const Dataset& data);

    [[nodiscard]] std::size_t train_count() const { return used_ - validation_; }
    [[nodiscard]] std::size_t validation_count() const { return validation_; }
    [[nodiscard]] std::size_t test_count() const { return data_.labels.size() - data_.train_count; }

    /// The first workers get one example more if they cannot all have the same number.
    [[nodiscard]] std::size_t share_begin(std::size_t worker) const;
    [[nodiscard]] std::size_t share_size(std::size_t worker) const {
        return share_begin(worker + 1) - share_begin(worker);
    }

    /// Indices into the data set: the workers' shares, then the validation set, then the test set.
    [[nodiscard]] std::vector<std::uint32_t> examples(std::uint64_t seed) const;

    /// Images::scaling: pixels to [0, 1], and then standardized by the training examples if the settings say so.
    [[nodiscard]] std::vector<float> scaling(std::span<const std::uint32_t> examples) const;

private:
    const Dataset& data_;
    std::size_t workers_;
    std::size_t used_;
    std::size_t validation_;
    bool standardize_;
};

}  // namespace gradwire
