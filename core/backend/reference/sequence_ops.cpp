#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

double normal_share_below(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }

/// One head of one token, which attends to those of its example up to itself.
struct Query {
    const Attention& shape;
    std::size_t first;  ///< The example's first token, among those of the row.
    std::size_t token;
    std::size_t head;

    enum Part : std::uint8_t { query, key, value };

    [[nodiscard]] std::size_t input(std::size_t of, Part part, std::size_t i) const {
        return (((3 * of) + part) * shape.width()) + (head * shape.head_width) + i;
    }
    [[nodiscard]] std::size_t output(std::size_t i) const {
        return (token * shape.width()) + (head * shape.head_width) + i;
    }

    [[nodiscard]] std::vector<double> weights(const float* values) const {
        std::vector<double> scores(token + 1 - first);
        for (std::size_t j = 0; j < scores.size(); ++j) {
            for (std::size_t i = 0; i < shape.head_width; ++i) {
                scores[j] += static_cast<double>(values[input(token, query, i)]) * values[input(first + j, key, i)] *
                             shape.scale();
            }
        }
        const double largest = std::ranges::max(scores);
        std::ranges::for_each(scores, [&](double& score) { score = std::exp(score - largest); });
        const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
        std::ranges::for_each(scores, [&](double& score) { score /= sum; });
        return scores;
    }

    void add_gradient(const float* values, const float* output_gradient, std::vector<double>& sums) const {
        const std::vector<double> shares = weights(values);
        std::vector<double> slopes(shares.size());
        for (std::size_t j = 0; j < shares.size(); ++j) {
            for (std::size_t i = 0; i < shape.head_width; ++i) {
                slopes[j] += static_cast<double>(output_gradient[output(i)]) * values[input(first + j, value, i)];
                sums[input(first + j, value, i)] += shares[j] * output_gradient[output(i)];
            }
        }
        const double mean_slope = std::inner_product(shares.begin(), shares.end(), slopes.begin(), 0.0);
        for (std::size_t j = 0; j < shares.size(); ++j) {
            const double of_score = shares[j] * (slopes[j] - mean_slope) * shape.scale();
            for (std::size_t i = 0; i < shape.head_width; ++i) {
                sums[input(token, query, i)] += of_score * values[input(first + j, key, i)];
                sums[input(first + j, key, i)] += of_score * values[input(token, query, i)];
            }
        }
    }
};

void for_each_query(const Attention& shape, FunctionRef<void(const Query&)> visit) {
    for (std::size_t token = 0; token < shape.examples * shape.context; ++token) {
        for (std::size_t head = 0; head < shape.heads; ++head) {
            visit({shape, token - (token % shape.context), token, head});
        }
    }
}

void store_rounded(const std::vector<double>& values, float* out) {
    if (out != nullptr) {
        std::ranges::transform(values, out, [](double value) { return static_cast<float>(value); });
    }
}

class ReferenceSequenceOps final : public SequenceOps {
public:
    void load_windows(const Tokens& text, Rows<const std::uint32_t> starts, std::size_t context, Batch tokens,
                      Rows<std::int32_t> labels) override {
        for_each_value(tokens, [&](std::size_t row, std::size_t i) {
            const std::size_t place = starts[row][i / context] + (i % context);
            tokens[row][i] = static_cast<float>(text.at(place));
            labels[row][i] = static_cast<std::int32_t>(text.at(place + 1));
        });
    }

