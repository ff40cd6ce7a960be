#include <thrust/count.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/system/cuda/execution_policy.h>

#include "gpu/kernels/elementwise.cuh"
#include "gpu/operations/operations.h"

// cuSOLVER reads columns where a Matrix has rows, so every call below sees the transpose.
namespace gradwire::gpu {
namespace {

struct Transposed {
    explicit Transposed(Matrix matrix)
        : values(matrix.data),
          rows(library_size(matrix.length)),
          columns(library_size(matrix.count)),
          lead(library_size(matrix.stride)) {}

    double* values;
    int rows;
    int columns;
    int lead;
};

/// Device memory for the length of one factorization.
template <class T>
class Temporary {
public:
    Temporary(Stream& stream, std::size_t count, std::size_t length)
        : memory_(stream.allocate(count * length * sizeof(T))),
          rows_{reinterpret_cast<T*>(memory_.get()), count, length, length} {}
    Temporary(Stream& stream, int length) : Temporary(stream, 1, static_cast<std::size_t>(length)) {}

    [[nodiscard]] Rows<T> rows() const { return rows_; }
    [[nodiscard]] T* data() const { return rows_.data; }

private:
    Allocation memory_;
    Rows<T> rows_;
};

struct IsFinite {
    Matrix matrix;

    __host__ __device__ bool operator()(std::size_t i) const {
        return portable::isfinite(matrix[i / matrix.length][i % matrix.length]);
    }
};

/// What cuSOLVER does with other values is not defined.
void require_finite(Stream& stream, Matrix matrix) {
    const thrust::counting_iterator<std::size_t> first(0);
    const thrust::counting_iterator<std::size_t> last(matrix.count * matrix.length);
    if (thrust::count_if(thrust::cuda::par.on(stream.get()), first, last, IsFinite{matrix}) != last - first) {
        throw FactorizationError::not_finite();
    }
}

void transpose(Stream& stream, Matrix from, Matrix to) {
    generate(stream, to, [=] __device__(Index row, Index i) { return from[i][row]; });
}

/// Gram–Schmidt leaves R a positive diagonal; Householder's signs are arbitrary.
void note_signs(Stream& stream, Matrix factored, Matrix signs) {
    generate(stream, signs, [=] __device__(Index /*row*/, Index i) { return factored[i][i] < 0 ? -1.0 : 1.0; });
}

void apply_signs(Stream& stream, Matrix signs, Matrix matrix) {
    generate(stream, matrix, [=] __device__(Index row, Index i) { return signs[0][row] * matrix[row][i]; });
}

class CudaMatrixOps final : public MatrixOps {
public:
    CudaMatrixOps(Stream& stream, Blas& blas) : stream_(stream), blas_(blas) {}

    void widen(ConstBatch from, Matrix to) override {
        generate(stream_, to, [=] __device__(Index row, Index i) { return from[row][i]; });
    }
    void narrow(Matrix from, Batch to) override {
        generate(stream_, to, [=] __device__(Index row, Index i) { return static_cast<float>(from[row][i]); });
    }
    void multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
        blas_.multiply(alpha, a, b, beta, c);
    }
    void sum_rows(Matrix from, std::span<const RowMove> moves, Matrix sum) override {
        const RowMove* carried = stream_.carry(moves);
        const Index count = to_index(moves.size());
        generate(stream_, sum, [=] __device__(Index /*row*/, Index i) {
            double total = 0;
            for (Index move = 0; move < count; ++move) {
                total += carried[move].weight * from[carried[move].from][i];
            }
            return total;
        });
    }

    void decompose(Matrix matrix, const SingularValues& into) override {
        require_finite(stream_, matrix);
        if (matrix.count <= matrix.length) {
            decompose_wide(matrix, into);
            return;
        }
        const Temporary<double> wide(stream_, matrix.length, matrix.count);
        const Temporary<double> left(stream_, matrix.length, matrix.length);
        const Temporary<double> right(stream_, matrix.count, matrix.count);
        transpose(stream_, matrix, wide.rows());
        decompose_wide(wide.rows(), {into.values, left.rows(), right.rows()});
        transpose(stream_, right.rows(), into.left);
        transpose(stream_, left.rows(), into.right);
        stream_.wait();
    }

