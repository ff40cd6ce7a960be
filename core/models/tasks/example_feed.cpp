#include <fmt/core.h>

#include <cmath>

#include "core/data/split.h"
#include "core/models/networks/network.h"
#include "core/models/tasks/feed.h"

namespace gradwire {
namespace {

/// A data set dealt to the workers, brought to the backend, and loaded batch by batch. Its loss is the cross-entropy.
class ExampleFeed : public Feed {
public:
    ExampleFeed(const TaskContext& context, const Dataset& data)
        : backend_(context.memory.backend()),
          data_(data),
          split_(context.settings, data, context.seed),
          is_natural_(context.settings.is("data.partition", "natural")),
          augmentation_{context.settings.count_or("data.crop_padding", 0),
                        std::ranges::count(context.settings.list("data.augment"), "flip", &Value::text) != 0} {
        facts_ = {.input = Network::image(data.extent),
                  .outputs = data.outputs(),
                  .outputs_text = fmt::format("the data has {} classes", data.classes),
                  .shares = split_.share_sizes(),
                  .validation_count = split_.validation_count(),
                  .test_count = split_.test_count(),
                  .fingerprint = data.fingerprint,
                  .notes = split_.notes(),
                  .augments = !context.settings.list("data.augment").empty()};
        context.settings.refuse_if(facts_.input.flat && facts_.augments, "data.augment",
                                   "but the rows of a table cannot be shifted or mirrored.");
        if (context.settings.is("attack.kind", "label-flip")) {
            flip_labels(std::min(context.settings.count("attack.workers"), split_.workers()));
        }
    }

    [[nodiscard]] Value::Table description() const override {
        return describe_inputs(data_, standardization_.empty() ? split_.standardization() : standardization_);
    }

    void reserve(RunMemory& memory, std::size_t slot_count, std::size_t examples) override {
        scaling_ = memory.scratch(1, 2 * data_.extent.channels);
        images_ = {
            data_.extent, {}, memory.constant(flipped_labels_.empty() ? data_.labels : flipped_labels_), scaling_};
        if (data_.features.empty()) {
            images_.pixels = memory.constant(data_.pixels);
        } else {
            images_.features = memory.constant(data_.features);
        }
        examples_ = memory.scratch<std::uint32_t>(1, split_.examples().size());
        share_begins_ = memory.scratch<std::uint32_t>(1, split_.share_begins().size());
        labels_ = memory.scratch<std::int32_t>(slot_count, examples);
    }

    void start() override {
        standardization_ = split_.standardization();
        backend_.upload(scaling_of(standardization_), scaling_);
        backend_.upload(split_.examples(), examples_);
        backend_.upload(split_.share_begins(), share_begins_);
    }

    void draw(Draw draw, Rows<std::uint32_t> chosen) const override {
        draw.examples = examples_;
        draw.share_begin = share_begins_;
        backend_.tasks().draw_examples(draw, chosen);
    }

    [[nodiscard]] Rows<const std::uint32_t> held_out() const override {
        return examples_.columns(split_.train_count(), examples_.length - split_.train_count());
    }

    void load(const Portion& portion, Batch inputs) const override {
        const Augmentation augmentation =
            portion.augmentation ? Augmentation{augmentation_.crop_padding, augmentation_.flip, *portion.augmentation}
                                 : Augmentation{};
        backend_.tasks().load_images(images_, portion.chosen, augmentation, inputs, labels_of(portion));
    }

    void score(const Portion& portion, ConstBatch outputs, Batch gradient, Rows<double> totals) const override {
        backend_.tasks().cross_entropy(outputs, labels_of(portion), portion.chosen.length, gradient, totals,
                                       portion.padding);
    }

    void report(const std::string& name, double /*loss*/, double right, Metrics& metrics) const override {
        metrics[name + "_accuracy"] = right;
    }

