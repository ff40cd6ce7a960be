#include <fmt/core.h>

#include "core/backend/checks/probe.h"
#include "core/base/support/text.h"

namespace gradwire::checks {
namespace {

float squared(float value, std::size_t /*index*/) { return value * value; }

void elementwise(Probe& probe, std::size_t n) {
    VectorOps& vectors = probe.backend().vectors();
    const Batch x = probe.floats(3, n);
    const Batch y = probe.floats(3, n);
    vectors.fill(probe.floats(3, n), 2.5F);
    vectors.copy(x.repeated(3), probe.floats(3, n));
    vectors.copy(y.row(1), probe.floats(1, n));
    vectors.combine(0.3F, x, -1.7F, y, y);
    const auto with_zeros_and_nan = [](float value, std::size_t index) {
        return index == 9 ? NAN : std::round(2 * value);
    };
    vectors.take_signs(probe.floats(3, n, with_zeros_and_nan), probe.floats(3, n));
    vectors.add_rows(x, Target::mean(probe.floats(1, n), 3));
    vectors.add_rows(x, Target::add(probe.floats(3, n), -0.5F));
}

void moved_rows(Probe& probe, std::size_t n) {
    VectorOps& vectors = probe.backend().vectors();
    const Batch from = probe.floats(3, n);
    const std::vector<RowMove> moves{{2, 3}, {0, 3, 0.3F}, {2, 3, -2}, {1, 0, 1.7F}, {1, 1}};
    for (const bool adds : {false, true}) {
        vectors.move_rows(from, moves, probe.floats(4, n), adds);
    }
    vectors.move_rows(from, {}, probe.floats(1, n), false);
    vectors.move_rows(from, std::vector<RowMove>{{2, 2, 0.7F}, {0, 0, 3}}, from, false);
    vectors.draw_uniform(probe.floats(2, n), 0.01F, {.seed = 5, .worker = 4});
}

void updates(Probe& probe, std::size_t n) {
    // Every fifth value is about to become denormal.
    const auto fading = [](float value, std::size_t index) { return index % 5 == 0 ? value * 2e-38F : value; };
    const Batch gradient = probe.floats(2, n, fading);
    const Update whole{gradient,
                       probe.floats(1, n).repeated(2),
                       0.01F,
                       probe.floats(2, n),
                       0.9F,
                       true,
                       probe.floats(2, n),
                       probe.floats(2, n),
                       1.5F,
                       0.7F};
    probe.backend().vectors().form_update(whole);
    probe.backend().vectors().form_update({.gradient = gradient, .residual = probe.floats(2, n)});
    probe.backend().vectors().form_update(
        {.gradient = gradient, .velocity = probe.floats(2, n, fading), .momentum = 0.5F, .wanted = gradient});
}

void optimizers(Probe& probe, std::size_t n) {
    VectorOps& vectors = probe.backend().vectors();
    const Batch gradient = probe.floats(1, n);
    const Descent descent{gradient, probe.floats(1, n), 0.1F, 0.01F};
    vectors.take_step(SgdStep{descent});
    for (const bool nesterov : {false, true}) {
        vectors.take_step(SgdStep{descent, probe.floats(1, n), probe.floats(1, n), 0.9F, nesterov});
    }

    const Descent of_two{probe.floats(2, n), probe.floats(2, n), 0.1F, 0.01F};
    vectors.take_step(SgdStep{of_two, probe.floats(2, n), probe.floats(2, n), 0.9F});
    AdamStep adam{of_two, probe.floats(2, n), probe.floats(2, n, squared), 0.1F, 0.001F, 1.2F, 3.0F, 1e-3F};
    vectors.take_step(adam);
    const std::array corrections{1.1F, 2.0F, 1.5F, 4.0F};
    adam.corrections = {corrections.data(), 2, 2, 2};
    vectors.take_step(adam);
    vectors.take_step(AdagradStep{of_two, probe.floats(2, n, squared), 1e-3F});
}

void sums_and_noise(Probe& probe, std::size_t n) {
    const Batch x = probe.floats(2, n);
    const Rows<double> squares = probe.filled<double>(2, 1, 9);
    probe.backend().vectors().sum_squares(x, squares);
    probe.backend().vectors().rescale(x, squares, {2, 1e-6F, true}, probe.floats(2, n));
    probe.backend().vectors().rescale(x, squares, {300, 0, false, true}, probe.floats(2, n));
    probe.backend().vectors().rescale(x, squares, {2, 0.1F, false}, x);
    probe.backend().vectors().add_normal(x, 0.5F, {.seed = 3, .worker = 4});
}

void fitted_scales(Probe& probe, std::size_t n) {
    const Batch values = probe.floats(3, n);
    const Batch guesses = probe.floats(3, n);
    probe.backend().vectors().combine(2, values, 1, guesses, guesses);
    probe.backend().vectors().fill(guesses.row(1), 0);
    probe.backend().vectors().fit_scales(values, guesses, probe.floats(3, 1));
}

void products(Probe& probe, std::size_t m, std::size_t n, std::size_t k, Precision precision = Precision::float32) {
    const Batch a = probe.floats(2, m * k);
    const Batch b = probe.floats(1, k * n).repeated(2);
    for (const unsigned transposed : {0U, 1U, 2U, 3U}) {
        const float beta = transposed % 3 == 0 ? 0.0F : 0.5F;
        const Batch c = beta == 0 ? probe.filled(2, m * n, std::nanf("")) : probe.floats(2, m * n);
        probe.backend().vectors().gemm({m, n, k, a, b, c, (transposed & 1U) != 0, (transposed & 2U) != 0, -0.7F, beta,
                                        precision, transposed != 1 ? probe.floats(2, n) : Batch{}});
    }
}

/// Rounding leaves these factors as they are.
void products_of_bf16(Probe& probe) {
    constexpr std::size_t m = 33;
    constexpr std::size_t n = 70;
    constexpr std::size_t k = 35;
    const auto rounded = [](float value, std::size_t /*index*/) { return std::round(100 * value) / 128; };
    const Batch a = probe.floats(3, m * k, rounded);
    const Batch b = probe.floats(3, k * n, rounded);
    const Workspace workspace = probe.workspace(3, product_workspace(Precision::bf16, m, k, n));
    for (const unsigned transposed : {0U, 1U, 2U, 3U}) {
        probe.backend().vectors().gemm({m,
                                        n,
                                        k,
                                        a,
                                        transposed < 2 ? b : b.repeated(3),
                                        probe.floats(3, m * n),
                                        (transposed & 1U) != 0,
                                        (transposed & 2U) != 0,
                                        -0.7F,
                                        0.5F,
                                        Precision::bf16,
                                        {},
                                        workspace});
    }
}

/// More than the 65,535 blocks that a GPU's grid has along its second and third side.
void many_products(Probe& probe) {
    constexpr std::size_t count = 70'000;
    probe.backend().vectors().gemm({2, 3, 2, probe.floats(count, 4), probe.floats(count, 6), probe.floats(count, 6)});
}

void orthonormal_rows(Probe& probe, std::size_t n) {
    const Batch rows = probe.floats(4, n);
    probe.backend().vectors().fill(rows.row(1), 0);
    probe.backend().vectors().copy(rows.row(0), rows.row(2));
    probe.backend().vectors().orthonormalize(rows, {.seed = 8});
}

}  // namespace

void add_vector_checks(std::vector<Check>& checks, Depth depth) {
    for (const std::size_t n : awkward_lengths(depth)) {
        const std::string size = counted(n, "value");
        checks.push_back({"fill, copy, combine, take_signs, add_rows", size, 0, [=](Probe& p) { elementwise(p, n); }});
        checks.push_back({"move_rows, draw_uniform", size, 0, [=](Probe& p) { moved_rows(p, n); }});
        checks.push_back({"sum_squares, rescale, add_normal", size, 1e-6, [=](Probe& p) { sums_and_noise(p, n); }});
        checks.push_back({"fit_scales", size, 1e-6, [=](Probe& p) { fitted_scales(p, n); }});
        checks.push_back({"form_update", size, 0, [=](Probe& p) { updates(p, n); }});
        checks.push_back({"SGD, Adam and Adagrad steps", size, 1e-6, [=](Probe& p) { optimizers(p, n); }});
        if (n != 0) {
            checks.push_back({"gemm", fmt::format("1 × {} × 2", n), 1e-4, [=](Probe& p) { products(p, 1, n, 2); }});
            checks.push_back(
                {"orthonormalize", size, 1e-5, [=](Probe& p) { orthonormal_rows(p, std::max<std::size_t>(n, 4)); }});
        }
    }
    checks.push_back(
        {"gemm", "33 × 64 × 32, TF32 allowed", 5e-3, [](Probe& p) { products(p, 33, 64, 32, Precision::tf32); }});
    checks.push_back(
        {"gemm", "33 × 64 × 32, bf16 allowed", 4e-2, [](Probe& p) { products(p, 33, 64, 32, Precision::bf16); }});
    checks.push_back({"gemm", "33 × 70 × 35 of bf16", 1e-5, products_of_bf16});
    checks.push_back({"gemm", "70,000 of 2 × 3 × 2", 1e-5, many_products});
    using Sides = std::array<std::size_t, 3>;
    for (const Sides& s : {Sides{1, 1, 1}, Sides{1, 33, 31}, Sides{7, 5, 3}, Sides{31, 31, 31}, Sides{301, 250, 230},
                           Sides{250, 301, 230}}) {
        checks.push_back({"gemm", fmt::format("{} × {} × {}", s[0], s[1], s[2]), 1e-4,
                          [=](Probe& p) { products(p, s[0], s[1], s[2]); }});
    }
}

}  // namespace gradwire::checks
