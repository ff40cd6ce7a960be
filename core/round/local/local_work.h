#pragma once

#include "core/round/flows/gossip_flow.h"
#include "core/round/parts.h"

namespace gradwire {

/// What all local work of sampled clients shares: their batches, losses and batch norm's statistics.
class ClientWork : public Local {
public:
    explicit ClientWork(const Context& context);

    void choose(Turn& turn) override;
    void finish(const Turn& turn) override;
    void gather_model(std::size_t round) override;
    void report(Tally& tally) override;

protected:
    /// Calls `work` for each of the round's batches, with the parts of the group that can share a pass. It is to add
    /// the weights and room for the gradients, and to pass the batch to the task.
    void for_each_batch(const Turn& turn, Group workers, FunctionRef<void(LocalBatch&)> work) const;
    /// Machines are seated by their shares, so those who stop early sit last, unless a machine holds several.
    [[nodiscard]] bool pads_empty_batches() const {
        return run_.workload.facts.pads_batches && run_.roster.per_machine() > 1;
    }

    const RoundContext& run_;
    const Task& task_;
    const VectorFlow& weights_;

private:
    const Wire& wire_;
    VectorFlow* statistics_ = nullptr;
    Rows<std::uint32_t> cohort_;  // [1, seated workers]
    Rows<double> totals_;         // [seated workers, 2]
    std::uint64_t evaluated_examples_ = 0;
};

// local_steps.cpp
/// A worker starts at the weights x, takes its optimizer's steps to w, and sends w − x. The optimizer's state starts
/// at zero in each round.
class LocalSteps : public ClientWork {
public:
    /// `pull` is the μ of a term μ·(w − x) in the gradient.
    explicit LocalSteps(const Context& context, float pull = 0);

    void work(const Turn& turn, Group workers) const override;

    static void check(const Settings& settings);
    /// The description of a part that takes such steps.
    static Part part(const std::string& name, const std::string& help, void (*checks)(const Settings&) = check) {
        return {.name = name, .help = help, .check = checks, .family = &optimizers};
    }

protected:
    /// [workers, length]: the x that they start from.
    [[nodiscard]] virtual ConstBatch origin(const Turn& /*turn*/, Group workers) const {
        return weights_.received().repeated(workers.count);
    }
    /// After each step of these workers.
    virtual void correct(const Turn& /*turn*/, Group /*workers*/, Batch /*weights*/) const {}

private:
    void take_step(const Turn& turn, LocalBatch& batch) const;
    /// The same, after which those with an empty batch have their weights and state back.
    void take_step_unless_empty(const Turn& turn, LocalBatch& batch) const;

    float pull_;
    float coupled_decay_;
    float plain_decay_;
    Batch gradients_;  // [slots, length]
    StepGuard guard_;
    std::vector<Batch> states_;  // The optimizer's, of the same shape.
    std::unique_ptr<Optimizer> optimizer_;
    std::vector<Batch> spared_;  // If empty batches are padded: room for each state, and then for the weights.
    mutable std::vector<std::size_t> steps_taken_;  // Per place.
};

// statistics_exchange.cpp
/// The way of batch norm's running statistics from the workers to their mean, which only an evaluation needs.
class StatisticsExchange {
public:
    StatisticsExchange(const Settings& settings, std::size_t workers, std::size_t length, std::uint64_t seed,
                       RunMemory& memory);

    /// `statistics` is [workers, length].
    void average(std::size_t round, Batch statistics, Batch mean);
    /// Adds what that many calls like the last one have sent and asked of the network.
    void account(std::size_t times, Traffic& traffic, Load& load) const;

private:
    Backend& backend_;
    Link link_;
    Rows<std::uint64_t> bytes_;  // [2, 1]: of the workers' packets, and of the server's, in all calls.
    std::size_t calls_ = 0;
};

// gradient.cpp
/// Every worker takes a batch in every round, and sends its gradient.
class Gradient : public Local {
public:
    explicit Gradient(const Context& context);

    void work(const Turn& turn, Group workers) const override;
    void gather_model(std::size_t round) override;
    void report(Tally& tally) override;

protected:
    const RoundContext& run_;
    const Task& task_;
    const Wire& wire_;

private:
    std::optional<StatisticsExchange> statistics_;
};

// own_weights.cpp
/// A worker keeps its own weights w and its optimizer's state for the whole run, and steps in every round.
class OwnWeights : public Gradient {
public:
    explicit OwnWeights(const Context& context);

    void choose(Turn& turn) override { std::ranges::fill(counts_, turn.number); }

protected:
    /// [workers, weights]
    [[nodiscard]] Batch state(const std::string& name) const;
    void for_each_worker(const Turn& turn, FunctionRef<void(Group)> work) const;
    void take_step(const Turn& turn, Group workers) const;

    Batch own_;

private:
    float coupled_decay_;
    float plain_decay_;
    Batch gradients_;  // [slots, weights]
    StepGuard guard_;
    std::unique_ptr<Optimizer> optimizer_;
    std::vector<std::size_t> counts_;
};

// gossiping.cpp
/// Workers with weights of their own on a graph. The run's weights are their mean, which is only evaluated.
class Gossiping : public OwnWeights {
public:
    /// With `contracts`, an unbiased compressor is scaled to a contraction.
    Gossiping(const Context& context, bool contracts);

    void work(const Turn& turn, Group workers) const final;
    void finish(const Turn& turn) final;
    void gather_model(std::size_t round) override;
    void report(Tally& tally) override;

    static Part part(const std::string& name, const std::string& help);
    /// Completes the description of a method whose local work is that part.
    static Method method(Method own, const std::string& local);

protected:
    /// After the workers' step, and after their packets have arrived.
    virtual void speak(Group workers, Batch sent) const = 0;
    virtual void listen(Group workers) const = 0;

    const GossipFlow& flow_;

private:
    Rows<double> squares_;  // [1, workers]
};

}  // namespace gradwire
