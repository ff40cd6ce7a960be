#include "core/models/embedding/model.h"
#include "core/round/tables/all_reduce.h"
#include "core/round/tables/saved_model.h"
#include "core/round/tables/tables.h"
#include "core/round/training.h"

namespace gradwire {
namespace {

/// Tables are filled through a buffer of this many values.
constexpr std::size_t filled_at_once = std::size_t{1} << 18U;

/// A model sorts the lists into two indices of its own, and each name is copied on its way into the store.
std::size_t host_bytes_of(const Examples& data) {
    std::size_t bytes = 3 * data.list_bytes;
    for (const auto& [kind, names] : data.names) {
        for (const std::string& name : names) {
            bytes += 4 * (sizeof(Value) + name.size());
        }
    }
    return bytes;
}

class EmbeddingTraining final : public Training {
public:
    explicit EmbeddingTraining(const TaskContext& context)
        : settings_(context.settings),
          backend_(context.memory.backend()),
          seed_(context.seed),
          model_(RegisteredEmbeddingModel::factory(settings_.text("model.name"))(context)),
          tensors_(model_->weights()),
          per_round_(settings_.count("training.workers") * batch_size_of(settings_, model_->data())),
          facts_{count_rounds(settings_, epochs_per_round()), settings_.count("training.workers"), 0,
                 model_->data().fingerprint, model_->data().notes},
          tables_(settings_, model_->lookups(), facts_.rounds, context.memory),
          dense_optimizer_(tables_.optimizer().dense()),
          reduce_(total_length(tensors_), facts_.workers, tables_.ledger(), context.memory),
          parts_{{}, &model_->constants, settings_.text("model.name") + model_->data().fingerprint, &model_->data()},
          filling_(context.memory.scratch(1, filled_at_once)) {
        if (settings_.has("optimizer.dense_learning_rate")) {
            dense_factor_ = settings_.real("optimizer.dense_learning_rate") / settings_.real("optimizer.learning_rate");
        }
        for (std::size_t table = 0; table < model_->lookups().size(); ++table) {
            parts_.parameters.push_back(&tables_.parameter(table));
        }
        for (const Tensor& tensor : tensors_) {
            parts_.parameters.push_back(
                &dense_.emplace_back(tensor.name, tensor.shape, dense_optimizer_, context.memory));
            weights_.emplace_back(dense_.back().flat());
        }
        for (const Parameter* parameter : parts_.parameters) {
            facts_.parameters += parameter->rows() * parameter->length();
        }
        context.memory.expect(host_bytes_of(model_->data()));
        facts_.notes = tables_.notes();
        facts_.has_validation = model_->data().parts.validation != 0;
        if (settings_.has("model.initial_weights")) {
            match_saved(context.inputs);
        }
    }

    [[nodiscard]] const RunFacts& facts() const override { return facts_; }

    void start() override {
        for (std::size_t table = 0; table < model_->lookups().size() && (!saved_ || saved_->lacks_rows()); ++table) {
            fill_table(table);
        }
        if (saved_) {
            saved_->load();
            return;
        }
        const std::vector<float> values = model_->initial_weights();
        for (std::size_t i = 0; i < dense_.size(); ++i) {
            dense_[i].load(dense_[i].arrays().front(), 0,
                           std::span(values).subspan(tensors_[i].offset, tensors_[i].length()));
        }
    }

    void train(std::size_t round, bool measured, PhaseSeconds& /*timed*/) override {
        model_->choose(examples_from(after(round - 1).examples), after(round).rounds);
        tables_.pull(measured);
        tables_.ledger().compute(model_->learn(weights_, reduce_.payloads()));
        tables_.push(round, earlier().rounds);
        step_dense(round);
        if (measured) {
            tables_.measure_push();
        }
    }

    std::optional<Metrics> evaluate(const Position& position, const StopFlag& stop) override {
        Metrics metrics = tables_.metrics(position.round);
        const auto read = [&](std::size_t table, Indices rows, Batch into) {
            tables_.parameter(table).read(rows, into);
        };
        const auto score = [&](const std::string& part, Stretch examples) {
            for (const auto& [name, value] :
                 examples.count == 0 ? Metrics{} : model_->score(examples, {read, weights_}, stop)) {
                metrics[part + name] = value;
            }
        };
        const Parts& parts = model_->data().parts;
        score("validation_", {parts.train, parts.validation});
        score("test_", {parts.train + parts.validation, parts.test});
        if (stop) {
            return std::nullopt;
        }
        metrics["train_loss"] = model_->take_loss() / static_cast<double>(position.round - position.evaluated_round);
        for (const Parameter& tensor : dense_) {  // With its gradient.
            metrics["modelled_worker_memory"] +=
                static_cast<double>(tensor.rows() * (tensor.row_bytes() + (tensor.length() * sizeof(float))));
        }
        metrics["epoch"] = epochs_per_round() * static_cast<double>(position.round);
        return metrics;
    }

