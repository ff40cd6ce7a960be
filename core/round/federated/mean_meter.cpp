#include "core/round/federated/mean_meter.h"

namespace gradwire {

MeanMeter::MeanMeter(const Uplink& uplink, RunMemory& memory) : backend_(memory.backend()), uplink_(uplink) {
    if (uplink.link().is_lossy()) {
        vectors_ = memory.state("recovery.vectors", rows, uplink.mean().length, Holding::tally);
        squares_ = memory.scratch<double>(rows, 1);
    }
}

void MeanMeter::measure(std::span<const Reporter> reporters, std::span<const std::uint32_t> cohort) const {
    if (vectors_) {
        VectorOps& vectors = backend_.vectors();
        // Each rank adds its own clients' part, and only the leader has the mean.
        const Courier& courier = uplink_.courier();
        weighted_mean(vectors, reporters, vectors_.row(exact), [&](std::size_t place, const Target& target) {
            if (courier.owns(cohort[place])) {
                vectors.add_rows(uplink_.messages().row(place), target);
            }
        });
        vectors.combine(1, vectors_.row(exact), courier.leads() ? -1 : 0, uplink_.mean(), vectors_.row(missing));
        vectors.add_rows(vectors_.rows(exact, 2), Target::add(vectors_.rows(all_exact, 2), 1));
    }
}

Recovery MeanMeter::read() const {
    if (!vectors_) {
        return {};
    }
    backend_.vectors().sum_squares(vectors_, squares_);
    const std::vector<double> squares = backend_.download(squares_);
    return {ErrorSquares{squares[missing], squares[exact]}.relative(),
            ErrorSquares{squares[all_missing], squares[all_exact]}.relative(), uplink_.residual_norm()};
}

}  // namespace gradwire
