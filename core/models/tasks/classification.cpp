#include "core/models/tasks/task.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/models/networks/network.h"
#include "core/models/tasks/batching.h"
#include "core/models/tasks/example_feed.h"

namespace gradwire {
namespace {

class Classification final : public Task {
public:
    Classification(const TaskContext& context, const Value& layers)
        : backend_(context.memory.backend()),
          seed_(context.seed),
          is_federated_(is_federated(context.settings)),
          is_natural_(context.settings.is("data.partition", "natural")),
          feed_(context),
          shares_(split_.share_sizes()),
          workers_(shares_.size()),
          layers_(layers),
          network_(layers, data_.extent, context.settings.is("training.precision", "tf32")),
          batching_(Batching::of(context.settings, network_.blueprint().smallest_batch)),
          batch_sizes_(batching_.sizes(shares_)),
          // Few enough examples at a time to stay in cache, and enough for the products to run at speed.
          chunk_size_(std::clamp<std::size_t>(1'000'000 / network_.blueprint().value_floats, 20, 250)) {
        check(context.settings, layers.place);
        reserve(context.memory, std::min(workers_, context.settings.count_or("federated.clients_per_round", workers_)));
    }

    [[nodiscard]] TaskFacts facts() const override {
        const Blueprint& blueprint = network_.blueprint();
        const std::size_t per_round =
            batching_.batch_size == 0 ? split_.train_count() : batching_.batch_size * workers_;
        return {.weights = blueprint.weights.tensors,
                .statistics = blueprint.statistics.tensors,
                .flops_per_round = blueprint.training_flops * static_cast<double>(batch_sizes_.back()),
                .epochs_per_round = static_cast<double>(per_round) / static_cast<double>(split_.train_count()),
                .data_fingerprint = data_.fingerprint,
                .share_sizes = shares_,
                .flops_per_example = blueprint.training_flops,
                .smallest_batch = blueprint.smallest_batch,
                .notes = split_.notes(),
                .has_validation = split_.validation_count() != 0};
    }

    [[nodiscard]] ModelValues initial_values() const override {
        return {network_.blueprint().weights.initial_values(seed_),
                network_.blueprint().statistics.initial_values(seed_)};
    }

    [[nodiscard]] Value description() const override {
        Value::Table entries = feed_.description();
        entries.push_back({"layers", layers_});
        return {std::move(entries)};
    }

    void start(std::span<const float> statistics) override {
        feed_.start();
        backend_.upload(statistics, mean_statistics_);
        backend_.vectors().copy(mean_statistics_.repeated(statistics_.count), statistics_);
    }

    void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const override {
        for_each_size(
            workers, [&](std::size_t worker) { return batch_of(worker); },
            [&](Group group, std::size_t examples) {
                const RandomStream random{seed_, Purpose::batches, static_cast<std::uint32_t>(round),
                                          static_cast<std::uint32_t>(group.first)};
                train({{}, {}, (round - 1) * examples, random}, random,
                      {.group = group,
                       .examples = examples,
                       .weights = weights,
                       .gradients = gradients.rows(group.first - workers.first, group.count),
                       .statistics = group.own(statistics_),
                       .totals = group.own(train_totals_)});
            });
    }

    [[nodiscard]] bool local_gradients(const LocalBatch& batch) const override {
        const auto place = static_cast<std::uint32_t>(batch.group.first);
        const auto epoch = static_cast<std::uint32_t>(batch.epoch);
        const RandomStream order{batch.seed, Purpose::batches, 0, place};
        const RandomStream of_step{batch.seed, Purpose::local_step, epoch, static_cast<std::uint32_t>(batch.offset)};
        train({{}, {}, batch.offset, order, batch.cohort_on_backend, epoch},
              {.seed = of_step.digest(), .worker = place}, batch);
        return static_cast<bool>(batch.step.weights);
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t rounds, const StopFlag& stop) override {
        Metrics metrics;
        score("validation", split_.train_count(), split_.validation_count(), weights, stop, metrics);
        score("test", split_.train_count() + split_.validation_count(), split_.test_count(), weights, stop, metrics);
        if (stop) {
            return std::nullopt;
        }
        const std::vector<double> totals = take(train_totals_);
        for (std::size_t worker = 0; worker < train_totals_.count; ++worker) {
            metrics["train_loss"] += totals[2 * worker] / static_cast<double>(batch_of(worker) * rounds * workers_);
        }
        return metrics;
    }

