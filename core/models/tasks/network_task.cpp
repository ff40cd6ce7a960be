#include <fmt/core.h>

#include <algorithm>

#include "core/base/support/text.h"
#include "core/models/networks/network.h"
#include "core/models/tasks/batching.h"
#include "core/models/tasks/feed.h"
#include "core/models/tasks/padded_batches.h"

namespace gradwire {
namespace {

std::unique_ptr<Feed> feed_for(const TaskContext& context, const Value& layers) {
    const auto& list = std::get<Value::List>(layers.data);
    const Value* window = list.empty() ? nullptr : list.front().find("context");
    return window == nullptr ? make_example_feed(context)
                             : make_text_feed(context, static_cast<std::size_t>(window->number()));
}

class NetworkTask final : public Task {
public:
    NetworkTask(const TaskContext& context, const Value& layers)
        : memory_(context.memory),
          backend_(context.memory.backend()),
          seed_(context.seed),
          is_federated_(is_federated(context.settings)),
          feed_(feed_for(context, layers)),
          workers_(data_.shares.size()),
          layers_(layers),
          network_(layers, data_.input, precision_of(context.settings)),
          batching_(Batching::of(context.settings, network_.blueprint().smallest_batch)),
          batch_sizes_(batching_.sizes(data_.shares)),
          // Few enough examples at a time to stay in cache, and enough for the products to run at speed.
          chunk_size_(data_.input.sequence
                          ? ceil_div(256, data_.input.extent.size())
                          : std::clamp<std::size_t>(1'000'000 / network_.blueprint().value_floats, 20, 250)) {
        check_output(layers.place);
        batching_.check(context.settings, data_.shares, seed_);
        reserve(context.memory, most_workers_a_round(context.settings, workers_));
    }

    [[nodiscard]] TaskFacts facts() const override {
        const Blueprint& blueprint = network_.blueprint();
        return {.weights = blueprint.weights.tensors,
                .statistics = blueprint.statistics.tensors,
                .flops_per_round = blueprint.training_flops * static_cast<double>(batch_sizes_.back()),
                .epochs_per_round = batching_.epochs_per_round(data_.shares),
                .data_fingerprint = data_.fingerprint,
                .share_sizes = data_.shares,
                .flops_per_example = blueprint.training_flops,
                .smallest_batch = blueprint.smallest_batch,
                .notes = data_.notes,
                .has_validation = data_.validation_count != 0,
                .loss_unit = data_.loss_unit,
                .tokens_per_example = data_.input.sequence ? data_.input.extent.size() : 0,
                .can_flip_labels = feed_->has_classes(),
                .pads_batches = static_cast<bool>(padded_),
                .is_convolutional = blueprint.is_convolutional()};
    }

    [[nodiscard]] ModelValues initial_values() const override {
        return {network_.blueprint().weights.initial_values(seed_),
                network_.blueprint().statistics.initial_values(seed_)};
    }

    [[nodiscard]] Value description() const override {
        Value::Table entries = feed_->description();
        entries.push_back({"layers", layers_});
        return {std::move(entries)};
    }

    void start(std::span<const float> statistics) override {
        feed_->start();
        backend_.upload(statistics, mean_statistics_);
        backend_.vectors().copy(mean_statistics_.repeated(statistics_.count), statistics_);
    }

    void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const override {
        train_all(round, {.group = workers,
                          .weights = weights,
                          .gradients = gradients,
                          .statistics = workers.own(statistics_),
                          .totals = workers.own(train_totals_)});
    }

    [[nodiscard]] bool gradients_again(std::size_t round, Group workers, ConstBatch weights, Batch again,
                                       const PlainStep& step) const override {
        train_all(round, {.group = workers,
                          .weights = weights,
                          .gradients = again,
                          .statistics = workers.borrow(unused_statistics_),
                          .totals = workers.borrow(unused_totals_),
                          .step = step});
        return true;
    }

    [[nodiscard]] bool local_gradients(const LocalBatch& batch) const override {
        train(StepDraw::of_client(batch), batch);
        return static_cast<bool>(batch.step.weights);
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t rounds, const StopFlag& stop) override {
        Metrics metrics;
        score("validation", 0, data_.validation_count, weights, stop, metrics);
        score("test", data_.validation_count, data_.test_count, weights, stop, metrics);
        if (stop) {
            return std::nullopt;
        }
        const std::vector<double> totals = take(train_totals_);
        for (std::size_t worker = 0; worker < train_totals_.count; ++worker) {
            metrics["train_loss"] +=
                data_.loss_unit * totals[2 * worker] / static_cast<double>(batch_of(worker) * rounds * workers_);
        }
        return metrics;
    }

    [[nodiscard]] Batch kept_statistics() const override { return statistics_; }
    [[nodiscard]] Batch mean_statistics() const override { return mean_statistics_; }

