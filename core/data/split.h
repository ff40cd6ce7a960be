#pragma once

#include "core/base/settings/settings.h"
#include "core/data/dataset.h"

namespace gradwire {

/// The model is given (stored value − centre) / unit.
struct Standardization {
    double centre = 0;
    double unit = 1;
};

/// The same as Images::scaling.
std::vector<float> scaling_of(const std::vector<Standardization>& channels);

/// Which examples train which worker, and which validate and test.
class Split {
public:
    Split(const Settings& settings, const Dataset& data, std::uint64_t seed);

    [[nodiscard]] std::size_t train_count() const { return share_begins_.back(); }
    [[nodiscard]] std::size_t validation_count() const { return examples_.size() - train_count() - test_count(); }
    [[nodiscard]] std::size_t test_count() const { return data_.labels.size() - data_.train_count; }

    [[nodiscard]] std::size_t workers() const { return share_begins_.size() - 1; }
    /// Per worker, and then the end of the last share.
    [[nodiscard]] const std::vector<std::uint32_t>& share_begins() const { return share_begins_; }
    [[nodiscard]] std::vector<std::size_t> share_sizes() const;

    /// Indices into the data set: the workers' shares, then the validation set, then the test set.
    [[nodiscard]] const std::vector<std::uint32_t>& examples() const { return examples_; }

    /// Per channel: pixels go to [0, 1], or all is standardized by the training examples if the settings say so.
    [[nodiscard]] std::vector<Standardization> standardization() const;

    /// The data's own notes, and what the settings leave unused of it.
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

private:
    const Dataset& data_;
    bool standardize_;
    std::vector<std::uint32_t> examples_;
    std::vector<std::uint32_t> share_begins_{0};
    std::vector<std::string> notes_;
};

// input_description.cpp
/// How the data's values become a model's inputs, and what its outputs stand for. docs/experiments.md has the keys.
Value::Table describe_inputs(const Dataset& data, const std::vector<Standardization>& channels);

}  // namespace gradwire