    void embed(const TokenEmbedding& shape, ConstBatch table, ConstBatch positions, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            const auto token = static_cast<std::size_t>(shape.tokens[row][i / shape.width]);
            output[row][i] =
                table[row][(token * shape.width) + (i % shape.width)] + positions[row][i % positions.length];
        });
    }

    void embed_backward(const TokenEmbedding& shape, ConstBatch output_gradient, Batch table_gradient,
                        Batch position_gradient) override {
        for_each_value(position_gradient, [&](std::size_t row, std::size_t i) { position_gradient[row][i] = 0; });
        for_each_value(output_gradient, [&](std::size_t row, std::size_t i) {
            const auto token = static_cast<std::size_t>(shape.tokens[row][i / shape.width]);
            table_gradient[row][(token * shape.width) + (i % shape.width)] += output_gradient[row][i];
            position_gradient[row][i % position_gradient.length] += output_gradient[row][i];
        });
    }

    void layer_norm(const LayerNorm& shape, ConstBatch input, ConstBatch weights, ConstBatch bias,
                    Batch output) override {
        const auto width = static_cast<double>(shape.width);
        for_each_value(shape.moments.columns(0, input.length / shape.width), [&](std::size_t row, std::size_t token) {
            const std::span x(input[row] + (token * shape.width), shape.width);
            const double mean = std::accumulate(x.begin(), x.end(), 0.0) / width;
            const double squares = std::accumulate(
                x.begin(), x.end(), 0.0, [&](double sum, double value) { return sum + std::pow(value - mean, 2); });
            const double gain = 1 / std::sqrt((squares / width) + shape.epsilon);
            store_rounded({mean, gain}, shape.moments[row] + (2 * token));
            for (std::size_t i = 0; i < shape.width; ++i) {
                output[row][(token * shape.width) + i] =
                    static_cast<float>(((x[i] - mean) * gain * weights[row][i]) + (bias ? bias[row][i] : 0));
            }
        });
    }

    void layer_norm_backward(const LayerNorm& shape, const Backward& pass) override {
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            std::vector<double> of_weights(shape.width);
            std::vector<double> of_bias(shape.width);
            for (std::size_t token = 0; token < pass.input.length / shape.width; ++token) {
                const float* x = pass.input[row] + (token * shape.width);
                const float* dy = pass.output_gradient[row] + (token * shape.width);
                const double gain = shape.moments[row][(2 * token) + 1];
                const auto normal = [&](std::size_t i) { return (x[i] - shape.moments[row][2 * token]) * gain; };
                double sum = 0;
                double along = 0;
                for (std::size_t i = 0; i < shape.width; ++i) {
                    of_weights[i] += dy[i] * normal(i);
                    of_bias[i] += dy[i];
                    sum += static_cast<double>(dy[i]) * pass.weights[row][i];
                    along += dy[i] * normal(i) * pass.weights[row][i];
                }
                for (std::size_t i = 0; i < shape.width && pass.input_gradient; ++i) {
                    const double common = (sum + (along * normal(i))) / static_cast<double>(shape.width);
                    pass.input_gradient[row][(token * shape.width) + i] =
                        static_cast<float>(gain * ((static_cast<double>(dy[i]) * pass.weights[row][i]) - common));
                }
            }
            store_rounded(of_weights, pass.weight_gradient[row]);
            store_rounded(of_bias, pass.bias_gradient[row]);
        }
    }

    void gelu(ConstBatch input, Batch output) override {
        for_each_value(output, [&](std::size_t row, std::size_t i) {
            output[row][i] = static_cast<float>(input[row][i] * normal_share_below(input[row][i]));
        });
    }

    void gelu_backward(ConstBatch input, ConstBatch output_gradient, Batch input_gradient) override {
        for_each_value(input, [&](std::size_t row, std::size_t i) {
            const double x = input[row][i];
            const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
            input_gradient[row][i] =
                static_cast<float>(output_gradient[row][i] * (normal_share_below(x) + (x * density)));
        });
    }

    [[nodiscard]] std::size_t attention_workspace(const Attention& /*shape*/) const override { return 0; }

    void attend(const Attention& shape, ConstBatch input, Batch output, Workspace /*workspace*/) override {
        for (std::size_t row = 0; row < input.count; ++row) {
            for_each_query(shape, [&](const Query& at) {
                const std::vector<double> weights = at.weights(input[row]);
                std::vector<double> mixed(shape.head_width);
                for (std::size_t j = 0; j < weights.size(); ++j) {
                    for (std::size_t i = 0; i < shape.head_width; ++i) {
                        mixed[i] += weights[j] * input[row][at.input(at.first + j, Query::value, i)];
                    }
                }
                store_rounded(mixed, output[row] + at.output(0));
            });
        }
    }

    void attend_backward(const Attention& shape, const Backward& pass) override {
        for (std::size_t row = 0; row < pass.input.count; ++row) {
            std::vector<double> sums(pass.input.length);
            for_each_query(shape,
                           [&](const Query& at) { at.add_gradient(pass.input[row], pass.output_gradient[row], sums); });
            store_rounded(sums, pass.input_gradient[row]);
        }
    }
};

}  // namespace

std::unique_ptr<SequenceOps> make_sequence_ops() { return std::make_unique<ReferenceSequenceOps>(); }

}  // namespace gradwire::reference