    std::vector<ClientReport> client_reports(ConstBatch weights) override {
        return feed_->client_reports([&](std::vector<std::uint32_t> examples) {
            std::vector<std::int32_t> classes;
            answer(weights, std::move(examples), [&](std::span<const float> own) {
                classes.push_back(static_cast<std::int32_t>(std::ranges::max_element(own) - own.begin()));
            });
            return classes;
        });
    }

    Predictions predict(ConstBatch weights) override {
        if (!feed_->has_classes()) {
            return {};
        }
        Predictions made = feed_->test_labels();
        answer(weights, backend_.download(feed_->held_out().columns(data_.validation_count, data_.test_count)),
               [&](std::span<const float> own) { made.scores.insert(made.scores.end(), own.begin(), own.end()); });
        return made;
    }

private:
    [[nodiscard]] std::size_t batch_of(std::size_t worker) const { return batching_.examples(data_.shares[worker]); }

    void check_output(const Place& place) const {
        const Activation& output = network_.output();
        if (!(output.flat || output.sequence) || output.extent.channels != data_.outputs || !output.needs_gradient) {
            throw InputError(
                place,
                fmt::format(R"(the model ends in {}{}, but {}. End it with {}{{ type = "linear", units = {} }}.)",
                            describe(output), output.needs_gradient ? "" : " and has no weights", data_.outputs_text,
                            output.sequence ? R"({ type = "tied-output" } or )" : "", data_.outputs));
        }
    }

    /// `active` workers train at once.
    void reserve(RunMemory& memory, std::size_t active) {
        if (!network_.blueprint().is_convolutional()) {
            memory.limit_slots_for(total_length(network_.blueprint().weights.tensors));
        }
        const std::size_t chunks =
            std::max<std::size_t>(std::max(data_.validation_count, data_.test_count) / chunk_size_, 1);
        chunks_at_once_ = std::min<std::size_t>(chunks, 20);  // A request to stop is heard between these waves.
        if (data_.input.sequence) {                           // A GPU holds a whole wave.
            chunks_at_once_ = std::clamp<std::size_t>(500'000'000 / (chunk_size_ * network_.blueprint().value_floats),
                                                      1, chunks_at_once_);
        }
        const std::size_t slot_count = memory.slot_count(std::max(active, chunks_at_once_));
        std::vector<std::size_t> evaluation_sizes{chunk_size_, data_.validation_count % chunk_size_,
                                                  data_.test_count % chunk_size_};
        std::erase(evaluation_sizes, 0);
        network_.reserve(memory, {memory.slot_count(active), batch_sizes_},
                         {memory.slot_count(chunks_at_once_), evaluation_sizes});

        const std::size_t statistic_count = total_length(network_.blueprint().statistics.tensors);
        feed_->reserve(memory, slot_count, std::max(batch_sizes_.back(), chunk_size_));
        chosen_ = memory.scratch<std::uint32_t>(slot_count, batch_sizes_.back());
        padded_ = {memory, batching_, data_.shares, slot_count, data_.augments || network_.blueprint().drops_out};
        statistics_ = memory.state("statistics", is_federated_ ? 1 : workers_, statistic_count,
                                   is_federated_ ? Holding::alike : Holding::by_sender);
        mean_statistics_ = memory.scratch(1, statistic_count);
        train_totals_ = memory.state<double>("train_totals", is_federated_ ? 0 : workers_, 2, Holding::tally);
        unused_statistics_ = memory.scratch(memory.slot_count(train_totals_.count), statistic_count);
        unused_totals_ = memory.scratch<double>(unused_statistics_.count, 2);
        chunk_totals_ = memory.scratch<double>(chunks_at_once_, 2);
        if (feed_->has_classes()) {
            asked_ = memory.scratch<std::uint32_t>(chunks_at_once_, chunk_size_);
            answers_ = memory.scratch(chunks_at_once_, chunk_size_ * data_.outputs);
        }
    }

    /// Loads the chosen examples, runs the network forward and adds their losses to `totals`.
    void judge(const Pass& pass, const Feed::Portion& portion, Rows<double> totals) const {
        feed_->load(portion, pass.values(network_.input()));
        network_.forward(pass);
        feed_->score(portion, pass.values(network_.output()),
                     pass.training ? pass.gradients(network_.output()) : Batch{}, totals);
    }

    /// A data-parallel round of workers whose batches may differ in size.
    void train_all(std::size_t round, const LocalBatch& all) const {
        for_each_size(
            all.group, [&](std::size_t worker) { return padded_ ? batch_sizes_.back() : batch_of(worker); },
            [&](Group group, std::size_t examples) {
                const Group rows{group.first - all.group.first, group.count};
                train(StepDraw::of_round(seed_, round, group, examples),
                      {.group = group,
                       .examples = examples,
                       .sizes = padded_.sizes_of(group),
                       .weights = all.weights.count == 1 ? all.weights : rows.own(all.weights),
                       .gradients = rows.own(all.gradients),
                       .statistics = rows.own(all.statistics),
                       .totals = rows.own(all.totals),
                       .step = {rows.own(all.step.weights), all.step.rate}});
            });
    }

