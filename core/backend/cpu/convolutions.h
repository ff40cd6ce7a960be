#pragma once

#include <map>
#include <memory>

#include "core/backend/cpu/thread_team.h"
#include "core/backend/layer_ops.h"

namespace gradwire::cpu {

/// One thread's passes through a convolution of a fixed shape and batch size, without the bias.
class ConvolutionPasses {
public:
    struct Gradients {
        const float* of_output;
        float* of_weights;
        float* of_input;  ///< Null if nobody needs it.
    };

    virtual ~ConvolutionPasses() = default;

    [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
    virtual void forward(const float* input, const float* weights, float* output, std::byte* workspace) const = 0;
    virtual void backward(const float* input, const float* weights, const Gradients& gradients,
                          std::byte* workspace) const = 0;
};

using MakePasses = std::unique_ptr<ConvolutionPasses> (*)(const Convolution&);

/// Spreads convolutions over the team, in parts that are fixed by their shapes.
class Convolutions : Immovable {
public:
    Convolutions(const ThreadTeam& team, MakePasses make_passes);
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
    MakePasses make_passes_;
    std::map<Convolution, std::unique_ptr<Plan>> plans_;
};

}  // namespace gradwire::cpu