    std::vector<ArraySource> weights(const Position& position) override {
        if (settings_.is("embedding.store", "nothing")) {
            return {};
        }
        return gather(parts_,
                      settings_.is("embedding.store", "all") ? std::optional(after(position.round)) : std::nullopt);
    }

    [[nodiscard]] Value description() const override {
        return settings_.is("embedding.store", "nothing") ? Value{} : describe_rows(model_->data());
    }

    void inspect(Inspection& inspection) override {
        for (const Lookup& lookup : model_->lookups()) {
            std::map<std::uint32_t, double> counts;
            std::ranges::for_each(lookup.touches.rows, [&](std::uint32_t row) { ++counts[row]; });
            std::vector<double> touches;
            std::ranges::transform(counts, std::back_inserter(touches), [](const auto& count) { return count.second; });
            std::ranges::sort(touches, std::greater{});
            inspection.popularity.push_back({lookup.shape.name, std::move(touches)});
        }
    }

    std::vector<ShardReport> shard_reports() override { return tables_.shard_reports(); }

private:
    [[nodiscard]] double epochs_per_round() const {
        return static_cast<double>(per_round_) / static_cast<double>(model_->data().parts.train);
    }
    [[nodiscard]] History earlier() const { return saved_ ? saved_->history() : History{}; }
    [[nodiscard]] History after(std::size_t round) const {
        return {earlier().rounds + round, earlier().examples + (round * per_round_)};
    }

    void match_saved(Inputs& inputs) {
        const std::string file = settings_.text("model.initial_weights");
        try {
            facts_.input_fingerprint += saved_.emplace(inputs.weights(file), parts_, Place{file}).fingerprint();
        } catch (const InputError& error) {
            throw InputError(settings_.place_of("model.initial_weights"), error.what());
        }
        if (saved_) {
            std::ranges::copy(saved_->notes(), std::back_inserter(facts_.notes));
        }
        if (earlier().rounds == 0 && tables_.optimizer().rule() != RowRule::sgd) {
            facts_.notes.emplace_back(
                "the initial weights come without this optimizer's state, so that starts at zero");
        }
    }

    void fill_table(std::size_t table) {
        Parameter& parameter = tables_.parameter(table);
        const std::size_t length = parameter.rows() * parameter.length();
        for (std::size_t first = 0; first < length; first += filled_at_once) {
            const Batch part = filling_.columns(0, std::min(filled_at_once, length - first));
            backend_.vectors().fill(part, 0);
            backend_.vectors().add_normal(
                part, settings_.single("model.deviation"),
                {seed_, Purpose::tables, position(first / filled_at_once), 0, position(table)});
            parameter.load(parameter.arrays().front(), first, backend_.download(part));
        }
    }

    /// All workers go through one order, which is new in each epoch. So only workers × batch size decides on a batch.
    [[nodiscard]] List examples_from(std::size_t drawn) const {
        const std::size_t train = model_->data().parts.train;
        List examples;
        while (examples.size() < per_round_) {
            const Permutation order(train, RandomStream{seed_, Purpose::batches, position(drawn / train)}.digest());
            for (std::size_t place = drawn % train; place < train && examples.size() < per_round_; ++place, ++drawn) {
                examples.push_back(order[place]);
            }
        }
        return examples;
    }

    void step_dense(std::size_t round) {
        if (dense_.empty()) {
            return;
        }
        reduce_.add(true);
        RowStep step = tables_.step_of(dense_optimizer_, round, earlier().rounds, dense_factor_);
        for (std::size_t i = 0; i < dense_.size(); ++i) {
            step.gradients = reduce_.sum().columns(tensors_[i].offset, tensors_[i].length()).split(dense_[i].rows());
            dense_[i].step(step);
            tables_.ledger().update(2 * dense_[i].rows() * dense_[i].row_bytes());
        }
    }

    Settings settings_;
    Backend& backend_;
    std::uint64_t seed_;
    std::unique_ptr<EmbeddingModel> model_;
    std::vector<Tensor> tensors_;
    std::size_t per_round_;
    RunFacts facts_;
    Tables tables_;

    RowOptimizer dense_optimizer_;
    double dense_factor_ = 1;
    AllReduce reduce_;
    std::deque<Parameter> dense_;
    std::vector<ConstBatch> weights_;

    ModelParts parts_;
    std::optional<SavedModel> saved_;
    Batch filling_;
};

}  // namespace

std::unique_ptr<Training> make_embedding_training(const TaskContext& context) {
    return std::make_unique<EmbeddingTraining>(context);
}

}  // namespace gradwire
