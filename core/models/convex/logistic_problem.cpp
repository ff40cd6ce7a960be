#include "core/models/convex/logistic_problem.h"

#include <cmath>
#include <numeric>

namespace gradwire {
namespace {

constexpr std::size_t rows_per_product = 1024;

double softplus(double r) { return std::max(r, 0.0) + std::log1p(std::exp(-std::abs(r))); }
double sigmoid(double r) { return 1 / (1 + std::exp(-r)); }

/// Calls visit(row, its weight in f).
void for_each_term(const LogisticProblem& problem, FunctionRef<void(std::size_t, double)> visit) {
    for (std::size_t worker = 0; worker < problem.weights.size(); ++worker) {
        const std::size_t begin = problem.share_begins[worker];
        const std::size_t end = problem.share_begins[worker + 1];
        for (std::size_t row = begin; row < end; ++row) {
            visit(row, problem.weights[worker] / static_cast<double>(end - begin));
        }
    }
}

/// Σ factor·v·vᵀ on a backend, of vectors that are given one by one.
class OuterSum {
public:
    OuterSum(const RunMemory& run, std::size_t side)
        : grace_(run.grace()),
          memory_(run.backend()),
          sum_(memory_.joined<double>(side, side)),
          down_(memory_.joined<double>(rows_per_product, side)),
          across_(memory_.joined<double>(side, rows_per_product)) {}

    void add(std::span<const float> vector, double factor) {
        std::ranges::transform(vector, std::back_inserter(waiting_),
                               [root = std::sqrt(factor)](float value) { return root * value; });
        if (waiting_.size() == rows_per_product * sum_.count) {
            flush();
        }
    }

    /// These two end it.
    double largest_eigenvalue() {
        flush();
        const SingularValues parts{memory_.joined<double>(1, sum_.count),
                                   memory_.joined<double>(sum_.count, sum_.count),
                                   memory_.joined<double>(sum_.count, sum_.count)};
        backend().matrices().decompose(sum_, parts);
        return backend().download(parts.values).front();
    }
    /// The x with (sum + shift·I)·x = b.
    std::vector<double> solve(double shift, const std::vector<double>& b) {
        flush();
        std::vector<double> matrix = backend().download(sum_.flat());
        for (std::size_t i = 0; i < b.size(); ++i) {
            matrix[i * (b.size() + 1)] += shift;
        }
        backend().upload(matrix, sum_.flat());
        backend().upload(b, down_.row(0));
        backend().matrices().solve(sum_, down_.row(0));
        return backend().download(down_.row(0));
    }

private:
    [[nodiscard]] Backend& backend() const { return memory_.backend(); }

    void flush() {
        grace_.check();
        const std::size_t side = sum_.count;
        const std::size_t count = waiting_.size() / side;
        if (count == 0) {
            return;
        }
        std::vector<double> turned(waiting_.size());
        for (std::size_t row = 0; row < count; ++row) {
            for (std::size_t i = 0; i < side; ++i) {
                turned[(i * count) + row] = waiting_[(row * side) + i];
            }
        }
        backend().upload(waiting_, down_.reshaped(1, waiting_.size()));
        backend().upload(turned, across_.reshaped(1, turned.size()));
        backend().matrices().multiply(1, across_.reshaped(side, count), down_.reshaped(count, side), 1, sum_);
        waiting_.clear();
    }

    Grace& grace_;
    RunMemory memory_;
    Matrix sum_;
    Matrix down_;
    Matrix across_;
    std::vector<double> waiting_;
};

/// Of RᵀR, or of RRᵀ if that is smaller: they have the same.
double largest_eigenvalue(const LogisticProblem& problem, std::size_t first, std::size_t count,
                          const RunMemory& memory) {
    OuterSum sum(memory, std::min(count, problem.length));
    for (std::size_t i = 0; i < std::max(count, problem.length); ++i) {
        if (count >= problem.length) {
            sum.add(problem.row(first + i), 1);
        } else {
            sum.add(transformed(indices_below(count), [&](std::size_t row) { return problem.row(first + row)[i]; }), 1);
        }
    }
    return sum.largest_eigenvalue();
}

}  // namespace

double LogisticProblem::margin(std::size_t index, std::span<const double> x) const {
    return std::transform_reduce(x.begin(), x.end(), row(index).begin(), 0.0);
}

LogisticProblem::Point LogisticProblem::at(std::span<const double> x) const {
    long double value = regularization / 2 * std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    std::vector<double> gradient = transformed(x, [&](double weight) { return regularization * weight; });
    for_each_term(*this, [&](std::size_t index, double weight) {
        const double r = margin(index, x);
        value += weight * softplus(r);
        std::ranges::transform(
            gradient, row(index), gradient.begin(),
            [slope = weight * sigmoid(r)](double sum, float feature) { return sum + (slope * feature); });
    });
    return {static_cast<double>(value), gradient};
}

LogisticProblem::Score LogisticProblem::score(std::size_t first, std::size_t count, std::span<const double> x) const {
    Score sums;
    for (std::size_t index = first; index < first + count; ++index) {
        const double r = margin(index, x);
        sums.loss += softplus(r);
        sums.accuracy += (r < 0 ? 1 : 0) + (r == 0 ? 0.5 : 0);
    }
    return {sums.loss / static_cast<double>(count), sums.accuracy / static_cast<double>(count)};
}

std::vector<double> LogisticProblem::minimizer(const RunMemory& memory) const {
    std::vector<double> x(length);
    Point here = at(x);
    for (int iteration = 0; iteration < 200; ++iteration) {
        OuterSum hessian(memory, length);
        for_each_term(*this, [&](std::size_t index, double weight) {
            const double r = margin(index, x);
            hessian.add(row(index), weight * sigmoid(r) * sigmoid(-r));
        });
        const std::vector<double> step = hessian.solve(regularization, here.gradient);
        const double promised = std::inner_product(step.begin(), step.end(), here.gradient.begin(), 0.0);
        const double noise = 1e-15 * here.value;
        const std::vector<double> start = x;
        const double before = here.value;
        for (int halvings = 0; halvings < 60; ++halvings) {
            const double share = std::ldexp(1.0, -halvings);
            std::ranges::transform(start, step, x.begin(), [&](double from, double by) { return from - (share * by); });
            here = at(x);
            if (here.value <= before - (share * promised / 4) + noise) {
                break;
            }
        }
        if (promised <= noise) {
            return x;
        }
    }
    throw std::runtime_error("Newton's method did not reach the optimum. Raise model.l2, or standardize the data.");
}

Curvature LogisticProblem::curvature(const RunMemory& memory) const {
    OuterSum whole(memory, length);
    for_each_term(*this, [&](std::size_t index, double weight) { whole.add(row(index), weight); });
    Curvature found{regularization + (whole.largest_eigenvalue() / 4), 0, 0, regularization};
    for (std::size_t worker = 0; worker < weights.size(); ++worker) {
        if (const std::size_t count = share_begins[worker + 1] - share_begins[worker]; count != 0) {
            const double own = regularization + (largest_eigenvalue(*this, share_begins[worker], count, memory) /
                                                 (4 * static_cast<double>(count)));
            found.largest = std::max(found.largest, own);
            found.typical += weights[worker] * own * own;
        }
    }
    found.typical = std::sqrt(found.typical);
    return found;
}

std::size_t LogisticProblem::memory_bytes(std::size_t length) {
    return sizeof(double) * length * ((12 * length) + (8 * rows_per_product));
}

}  // namespace gradwire
