#include "core/methods/masks/schemes.h"

#include <algorithm>

#include "core/backend/run_memory.h"

namespace gradwire {
namespace {

using Values = std::vector<double>;

Matrix matrix_of(RunMemory& memory, std::size_t rows, const Values& values) {
    const Matrix matrix = memory.scratch<double>(rows, values.size() / rows);
    memory.backend().upload(values, matrix);
    return matrix;
}

Values small_uniform(std::size_t count, const RandomStream& random) {
    Values values(count);
    for (std::size_t i = 0; i < count; ++i) {
        values[i] = mask_scale * random.uniform(i);
    }
    return values;
}

Values orthogonal_matrix(Backend& backend, std::size_t side, const RandomStream& random) {
    Values values(side * side);
    for (std::size_t i = 0; i < values.size(); ++i) {
        values[i] = random.normal(i);
    }
    RunMemory memory(backend);
    const Matrix matrix = matrix_of(memory, side, values);
    backend.matrices().orthogonalize(matrix);
    return backend.download(matrix);
}

std::vector<std::size_t> sorted_sample(std::size_t count, std::size_t of, const RandomStream& random) {
    const Permutation order(of, random.digest());
    std::vector<std::size_t> chosen(count);
    for (std::size_t i = 0; i < count; ++i) {
        chosen[i] = order[i];
    }
    std::ranges::sort(chosen);
    return chosen;
}

struct Factors {
    Factors(Backend& backend, std::size_t rows, const Values& matrix) {
        RunMemory memory(backend);
        const std::size_t columns = matrix.size() / rows;
        const SingularValues into{memory.scratch<double>(1, rows), memory.scratch<double>(rows, rows),
                                  memory.scratch<double>(columns, columns)};
        backend.matrices().decompose(matrix_of(memory, rows, matrix), into);
        u = backend.download(into.left);
        sigma = backend.download(into.values);
        vt = backend.download(into.right);
    }

    Values u;
    Values sigma;
    Values vt;
};

}  // namespace

MaskMatrices::MaskMatrices(Backend& backend, const Rules& rules, const RandomStream& random) {
    const std::size_t m = rules.size;
    const auto held = [&](double value) { return rules.is_double ? value : static_cast<float>(value); };
    Values a = rules.is_orthogonal ? orthogonal_matrix(backend, m, random) : small_uniform(m * m, random);
    std::ranges::transform(a, a.begin(), held);
    const std::vector<std::size_t> columns = sorted_sample(m, 3 * m, random.for_row(1));  // I
    const std::vector<std::size_t> rows = sorted_sample(m, 2 * m, random.for_row(2));     // J
    Values c = small_uniform(6 * m * m, random.for_row(3));
    for (std::size_t i = 0; i < m; ++i) {
        double* row = &c[rows[i] * 3 * m];
        std::fill_n(row, 3 * m, 0);
        for (std::size_t j = 0; j < m; ++j) {
            row[columns[j]] = a[(i * m) + j];
        }
    }
    const Factors of_c(backend, 2 * m, c);

    // y = Vᵀz, where z is g at the positions I. A block comes back as A⁻¹·(UΣy)[J], which ignores y's last m values.
    encoder.resize(3 * m * m);
    decoder.resize(3 * m * m);
    for (std::size_t l = 0; l < 3 * m; ++l) {
        for (std::size_t i = 0; i < m; ++i) {
            encoder[(i * 3 * m) + l] = held(of_c.vt[(l * 3 * m) + columns[i]]);
            decoder[(l * m) + i] = l < 2 * m ? held(of_c.u[(rows[i] * 2 * m) + l]) * held(of_c.sigma[l]) : 0;
        }
    }
    RunMemory memory(backend);
    const Matrix folded = matrix_of(memory, 3 * m, decoder);
    backend.matrices().solve(matrix_of(memory, m, a), folded);
    decoder = backend.download(folded);

    spectrum = Factors(backend, m, a).sigma;
    mixing = std::move(a);
    condition = spectrum.front() / spectrum.back();
}

}  // namespace gradwire
