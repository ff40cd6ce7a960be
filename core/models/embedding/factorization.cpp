#include <cmath>
#include <numeric>

#include "core/models/embedding/model.h"

namespace gradwire {
namespace {

/// rating ≈ mean + ⟨p, q⟩ + the user's bias + the item's, where a row is its factors and then its bias.
/// The loss is half the squared error.
class Factorization final : public EmbeddingModel {
public:
    explicit Factorization(const TaskContext& context)
        : backend_(context.memory.backend()),
          data_(context.inputs.ratings(context.settings)),
          factors_(context.settings.count("model.dimension") - 1),
          per_round_(context.settings.count("training.workers") * batch_size_of(context.settings, data_)),
          at_once_(std::max<std::size_t>(per_round_, 4096)),
          regularization_(context.settings.single("model.regularization")),
          lookups_{make_lookup({"user", data_.users, factors_ + 1, per_round_}, context, at_once_),
                   make_lookup({"item", data_.items, factors_ + 1, per_round_}, context, at_once_)},
          lists_(context.memory, 3 * at_once_),
          errors_(context.memory.scratch(1, at_once_)),
          biases_(context.memory.scratch(1, at_once_)),
          squares_(context.memory.state("train_squares", 1, per_round_, Holding::tally)) {
        const auto train = std::span(data_.ratings).first(data_.parts.train);
        const double sum = std::accumulate(train.begin(), train.end(), 0.0,
                                           [](double so_far, const Rating& rating) { return so_far + rating.value; });
        constants = {{"mean", {1}, {static_cast<float>(sum / static_cast<double>(train.size()))}}};
    }

    [[nodiscard]] const Examples& data() const override { return data_; }
    [[nodiscard]] std::span<const Lookup> lookups() const override { return lookups_; }

    double choose(const List& examples, std::size_t /*round*/, Group own) override {
        own_ = own;
        take(examples);
        lists_.send();
        return 8.0 * static_cast<double>(per_round_ * (factors_ + 1));
    }

    void learn(std::span<const ConstBatch> /*weights*/, Batch /*weight_gradients*/) override {
        const TouchedRows users = lookups_[0].of(own_);
        const TouchedRows items = lookups_[1].of(own_);
        const std::size_t first = lookups_[0].touches.worker_begins[own_.first];
        const Batch slopes = find_errors(users.rows, items.rows, targets_.columns(first, users.rows.count));
        const float share = 1 / static_cast<float>(per_round_);
        backend_.embeddings().multiply_rows(RowProduct::real, slopes, slopes, squares_.columns(first, slopes.length),
                                            true);
        backend_.vectors().combine(share, slopes, 0, slopes, slopes);
        backend_.embeddings().dot_rows_backward(factors_of(users.rows), factors_of(items.rows), slopes,
                                                factors_of(users.gradients), factors_of(items.gradients));
        for (const TouchedRows& touched : {users, items}) {
            backend_.embeddings().sum_segments({as_column(slopes), {slopes.length}}, bias_of(touched.gradients));
            regularize(backend_, touched, regularization_ * share);
        }
    }

    double take_loss() override {
        const std::vector<float> squares = backend_.download(squares_);
        backend_.vectors().fill(squares_, 0);
        return std::accumulate(squares.begin(), squares.end(), 0.0) / 2 / static_cast<double>(per_round_);
    }

    Metrics score(Stretch examples, const ModelView& view, const StopFlag& stop) override {
        double squares = 0;
        for (std::size_t offset = 0; offset < examples.count && !stop; offset += at_once_) {
            take(examples.part(offset, at_once_));
            const std::array rows{lists_.add(lookups_[0].touches.rows), lists_.add(lookups_[1].touches.rows)};
            lists_.send();
            const Batch users = lookups_[0].rows.rows(0, targets_.length);
            const Batch items = lookups_[1].rows.rows(0, targets_.length);
            view.read(0, rows[0], users);
            view.read(1, rows[1], items);
            for (const double error : backend_.download(find_errors(users, items, targets_))) {
                squares += error * error;
            }
        }
        squares /= static_cast<double>(examples.count);
        return {{"loss", squares / 2}, {"rmse", std::sqrt(squares)}};
    }

private:
    static Batch as_column(Batch row) { return row.reshaped(row.length, 1); }
    [[nodiscard]] Batch factors_of(Batch rows) const { return rows.columns(0, factors_); }
    [[nodiscard]] Batch bias_of(Batch rows) const { return rows.columns(factors_, 1); }

    void take(const List& examples) {
        std::vector<float> targets;
        lookups_[0].touches.rows.clear();
        lookups_[1].touches.rows.clear();
        for (const std::uint32_t example : examples) {
            const Rating& rating = data_.ratings[example];
            lookups_[0].touches.rows.push_back(rating.user);
            lookups_[1].touches.rows.push_back(rating.item);
            targets.push_back(rating.value - constants.front().values.front());
        }
        targets_ = lists_.add(targets);
    }

    Batch find_errors(Batch users, Batch items, ConstBatch targets) {
        const Batch errors = errors_.columns(0, targets.length);
        const Batch biases = biases_.columns(0, targets.length);
        backend_.embeddings().dot_rows(factors_of(users), factors_of(items), errors);
        for (const Batch rows : {users, items}) {
            backend_.embeddings().sum_segments({bias_of(rows), {biases.length}}, as_column(biases));
            backend_.vectors().combine(1, errors, 1, biases, errors);
        }
        backend_.vectors().combine(1, errors, -1, targets, errors);
        return errors;
    }

    Backend& backend_;
    const Ratings& data_;
    std::size_t factors_;
    std::size_t per_round_;
    std::size_t at_once_;  ///< In evaluation.
    float regularization_;

    std::array<Lookup, 2> lookups_;
    Group own_;
    ListBuffer lists_;
    ConstBatch targets_;  ///< [1, examples]: their ratings less the mean.
    Batch errors_;
    Batch biases_;
    Batch squares_;  ///< Per place in the batch, summed over rounds.
};

const RegisteredEmbeddingModel factorization{
    embedding_model(
        {.name = "factorization",
         .help = "Predicts ratings from a user table and an item table. The last number of a row is its bias.",
         .options = {regularization_option(0.1)},
         .without = {"data.label"},
         .known_as = {{"mf", ""}, {"matrix-factorization", ""}}},
        32, 0.1, "synthetic-ratings"),
    [](const TaskContext& context) -> std::unique_ptr<EmbeddingModel> {
        return std::make_unique<Factorization>(context);
    }};

}  // namespace
}  // namespace gradwire
