#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "core/backend/module.h"
#include "core/base/support/version.h"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// For graphs, the kernels that cuBLAS loads later, and the rounding of allocations.
constexpr std::size_t spare_bytes = std::size_t{256} << 20U;

/// Of the first card that CUDA_VISIBLE_DEVICES leaves, which every thread uses by default.
cudaDeviceProp find_card() {
    int count = 0;
    check(cudaGetDeviceCount(&count), "find a card");
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0), "describe the card");
    return card;
}

bool graphs_are_allowed() {
    const char* setting = std::getenv("GRADWIRE_CUDA_GRAPHS");
    return setting == nullptr || std::string_view(setting) != "0";
}

class CudaBackend final : public Backend {
public:
    CudaBackend() {
        operations_.vectors = make_vector_ops(stream_, blas_);
        operations_.layers = make_layer_ops(stream_, blas_);
        operations_.sequences = make_sequence_ops(stream_);
        operations_.tasks = make_task_ops(stream_);
        operations_.chains = make_chain_ops(stream_);
        operations_.codecs = make_codec_ops(stream_, vectors());
        operations_.matrices = make_matrix_ops(stream_, blas_);
        operations_.embeddings = make_embedding_ops(stream_);
        operations_.robust = make_robust_ops(stream_, vectors());
        operations_.secure = make_secure_ops(stream_);
        // This also shows whether the build has code that the card can run.
        std::ranges::for_each(kernel_loaders(), [](const auto& load) { load(); });
        const Batch pair{stream_.scratch<float>(2), 2, 1, 1};
        vectors().fill(pair, 0);
        vectors().gemm({1, 1, 1, pair.row(0), pair.row(0), pair.row(1)});  // cuBLAS finishes starting on first use.
        stream_.wait();
        std::size_t total = 0;
        check(cudaMemGetInfo(&free_bytes_, &total), "measure the memory");
        free_bytes_ -= std::min(free_bytes_, spare_bytes);
    }

    ~CudaBackend() override { operations_ = {}; }  // Before their stream.

    [[nodiscard]] std::string name() const override { return GRADWIRE_BACKEND_NAME; }
    [[nodiscard]] std::string device() const override {
        return std::string(card_.name) + ", compute capability " + std::to_string(card_.major) + '.' +
               std::to_string(card_.minor);
    }
    [[nodiscard]] std::size_t memory_bytes() const override { return free_bytes_; }
    [[nodiscard]] bool supports(Precision precision) const override {
        return precision == Precision::float32 || blas_.has_tensor_cores();
    }
    [[nodiscard]] bool is_gpu() const override { return true; }

    Allocation allocate(std::size_t bytes) override { return stream_.allocate(bytes); }
    Allocation allocate_pinned(std::size_t bytes) override { return stream_.allocate_pinned(bytes); }
    std::shared_ptr<const std::byte> share(std::span<const std::byte> bytes) override {
        Allocation copy = allocate(bytes.size());
        upload_bytes(bytes, copy.get());
        return copy;
    }
    void upload_rows(std::span<const std::byte> from, Rows<std::byte> to) override { gpu::upload(stream_, from, to); }
    void download_rows(Rows<const std::byte> from, std::span<std::byte> to) override {
        stream_.transfer({to.data(), from.count, from.length, from.length}, from, cudaMemcpyDeviceToHost);
    }
    void synchronize() override { stream_.wait(); }
    void start_upload(std::span<const std::byte> pinned, std::byte* to) override {
        stream_.start_transfer(to, pinned.data(), pinned.size(), cudaMemcpyHostToDevice);
    }
    void start_download(const std::byte* from, std::span<std::byte> pinned) override {
        stream_.start_transfer(pinned.data(), from, pinned.size(), cudaMemcpyDeviceToHost);
        stream_.mark_download();
    }
    void finish_copies() override { stream_.wait_for_download(); }
    void run_round(FunctionRef<void()> work) override { stream_.run_round(work); }

    [[nodiscard]] std::size_t slot_count(std::size_t workers) const override { return workers; }
    void for_each_group(std::size_t workers, FunctionRef<void(Group)> work) override { work({0, workers, 0}); }

private:
    cudaDeviceProp card_ = find_card();
    std::size_t free_bytes_ = 0;
    Stream stream_{graphs_are_allowed()};
    Blas blas_{stream_, card_.major >= 8};
};

const std::string version = program_version();

}  // namespace
}  // namespace gradwire::gpu

extern "C" [[gnu::visibility("default")]] const gradwire::BackendModule gradwire_backend_module{
    gradwire::gpu::version.c_str(), []() -> gradwire::Backend* { return new gradwire::gpu::CudaBackend; }};
