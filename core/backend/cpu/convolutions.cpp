#include "core/backend/cpu/convolutions.h"

#include <algorithm>

#include "core/backend/backend.h"

namespace gradwire::cpu {

/// A batch cut into at most eight parts, so that a lone worker can use several threads.
class Convolutions::Plan {
public:
    struct Part {
        const ConvolutionPasses& passes;
        std::size_t input;  ///< Offsets into a worker's row.
        std::size_t output;
        float* partial_gradient;
        std::byte* workspace;
    };

    Plan(const Convolution& shape, MakePasses make_passes)
        : shape_(shape),
          examples_(std::min(shape.examples, std::max<std::size_t>(32, ceil_div(shape.examples, 8)))),
          whole_(make_passes(with_examples(examples_))),
          last_(make_passes(with_examples(shape.examples - ((parts() - 1) * examples_)))),
          partial_bytes_(parts() == 1 ? 0 : round_up(shape.weight_count() * sizeof(float), Backend::alignment)) {}

    [[nodiscard]] std::size_t parts() const { return ceil_div(shape_.examples, examples_); }
    [[nodiscard]] std::size_t part_bytes() const {
        return partial_bytes_ + std::max(whole_->workspace_bytes(), last_->workspace_bytes());
    }
    [[nodiscard]] Part part(std::size_t index, std::byte* workspace) const {
        std::byte* own = workspace + (index * part_bytes());
        return {index + 1 == parts() ? *last_ : *whole_, index * examples_ * shape_.in.size(),
                index * examples_ * shape_.out.size(), reinterpret_cast<float*>(own), own + partial_bytes_};
    }

private:
    [[nodiscard]] Convolution with_examples(std::size_t examples) const {
        Convolution part = shape_;
        part.examples = examples;
        return part;
    }

    Convolution shape_;
    std::size_t examples_;  ///< Per part; the last may have fewer.
    std::unique_ptr<ConvolutionPasses> whole_;
    std::unique_ptr<ConvolutionPasses> last_;
    std::size_t partial_bytes_;
};

Convolutions::Convolutions(const ThreadTeam& team, MakePasses make_passes) : team_(team), make_passes_(make_passes) {}

Convolutions::~Convolutions() = default;

std::size_t Convolutions::prepare(const Convolution& shape) {
    std::unique_ptr<Plan>& plan = plans_[shape];
    if (!plan) {
        plan = std::make_unique<Plan>(shape, make_passes_);
    }
    return plan->parts() * plan->part_bytes();
}

void Convolutions::forward(const Convolution& shape, ConstBatch input, ConstBatch weights, Batch output,
                           Workspace workspace) const {
    const Plan& plan = *plans_.at(shape);
    team_.deal(input.count * plan.parts(), [&](std::size_t task, std::size_t /*slot*/) {
        const std::size_t row = task / plan.parts();
        const Plan::Part part = plan.part(task % plan.parts(), workspace[row]);
        part.passes.forward(input[row] + part.input, weights[row], output[row] + part.output, part.workspace);
    });
}

void Convolutions::backward(const Convolution& shape, const Backward& pass) const {
    const Plan& plan = *plans_.at(shape);
    for (std::size_t row = 0; row < pass.input.count; ++row) {
        float* total = pass.weight_gradient[row];
        team_.deal(plan.parts(), [&](std::size_t index, std::size_t /*slot*/) {
            const Plan::Part part = plan.part(index, pass.workspace[row]);
            part.passes.backward(pass.input[row] + part.input, pass.weights[row],
                                 {pass.output_gradient[row] + part.output, index == 0 ? total : part.partial_gradient,
                                  pass.input_gradient ? pass.input_gradient[row] + part.input : nullptr},
                                 part.workspace);
        });
        for (std::size_t index = 1; index < plan.parts(); ++index) {
            const float* partial = plan.part(index, pass.workspace[row]).partial_gradient;
            std::transform(total, total + shape.weight_count(), partial, total, std::plus{});
        }
    }
}

}  // namespace gradwire::cpu