    [[nodiscard]] bool has_classes() const override { return data_.targets.empty(); }
    [[nodiscard]] std::vector<ClientReport> client_reports(Classifier classify) const override {
        return has_classes() ? report_clients(data_, split_, classify(split_.examples()), is_natural_)
                             : std::vector<ClientReport>{};
    }
    [[nodiscard]] Predictions test_labels() const override {
        return {data_.class_names, transformed(std::span(split_.examples()).last(split_.test_count()),
                                               [&](std::uint32_t example) { return data_.labels[example]; })};
    }

protected:
    [[nodiscard]] Rows<std::int32_t> labels_of(const Portion& portion) const {
        return portion.group.borrow(labels_).columns(0, portion.chosen.length);
    }

    Backend& backend_;
    const Dataset& data_;
    Split split_;
    Images images_;

private:
    /// Of the last workers' training examples.
    void flip_labels(std::size_t attackers) {
        flipped_labels_ = data_.labels;
        for (std::size_t i = split_.share_begins()[split_.workers() - attackers]; i < split_.train_count(); ++i) {
            std::int32_t& label = flipped_labels_[split_.examples()[i]];
            label = static_cast<std::int32_t>(data_.classes) - 1 - label;
        }
    }

    std::vector<std::int32_t> flipped_labels_;
    bool is_natural_;
    Augmentation augmentation_;
    std::vector<Standardization> standardization_;  // From start() on.
    Batch scaling_;
    Rows<std::uint32_t> examples_;      // In the order of Split::examples().
    Rows<std::uint32_t> share_begins_;  // [1, workers + 1]
    Rows<std::int32_t> labels_;         // [slots, examples]
};

/// The mean squared error of one number. It is standardized like a feature, and the metrics are in its own unit.
class RegressionFeed final : public ExampleFeed {
public:
    RegressionFeed(const TaskContext& context, const Dataset& data)
        : ExampleFeed(context, data),
          target_(context.settings.flag("data.standardize") ? moments() : Standardization{-data.target_origin}) {
        facts_.outputs_text = "regression needs one value";
        facts_.loss_unit = target_.unit * target_.unit;
    }

    [[nodiscard]] Value::Table description() const override {
        Value::Table entries = ExampleFeed::description();
        entries.push_back({"target_mean", {target_.centre + data_.target_origin}});
        entries.push_back({"target_deviation", {target_.unit}});
        return entries;
    }

    void reserve(RunMemory& memory, std::size_t slot_count, std::size_t examples) override {
        ExampleFeed::reserve(memory, slot_count, examples);
        target_scaling_ = memory.scratch(1, 2);
        all_targets_ = {{}, {}, images_.labels, target_scaling_, memory.constant(data_.targets)};
        targets_ = memory.scratch(slot_count, examples);
    }

    void start() override {
        ExampleFeed::start();
        backend_.upload(scaling_of({target_}), target_scaling_);
    }

    void score(const Portion& portion, ConstBatch outputs, Batch gradient, Rows<double> totals) const override {
        const Batch targets = portion.group.borrow(targets_).columns(0, portion.chosen.length);
        backend_.tasks().load_images(all_targets_, portion.chosen, {}, targets, labels_of(portion));
        backend_.tasks().squared_error(outputs, targets, gradient, totals, portion.padding);
    }

    void report(const std::string& name, double loss, double /*right*/, Metrics& metrics) const override {
        metrics[name + "_rmse"] = std::sqrt(loss);
    }

private:
    [[nodiscard]] Standardization moments() const {
        const auto training = std::span(split_.examples()).first(split_.train_count());
        const auto mean_of = [&](const auto& term) {
            return sum_of(training, [&](std::uint32_t example) { return term(double{data_.targets[example]}); }) /
                   static_cast<double>(training.size());
        };
        const double mean = mean_of([](double target) { return target; });
        const double variance = mean_of([&](double target) { return (target - mean) * (target - mean); });
        return {mean, variance > 0 ? std::sqrt(variance) : 1};
    }

    Standardization target_;
    Batch target_scaling_;
    Images all_targets_;
    Batch targets_;  // [slots, examples]
};

}  // namespace

std::unique_ptr<Feed> make_example_feed(const TaskContext& context) {
    const Dataset& data = context.inputs.dataset_for(context.settings);
    return data.targets.empty() ? std::make_unique<ExampleFeed>(context, data)
                                : std::make_unique<RegressionFeed>(context, data);
}

}  // namespace gradwire
