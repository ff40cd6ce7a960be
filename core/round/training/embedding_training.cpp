#include "core/models/embedding/model.h"
#include "core/round/tables/tables.h"
#include "core/round/training/saved_model.h"
#include "core/round/training/training.h"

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
    EmbeddingTraining(const TaskContext& context, Courier& courier)
        : settings_(context.settings),
          backend_(context.memory.backend()),
          seed_(context.seed),
          model_(RegisteredEmbeddingModel::factory(settings_.text("model.name"))(context)),
          tensors_(model_->weights()),
          per_round_(settings_.count("training.workers") * batch_size_of(settings_, model_->data())),
          facts_{count_rounds(settings_, epochs_per_round()), settings_.count("training.workers"), 0,
                 model_->data().fingerprint, model_->data().notes},
          round_(settings_,
                 {{.weights = tensors_, .share_sizes = std::vector<std::size_t>(facts_.workers, 1)},
                  facts_.rounds,
                  model_->lookups(),
                  nullptr,
                  model_.get()},
                 seed_, context.memory, courier),
          parts_{round_.tables().parameters(), &model_->constants,
                 settings_.text("model.name") + model_->data().fingerprint, &model_->data()},
          filling_(context.memory.scratch(1, filled_at_once)) {
        for (const Parameter* parameter : parts_.parameters) {
            facts_.parameters += parameter->rows() * parameter->length();
        }
        context.memory.expect(host_bytes_of(model_->data()));
        facts_.notes = round_.notes();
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
        for (std::size_t number = model_->lookups().size(); const Tensor& tensor : tensors_) {
            Parameter& parameter = *parts_.parameters[number++];
            parameter.load(parameter.arrays().front(), 0, std::span(values).subspan(tensor.offset, tensor.length()));
        }
    }

    Round& round() override { return round_; }

    std::optional<Metrics> evaluate(const Position& position, const StopFlag& stop) override {
        Metrics metrics;
        const auto read = [&](std::size_t table, Indices rows, Batch into) {
            parts_.parameters[table]->read(rows, into);
        };
        const auto score = [&](const std::string& part, Stretch examples) {
            for (const auto& [name, value] :
                 examples.count == 0 ? Metrics{}
                                     : model_->score(examples, {read, round_.tables().dense_weights()}, stop)) {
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
            std::vector<double> touches = transformed(counts, [](const auto& count) { return count.second; });
            std::ranges::sort(touches, std::greater{});
            inspection.popularity.push_back({lookup.shape.name, std::move(touches)});
        }
    }

    std::vector<ShardReport> shard_reports() override { return round_.tables().shard_reports(); }

private:
    [[nodiscard]] double epochs_per_round() const {
        return static_cast<double>(per_round_) / static_cast<double>(model_->data().parts.train);
    }
    [[nodiscard]] History after(std::size_t round) const {
        return {model_->earlier.rounds + round, model_->earlier.examples + (round * per_round_)};
    }

    void match_saved(Inputs& inputs) {
        const std::string file = settings_.text("model.initial_weights");
        try {
            facts_.input_fingerprint += saved_.emplace(inputs.weights(file), parts_, Place{file}).fingerprint();
        } catch (const InputError& error) {
            throw InputError(settings_.place_of("model.initial_weights"), error.what());
        }
        if (saved_) {
            model_->earlier = saved_->history();
            std::ranges::copy(saved_->notes(), std::back_inserter(facts_.notes));
        }
        if (model_->earlier.rounds == 0 && round_.tables().optimizer().rule() != RowRule::sgd) {
            facts_.notes.emplace_back(
                "the initial weights come without this optimizer's state, so that starts at zero");
        }
    }

    void fill_table(std::size_t table) {
        Parameter& parameter = *parts_.parameters[table];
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

    Settings settings_;
    Backend& backend_;
    std::uint64_t seed_;
    std::unique_ptr<EmbeddingModel> model_;
    std::vector<Tensor> tensors_;
    std::size_t per_round_;
    RunFacts facts_;
    Round round_;
    ModelParts parts_;
    std::optional<SavedModel> saved_;
    Batch filling_;
};

}  // namespace

std::unique_ptr<Training> make_embedding_training(const TaskContext& context, Courier& courier) {
    return std::make_unique<EmbeddingTraining>(context, courier);
}

}  // namespace gradwire
