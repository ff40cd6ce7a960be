#include "core/models/tasks/example_feed.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {

ExampleFeed::ExampleFeed(const TaskContext& context)
    : backend_(context.memory.backend()),
      seed_(context.seed),
      data_(context.inputs.dataset_for(context.settings)),
      split_(context.settings, data_, seed_),
      augmentation_{context.settings.count_or("data.crop_padding", 0),
                    std::ranges::count(context.settings.list("data.augment"), "flip", &Value::text) != 0} {}

Value::Table ExampleFeed::description() const {
    return describe_inputs(data_, standardization_.empty() ? split_.standardization() : standardization_);
}

void ExampleFeed::require_batches(const Settings& settings, std::size_t batch_size) const {
    const std::vector<std::size_t> shares = split_.share_sizes();
    const std::size_t smallest_share = std::ranges::min(shares);
    if (split_.train_count() < shares.size()) {
        settings.refuse("training.workers", fmt::format("but the training set has only {}. Each worker needs one.",
                                                        counted(split_.train_count(), "example")));
    }
    if (smallest_share == 0) {
        settings.refuse(
            "data.partition",
            fmt::format(R"(which with seed {} leaves a worker without examples. Only mode = "federated" allows that.)",
                        seed_));
    }
    if (batch_size > smallest_share) {
        settings.refuse("training.batch_size",
                        fmt::format(R"(but with {} a share has only {}. Use a smaller batch, or "full".)",
                                    counted(shares.size(), "worker"), counted(smallest_share, "example")));
    }
}

void ExampleFeed::reserve(RunMemory& memory) {
    scaling_ = memory.scratch(1, 2 * data_.extent.channels);
    images_ = {data_.extent, {}, memory.constant(data_.labels), scaling_};
    if (data_.features.empty()) {
        images_.pixels = memory.constant(data_.pixels);
    } else {
        images_.features = memory.constant(data_.features);
    }
    examples_ =
        memory.scratch<std::uint32_t>(1, split_.train_count() + split_.validation_count() + split_.test_count());
    share_begins_ = memory.scratch<std::uint32_t>(1, split_.share_begins().size());
}

void ExampleFeed::start() {
    standardization_ = split_.standardization();
    backend_.upload(scaling_of(standardization_), scaling_);
    backend_.upload(split_.examples(), examples_);
    backend_.upload(split_.share_begins(), share_begins_);
}

void ExampleFeed::draw(Draw draw, Rows<std::uint32_t> chosen) const {
    draw.examples = examples_;
    draw.share_begin = share_begins_;
    backend_.tasks().draw_examples(draw, chosen);
}

void ExampleFeed::load(Rows<const std::uint32_t> chosen, const std::optional<RandomStream>& random, Batch values,
                       Rows<std::int32_t> labels) const {
    backend_.tasks().load_images(
        images_, chosen,
        random ? Augmentation{augmentation_.crop_padding, augmentation_.flip, *random} : Augmentation{}, values,
        labels);
}

}  // namespace gradwire
