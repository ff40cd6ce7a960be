#include <cmath>

#include "core/backend/cpu/onednn.h"
#include "core/backend/cpu/operations.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/vector_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE void descend(D d, const Descent& descent, std::size_t i, V x, V direction) {
    const V step = hn::Add(direction, hn::Mul(hn::Set(d, descent.decay), x));
    hn::StoreU(hn::Sub(x, hn::Mul(hn::Set(d, descent.rate), step)), d, descent.weights.data + i);
}

class CpuVectorOps final : public HostVectorOps {
public:
    explicit CpuVectorOps(const ThreadTeam& team) : team_(team) {}

    void fill(Batch values, float value) override {
        for_batch(team_, values, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            hn::StoreU(hn::Set(d, value), d, values[row] + i);
        });
    }

    void copy(ConstBatch from, Batch to) override {
        for_batch(team_, to, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            hn::StoreU(hn::LoadU(d, from[row] + i), d, to[row] + i);
        });
    }

    void combine(float a, ConstBatch x, float b, ConstBatch y, Batch out) override {
        for_batch(team_, out, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            const auto first = hn::Mul(hn::Set(d, a), hn::LoadU(d, x[row] + i));
            hn::StoreU(hn::Add(first, hn::Mul(hn::Set(d, b), hn::LoadU(d, y[row] + i))), d, out[row] + i);
        });
    }

    void add_rows(ConstBatch values, const Target& target) override {
        add_tiles(team_, values.count, target,
                  [&](std::size_t row, auto... range) HWY_ATTR { add_float_range(values[row], range...); });
    }

    void sum_squares(ConstBatch values, Rows<double> sums) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            sums[row][0] = dot(team_, values[row], values[row], values.length);
        }
    }

    void rescale(ConstBatch values, Rows<const double> squares, const Rescaling& rule, Batch out) override {
        for (std::size_t row = 0; row < out.count; ++row) {
            const float factor = rule.factor(squares[row][0]);
            if (factor != 1 || values[row] != out[row]) {
                for_batch(team_, out.row(row), [=](auto d, std::size_t /*row*/, std::size_t i) HWY_ATTR {
                    hn::StoreU(hn::Mul(hn::Set(d, factor), hn::LoadU(d, values[row] + i)), d, out[row] + i);
                });
            }
        }
    }

    void take_signs(ConstBatch values, Batch out) override {
        for_batch(team_, out, [=](auto d, std::size_t row, std::size_t i) HWY_ATTR {
            const auto x = hn::LoadU(d, values[row] + i);
            hn::StoreU(hn::IfThenElse(hn::Gt(hn::Abs(x), hn::Zero(d)), hn::CopySign(hn::Set(d, 1), x), x), d,
                       out[row] + i);
        });
    }

    void fit_scales(ConstBatch values, ConstBatch guesses, Batch scales) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            if (const double squares = dot(team_, guesses[row], guesses[row], values.length); squares != 0) {
                scales[row][0] *= static_cast<float>(dot(team_, values[row], guesses[row], values.length) / squares);
            }
        }
    }

    void add_normal(Batch values, float deviation, const RandomStream& random) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            team_.stripes(values.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                for (std::size_t i = begin; i < end; ++i) {
                    values[row][i] += deviation * random.for_row(row).normal(i);
                }
            });
        }
    }

    void gemm(const Gemm& product) override {
        multiply(team_, product, [&](const ProductPart& part) HWY_ATTR {
            for (std::size_t line = part.first_line; product.bias && line < part.first_line + part.lines; ++line) {
                add_to_rows(product.bias[part.row] + part.first_column, part.columns,
                            product.c[part.row] + (line * product.n) + part.first_column, part.columns);
            }
        });
    }

    void orthonormalize(Batch rows, const RandomStream& random) override {
        for (std::size_t index = 0; index < rows.count; ++index) {
            const Batch row = rows.row(index);
            const double before = length_of(row);
            double length = project_out(rows, index);
            if (std::isfinite(length) && length <= dependent_row_share * before) {
                fill(row, 0);
                add_normal(row, 1, random.for_row(index));
                length = project_out(rows, index);
            }
            std::transform(row.data, row.data + row.length, row.data,
                           [=](float value) HWY_ATTR { return static_cast<float>(value / length); });
        }
    }

    void form_update(const Update& update) override {
        for (std::size_t row = 0; row < update.gradient.count; ++row) {
            team_.stripes(update.gradient.length, [&](std::size_t begin, std::size_t end)
                                                      HWY_ATTR { for_lanes(begin, end, RowUpdate(update, row)); });
        }
    }

    void sgd_step(const SgdStep& step) override {
        for_batch(team_, step.descent.weights, [step](auto d, std::size_t /*row*/, std::size_t i) HWY_ATTR {
            const auto x = hn::LoadU(d, step.descent.weights.data + i);
            auto direction = hn::LoadU(d, step.descent.gradient.data + i);
            auto decay = hn::Mul(hn::Set(d, step.descent.decay), x);
            if (step.velocity) {
                direction = apply_momentum(d, direction, step.velocity.data + i, step.momentum, step.nesterov);
            }
            if (step.decay_velocity) {
                decay = apply_momentum(d, decay, step.decay_velocity.data + i, step.momentum, step.nesterov);
            }
            hn::StoreU(hn::Sub(x, hn::Mul(hn::Set(d, step.descent.rate), hn::Add(direction, decay))), d,
                       step.descent.weights.data + i);
        });
    }

    void adam_step(const AdamStep& step) override {
        for_batch(team_, step.mean, [step](auto d, std::size_t /*row*/, std::size_t i) HWY_ATTR {
            const auto approach = [&](const float* average, auto value, float rate) HWY_ATTR {
                const auto old = hn::LoadU(d, average);
                return flush_denormals(d, hn::Add(old, hn::Mul(hn::Set(d, rate), hn::Sub(value, old))));
            };
            const auto x = hn::LoadU(d, step.descent.weights.data + i);
            const auto g = hn::LoadU(d, step.descent.gradient.data + i);
            const auto mean = approach(step.mean.data + i, g, step.mean_rate);
            const auto square = approach(step.square.data + i, hn::Mul(g, g), step.square_rate);
            hn::StoreU(mean, d, step.mean.data + i);  // After all loads, as in RowUpdate.
            hn::StoreU(square, d, step.square.data + i);
            const auto root = hn::Sqrt(square);
            descend(d, step.descent, i, x,
                    hn::Div(hn::Mul(mean, hn::Set(d, step.mean_correction)),
                            hn::Add(hn::Mul(root, hn::Set(d, step.square_correction)), hn::Set(d, step.epsilon))));
        });
    }

    void adagrad_step(const AdagradStep& step) override {
        for_batch(team_, step.square_sum, [step](auto d, std::size_t /*row*/, std::size_t i) HWY_ATTR {
            const auto g = hn::LoadU(d, step.descent.gradient.data + i);
            const auto x = hn::LoadU(d, step.descent.weights.data + i);
            add_to(d, hn::Mul(g, g), step.square_sum.data + i);
            const auto root = hn::Sqrt(hn::LoadU(d, step.square_sum.data + i));
            descend(d, step.descent, i, x, hn::Div(g, hn::Add(root, hn::Set(d, step.epsilon))));
        });
    }

private:
    [[nodiscard]] double length_of(ConstBatch row) const {
        return std::sqrt(dot(team_, row.data, row.data, row.length));
    }

    /// Takes the earlier rows out of a row, twice because once leaves their rounding errors, and returns its length.
    double project_out(Batch rows, std::size_t index) {
        const Batch row = rows.row(index);
        for (std::size_t step = 0; step < 2 * index; ++step) {
            const Batch earlier = rows.row(step % index);
            combine(1, row, -static_cast<float>(dot(team_, row.data, earlier.data, row.length)), earlier, row);
        }
        return length_of(row);
    }

    const ThreadTeam& team_;
};

void add_vector_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.vectors = std::make_unique<CpuVectorOps>(team);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_vector_ops)
#endif
