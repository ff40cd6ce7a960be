#include "core/models/tasks/objective.h"

#include <cmath>
#include <numeric>

#include "core/models/tasks/batching.h"

namespace gradwire {
namespace {

class ObjectiveTask final : public Task {
public:
    ObjectiveTask(const TaskContext& context, Objective objective)
        : backend_(context.memory.backend()),
          seed_(context.seed),
          workers_(context.settings.count("training.workers")),
          objective_(std::move(objective)),
          matrices_(context.memory.scratch(workers_, objective_.terms * objective_.dimension)),
          offsets_(context.memory.scratch(workers_, objective_.terms)),
          slopes_(context.memory.scratch(workers_, objective_.terms)),
          losses_(context.memory.scratch<double>(workers_, 1)) {
        constexpr std::size_t values_worth_launches = 4'000'000;  // A card reads them while a client's kernels start.
        if (backend_.is_gpu() && is_federated(context.settings) &&
            workers_ * matrices_.length <= values_worth_launches * most_workers_a_round(context.settings, workers_)) {
            all_weights_ = context.memory.scratch(workers_, objective_.dimension);
            all_gradients_ = context.memory.scratch(workers_, objective_.dimension);
        }
    }

    [[nodiscard]] TaskFacts facts() const override {
        const double flops = 4.0 * static_cast<double>(objective_.terms * objective_.dimension);
        return {.weights = {{"x", {objective_.dimension}, 0}},
                .flops_per_round = flops,
                .share_sizes = std::vector<std::size_t>(workers_, 1),
                .flops_per_example = flops};
    }

    [[nodiscard]] ModelValues initial_values() const override {
        return {std::vector<float>(objective_.dimension, objective_.start)};
    }

    void start(std::span<const float> /*statistics*/) override {
        Objective::Values values = objective_.build();
        backend_.upload(values.matrices, matrices_);
        backend_.upload(values.offsets, offsets_);
        optimum_ = std::move(values.optimum);
    }

    void gradients(std::size_t round, Group workers, ConstBatch weights, Batch gradients) const override {
        differentiate(workers, weights, gradients, {seed_, Purpose::noise, static_cast<std::uint32_t>(round)});
    }

    [[nodiscard]] bool local_gradients(const LocalBatch& batch) const override {
        const RandomStream noise{batch.seed, Purpose::noise, static_cast<std::uint32_t>(batch.epoch + batch.offset)};
        const auto clients = batch.cohort.subspan(batch.group.first, batch.group.count);
        if (!all_weights_) {
            for (std::size_t row = 0; row < clients.size(); ++row) {
                differentiate({clients[row]}, batch.weights.row(row), batch.gradients.row(row), noise);
            }
            return false;
        }
        // The clients' matrices lie scattered, so one product takes those of all workers.
        std::vector<RowMove> there;
        std::vector<RowMove> back;
        for (std::size_t row = 0; row < clients.size(); ++row) {
            there.emplace_back(row, clients[row]);
            back.emplace_back(clients[row], row);
        }
        backend_.vectors().move_rows(batch.weights, there, all_weights_, false);
        differentiate({0, workers_}, all_weights_, all_gradients_, noise);
        backend_.vectors().move_rows(all_gradients_, back, batch.gradients, false);
        return false;
    }

    std::optional<Metrics> evaluate(ConstBatch weights, std::size_t /*rounds*/, const StopFlag& /*stop*/) override {
        backend_.for_each_group(workers_, [&](Group workers) { penalize(workers, weights); });
        const std::vector<double> losses = backend_.download(losses_);
        const std::vector<float> x = backend_.download(weights);
        const double squares = std::inner_product(x.begin(), x.end(), optimum_.begin(), 0.0, std::plus{},
                                                  [](double a, double b) { return (a - b) * (a - b); });
        Metrics metrics{
            {"train_loss", std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(workers_)},
            {"distance_to_optimum", std::sqrt(squares)}};
        if (x.size() == 2) {
            metrics.insert({{"x1", x[0]}, {"x2", x[1]}});
        }
        return metrics;
    }

private:
    /// ∇fᵢ = Aᵢᵀ·penalty′(Aᵢx − bᵢ)
    void differentiate(Group workers, ConstBatch weights, Batch gradients, const RandomStream& noise) const {
        penalize(workers, weights);
        backend_.vectors().gemm({.m = 1,
                                 .n = objective_.dimension,
                                 .k = objective_.terms,
                                 .a = workers.own(slopes_),
                                 .b = workers.own(matrices_),
                                 .c = gradients});
        if (objective_.noise > 0) {
            backend_.vectors().add_normal(gradients, objective_.noise, noise.for_row(workers.first));
        }
    }

    void penalize(Group workers, ConstBatch weights) const {
        backend_.vectors().gemm({.m = 1,
                                 .n = objective_.terms,
                                 .k = objective_.dimension,
                                 .a = weights.count == 1 ? weights.repeated(workers.count) : weights,
                                 .b = workers.own(matrices_),
                                 .c = workers.own(slopes_),
                                 .transpose_b = true});
        backend_.tasks().penalize(objective_.penalty, workers.own(slopes_), workers.own(offsets_), workers.own(losses_),
                                  {});
    }

    Backend& backend_;
    std::uint64_t seed_;
    std::size_t workers_;
    Objective objective_;
    Batch matrices_;
    Batch offsets_;
    Batch slopes_;
    Rows<double> losses_;
    Batch all_weights_;  // [workers, dimension], like the next; only for federated rounds on a GPU.
    Batch all_gradients_;
    std::vector<float> optimum_;
};

}  // namespace

std::unique_ptr<Task> make_objective(const TaskContext& context, Objective objective) {
    return std::make_unique<ObjectiveTask>(context, std::move(objective));
}

}  // namespace gradwire
