#include "app/python/torch_model.h"

#include <numeric>

#include "core/data/split.h"
#include "core/models/tasks/batching.h"
#include "core/models/tasks/step_draw.h"

namespace gradwire::python {
namespace {

using Examples = std::vector<std::uint32_t>;

const TorchModel& model_of(const TaskContext& context) {
    const auto* model = std::any_cast<std::shared_ptr<TorchModel>>(&context.inputs.guest);
    if (model == nullptr) {
        context.settings.refuse("model.name", "which stands for the model that gradwire.train is given.");
    }
    const Settings& settings = context.settings;
    settings.refuse_if(!(*model)->has_labels &&
                           (settings.is("data.partition", "dirichlet") || settings.is("data.partition", "shards")),
                       "data.partition",
                       "which deals by class, but the examples' targets are not single whole numbers.");
    settings.refuse_if((*model)->data.clients.empty() && settings.is("data.partition", "natural"), "data.partition",
                       "but train_set names no clients. Give a dict with a Dataset for each.");
    return **model;
}

/// PyTorch computes on the run's own buffers, so the backend must be one whose workers take turns on the host.
class TorchTask final : public Task, Immovable {
public:
    explicit TorchTask(const TaskContext& context)
        : model_(model_of(context)),
          memory_(context.memory),
          seed_(context.seed),
          split_(context.settings, model_.data, seed_),
          shares_(split_.share_sizes()),
          batching_(Batching::of(context.settings, model_.smallest_batch)) {
        batching_.check(context.settings, shares_, seed_);
        const bool has_server = is_federated(context.settings);
        const std::size_t length = total_length(model_.statistics);
        statistics_ = context.memory.state("statistics", has_server ? 1 : shares_.size(), length);
        mean_statistics_ = context.memory.scratch(1, length);
        unused_statistics_ = context.memory.scratch(1, length);
        train_totals_ = context.memory.state<double>("train_totals", has_server ? 0 : shares_.size(), 1);
    }

    /// The model lets go of this run's buffers before the next run takes its own.
    ~TorchTask() override {
        if (buffers_) {
            const nb::gil_scoped_acquire lock;
            if (!nb::steal(PyObject_CallMethod(model_.object->ptr(), "put_back", nullptr)).is_valid()) {
                PyErr_WriteUnraisable(nullptr);
            }
        }
    }

    [[nodiscard]] TaskFacts facts() const override {
        return {.weights = model_.weights,
                .statistics = model_.statistics,
                .flops_per_round = model_.flops_per_example * static_cast<double>(largest_batch()),
                .epochs_per_round = batching_.epochs_per_round(shares_),
                .data_fingerprint = model_.data.fingerprint,
                .share_sizes = shares_,
                .flops_per_example = model_.flops_per_example,
                .smallest_batch = model_.smallest_batch,
                .notes = split_.notes(),
                .has_validation = split_.validation_count() != 0};
    }

    [[nodiscard]] ModelValues initial_values() const override {
        const auto initial = [&](const char* method, const std::vector<Tensor>& tensors) {
            std::vector<float> values(total_length(tensors));
            engine_.in_python(
                [&] { model_.object->attr(method)(lend({values.data(), 1, values.size(), 0}, nb::none())); });
            return values;
        };
        return {initial("write_first_weights", model_.weights), initial("write_first_statistics", model_.statistics)};
    }

    void start(std::span<const float> statistics) override {
        memory_.backend().upload(statistics, mean_statistics_);
        memory_.backend().vectors().copy(mean_statistics_.repeated(statistics_.count), statistics_);
        // The buffers last as long as any tensor that shows them, such as one that a user's hook has kept.
        using Blocks = std::vector<Allocation>;
        engine_.in_python([&] {
            buffers_ = keep(nb::capsule(new Blocks(memory_.allocations()),
                                        [](void* gone) noexcept { delete static_cast<Blocks*>(gone); }));
        });
    }

    void gradients(std::size_t round, Group worker, ConstBatch weights, Batch gradients) const override {
        const std::size_t examples = batching_.examples(shares_[worker.first]);
        *train_totals_[worker.first] += step(
            StepDraw::of_round(seed_, round, worker, examples),
            {.examples = examples, .weights = weights, .gradients = gradients, .statistics = worker.own(statistics_)});
    }

    [[nodiscard]] bool gradients_again(std::size_t round, Group worker, ConstBatch weights, Batch again,
                                       const PlainStep& /*step*/) const override {
        const std::size_t examples = batching_.examples(shares_[worker.first]);
        memory_.backend().vectors().copy(worker.own(statistics_), unused_statistics_);
        static_cast<void>(
            step(StepDraw::of_round(seed_, round, worker, examples),
                 {.examples = examples, .weights = weights, .gradients = again, .statistics = unused_statistics_}));
        return false;
    }

    [[nodiscard]] bool local_gradients(const LocalBatch& batch) const override {
        *batch.totals[0] += step(StepDraw::of_client(batch), batch) * static_cast<double>(batch.examples);
        return false;
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t rounds, const StopFlag& stop) override {
        Metrics metrics;
        const std::span<const std::uint32_t> held_out = std::span(split_.examples()).subspan(split_.train_count());
        score("validation", held_out.first(split_.validation_count()), weights, stop, metrics);
        score("test", held_out.last(split_.test_count()), weights, stop, metrics);
        if (stop) {
            return std::nullopt;
        }
        for (std::size_t worker = 0; worker < train_totals_.count; ++worker) {
            metrics["train_loss"] +=
                std::exchange(*train_totals_[worker], 0) / static_cast<double>(rounds * shares_.size());
        }
        return metrics;
    }

