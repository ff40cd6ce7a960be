#include "core/training/classification.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/data/split.h"
#include "core/model/network.h"
#include "core/support/text.h"

namespace gradwire {
namespace {

class Classification final : public Task {
public:
    Classification(const TaskContext& context, const Value& layers)
        : backend_(context.memory.backend()),
          seed_(context.seed),
          workers_(context.settings.count("training.workers")),
          data_(context.inputs.dataset(context.settings.text("data.name"))),
          split_(context.settings, data_),
          network_(layers, data_.extent, context.settings.is("training.precision", "tf32")),
          batch_size_(
              context.settings.is("training.batch_size", "full") ? 0 : context.settings.count("training.batch_size")),
          // Few enough examples at a time to stay in cache, and enough for the products to run at speed.
          chunk_size_(std::clamp<std::size_t>(1'000'000 / network_.blueprint().value_floats, 20, 250)),
          augmentation_{context.settings.count_or("data.crop_padding", 0),
                        std::ranges::count(context.settings.list("data.augment"), "flip", &Value::text) != 0} {
        check(context.settings, layers.place);
        reserve(context.memory);
    }

    [[nodiscard]] TaskFacts facts() const override {
        const Blueprint& blueprint = network_.blueprint();
        const auto per_round = static_cast<double>(batch_size_ == 0 ? split_.train_count() : batch_size_ * workers_);
        return {blueprint.weights.tensors, blueprint.statistics.tensors,
                blueprint.training_flops * static_cast<double>(batch_of(0)),
                per_round / static_cast<double>(split_.train_count()), data_.fingerprint};
    }

    [[nodiscard]] ModelValues initial_values() const override {
        return {network_.blueprint().weights.initial_values(seed_),
                network_.blueprint().statistics.initial_values(seed_)};
    }

    void start(std::span<const float> statistics) override {
        const std::vector<std::uint32_t> examples = split_.examples(seed_);
        std::vector<std::uint32_t> begins;
        for (std::size_t worker = 0; worker <= workers_; ++worker) {
            begins.push_back(static_cast<std::uint32_t>(split_.share_begin(worker)));
        }

        backend_.upload(split_.scaling(examples), scaling_);
        backend_.upload(examples, examples_);
        backend_.upload(begins, share_begins_);
        backend_.upload(statistics, mean_statistics_);
        backend_.vectors().copy(mean_statistics_.repeated(workers_), statistics_);
    }

    void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const override {
        // Full batches come in up to two sizes, and one pass takes only one.
        std::size_t alike = 0;
        while (alike < workers.count && batch_of(workers.first + alike) == batch_of(workers.first)) {
            ++alike;
        }
        train(round, {workers.first, alike, workers.slot}, weights, gradients.rows(0, alike));
        if (const std::size_t rest = workers.count - alike; rest != 0) {
            train(round, {workers.first + alike, rest, workers.slot + alike}, weights, gradients.rows(alike, rest));
        }
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t rounds, const StopFlag& stop) override {
        average_statistics();
        Metrics metrics;
        score("validation", split_.train_count(), split_.validation_count(), weights, stop, metrics);
        score("test", split_.train_count() + split_.validation_count(), split_.test_count(), weights, stop, metrics);
        if (stop) {
            return std::nullopt;
        }
        const std::vector<double> totals = take(train_totals_);
        for (std::size_t worker = 0; worker < workers_; ++worker) {
            metrics["train_loss"] += totals[2 * worker] / static_cast<double>(batch_of(worker) * rounds * workers_);
        }
        return metrics;
    }

    std::vector<float> statistics() override {
        average_statistics();
        return backend_.download(mean_statistics_);
    }

private:
    [[nodiscard]] std::size_t batch_of(std::size_t worker) const {
        return batch_size_ == 0 ? split_.share_size(worker) : batch_size_;
    }

    void check(const Settings& settings, const Place& place) const {
        const Activation& output = network_.output();
        if (!output.flat || output.extent.size() != data_.classes || !output.needs_gradient) {
            throw InputError(place, fmt::format(R"(the model ends in {}{}, but the data has {} classes. End it with )"
                                                R"({{ type = "linear", units = {} }}.)",
                                                describe(output), output.needs_gradient ? "" : " and has no weights",
                                                data_.classes, data_.classes));
        }
        const std::size_t smallest_share = split_.share_size(workers_ - 1);
        if (batch_size_ > smallest_share) {
            settings.refuse("training.batch_size",
                            fmt::format(R"(but with {} a share has only {}. Use a smaller batch, or "full".)",
                                        counted(workers_, "worker"), counted(smallest_share, "example")));
        }
        if (batch_of(workers_ - 1) < network_.blueprint().smallest_batch) {
            settings.refuse("training.batch_size",
                            "but batch norm cannot normalize a single value per channel. Give each "
                            "worker at least 2 examples a round, or use group-norm.");
        }
    }

