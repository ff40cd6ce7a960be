#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/data/split.h"
#include "core/models/convex/logistic_problem.h"
#include "core/models/tasks/batching.h"
#include "core/models/tasks/padded_batches.h"

namespace gradwire {
namespace {

/// The optimum takes a dense Hessian.
constexpr std::size_t most_features = 2048;

std::vector<bool> positive_classes(const Settings& settings, const Dataset& data) {
    settings.refuse_if(!data.targets.empty(), "model.name", "which needs classes, but this is a regression.");
    if (data.extent.size() > most_features) {
        settings.refuse("model.name",
                        fmt::format(R"(which takes up to {} features, but the data has {}. Use "logistic".)",
                                    most_features, data.extent.size()));
    }
    if (!settings.has("model.positive")) {
        if (data.classes != 2) {
            settings.refuse(
                "model.name",
                fmt::format("which takes 2 classes, but the data has {}. List some in model.positive.", data.classes));
        }
        return {false, true};
    }
    std::vector<bool> is_positive(data.classes);
    for (const Value& number : settings.list("model.positive")) {
        if (number.number() >= static_cast<double>(data.classes)) {
            settings.refuse("model.positive",
                            fmt::format("but the data's classes are numbered 0 to {}.", data.classes - 1));
        }
        is_positive[static_cast<std::size_t>(number.number())] = true;
    }
    return is_positive;
}

/// A LogisticProblem on the run's data. Its gradients are the backend's, in float32.
class ConvexTask final : public Task, Immovable {
public:
    explicit ConvexTask(const TaskContext& context)
        : memory_(context.memory),
          backend_(context.memory.backend()),
          seed_(context.seed),
          data_(context.inputs.dataset_for(context.settings)),
          split_(context.settings, data_, seed_),
          shares_(split_.share_sizes()),
          batching_(Batching::of(context.settings, 1)),
          is_positive_(positive_classes(context.settings, data_)),
          is_natural_(context.settings.is("data.partition", "natural")),
          problem_{.length = data_.extent.size(),
                   .share_begins = split_.share_begins(),
                   .regularization = context.settings.real("model.l2")} {
        batching_.check(context.settings, shares_, seed_);
        problem_.weights = transformed(shares_, [&](std::size_t share) {
            return is_federated(context.settings)
                       ? static_cast<double>(share) / static_cast<double>(split_.train_count())
                       : 1 / static_cast<double>(shares_.size());
        });
        largest_batch_ = batching_.sizes(shares_).back();
        const std::size_t slots = memory_.slot_count(most_workers_a_round(context.settings, shares_.size()));
        padded_ = {context.memory, batching_, shares_, slots, false};
        draws_ = batching_.batch_size != 0 || padded_ || (backend_.is_gpu() && is_federated(context.settings));
        reserve(context.memory, slots);
    }

    [[nodiscard]] TaskFacts facts() const override {
        const double flops = 4 * static_cast<double>(problem_.length);
        return {.weights = {{"0.weight", {1, problem_.length}, 0}},
                .flops_per_round = flops * static_cast<double>(largest_batch_),
                .epochs_per_round = batching_.epochs_per_round(shares_),
                .data_fingerprint = data_.fingerprint,
                .share_sizes = shares_,
                .flops_per_example = flops,
                .notes = split_.notes(),
                .has_validation = split_.validation_count() != 0,
                .is_convex = true,
                .pads_batches = static_cast<bool>(padded_)};
    }
    [[nodiscard]] ModelValues initial_values() const override { return {std::vector<float>(problem_.length)}; }
    [[nodiscard]] Value description() const override { return {describe_inputs(data_, split_.standardization())}; }
    [[nodiscard]] Curvature curvature() const override { return curvature_; }

    void start(std::span<const float> /*statistics*/) override {
        make_rows();
        shared_rows_ = backend_.share(std::as_bytes(problem_.rows.first(split_.train_count() * problem_.length)));
        examples_.features = {reinterpret_cast<const float*>(shared_rows_.get()), 1,
                              split_.train_count() * problem_.length};
        backend_.vectors().fill(scaling_.columns(0, problem_.length), 1);
        backend_.upload(indices_below<std::uint32_t>(order_.length), order_);
        backend_.upload(split_.share_begins(), share_begins_);
        optimum_ = problem_.minimizer(memory_);
        least_value_ = problem_.at(optimum_).value;
        curvature_ = problem_.curvature(memory_);
    }

    void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const override {
        const LocalBatch batch{.group = workers,
                               .examples = largest_batch_,
                               .sizes = padded_.sizes_of(workers),
                               .weights = weights.count == 1 ? weights.repeated(workers.count) : weights,
                               .gradients = gradients};
        differentiate(StepDraw::of_round(seed_, round, workers, batch.examples), batch);
    }

