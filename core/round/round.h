#pragma once

#include "core/round/parts.h"

namespace gradwire {

/// The rounds of one run, in any mode, alone or on ranks. round.cpp has their course.
class Round : Immovable {
public:
    /// Builds the parts that the settings name, which takes their memory.
    Round(const Settings& settings, Workload workload, std::uint64_t seed, RunMemory& memory,
          Courier& courier = Courier::none());

    /// Before the first round, once the task has started.
    void start();
    /// Rounds count from 1. metrics() and inspect() may follow a `measured` one.
    void run(std::size_t number, bool measured);
    /// A measured round. Returns its seconds, without the diagnostics.
    double run_timed(std::size_t number);

    /// All but those of the model.
    Metrics metrics(Tally tally);
    RoundSketch sketch(Tally tally);
    /// Brings the states on the host up to date, for a checkpoint.
    void catch_up() { wire_->catch_up(); }
    void gather_model(std::size_t round) { local_->gather_model(round); }
    /// Adds the times that were measured since the last call.
    void collect_times(PhaseSeconds& timed) const { run_.clock.collect(timed); }

    [[nodiscard]] const std::vector<std::string>& notes() const { return run_.notes; }
    [[nodiscard]] std::vector<ClientUpdates> client_updates() const { return wire_->client_updates(); }
    [[nodiscard]] Batch weights() const { return run_.weights; }
    /// [workers, weights], for a recording.
    [[nodiscard]] Batch gradients() const { return flow().outbox().of_workers({0, run_.roster.workers()}); }
    /// Of the dense weights, or of the fragment that went last.
    [[nodiscard]] VectorFlow& flow() const { return *wire_->vectors().at(turn_.due.first); }
    [[nodiscard]] Tables& tables() const { return *wire_->tables(); }

private:
    void open(std::size_t number, bool measured);
    void exchange();
    void measure();
    void for_each_flow(void (Flow::*phase)(const Turn&)) const;

    RoundContext run_;
    std::unique_ptr<Cadence> cadence_;
    std::unique_ptr<Wire> wire_;
    std::unique_ptr<Local> local_;
    Turn turn_;
    Rows<double> weight_squares_;
};

/// What to tell the user if the metrics count overflows or clipped values; else empty.
std::string overflow_warning(const Metrics& metrics);

}  // namespace gradwire
