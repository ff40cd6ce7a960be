#pragma once

#include "core/data/split.h"
#include "core/models/tasks/task.h"

namespace gradwire {

/// A data set as a network takes it: dealt to the workers, brought to the backend, and loaded batch by batch.
class ExampleFeed {
public:
    explicit ExampleFeed(const TaskContext& context);

    [[nodiscard]] const Dataset& data() const { return data_; }
    [[nodiscard]] const Split& split() const { return split_; }
    [[nodiscard]] Value::Table description() const;
    /// For data-parallel rounds, in which every worker has a whole batch. A size of 0 is its share.
    void require_batches(const Settings& settings, std::size_t batch_size) const;

    void reserve(RunMemory& memory);
    void start();

    /// [1, examples], in the order of Split::examples().
    [[nodiscard]] Rows<std::uint32_t> examples() const { return examples_; }
    /// Its examples and their shares are this feed's.
    void draw(Draw draw, Rows<std::uint32_t> chosen) const;
    /// With `random`, the examples are augmented.
    void load(Rows<const std::uint32_t> chosen, const std::optional<RandomStream>& random, Batch values,
              Rows<std::int32_t> labels) const;

private:
    Backend& backend_;
    std::uint64_t seed_;
    const Dataset& data_;
    Split split_;
    Augmentation augmentation_;
    std::vector<Standardization> standardization_;  // From start() on.
    Images images_;
    Batch scaling_;
    Rows<std::uint32_t> examples_;
    Rows<std::uint32_t> share_begins_;  // [1, workers + 1]
};

}  // namespace gradwire