    [[nodiscard]] bool local_gradients(const LocalBatch& batch) const override {
        differentiate(StepDraw::of_client(batch), batch);
        return false;
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t /*rounds*/, const StopFlag& /*stop*/) override {
        const std::vector<double> x = widened(weights);
        const auto [value, gradient] = problem_.at(x);
        const double squares = std::inner_product(x.begin(), x.end(), optimum_.begin(), 0.0, std::plus{},
                                                  [](double a, double b) { return (a - b) * (a - b); });
        Metrics metrics{
            {"train_loss", value},
            {"suboptimality", std::max(value - least_value_, 0.0)},
            {"gradient_norm_squared", std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0)},
            {"distance_to_optimum", std::sqrt(squares)},
            {"smoothness", curvature_.smoothness},
            {"largest_smoothness", curvature_.largest}};
        const auto add_score = [&](const std::string& name, std::size_t first, std::size_t count) {
            if (count != 0) {
                const auto [loss, accuracy] = problem_.score(first, count, x);
                metrics.insert({{name + "_loss", loss}, {name + "_accuracy", accuracy}});
            }
        };
        add_score("validation", split_.train_count(), split_.validation_count());
        add_score("test", split_.train_count() + split_.validation_count(), split_.test_count());
        return metrics;
    }

    std::vector<ClientReport> client_reports(ConstBatch weights) override {
        const std::vector<double> x = widened(weights);
        const auto predictions = transformed(indices_below(split_.examples().size()), [&](std::size_t index) {
            const std::int32_t label = data_.labels[split_.examples()[index]];
            return problem_.margin(index, x) < 0 ? label : -1;
        });
        return report_clients(data_, split_, predictions, is_natural_);
    }

    Predictions predict(ConstBatch weights) override {
        const std::vector<double> x = widened(weights);
        Predictions made{{"negative", "positive"}};
        for (std::size_t index = split_.examples().size() - split_.test_count(); index < split_.examples().size();
             ++index) {
            const bool is_positive = is_positive_[static_cast<std::size_t>(data_.labels[split_.examples()[index]])];
            const auto margin = static_cast<float>(problem_.margin(index, x));
            made.labels.push_back(is_positive ? 1 : 0);
            made.scores.insert(made.scores.end(), {0, is_positive ? -margin : margin});
        }
        return made;
    }

private:
    [[nodiscard]] std::vector<double> widened(ConstBatch weights) const {
        return transformed(backend_.download(weights), [](float value) { return double{value}; });
    }

    void reserve(RunMemory& memory, std::size_t slots) {
        const std::size_t drawn = draws_ ? largest_batch_ : 0;
        memory.expect((sizeof(float) * split_.examples().size() * problem_.length) +
                      LogisticProblem::memory_bytes(problem_.length));
        scaling_ = memory.scratch(1, 2 * problem_.length);
        order_ = memory.scratch<std::uint32_t>(1, split_.train_count());
        share_begins_ = memory.scratch<std::uint32_t>(1, split_.share_begins().size());
        examples_ = {{1, 1, problem_.length}, {}, memory.scratch<std::int32_t>(1, split_.train_count()), scaling_};
        chosen_ = memory.scratch<std::uint32_t>(slots, drawn);
        unused_labels_ = memory.scratch<std::int32_t>(slots, drawn);
        batches_ = memory.scratch(slots, drawn * problem_.length);
        slopes_ = memory.scratch(slots, largest_batch_);
        zeros_ = memory.scratch(1, largest_batch_);
        unused_losses_ = memory.scratch<double>(slots, 1);
    }

    void make_rows() {
        const std::vector<float> scaling = scaling_of(split_.standardization());
        const std::size_t channels = data_.extent.channels;
        rows_.reserve(split_.examples().size() * problem_.length);
        for (const std::size_t example : split_.examples()) {
            for (std::size_t i = 0; i < problem_.length; ++i) {
                const std::size_t at = (example * problem_.length) + i;
                const float stored = data_.features.empty() ? static_cast<float>(data_.pixels[at]) : data_.features[at];
                const float value = (stored * scaling[i % channels]) + scaling[channels + (i % channels)];
                rows_.push_back(is_positive_[static_cast<std::size_t>(data_.labels[example])] ? -value : value);
            }
        }
        problem_.rows = rows_;
    }

