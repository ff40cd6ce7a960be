#pragma once

#include "core/round/flows/vector_flow.h"
#include "core/round/network/round_sketch.h"

namespace gradwire {

class Tables;

/// Who takes part, and when.
class Cadence {
public:
    using Kind = Cadence;
    using Context = RoundContext;
    static constexpr Role role = Role::cadence;

    virtual ~Cadence() = default;
    /// Fills the turn's lists. It is the same turn in every round, and at first everyone is a member and reports.
    virtual void draw(Turn& /*turn*/) const {}
};

/// The routes of a run's packets: it makes the flows, and counts their bytes and time.
class Wire {
public:
    using Kind = Wire;
    using Context = RoundContext;
    static constexpr Role role = Role::wire;

    explicit Wire(const RoundContext& context) : run(context) {}
    virtual ~Wire() = default;

    /// A further vector for workers to report on, which the local work then moves.
    virtual VectorFlow& add(const VectorFlow::Setup& setup);
    /// After the last of those.
    virtual void complete() {}
    [[nodiscard]] const std::vector<std::unique_ptr<Flow>>& flows() const { return flows_; }
    [[nodiscard]] std::span<const std::unique_ptr<Flow>> flows(const Turn& turn) const {
        return due_among(flows_, turn);
    }
    /// Of the dense weights, or of their first fragment; null if there are none.
    [[nodiscard]] VectorFlow* weights() const { return vectors_.empty() ? nullptr : vectors_.front(); }
    [[nodiscard]] virtual Tables* tables() const { return nullptr; }

    /// It may call the round off.
    virtual void admit(Turn& /*turn*/) {}
    /// Takes this rank's machines in groups: `work` for their workers, the mean of those, and `send`.
    void for_each_machine(const Turn& turn, FunctionRef<void(Group)> work, FunctionRef<void(Group)> send) const;
    [[nodiscard]] const std::vector<VectorFlow*>& vectors() const { return vectors_; }
    [[nodiscard]] std::span<VectorFlow* const> vectors(const Turn& turn) const { return due_among(vectors_, turn); }
    /// Decides who reports, once the packets are on their way.
    virtual void settle(Turn& /*turn*/) {}
    /// After a round in which anyone reported.
    virtual void close(const Turn& /*turn*/) {}

    /// Counts the rounds whose packets' lengths still lie on a GPU. Before a checkpoint, and before the calls below.
    virtual void catch_up() {}
    virtual void report(Tally& tally) const = 0;
    /// That workers have trained on so far, if that depends on who took part.
    [[nodiscard]] virtual std::uint64_t examples() const { return 0; }
    /// Per worker and without names, if it counts them.
    [[nodiscard]] virtual std::vector<ClientUpdates> client_updates() const { return {}; }
    /// Of the last round, if its machines do not keep in step.
    [[nodiscard]] virtual std::vector<Trip> trips() const { return {}; }

protected:
    template <class Concrete, class... Arguments>
    Concrete& make_flow(const Arguments&... arguments) {
        auto& made = static_cast<Concrete&>(*flows_.emplace_back(std::make_unique<Concrete>(run, arguments...)));
        if constexpr (std::derived_from<Concrete, VectorFlow>) {
            vectors_.push_back(&made);
        }
        return made;
    }

    const RoundContext& run;

private:
    template <class T>
    static std::span<const T> due_among(const std::vector<T>& all, const Turn& turn) {
        return std::span(all).subspan(turn.due.first, std::min(turn.due.count, all.size()));
    }

    std::vector<std::unique_ptr<Flow>> flows_;
    std::vector<VectorFlow*> vectors_;
};

/// What workers compute. They write it into the flows.
class Local {
public:
    using Kind = Local;
    struct Context {
        const RoundContext& run;
        Wire& wire;
    };
    static constexpr Role role = Role::local;

    virtual ~Local() = default;

    /// Before the flows open. It may wait.
    virtual void choose(Turn& /*turn*/) {}
    /// What all workers do in one pass.
    virtual void work_together(const Turn& /*turn*/) {}
    /// For groups of places among the turn's workers, perhaps several at once.
    virtual void work(const Turn& /*turn*/, Group /*workers*/) const {}
    /// After the step.
    virtual void finish(const Turn& /*turn*/) {}

    /// Makes the weights and Task::mean_statistics() those to evaluate, after that round.
    virtual void gather_model(std::size_t /*round*/) {}
    virtual void report(Tally& /*tally*/) {}
};

// cadences.cpp
/// Makes these machines the turn's members and their workers its workers. The largest share comes first, so that equal
/// batches lie together.
void seat_members(const Roster& roster, std::vector<std::uint32_t> machines, Turn& turn);

/// Each round has a sample of the clients, of whom some drop out. One with nothing to train on is in no list.
class SampledClients : public Cadence {
public:
    explicit SampledClients(const RoundContext& run);

    void draw(Turn& turn) const override;

    /// The description of a cadence of clients, who come and go.
    static Part part(const std::string& name, const std::string& help, std::vector<Part::Claim> lacks = {});

protected:
    [[nodiscard]] virtual std::vector<std::uint32_t> sample(const RandomStream& random) const;

    const Roster& roster_;

private:
    double dropout_;
    std::uint64_t seed_;
};

/// For Method::fixes.
inline Settings::Map one_worker_a_machine(const Settings& /*settings*/) {
    return {{"network.workers_per_node", Value::whole(1)}};
}

/// For Part::check.
void refuse_measured_time(const Settings& settings, const std::string& reason);

}  // namespace gradwire