    [[nodiscard]] Batch kept_statistics() const override { return statistics_; }
    [[nodiscard]] Batch mean_statistics() const override { return mean_statistics_; }

private:
    [[nodiscard]] std::size_t largest_batch() const { return batching_.sizes(shares_).back(); }

    /// The first row as a tensor, through DLPack; None if it is empty.
    static nb::object lend(ConstBatch row, nb::handle owner) {
        if (row.length == 0) {
            return nb::none();
        }
        return nb::ndarray<nb::pytorch, float>(const_cast<float*>(row.data), {row.length}, owner)
            .cast(nb::rv_policy::reference);
    }

    /// Returns the batch's mean loss.
    [[nodiscard]] double step(StepDraw drawn, const LocalBatch& batch) const {
        Draw& draw = drawn.draw;
        const auto as_row = [](const Examples& all) { return Rows<const std::uint32_t>{all.data(), 1, all.size(), 0}; };
        draw.examples = as_row(split_.examples());
        draw.share_begin = as_row(split_.share_begins());
        Examples chosen(batch.examples);
        memory_.backend().tasks().draw_examples(draw, {chosen.data(), 1, chosen.size(), 0});
        drawn.random.first.purpose = Purpose::dropout;
        double loss = 0;
        engine_.in_python([&] {
            loss = nb::cast<double>(
                model_.object->attr("step")(lend(batch.weights, *buffers_), lend(batch.statistics, *buffers_), chosen,
                                            drawn.random.first.digest(), lend(batch.gradients, *buffers_)));
        });
        return loss;
    }

    void score(const std::string& name, std::span<const std::uint32_t> examples, ConstBatch weights,
               const StopFlag& stop, Metrics& metrics) const {
        const std::size_t size = 2 * largest_batch();  // No activations are kept.
        Metrics sums;
        for (std::size_t done = 0; done < examples.size() && !stop; done += size) {
            const auto chunk = examples.subspan(done, std::min(size, examples.size() - done));
            engine_.in_python([&] {
                const nb::object more =
                    model_.object->attr("judge")(lend(weights, *buffers_), lend(mean_statistics_, *buffers_),
                                                 Examples(chunk.begin(), chunk.end()), done);
                for (const auto& [ending, sum] : nb::cast<Metrics>(more)) {
                    sums[ending] += sum;
                }
            });
        }
        const double targets = sums["targets"];
        sums.erase("targets");
        for (const auto& [ending, sum] : sums) {
            metrics[name + ending] = sum / targets;
        }
    }

    const Engine& engine_ = Engine::current();
    const TorchModel& model_;
    const RunMemory& memory_;
    std::uint64_t seed_;
    Split split_;
    std::vector<std::size_t> shares_;
    Batching batching_;
    Batch statistics_;       // [workers, statistics], or the server's
    Batch mean_statistics_;  // [1, statistics]
    Batch unused_statistics_;
    Rows<double> train_totals_;  // [workers, 1]: sums of mean losses.
    Guest buffers_;              // From start() on.
};

const RegisteredTask torch{
    {.name = "torch",
     .help = "The torch.nn.Module that gradwire.train is given, which fills in these options.",
     .options = {Option::text("class", "", "Its name."),
                 Option::text("digest", "", "The beginning of that of its code, its loss and its first weights."),
                 Option::choice("metric", {"accuracy", "loss"}, "What its runs are compared by.")},
     .without = {"data.name", "data.path", "data.standardize", "data.augment", "model.initial_weights",
                 "training.precision"}},
    [](const TaskContext& context) -> std::unique_ptr<Task> { return std::make_unique<TorchTask>(context); }};

}  // namespace

std::vector<Tensor> laid_out(const Shapes& shapes) {
    std::vector<Tensor> tensors;
    for (const auto& [name, shape] : shapes) {
        const Tensor tensor{name, shape.empty() ? Shape{1} : shape, total_length(tensors)};
        if (tensor.length() == 0 || tensor.length() > most_parameters - tensor.offset) {
            throw InputError(Place{name}, "a tensor needs at least one value, and all together may have " +
                                              std::to_string(most_parameters) + '.');
        }
        tensors.push_back(tensor);
    }
    return tensors;
}

TorchModel::TorchModel(nb::handle presented)
    : object(keep(nb::borrow(presented))),
      weights(laid_out(nb::cast<Shapes>(presented.attr("weight_shapes")))),
      statistics(laid_out(nb::cast<Shapes>(presented.attr("statistic_shapes")))),
      flops_per_example(nb::cast<double>(presented.attr("flops_per_example"))),
      smallest_batch(nb::cast<std::size_t>(presented.attr("smallest_batch"))) {
    const auto outermost = nb::cast<std::vector<std::string>>(presented.attr("outermost"));
    for (Tensor& tensor : weights) {
        tensor.is_outermost = std::ranges::count(outermost, tensor.name) != 0;
    }
    const nb::object examples = presented.attr("examples");
    data.train_count = nb::cast<std::size_t>(examples.attr("train_count"));
    data.fingerprint = nb::cast<std::string>(examples.attr("digest")) + nb::cast<std::string>(presented.attr("digest"));
    data.labels = nb::cast<std::vector<std::int32_t>>(examples.attr("classes"));
    data.clients = nb::cast<std::vector<std::int32_t>>(examples.attr("clients"));
    data.client_names = nb::cast<std::vector<std::string>>(examples.attr("client_names"));
    has_labels = !data.labels.empty();
    data.labels.resize(nb::len(examples));
    data.classes = static_cast<std::size_t>(std::ranges::max(data.labels)) + 1;
}

}  // namespace gradwire::python