    void differentiate(const StepDraw& drawn, const LocalBatch& batch) const {
        const Group group = batch.group;
        if (draws_) {
            auto [draw, random, padding] = padded_.fit(drawn, batch);
            draw.examples = order_;
            draw.share_begin = share_begins_;
            const Rows<std::uint32_t> chosen = group.borrow(chosen_).columns(0, batch.examples);
            const Batch rows = group.borrow(batches_).columns(0, batch.examples * problem_.length);
            backend_.tasks().draw_examples(draw, chosen);
            backend_.tasks().load_images(examples_, chosen, {}, rows,
                                         group.borrow(unused_labels_).columns(0, batch.examples));
            differentiate(group, rows, batch.weights, batch.gradients, batch.sizes, padding);
            return;
        }
        // A whole share is used where it lies, so only neighbours with equal shares can go together.
        const auto worker_at = [&](std::size_t row) -> std::size_t {
            return batch.cohort.empty() ? group.first + row : batch.cohort[group.first + row];
        };
        for (std::size_t row = 0, count = 1; row < group.count; row += std::exchange(count, 1)) {
            const std::size_t worker = worker_at(row);
            while (row + count < group.count && worker_at(row + count) == worker + count &&
                   shares_[worker + count] == shares_[worker]) {
                ++count;
            }
            const ConstBatch shares = examples_.features.columns(split_.share_begins()[worker] * problem_.length,
                                                                 count * shares_[worker] * problem_.length);
            differentiate({0, count, group.slot + row}, shares.split(count), batch.weights.rows(row, count),
                          batch.gradients.rows(row, count));
        }
    }

    /// ∇ = λx + Rᵀ·sigmoid(Rx)/m
    void differentiate(Group group, ConstBatch rows, ConstBatch weights, Batch gradients,
                       std::span<const std::uint32_t> sizes = {}, const Padding& padding = {}) const {
        VectorOps& vectors = backend_.vectors();
        const std::size_t count = rows.length / problem_.length;
        const Batch slopes = group.borrow(slopes_).columns(0, count);
        vectors.gemm(
            {.m = 1, .n = count, .k = problem_.length, .a = weights, .b = rows, .c = slopes, .transpose_b = true});
        backend_.tasks().penalize(Penalty::softplus, slopes, zeros_.repeated(group.count), group.borrow(unused_losses_),
                                  padding);
        vectors.gemm({.m = 1, .n = problem_.length, .k = count, .a = slopes, .b = rows, .c = gradients});
        if (!sizes.empty()) {
            const auto mean = [&](std::size_t row) {
                return RowMove(row, row, 1 / static_cast<float>(std::max(sizes[row], 1U)));
            };
            vectors.move_rows(gradients, transformed(indices_below(sizes.size()), mean), gradients, false);
        }
        vectors.combine(sizes.empty() ? 1 / static_cast<float>(count) : 1, gradients,
                        static_cast<float>(problem_.regularization), weights, gradients);
    }

    const RunMemory& memory_;
    Backend& backend_;
    std::uint64_t seed_;
    const Dataset& data_;
    Split split_;
    std::vector<std::size_t> shares_;
    Batching batching_;
    std::vector<bool> is_positive_;  // Per class.
    bool is_natural_;
    LogisticProblem problem_;
    std::size_t largest_batch_ = 0;
    PaddedBatches padded_;
    bool draws_ = false;  // A GPU draws whole shares too, unless they lie in a row and are of one size.

    std::vector<float> rows_;  // From start() on, like the next four.
    std::shared_ptr<const std::byte> shared_rows_;
    std::vector<double> optimum_;
    double least_value_ = 0;
    Curvature curvature_;

    Images examples_;  // The training rows, to draw batches from.
    Batch scaling_;
    Rows<std::uint32_t> order_;
    Rows<std::uint32_t> share_begins_;
    Rows<std::uint32_t> chosen_;  // [slots, batch]
    Rows<std::int32_t> unused_labels_;
    Batch batches_;  // [slots, batch · features]
    Batch slopes_;   // [slots, batch]
    Batch zeros_;
    Rows<double> unused_losses_;
};

const RegisteredTask convex{
    {.name = "convex",
     .help = "Logistic regression on two classes as in theory papers: one weight per feature, no bias, from 0. Its "
             "optimum and smoothness are computed.",
     .options = {Option::real("l2", 1e-3, Range::between(1e-10, 1e6), "λ in f = the mean loss + λ/2·‖x‖²."),
                 Option::integer("positive", {}, Range::between(0, 1e6),
                                 "The classes that count as +1, by their places from 0 among the sorted labels; by "
                                 "default the second of two.")
                     .list("")},
     .presets = {{"training.batch_size", {std::string("full")}}, {"data.standardize", {false}}},
     .without = {"data.augment", "training.precision"}},
    [](const TaskContext& context) -> std::unique_ptr<Task> { return std::make_unique<ConvexTask>(context); }};

}  // namespace
}  // namespace gradwire
