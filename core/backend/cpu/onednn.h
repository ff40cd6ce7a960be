#pragma once

#include <map>
#include <memory>

#include "core/backend/cpu/thread_team.h"
#include "core/backend/layer_ops.h"
#include "core/backend/vector_ops.h"

/// Everything that calls oneDNN. Its sums change order with its thread count, so it is always called on one
/// thread, for parts that are fixed by the shapes.
namespace gradwire::cpu {

void multiply(const ThreadTeam& team, const Gemm& product);

class Convolutions {
public:
    explicit Convolutions(const ThreadTeam& team);
    Convolutions(const Convolutions&) = delete;
    Convolutions& operator=(const Convolutions&) = delete;
    ~Convolutions();

    /// Must precede the passes of that shape, and not run beside any.
    std::size_t prepare(const Convolution& shape);
    /// Without the bias.
    void forward(const Convolution& shape, ConstBatch input, ConstBatch weights, Batch output,
                 Workspace workspace) const;
    void backward(const Convolution& shape, const Backward& pass) const;

private:
    class Plan;
    const ThreadTeam& team_;
    std::map<Convolution, std::unique_ptr<Plan>> plans_;
};

}  // namespace gradwire::cpu
