#include "core/round/exchange/recovery_meter.h"

#include <cmath>
#include <numeric>

namespace gradwire {

RecoveryMeter::RecoveryMeter(const Exchange& exchange, RunMemory& memory)
    : backend_(memory.backend()),
      exchange_(exchange),
      lossless_(exchange.is_lossless()),
      from_residuals_(exchange.machines().feedback() == Feedback::vanilla),
      squares_(memory.state<double>("recovery.squares", sums, 1)),
      residual_squares_(memory.state<double>("recovery.residual_squares", exchange.machine_count(), 1)) {
    if (!lossless_) {
        const std::size_t length = exchange.aggregate().length;
        applied_ = memory.state("recovery.applied", 1, length);
        missing_ = memory.state("recovery.missing", 1, length, Holding::tally);
        owed_ = memory.scratch(1, length);
    }
}

Group RecoveryMeter::machines_here(bool measured_round) const {
    const std::size_t machines = exchange_.machine_count();
    return measured_round ? Group{0, machines} : exchange_.courier().own(machines);
}

void RecoveryMeter::find_owed(Group machines) {
    part_of_mean(backend_.vectors(), exchange_.machines().residuals(), machines, owed_);
    if (const ConstBatch server = exchange_.server().residuals(); server && exchange_.courier().leads()) {
        backend_.vectors().add_rows(server, Target::add(owed_, 1));
    }
}

void RecoveryMeter::before_round(float carry) {
    // The sums follow the residuals into this round's units, so that each round counts by the weight change it made.
    if (!lossless_ && carry != 1) {
        for (const Batch& sum : {applied_, missing_}) {
            backend_.vectors().combine(carry, sum, 0, sum, sum);
        }
    }
}

void RecoveryMeter::after_round(bool measured_round) {
    if (lossless_ || (measured_round && !exchange_.courier().leads())) {
        return;
    }
    VectorOps& vectors = backend_.vectors();
    const Group machines = machines_here(measured_round);
    vectors.add_rows(exchange_.aggregate(), Target::add(applied_, 1));
    if (needs_wanted(measured_round)) {
        exchange_.wanted().average(machines, owed_);
        if (measured_round) {
            record(owed_, round_exact);
        }
        const float share = static_cast<float>(machines.count) / static_cast<float>(exchange_.machine_count());
        vectors.add_rows(exchange_.aggregate(), Target::add(owed_, -share));
        if (!from_residuals_) {
            vectors.add_rows(owed_, Target::add(missing_, 1));
        }
    }
    if (!measured_round) {
        return;
    }
    record(owed_, round_missing);
    if (from_residuals_) {
        vectors.sum_squares(exchange_.machines().residuals(), residual_squares_);
        find_owed(machines);
        vectors.add_rows(missing_, Target::add(owed_, 1));
    } else {
        vectors.copy(missing_, owed_);
    }
    record(owed_, all_missing);
    vectors.add_rows(applied_, Target::add(owed_, 1));
    record(owed_, all_exact);
}

void RecoveryMeter::record(ConstBatch values, Sum sum) const {
    backend_.vectors().sum_squares(values, squares_.row(sum));
}

Recovery RecoveryMeter::read() const {
    const std::vector<double> squares = backend_.download(squares_);
    const std::vector<double> residuals = backend_.download(residual_squares_);
    const ErrorSquares round{squares[round_missing], squares[round_exact]};
    const ErrorSquares all{squares[all_missing], squares[all_exact]};
    return {round.relative(), all.relative(),
            std::sqrt(std::accumulate(residuals.begin(), residuals.end(), 0.0) / static_cast<double>(residuals.size())),
            round, all};
}

}  // namespace gradwire
