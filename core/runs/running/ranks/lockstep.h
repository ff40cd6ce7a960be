#pragma once

#include "core/round/training/trainer.h"
#include "core/runs/running/plan.h"

/// `--distribute workers`: every rank runs the same trainer, and the leader says when.
namespace gradwire {

/// The leader's side. Without ranks it just advances the trainer.
class Lead {
public:
    Lead(Ranks* ranks, Courier& courier, Trainer& trainer) : ranks_(ranks), courier_(courier), trainer_(trainer) {}

    /// After the trainer has resumed.
    void begin(std::size_t index_in_plan);
    /// At least one round, and none past an evaluation.
    void advance();
    /// Before a checkpoint.
    void collect();
    /// Releases the others. Throws if a failure has left them inside a step, where no order can reach them.
    void finish();

private:
    void together(const Message& order, FunctionRef<void()> work);

    Ranks* ranks_;
    Courier& courier_;
    Trainer& trainer_;
    bool has_begun_ = false;
    bool is_inside_step_ = false;
    std::size_t rounds_per_order_ = 1;
};

/// The others' side, from the rest of an Order::take_part until the run ends.
void take_part(Message& order, Plan& plan, Backend& backend, Ranks& ranks);

/// Refuses a plan with a run whose workers cannot be dealt over ranks, and notes where the ranks are laid out otherwise
/// than the modelled machines.
void check_for_ranks(Plan& plan, std::size_t ranks);

/// What a message from the leader to a waiting rank begins with.
enum class Order : std::uint8_t {
    go_home,    ///< Then the exit status.
    do_alone,   ///< Then a run's index in the plan, and the seconds between its checkpoints.
    take_part,  ///< Then a run's index and its position. Until `leave`, the next two may follow.
    advance,    ///< Then a number of rounds.
    collect,
    leave,
};

}  // namespace gradwire
