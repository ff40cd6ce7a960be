#include "core/backend/optimizer_step.h"

#include <algorithm>
#include <array>

namespace gradwire {
namespace {

auto state_of(SgdStep& step) { return std::array{&step.velocity, &step.decay_velocity}; }
auto state_of(AdamStep& step) { return std::array{&step.mean, &step.square}; }
auto state_of(AdagradStep& step) { return std::array{&step.square_sum}; }

}  // namespace

OptimizerStep part_of(OptimizerStep step, std::size_t first, std::size_t length) {
    std::visit(
        [&](auto& rule) {
            rule.descent.gradient = rule.descent.gradient.columns(first, length);
            rule.descent.weights = rule.descent.weights.columns(first, length);
            for (Batch* state : state_of(rule)) {
                *state = state->columns(first, length);
            }
        },
        step);
    return step;
}

OptimizerStep with_state_rows(OptimizerStep step, std::size_t first) {
    std::visit(
        [&](auto& rule) {
            for (Batch* state : state_of(rule)) {
                *state = state->rows(first, rule.descent.weights.count);
            }
        },
        step);
    return step;
}

OptimizerStep row_of(OptimizerStep step, std::size_t row) {
    std::visit(
        [&](auto& rule) {
            rule.descent.gradient = rule.descent.gradient.row(row);
            rule.descent.weights = rule.descent.weights.row(row);
        },
        step);
    if (auto* adam = std::get_if<AdamStep>(&step); adam != nullptr && adam->corrections) {
        adam->mean_correction = adam->corrections[row][0];
        adam->square_correction = adam->corrections[row][1];
        adam->corrections = {};
    }
    return with_state_rows(step, row);
}

}  // namespace gradwire
