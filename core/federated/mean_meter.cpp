#include "core/federated/mean_meter.h"

#include <cmath>

namespace gradwire {

MeanMeter::MeanMeter(const Uplink& uplink, RunMemory& memory) : backend_(memory.backend()), uplink_(uplink) {
    if (uplink.link().is_lossy()) {
        vectors_ = memory.state("recovery.vectors", rows, uplink.mean().length);
        squares_ = memory.scratch<double>(rows, 1);
    }
}

void MeanMeter::measure(std::span<const Reporter> reporters) const {
    if (vectors_) {
        VectorOps& vectors = backend_.vectors();
        weighted_mean(vectors, reporters, vectors_.row(exact), uplink_.messages());
        vectors.combine(1, vectors_.row(exact), -1, uplink_.mean(), vectors_.row(missing));
        vectors.add_rows(vectors_.rows(exact, 2), Target::add(vectors_.rows(all_exact, 2), 1));
    }
}

Recovery MeanMeter::read() const {
    if (!vectors_) {
        return {};
    }
    backend_.vectors().sum_squares(vectors_, squares_);
    const std::vector<double> squares = backend_.download(squares_);
    const auto relative = [&](Row error, Row whole) {
        return squares[error] == 0 ? 0 : std::sqrt(squares[error] / squares[whole]);
    };
    return {relative(missing, exact), relative(all_missing, all_exact), uplink_.residual_norm()};
}

}  // namespace gradwire
