#pragma once

#include <algorithm>

#include "core/backend/backend.h"

namespace gradwire {

/// What the backends that work in ordinary memory have in common.
class HostBackend : public Backend {
public:
    [[nodiscard]] std::size_t memory_bytes() const final { return host_memory_bytes(); }
    [[nodiscard]] bool supports(Precision precision) const final { return precision == Precision::float32; }
    [[nodiscard]] bool is_gpu() const final { return false; }
    Allocation allocate(std::size_t bytes) final { return allocate_on_host(bytes); }
    Allocation allocate_pinned(std::size_t bytes) final { return allocate_on_host(bytes); }
    std::shared_ptr<const std::byte> share(std::span<const std::byte> bytes) final {
        return {Allocation(), bytes.data()};
    }
    void upload_rows(std::span<const std::byte> from, Rows<std::byte> to) final;
    void download_rows(Rows<const std::byte> from, std::span<std::byte> to) final;
    void synchronize() final {}
    void start_upload(std::span<const std::byte> pinned, std::byte* to) final { upload_bytes(pinned, to); }
    void start_download(const std::byte* from, std::span<std::byte> pinned) final { download_bytes(from, pinned); }
    void finish_copies() final {}
    void run_round(FunctionRef<void()> work) final { work(); }
};

/// What does not differ between host backends.
class HostVectorOps : public VectorOps {
public:
    void move_rows(ConstBatch from, std::span<const RowMove> moves, Batch to, bool adds) final;
    void draw_uniform(Batch values, float bound, const RandomStream& random) final;
    void take_step(const OptimizerStep& step) final;

private:
    /// Each of one worker.
    virtual void sgd_step(const SgdStep& step) = 0;
    virtual void adam_step(const AdamStep& step) = 0;
    virtual void adagrad_step(const AdagradStep& step) = 0;
};

class HostCodecOps : public CodecOps {
public:
    explicit HostCodecOps(VectorOps& vectors) : vectors_(vectors) {}

    void write_headers(const Packets& packets, Format format, std::size_t payload_bytes) final;
    void copy_prefix(const Packets& from, std::size_t bytes, const Packets& to) final;
    void count_bytes(const Packets& packets, Rows<std::uint64_t> total) final;
    void add_and_step(const Packets& packets, Format format, const Arrival& arrival) override;

protected:
    VectorOps& vectors_;
};

class HostMatrixOps : public MatrixOps {
public:
    void widen(ConstBatch from, Matrix to) final;
    void narrow(Matrix from, Batch to) final;
    void multiply(double alpha, Matrix a, Matrix b, double beta, Matrix c) final;
    void sum_rows(Matrix from, std::span<const RowMove> moves, Matrix sum) final;

private:
    /// multiply() where a row is one line.
    virtual void multiply_once(double alpha, Matrix a, Matrix b, double beta, Matrix c) = 0;
};

/// Zeroes a row from `used` on, if the view is given.
inline void clear_padding(Batch values, std::size_t row, std::size_t used) {
    if (values) {
        std::fill(values[row] + used, values[row] + values.length, 0.0F);
    }
}

/// Throws FactorizationError.
void require_finite(Matrix matrix);

}  // namespace gradwire
