#pragma once

#include "core/backend/formulas.h"
#include "gpu/kernels/elementwise.cuh"

// The senders' and the optimizers' arithmetic, as a load and a store per value, so that it can run alone or inside
// a codec's kernel.
namespace gradwire::gpu {

__device__ inline float value_or_zero(ConstBatch values, Index row, Index i) { return values ? values[row][i] : 0.0F; }

struct FormUpdate {
    struct Loaded {
        float gradient;
        float weight;
        float velocity;
        float residual;
    };

    Update update;

    [[nodiscard]] __device__ Loaded load(Index row, Index i) const {
        return {update.gradient[row][i], value_or_zero(update.weights, row, i), value_or_zero(update.velocity, row, i),
                value_or_zero(update.residual, row, i)};
    }

    /// Returns what there is to encode.
    __device__ float store(Index row, Index i, Loaded loaded) const {
        float p = loaded.gradient;
        if (update.weights) {
            p += update.decay * loaded.weight;
        }
        if (update.velocity) {
            p = formulas::apply_momentum(p, loaded.velocity, update.momentum, update.nesterov);
            update.velocity[row][i] = loaded.velocity;
        }
        if (update.wanted) {
            update.wanted[row][i] = p;
        }
        if (update.residual) {
            p = (update.gain * p) + (update.carry * loaded.residual);
            update.residual[row][i] = p;
        }
        return p;
    }
};

/// A weight, and up to two values that its optimizer keeps.
struct StepState {
    float weight;
    float first;
    float second;
};

__device__ inline StepState load_state(const SgdStep& step, Index row, Index i) {
    return {step.descent.weights[row][i], value_or_zero(step.velocity, row, i),
            value_or_zero(step.decay_velocity, row, i)};
}
__device__ inline StepState load_state(const AdamStep& step, Index row, Index i) {
    return {step.descent.weights[row][i], step.mean[row][i], step.square[row][i]};
}
__device__ inline StepState load_state(const AdagradStep& step, Index row, Index i) {
    return {step.descent.weights[row][i], step.square_sum[row][i], 0};
}

__device__ inline void descend(const Descent& descent, Index row, Index i, float weight, float direction) {
    descent.weights[row][i] = weight - (descent.rate * (direction + (descent.decay * weight)));
}

__device__ inline void take_step(const SgdStep& step, Index row, Index i, StepState state, float gradient) {
    float decay = step.descent.decay * state.weight;
    if (step.velocity) {
        gradient = formulas::apply_momentum(gradient, state.first, step.momentum, step.nesterov);
        step.velocity[row][i] = state.first;
    }
    if (step.decay_velocity) {
        decay = formulas::apply_momentum(decay, state.second, step.momentum, step.nesterov);
        step.decay_velocity[row][i] = state.second;
    }
    step.descent.weights[row][i] = state.weight - (step.descent.rate * (gradient + decay));
}

__device__ inline void take_step(const AdamStep& step, Index row, Index i, StepState state, float gradient) {
    const float mean = formulas::flush_denormal(state.first + (step.mean_rate * (gradient - state.first)));
    const float square =
        formulas::flush_denormal(state.second + (step.square_rate * ((gradient * gradient) - state.second)));
    const float of_mean = step.corrections ? step.corrections[row][0] : step.mean_correction;
    const float of_square = step.corrections ? step.corrections[row][1] : step.square_correction;
    step.mean[row][i] = mean;
    step.square[row][i] = square;
    descend(step.descent, row, i, state.weight, mean * of_mean / ((sqrtf(square) * of_square) + step.epsilon));
}

__device__ inline void take_step(const AdagradStep& step, Index row, Index i, StepState state, float gradient) {
    const float square_sum = state.first + (gradient * gradient);
    step.square_sum[row][i] = square_sum;
    descend(step.descent, row, i, state.weight, gradient / (sqrtf(square_sum) + step.epsilon));
}

}  // namespace gradwire::gpu