    void solve(Matrix matrix, Matrix sides) override {
        require_finite(stream_, matrix);
        require_finite(stream_, sides);
        const Transposed a(matrix);
        const Transposed b(sides);
        int size = 0;
        check(cusolverDnDgetrf_bufferSize(handle(), a.rows, a.columns, a.values, a.lead, &size), "size an LU");
        const Temporary<double> work(stream_, size);
        const Temporary<int> pivots(stream_, a.rows);
        const int zero_pivot = run("compute an LU", [&](int* info) {
            return cusolverDnDgetrf(handle(), a.rows, a.columns, a.values, a.lead, work.data(), pivots.data(), info);
        });
        if (zero_pivot != 0) {
            throw FactorizationError::singular(zero_pivot);
        }
        run("solve", [&](int* info) {
            return cusolverDnDgetrs(handle(), CUBLAS_OP_T, a.rows, b.columns, a.values, a.lead, pivots.data(), b.values,
                                    b.lead, info);
        });
    }

    void orthogonalize(Matrix matrix) override {
        require_finite(stream_, matrix);
        const Transposed a(matrix);
        const Temporary<double> reflectors(stream_, a.columns);
        const Temporary<double> signs(stream_, a.columns);
        int factoring = 0;
        int forming = 0;
        check(cusolverDnDgeqrf_bufferSize(handle(), a.rows, a.columns, a.values, a.lead, &factoring), "size a QR");
        check(cusolverDnDorgqr_bufferSize(handle(), a.rows, a.columns, a.columns, a.values, a.lead, reflectors.data(),
                                          &forming),
              "size a Q");
        const int size = std::max(factoring, forming);
        const Temporary<double> work(stream_, size);
        run("compute a QR", [&](int* info) {
            return cusolverDnDgeqrf(handle(), a.rows, a.columns, a.values, a.lead, reflectors.data(), work.data(), size,
                                    info);
        });
        note_signs(stream_, matrix, signs.rows());
        run("form a Q", [&](int* info) {
            return cusolverDnDorgqr(handle(), a.rows, a.columns, a.columns, a.values, a.lead, reflectors.data(),
                                    work.data(), size, info);
        });
        apply_signs(stream_, signs.rows(), matrix);
        stream_.wait();
    }

private:
    /// Made on first use, which most runs never reach.
    cusolverDnHandle_t handle() {
        if (!handle_) {
            cusolverDnHandle_t made = nullptr;
            check(cusolverDnCreate(&made), "start");
            decltype(handle_) owned(made);
            check(cusolverDnSetStream(made, stream_.get()), "take the stream");
            handle_ = std::move(owned);
        }
        return handle_.get();
    }

    /// Calls routine(devInfo) and waits. Returns devInfo, unless that reports a wrong argument.
    int run(const char* task, FunctionRef<cusolverStatus_t(int*)> routine) {
        const Temporary<int> device_info(stream_, 1);
        check(routine(device_info.data()), task);
        int info = 0;
        stream_.transfer(&info, device_info.data(), sizeof info, cudaMemcpyDeviceToHost);
        if (info < 0) {
            throw std::runtime_error(std::string("cuSOLVER failed to ") + task + ": it refused its argument " +
                                     std::to_string(-info) + '.');
        }
        return info;
    }

    /// gesvd takes no matrix with fewer rows than columns, which the transpose of a wide one never has.
    /// Aᵀ = V·Σ·Uᵀ, and by columns V and Uᵀ are Vᵀ and U by rows.
    void decompose_wide(Matrix matrix, const SingularValues& into) {
        const Transposed a(matrix);
        const Transposed left(into.left);
        const Transposed right(into.right);
        int size = 0;
        check(cusolverDnDgesvd_bufferSize(handle(), a.rows, a.columns, &size), "size an SVD");
        const Temporary<double> work(stream_, size);
        const Temporary<double> superdiagonal(stream_, a.columns);
        const int unconverged = run("compute an SVD", [&](int* info) {
            return cusolverDnDgesvd(handle(), 'A', 'A', a.rows, a.columns, a.values, a.lead, into.values.data,
                                    right.values, right.lead, left.values, left.lead, work.data(), size,
                                    superdiagonal.data(), info);
        });
        if (unconverged != 0) {
            throw FactorizationError::not_converged();
        }
    }

    Stream& stream_;
    Blas& blas_;
    Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
};

}  // namespace

std::unique_ptr<MatrixOps> make_matrix_ops(Stream& stream, Blas& blas) {
    return std::make_unique<CudaMatrixOps>(stream, blas);
}

}  // namespace gradwire::gpu
