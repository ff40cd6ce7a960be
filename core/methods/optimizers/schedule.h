#pragma once

#include <functional>

#include "core/base/settings/settings.h"

namespace gradwire {

inline bool has_proven_rate(const Settings& settings) { return settings.is("optimizer.learning_rate", "theory"); }

/// The learning rate of each round. It never reaches 0, because error feedback divides by it.
class Schedule {
public:
    Schedule(const Settings& settings, std::size_t rounds);

    [[nodiscard]] double base_rate() const { return base_rate_; }
    /// For a rate that theory gives once the data is known. Until then it is 1.
    void set_base_rate(double rate) { base_rate_ = rate; }
    /// Rounds count from 1.
    [[nodiscard]] double rate(std::size_t round) const;

private:
    double base_rate_;
    std::size_t warmup_;
    std::function<double(std::size_t)> factor_;
};

}  // namespace gradwire