    void reserve(RunMemory& memory) {
        const std::size_t chunks =
            std::max<std::size_t>(std::max(split_.validation_count(), split_.test_count()) / chunk_size_, 1);
        chunks_at_once_ = std::min<std::size_t>(chunks, 20);  // A request to stop is heard between these waves.
        const std::size_t slot_count = backend_.slot_count(std::max(workers_, chunks_at_once_));
        std::vector<std::size_t> evaluation_sizes{chunk_size_, split_.validation_count() % chunk_size_,
                                                  split_.test_count() % chunk_size_};
        std::erase(evaluation_sizes, 0);
        network_.reserve(memory, {backend_.slot_count(workers_), {batch_of(0), batch_of(workers_ - 1)}},
                         {backend_.slot_count(chunks_at_once_), evaluation_sizes});

        const std::size_t statistic_count = total_length(network_.blueprint().statistics.tensors);
        pixels_ = memory.constant(data_.pixels);
        labels_ = memory.constant(data_.labels);
        scaling_ = memory.scratch(1, 2 * data_.extent.channels);
        examples_ =
            memory.scratch<std::uint32_t>(1, split_.train_count() + split_.validation_count() + split_.test_count());
        share_begins_ = memory.scratch<std::uint32_t>(1, workers_ + 1);
        chosen_ = memory.scratch<std::uint32_t>(slot_count, batch_of(0));
        batch_labels_ = memory.scratch<std::int32_t>(slot_count, std::max(batch_of(0), chunk_size_));
        statistics_ = memory.state("statistics", workers_, statistic_count);
        mean_statistics_ = memory.scratch(1, statistic_count);
        train_totals_ = memory.state<double>("train_totals", workers_, 2);
        chunk_totals_ = memory.scratch<double>(chunks_at_once_, 2);
    }

    /// Loads the chosen examples, runs the network forward and adds their losses to `totals`.
    void classify(const Pass& pass, Group group, Rows<const std::uint32_t> chosen, const Augmentation& augmentation,
                  Rows<double> totals) const {
        const Rows<std::int32_t> labels = group.borrow(batch_labels_).columns(0, pass.examples);
        backend_.tasks().load_images({data_.extent, pixels_, labels_, scaling_}, chosen, augmentation,
                                     pass.values(network_.input()), labels);
        network_.forward(pass);
        backend_.tasks().cross_entropy(pass.values(network_.output()), labels,
                                       pass.training ? pass.gradients(network_.output()) : Batch{}, totals);
    }

    void train(std::size_t round, Group group, ConstBatch weights, Batch gradients) const {
        const auto stream = [&](Purpose purpose) {
            return RandomStream{seed_, purpose, static_cast<std::uint32_t>(round),
                                static_cast<std::uint32_t>(group.first)};
        };
        const std::size_t examples = batch_of(group.first);
        const Rows<std::uint32_t> chosen = group.borrow(chosen_).columns(0, examples);
        backend_.tasks().draw_examples({examples_, share_begins_, (round - 1) * examples, stream(Purpose::batches)},
                                       chosen);

        Pass pass = network_.pass(backend_, group, examples, weights, true);
        pass.random = stream(Purpose::dropout);
        pass.weight_gradients = gradients;
        pass.statistics = group.own(statistics_);
        classify(pass, group, chosen, {augmentation_.crop_padding, augmentation_.flip, stream(Purpose::augmentation)},
                 group.own(train_totals_));
        network_.backward(pass);
    }

    /// Adds NAME_loss and NAME_accuracy for `count` of examples_ from `begin` on.
    void score(const std::string& name, std::size_t begin, std::size_t count, ConstBatch weights, const StopFlag& stop,
               Metrics& metrics) {
        if (count == 0) {
            return;
        }
        for (std::size_t done = 0; done < count && !stop;) {
            const std::size_t size = std::min(chunk_size_, count - done);
            const std::size_t chunks = std::min(chunks_at_once_, (count - done) / size);
            const Rows<std::uint32_t> chosen = examples_.columns(begin + done, chunks * size).split(chunks);
            backend_.for_each_group(chunks, [&](Group group) {
                Pass pass = network_.pass(backend_, group, size, weights, false);
                pass.statistics = mean_statistics_.repeated(group.count);
                classify(pass, group, group.own(chosen), {}, group.own(chunk_totals_));
            });
            done += chunks * size;
        }
        const std::vector<double> totals = take(chunk_totals_);
        double loss = 0;
        double correct = 0;
        for (std::size_t chunk = 0; chunk < chunks_at_once_; ++chunk) {
            loss += totals[2 * chunk];
            correct += totals[(2 * chunk) + 1];
        }
        metrics[name + "_loss"] = loss / static_cast<double>(count);
        metrics[name + "_accuracy"] = correct / static_cast<double>(count);
    }

    /// Reads totals and starts them again at zero.
    std::vector<double> take(Rows<double> totals) {
        std::vector<double> values = backend_.download(totals);
        backend_.upload(std::vector<double>(values.size()), totals);
        return values;
    }

    void average_statistics() { backend_.vectors().add_rows(statistics_, Target::mean(mean_statistics_, workers_)); }

    Backend& backend_;
    std::uint64_t seed_;
    std::size_t workers_;
    const Dataset& data_;
    Split split_;
    Network network_;
    std::size_t batch_size_;  // 0 for a worker's whole share.
    std::size_t chunk_size_;  // Examples per evaluation pass.
    std::size_t chunks_at_once_ = 1;
    Augmentation augmentation_;

    Rows<const std::uint8_t> pixels_;
    Rows<const std::int32_t> labels_;
    Batch scaling_;
    Rows<std::uint32_t> examples_;      // [1, examples], in the order of Split::examples()
    Rows<std::uint32_t> share_begins_;  // [1, workers + 1]
    Rows<std::uint32_t> chosen_;        // [slots, batch]
    Rows<std::int32_t> batch_labels_;   // [slots, batch or chunk]
    Batch statistics_;                  // [workers, statistics]
    Batch mean_statistics_;             // [1, statistics]
    Rows<double> train_totals_;         // [workers, 2]
    Rows<double> chunk_totals_;         // [chunks at once, 2]
};

}  // namespace

std::unique_ptr<Task> make_classification(const TaskContext& context, const Value& layers) {
    return std::make_unique<Classification>(context, layers);
}

}  // namespace gradwire