    [[nodiscard]] Batch kept_statistics() const override { return statistics_; }
    [[nodiscard]] Batch mean_statistics() const override { return mean_statistics_; }

    std::vector<ClientReport> client_reports(ConstBatch weights) override {
        return report_clients(data_, split_, predictions(weights), is_natural_);
    }

private:
    [[nodiscard]] std::size_t batch_of(std::size_t worker) const { return batching_.examples(shares_[worker]); }

    void check(const Settings& settings, const Place& place) const {
        const Activation& output = network_.output();
        if (!output.flat || output.extent.size() != data_.classes || !output.needs_gradient) {
            throw InputError(place, fmt::format(R"(the model ends in {}{}, but the data has {} classes. End it with )"
                                                R"({{ type = "linear", units = {} }}.)",
                                                describe(output), output.needs_gradient ? "" : " and has no weights",
                                                data_.classes, data_.classes));
        }
        settings.refuse_if(network_.input().flat && !settings.list("data.augment").empty(), "data.augment",
                           "but the rows of a table cannot be shifted or mirrored.");
        const std::size_t smallest_share = std::ranges::min(shares_);
        if (!is_federated_) {
            feed_.require_batches(settings, batching_.batch_size);
        }
        settings.refuse_if(batch_sizes_.empty() || (!is_federated_ && batching_.examples(smallest_share) == 0),
                           "training.batch_size",
                           "but batch norm cannot normalize a single value per channel. Give each "
                           "worker at least 2 examples a round, or use group-norm.");
    }

    /// `active` workers train at once.
    void reserve(RunMemory& memory, std::size_t active) {
        const std::size_t chunks =
            std::max<std::size_t>(std::max(split_.validation_count(), split_.test_count()) / chunk_size_, 1);
        chunks_at_once_ = std::min<std::size_t>(chunks, 20);  // A request to stop is heard between these waves.
        const std::size_t slot_count = backend_.slot_count(std::max(active, chunks_at_once_));
        std::vector<std::size_t> evaluation_sizes{chunk_size_, split_.validation_count() % chunk_size_,
                                                  split_.test_count() % chunk_size_};
        std::erase(evaluation_sizes, 0);
        network_.reserve(memory, {backend_.slot_count(active), batch_sizes_},
                         {backend_.slot_count(chunks_at_once_), evaluation_sizes});

        const std::size_t statistic_count = total_length(network_.blueprint().statistics.tensors);
        feed_.reserve(memory);
        chosen_ = memory.scratch<std::uint32_t>(slot_count, batch_sizes_.back());
        batch_labels_ = memory.scratch<std::int32_t>(slot_count, std::max(batch_sizes_.back(), chunk_size_));
        statistics_ = memory.state("statistics", is_federated_ ? 1 : workers_, statistic_count,
                                   is_federated_ ? Holding::alike : Holding::by_sender);
        mean_statistics_ = memory.scratch(1, statistic_count);
        train_totals_ = memory.state<double>("train_totals", is_federated_ ? 0 : workers_, 2, Holding::tally);
        chunk_totals_ = memory.scratch<double>(chunks_at_once_, 2);
        if (is_federated_) {
            asked_ = memory.scratch<std::uint32_t>(chunks_at_once_, chunk_size_);
            answers_ = memory.scratch(chunks_at_once_, chunk_size_ * data_.classes);
        }
    }

    /// Loads the chosen examples, runs the network forward and adds their losses to `totals`.
    void classify(const Pass& pass, Group group, Rows<const std::uint32_t> chosen,
                  const std::optional<RandomStream>& augmentation, Rows<double> totals) const {
        const Rows<std::int32_t> labels = group.borrow(batch_labels_).columns(0, pass.examples);
        feed_.load(chosen, augmentation, pass.values(network_.input()), labels);
        network_.forward(pass);
        backend_.tasks().cross_entropy(pass.values(network_.output()), labels, labels.length,
                                       pass.training ? pass.gradients(network_.output()) : Batch{}, totals);
    }