    void train(const StepDraw& drawn, const LocalBatch& batch) const {
        auto [draw, random, padding] = padded_.fit(drawn, batch);
        const Rows<std::uint32_t> chosen = batch.group.borrow(chosen_).columns(0, batch.examples);
        feed_->draw(draw, chosen);

        Pass pass = network_.pass(backend_, batch.group, batch.examples, batch.weights, true);
        pass.random = random;
        pass.random.first.purpose = Purpose::dropout;
        pass.weight_gradients = batch.gradients;
        pass.statistics = batch.statistics;
        pass.step = batch.step;
        pass.padding = padding;
        random.first.purpose = Purpose::augmentation;
        judge(pass, {batch.group, chosen, false, random, padding}, batch.totals);
        network_.backward(pass);
    }

    /// `hear` gets the model's scores for each of the examples.
    void answer(ConstBatch weights, std::vector<std::uint32_t> examples,
                FunctionRef<void(std::span<const float>)> hear) {
        const std::size_t count = examples.size();
        const std::size_t wave = chunks_at_once_ * chunk_size_;
        examples.resize(round_up(examples.size(), wave));
        for (std::size_t begin = 0; begin < examples.size(); begin += wave) {
            backend_.upload(std::span(examples).subspan(begin, wave), asked_);
            memory_.for_each_group(chunks_at_once_, [&](Group group) {
                Pass pass = network_.pass(backend_, group, chunk_size_, weights, false);
                pass.statistics = mean_statistics_.repeated(group.count);
                judge(pass, {group, group.own(asked_)}, group.own(chunk_totals_));
                backend_.vectors().copy(pass.values(network_.output()), group.own(answers_));
            });
            const std::vector<float> scores = backend_.download(answers_);
            for (std::size_t row = 0; row < std::min(wave, count - begin); ++row) {
                hear(std::span(scores).subspan(row * data_.outputs, data_.outputs));
            }
        }
        take(chunk_totals_);
    }

    /// Adds NAME_loss and the feed's metrics for `count` of the held-out examples from `begin` on.
    void score(const std::string& name, std::size_t begin, std::size_t count, ConstBatch weights, const StopFlag& stop,
               Metrics& metrics) {
        if (count == 0) {
            return;
        }
        for (std::size_t done = 0; done < count && !stop;) {
            const std::size_t size = std::min(chunk_size_, count - done);
            const std::size_t chunks = std::min(chunks_at_once_, (count - done) / size);
            const Rows<const std::uint32_t> chosen =
                feed_->held_out().columns(begin + done, chunks * size).split(chunks);
            memory_.for_each_group(chunks, [&](Group group) {
                Pass pass = network_.pass(backend_, group, size, weights, false);
                pass.statistics = mean_statistics_.repeated(group.count);
                judge(pass, {group, group.own(chosen), name == "test"}, group.own(chunk_totals_));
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
        loss = metrics[name + "_loss"] = data_.loss_unit * loss / static_cast<double>(count);
        feed_->report(name, loss, correct / static_cast<double>(count), metrics);
    }

    /// Reads totals and starts them again at zero.
    std::vector<double> take(Rows<double> totals) {
        std::vector<double> values = backend_.download(totals);
        backend_.upload(std::vector<double>(values.size()), totals);
        return values;
    }

    const RunMemory& memory_;
    Backend& backend_;
    std::uint64_t seed_;
    bool is_federated_;
    std::unique_ptr<Feed> feed_;
    const Feed::Facts& data_ = feed_->facts();
    std::size_t workers_;
    Value layers_;
    Network network_;
    Batching batching_;
    std::vector<std::size_t> batch_sizes_;
    std::size_t chunk_size_;  // Examples per evaluation pass.
    std::size_t chunks_at_once_ = 1;
    PaddedBatches padded_;

    Rows<std::uint32_t> chosen_;  // [slots, batch]
    Batch statistics_;            // [workers, statistics], or the server's
    Batch mean_statistics_;       // [1, statistics]
    Rows<double> train_totals_;   // [workers, 2]
    Batch unused_statistics_;     // [slots, statistics]
    Rows<double> unused_totals_;  // [slots, 2]
    Rows<double> chunk_totals_;   // [chunks at once, 2]
    Rows<std::uint32_t> asked_;   // [chunks at once, chunk]
    Batch answers_;               // [chunks at once, chunk · classes]
};

}  // namespace

std::unique_ptr<Task> make_network_task(const TaskContext& context, const Value& layers) {
    return std::make_unique<NetworkTask>(context, layers);
}

}  // namespace gradwire
