#include <fmt/core.h>

#include "core/backend/checks/probe.h"

namespace gradwire::checks {
namespace {

std::vector<double> seeded_values(std::size_t count, std::uint64_t seed) {
    std::vector<double> values(count);
    for (std::size_t i = 0; i < count; ++i) {
        values[i] = RandomStream{.seed = seed}.uniform(i) - 0.5;
    }
    return values;
}

/// For what a factorization overwrites with values of its own choice.
Matrix unjudged(Probe& probe, std::size_t rows, const std::vector<double>& values) {
    const Matrix matrix = probe.holding(rows, values);
    probe.ignore_last();
    return matrix;
}

/// Each cell is Σ term(i, j, l) over `inner` values of l.
void judge_product(Probe& probe, std::size_t rows, std::size_t columns, std::size_t inner,
                   FunctionRef<double(std::size_t, std::size_t, std::size_t)> term) {
    std::vector<double> cells(rows * columns);
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        for (std::size_t l = 0; l < inner; ++l) {
            cells[cell] += term(cell / columns, cell % columns, l);
        }
    }
    probe.holding(rows, cells);
}

/// Singular vectors are not unique, so they are judged by U·Σ·Vᵀ, U·Uᵀ and Vᵀ·V.
void decomposition(Probe& probe, std::size_t m, std::size_t n) {
    const SingularValues into{probe.filled<double>(1, std::min(m, n), 0),
                              unjudged(probe, m, std::vector<double>(m * m)),
                              unjudged(probe, n, std::vector<double>(n * n))};
    probe.backend().matrices().decompose(unjudged(probe, m, seeded_values(m * n, 1)), into);
    const std::vector<double> values = probe.backend().download(into.values);
    const std::vector<double> u = probe.backend().download(into.left);
    const std::vector<double> vt = probe.backend().download(into.right);
    using Size = std::size_t;
    judge_product(probe, m, n, values.size(),
                  [&](Size i, Size j, Size l) { return u[(i * m) + l] * values[l] * vt[(l * n) + j]; });
    judge_product(probe, m, m, m, [&](Size i, Size j, Size l) { return u[(i * m) + l] * u[(j * m) + l]; });
    judge_product(probe, n, n, n, [&](Size i, Size j, Size l) { return vt[(i * n) + l] * vt[(j * n) + l]; });
}

void solution(Probe& probe, std::size_t n, std::size_t sides) {
    const Matrix matrix = unjudged(probe, n, seeded_values(n * n, 2));
    probe.backend().matrices().solve(matrix, probe.holding(sides, seeded_values(sides * n, 3)));
}

void wide_products(Probe& probe, std::size_t m, std::size_t n) {
    MatrixOps& matrices = probe.backend().matrices();
    const Matrix a = probe.filled<double>(m, 5, 0);
    const Matrix b = probe.holding(5, seeded_values(5 * n, 5));
    const Matrix c = probe.filled(m, n, std::nan(""));
    matrices.widen(probe.floats(m, 5), a);
    matrices.narrow(b, probe.floats(5, n));
    matrices.multiply(2, a, b, 0, c);
    matrices.multiply(-0.3, a, b, 0.5, c);
    const Matrix several = probe.holding(3, seeded_values(3 * m * n, 6));
    matrices.multiply(0.7, probe.holding(3, seeded_values(3 * m * 5, 7)), b, 1, several);
    matrices.sum_rows(several, std::vector<RowMove>{{2, 0, 3}, {0, 0, -0.5F}}, probe.filled(1, m * n, std::nan("")));
}

void refusals(Probe& probe) {
    MatrixOps& matrices = probe.backend().matrices();
    const auto judge_refusal = [&](FunctionRef<void()> work) {
        std::string message = "accepted";
        try {
            work();
        } catch (const FactorizationError& error) {
            message = error.what();
        }
        message.resize(100);
        probe.holding(1, std::vector(message.begin(), message.end()));
    };
    const Matrix side = unjudged(probe, 1, {1, 1});
    judge_refusal([&] { matrices.solve(unjudged(probe, 2, {1, 2, 2, 4}), side); });
    judge_refusal([&] { matrices.orthogonalize(unjudged(probe, 2, {1, 2, 3, std::nan("")})); });
}

}  // namespace

void add_matrix_checks(std::vector<Check>& checks) {
    using Sides = std::pair<std::size_t, std::size_t>;
    for (const Sides& s : {Sides{1, 1}, Sides{1, 31}, Sides{31, 33}, Sides{33, 33}, Sides{33, 2}}) {
        const std::string size = fmt::format("{} × {}", s.first, s.second);
        checks.push_back({"float64 products", size, 1e-12, [=](Probe& p) { wide_products(p, s.first, s.second); }});
        checks.push_back({"SVD", size, 1e-10, [=](Probe& p) { decomposition(p, s.first, s.second); }});
        checks.push_back({"LU", size, 1e-9, [=](Probe& p) { solution(p, s.first, s.second); }});
        if (s.first <= s.second) {
            checks.push_back({"QR", size, 1e-10, [=](Probe& p) {
                                  p.backend().matrices().orthogonalize(
                                      p.holding(s.first, seeded_values(s.first * s.second, 4)));
                              }});
        }
    }
    checks.push_back({"LU", "singular and NaN matrices", 0, refusals});
}

}  // namespace gradwire::checks