    /// `random` stands for this step and the first worker, whatever its purpose.
    void train(const Draw& draw, RandomStream random, const LocalBatch& batch) const {
        const Rows<std::uint32_t> chosen = batch.group.borrow(chosen_).columns(0, batch.examples);
        feed_.draw(draw, chosen);

        Pass pass = network_.pass(backend_, batch.group, batch.examples, batch.weights, true);
        pass.random = random;
        pass.random.purpose = Purpose::dropout;
        pass.weight_gradients = batch.gradients;
        pass.statistics = batch.statistics;
        pass.step = batch.step;
        random.purpose = Purpose::augmentation;
        classify(pass, batch.group, chosen, random, batch.totals);
        network_.backward(pass);
    }

    /// The class that the model gives each of Split::examples().
    std::vector<std::int32_t> predictions(ConstBatch weights) {
        std::vector<std::uint32_t> examples = split_.examples();
        const std::size_t wave = chunks_at_once_ * chunk_size_;
        examples.resize(round_up(examples.size(), wave));
        std::vector<std::int32_t> classes;
        for (std::size_t begin = 0; begin < examples.size(); begin += wave) {
            backend_.upload(std::span(examples).subspan(begin, wave), asked_);
            backend_.for_each_group(chunks_at_once_, [&](Group group) {
                Pass pass = network_.pass(backend_, group, chunk_size_, weights, false);
                pass.statistics = mean_statistics_.repeated(group.count);
                classify(pass, group, group.own(asked_), {}, group.own(chunk_totals_));
                backend_.vectors().copy(pass.values(network_.output()), group.own(answers_));
            });
            const std::vector<float> scores = backend_.download(answers_);
            for (std::size_t first = 0; first < scores.size(); first += data_.classes) {
                const auto own = std::span(scores).subspan(first, data_.classes);
                classes.push_back(static_cast<std::int32_t>(std::ranges::max_element(own) - own.begin()));
            }
        }
        take(chunk_totals_);
        return classes;
    }

    /// Adds NAME_loss and NAME_accuracy for `count` of the feed's examples from `begin` on.
    void score(const std::string& name, std::size_t begin, std::size_t count, ConstBatch weights, const StopFlag& stop,
               Metrics& metrics) {
        if (count == 0) {
            return;
        }
        for (std::size_t done = 0; done < count && !stop;) {
            const std::size_t size = std::min(chunk_size_, count - done);
            const std::size_t chunks = std::min(chunks_at_once_, (count - done) / size);
            const Rows<std::uint32_t> chosen = feed_.examples().columns(begin + done, chunks * size).split(chunks);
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

    Backend& backend_;
    std::uint64_t seed_;
    bool is_federated_;
    bool is_natural_;
    ExampleFeed feed_;
    const Dataset& data_ = feed_.data();
    const Split& split_ = feed_.split();
    std::vector<std::size_t> shares_;
    std::size_t workers_;
    Value layers_;
    Network network_;
    Batching batching_;
    std::vector<std::size_t> batch_sizes_;
    std::size_t chunk_size_;  // Examples per evaluation pass.
    std::size_t chunks_at_once_ = 1;

    Rows<std::uint32_t> chosen_;       // [slots, batch]
    Rows<std::int32_t> batch_labels_;  // [slots, batch or chunk]
    Batch statistics_;                 // [workers, statistics], or the server's
    Batch mean_statistics_;            // [1, statistics]
    Rows<double> train_totals_;        // [workers, 2]
    Rows<double> chunk_totals_;        // [chunks at once, 2]
    Rows<std::uint32_t> asked_;        // [chunks at once, chunk]
    Batch answers_;                    // [chunks at once, chunk · classes]
};

}  // namespace

std::unique_ptr<Task> make_classification(const TaskContext& context, const Value& layers) {
    return std::make_unique<Classification>(context, layers);
}

}  // namespace gradwire
