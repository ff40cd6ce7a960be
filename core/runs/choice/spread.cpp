#include "core/runs/choice/spread.h"

#include <cmath>
#include <numeric>

namespace gradwire {

Spread Spread::of(const std::vector<double>& values) {
    if (values.empty()) {
        return {};
    }
    const auto count = static_cast<double>(values.size());
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
    const double squares = std::accumulate(values.begin(), values.end(), 0.0, [&](double sum, double value) {
        return sum + ((value - mean) * (value - mean));
    });
    return {mean, values.size() > 1 ? std::sqrt(squares / (count - 1)) : 0, values.size()};
}

bool Spread::ties_with(const Spread& other, Unit unit) const {
    return std::abs(mean - other.mean) <= deviation + other.deviation ||
           metric_text(mean, unit) == metric_text(other.mean, unit);
}

}  // namespace gradwire
