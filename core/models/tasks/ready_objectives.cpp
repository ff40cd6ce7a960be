#include <cmath>
#include <numbers>
#include <numeric>

#include "core/models/tasks/objective.h"

namespace gradwire {
namespace {

std::vector<std::string> data_keys() {
    return {"data.", "training.batch_size", "training.epochs", "training.precision"};
}

/// fᵢ(x) = ½ (x − cᵢ)ᵀ H (x − cᵢ). All workers share H, so the optimum is the mean of the cᵢ.
Objective::Values build_quadratic(const Settings& options, std::size_t workers, std::uint64_t seed) {
    const std::size_t n = options.count("dimension");
    const auto normals = [&](std::uint32_t item, std::size_t worker) {
        std::vector<double> values(n);
        for (std::size_t i = 0; i < n; ++i) {
            values[i] = RandomStream{seed, Purpose::objective, 0, static_cast<std::uint32_t>(worker), item}.normal(i);
        }
        return values;
    };
    // A = √Λ·R for a random reflection R, so that the curvature does not follow the axes that compressors see.
    const std::vector<double> mirror = normals(0, 0);
    const double mirror_squares = std::inner_product(mirror.begin(), mirror.end(), mirror.begin(), 0.0);
    std::vector<float> matrix(n * n);
    for (std::size_t i = 0; i < n; ++i) {
        const double place = n == 1 ? 0 : static_cast<double>(i) / static_cast<double>(n - 1);
        const double root = std::pow(options.real("condition"), -place / 2);
        for (std::size_t j = 0; j < n; ++j) {
            matrix[(i * n) + j] =
                static_cast<float>(root * ((i == j ? 1 : 0) - (2 * mirror[i] * mirror[j] / mirror_squares)));
        }
    }
    const std::vector<double> middle = normals(1, 0);
    const double spread = options.real("heterogeneity");
    std::vector<double> optimum(n);
    Objective::Values values;
    for (std::size_t worker = 0; worker < workers; ++worker) {
        std::vector<double> centre = normals(2, worker);
        for (std::size_t i = 0; i < n; ++i) {
            centre[i] = middle[i] + (spread * centre[i]);
            optimum[i] += centre[i] / static_cast<double>(workers);
        }
        for (std::size_t i = 0; i < n; ++i) {
            values.offsets.push_back(
                static_cast<float>(std::inner_product(centre.begin(), centre.end(), &matrix[i * n], 0.0)));
        }
        values.matrices.insert(values.matrices.end(), matrix.begin(), matrix.end());
    }
    values.optimum.assign(optimum.begin(), optimum.end());
    return values;
}

std::unique_ptr<Task> make_quadratic(const TaskContext& context) {
    const Settings options = context.settings.section("model");
    const std::size_t n = options.count("dimension");
    return make_objective(
        context, {.dimension = n,
                  .terms = n,
                  .noise = options.single("noise"),
                  .build = [options, workers = context.settings.count("training.workers"), seed = context.seed] {
                      return build_quadratic(options, workers, seed);
                  }});
}

const RegisteredTask quadratic{
    {.name = "quadratic",
     .help = "No data: worker i has ½ (x − cᵢ)ᵀ H (x − cᵢ), with H and the cᵢ drawn from the seed. It starts at 0.",
     .options = {Option::integer("dimension", 100, Range::between(1, 4096), "The length of x."),
                 Option::real("condition", 10, Range::between(1, 1e8), "H's eigenvalues fall from 1 to 1/condition."),
                 Option::real("heterogeneity", 1, Range::between(0, 1e6),
                              "The deviation of the cᵢ about a common centre."),
                 Option::real("noise", 0, Range::between(0, 1e6), "The deviation of normal noise on each gradient.")},
     .without = data_keys()},
    make_quadratic};

/// ⟨a, x⟩² + ¼‖x‖² = ½‖Ax‖², where A has the rows √2·a and I/√2.
Objective::Values build_top1() {
    Objective::Values values{.offsets = std::vector<float>(12), .optimum = {0, 0, 0}};
    constexpr float root2 = std::numbers::sqrt2_v<float>;
    for (std::size_t worker = 0; worker < 3; ++worker) {
        for (std::size_t j = 0; j < 3; ++j) {
            values.matrices.push_back(root2 * (j == worker ? -3.0F : 2.0F));
        }
        values.matrices.insert(values.matrices.end(), {1 / root2, 0, 0, 0, 1 / root2, 0, 0, 0, 1 / root2});
    }
    return values;
}

std::unique_ptr<Task> make_top1(const TaskContext& context) {
    context.settings.refuse_if(context.settings.count("training.workers") != 3, "training.workers",
                               R"(but "top1-diverges" has one function for each of 3 workers.)");
    return make_objective(context, {.dimension = 3, .terms = 4, .start = 1, .build = build_top1});
}

const RegisteredTask top1{
    {.name = "top1-diverges",
     .help =
         "No data: three workers have ⟨aᵢ, x⟩² + ¼‖x‖², with a = (−3, 2, 2), (2, −3, 2), (2, 2, −3), from (1, 1, 1). "
         "Top-1 without error feedback moves away from the optimum.",
     .presets = {{"training.workers", Value::whole(3)}},
     .without = data_keys()},
    make_top1};

std::unique_ptr<Task> make_sign_stalls(const TaskContext& context) {
    const auto build = [workers = context.settings.count("training.workers")] {
        Objective::Values values{.offsets = std::vector<float>(2 * workers), .optimum = {0, 0}};
        for (std::size_t worker = 0; worker < workers; ++worker) {
            values.matrices.insert(values.matrices.end(), {0.5F, 0.5F, 1, -1});
        }
        return values;
    };
    return make_objective(context,
                          {.dimension = 2, .terms = 2, .penalty = Penalty::magnitude, .start = 1, .build = build});
}

const RegisteredTask sign_stalls{
    {.name = "sign-stalls",
     .help = "No data: every worker has ½|x₁ + x₂| + |x₁ − x₂|, from (1, 1). Sign descent without error feedback never "
             "gets below 1.",
     .presets = {{"training.workers", Value::whole(1)}},
     .without = data_keys()},
    make_sign_stalls};

}  // namespace
}  // namespace gradwire
