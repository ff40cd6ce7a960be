#include "core/backend/cpu/onednn.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <tuple>

#include "core/backend/backend.h"

namespace gradwire::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

dnnl::memory::dim dim(std::size_t size) { return static_cast<dnnl::memory::dim>(size); }

/// The setting belongs to the calling thread, so each must make it.
void keep_library_on_this_thread() { omp_set_num_threads(1); }

const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
}

/// Asks for a primitive in the way of the installed major version.
template <class Primitive, class... Arguments, class... Hint>
typename Primitive::primitive_desc describe(const std::tuple<Arguments...>& arguments, const Hint&... forward) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // Else a primitive could not serve two threads.
    return std::apply(
        [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
            return typename Primitive::primitive_desc(engine(), each..., forward..., attributes);
#else
            return
                typename Primitive::primitive_desc(typename Primitive::desc(each...), attributes, engine(), forward...);
#endif
        },
        arguments);
}

struct Argument {
    int role;
    const Layout& layout;
    const void* data;
};

/// Goes through the C interface, because the C++ one builds a hash map for every call.
template <std::size_t Count>
void execute(const dnnl::primitive& primitive, const std::array<Argument, Count>& arguments) {
    thread_local const dnnl::stream stream(engine());
    struct Handles : std::array<dnnl_exec_arg_t, Count> {
        ~Handles() {
            std::ranges::for_each(*this, [](const dnnl_exec_arg_t& handle) { dnnl_memory_destroy(handle.memory); });
        }
    } handles{};
    for (std::size_t i = 0; i < Count; ++i) {
#if DNNL_VERSION_MAJOR >= 3
        const auto* layout = arguments[i].layout.get();
#else
        const auto* layout = &arguments[i].layout.data;
#endif
        handles[i].arg = arguments[i].role;
        dnnl::error::wrap_c_api(
            dnnl_memory_create(&handles[i].memory, layout, engine().get(), const_cast<void*>(arguments[i].data)),
            "oneDNN could not describe a tensor");
    }
    keep_library_on_this_thread();
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream.get(), Count, handles.data()),
                            "oneDNN could not run a convolution");
}

/// A primitive's tensor, which it may want in another layout than ours. If so, it goes through the workspace.
class Operand {
public:
    Operand(int role, const Layout& ours, const Layout& theirs, bool is_output, std::size_t& workspace_bytes)
        : role_(role), ours_(ours), theirs_(theirs), offset_(workspace_bytes) {
        if (ours_ != theirs_) {
            reorder_ = dnnl::reorder(dnnl::reorder::primitive_desc(engine(), is_output ? theirs_ : ours_, engine(),
                                                                   is_output ? ours_ : theirs_));
            workspace_bytes += round_up(theirs_.get_size(), Backend::alignment);
        }
    }

    [[nodiscard]] Argument place(const float* ours, const std::byte* workspace) const {
        return {role_, theirs_, reorder_ ? static_cast<const void*>(workspace + offset_) : ours};
    }
    void bring_in(const float* ours, std::byte* workspace) const {
        if (reorder_) {
            execute<2>(*reorder_, {{{DNNL_ARG_FROM, ours_, ours}, {DNNL_ARG_TO, theirs_, workspace + offset_}}});
        }
    }
    void take_out(float* ours, const std::byte* workspace) const {
        if (reorder_) {
            execute<2>(*reorder_, {{{DNNL_ARG_FROM, theirs_, workspace + offset_}, {DNNL_ARG_TO, ours_, ours}}});
        }
    }

private:
    int role_;
    Layout ours_;
    Layout theirs_;
    std::size_t offset_;
    std::optional<dnnl::reorder> reorder_;
};

/// One of a convolution's three passes: two tensors in, one out.
class Pass {
public:
    struct Tensor {
        int role;
        Layout ours;
    };

    Pass(const dnnl::primitive_desc& description, const Tensor& first, const Tensor& second, const Tensor& result)
        : primitive_(description),
          scratch_(description.scratchpad_desc()),
          workspace_bytes_(round_up(scratch_.get_size(), Backend::alignment)),
          first_(operand(description, first, false)),
          second_(operand(description, second, false)),
          result_(operand(description, result, true)) {}

    [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }

    void run(const float* first, const float* second, float* result, std::byte* workspace) const {
        first_.bring_in(first, workspace);
        second_.bring_in(second, workspace);
        execute<4>(primitive_, {{first_.place(first, workspace),
                                 second_.place(second, workspace),
                                 result_.place(result, workspace),
                                 {DNNL_ARG_SCRATCHPAD, scratch_, workspace}}});
        result_.take_out(result, workspace);
    }

private:
    Operand operand(const dnnl::primitive_desc& description, const Tensor& tensor, bool is_output) {
        return {tensor.role, tensor.ours, description.query_md(dnnl::query::exec_arg_md, tensor.role), is_output,
                workspace_bytes_};
    }

    dnnl::primitive primitive_;
    Layout scratch_;
    std::size_t workspace_bytes_;
    Operand first_;
    Operand second_;
    Operand result_;
};

struct Passes {
    Pass forward;
    Pass to_input;
    Pass to_weights;

    [[nodiscard]] std::size_t workspace_bytes() const {
        return std::max({forward.workspace_bytes(), to_input.workspace_bytes(), to_weights.workspace_bytes()});
    }
};

Passes make_passes(const Convolution& shape, std::size_t examples) {
    keep_library_on_this_thread();
    const auto images = [&](const Extent& extent) {
        return Layout({dim(examples), dim(extent.channels), dim(extent.height), dim(extent.width)},
                      dnnl::memory::data_type::f32, Tag::nhwc);
    };
    const auto filters = [&](Tag tag) {
        return Layout({dim(shape.out.channels), dim(shape.in.channels), dim(shape.kernel), dim(shape.kernel)},
                      dnnl::memory::data_type::f32, tag);
    };
    // Images stay channels-last: letting the library block them costs more in reordering than it gains.
    const Layout in = images(shape.in);
    const Layout out = images(shape.out);
    const Layout weights = filters(Tag::oihw);
    const dnnl::memory::dims strides(2, dim(shape.stride));
    const dnnl::memory::dims padding(2, dim(shape.padding));
    const std::tuple operands(dnnl::algorithm::convolution_direct, in, filters(Tag::any), out, strides, padding,
                              padding);
    const auto forward =
        describe<dnnl::convolution_forward>(std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), operands));
    return {{forward, {DNNL_ARG_SRC, in}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, out}},
            {describe<dnnl::convolution_backward_data>(operands, forward),
             {DNNL_ARG_DIFF_DST, out},
             {DNNL_ARG_WEIGHTS, weights},
             {DNNL_ARG_DIFF_SRC, in}},
            {describe<dnnl::convolution_backward_weights>(operands, forward),
             {DNNL_ARG_SRC, in},
             {DNNL_ARG_DIFF_DST, out},
             {DNNL_ARG_DIFF_WEIGHTS, weights}}};
}

}  // namespace

void multiply(const ThreadTeam& team, const Gemm& product) {
    // Each part packs the other operand again, so only products that take long are cut.
    const std::size_t wanted_parts = std::clamp<std::size_t>((product.m * product.n * product.k) >> 23U, 1, 16);
    const bool cut_rows = product.m >= product.n;
    const std::size_t side = cut_rows ? product.m : product.n;
    const std::size_t part = round_up(ceil_div(std::max<std::size_t>(side, 1), wanted_parts), 16);
    const std::size_t parts = ceil_div(side, part);
    team.deal(product.c.count * parts, [&](std::size_t task, std::size_t /*thread*/) {
        const std::size_t row = task / parts;
        const std::size_t begin = task % parts * part;
        const std::size_t length = std::min(part, side - begin);
        const std::size_t i = cut_rows ? begin : 0;
        const std::size_t j = cut_rows ? 0 : begin;
        keep_library_on_this_thread();
        dnnl::error::wrap_c_api(
            dnnl_sgemm(product.transpose_a ? 'T' : 'N', product.transpose_b ? 'T' : 'N',
                       dim(cut_rows ? length : product.m), dim(cut_rows ? product.n : length), dim(product.k),
                       product.alpha, product.a[row] + (product.transpose_a ? i : i * product.k),
                       dim(product.transpose_a ? product.m : product.k),
                       product.b[row] + (product.transpose_b ? j * product.k : j),
                       dim(product.transpose_b ? product.k : product.n), product.beta,
                       product.c[row] + (i * product.n) + j, dim(product.n)),
            "oneDNN could not multiply two matrices");
    });
}

/// A batch cut into at most eight parts, so that a lone worker can use several threads.
class Convolutions::Plan {
public:
    struct Part {
        const Passes& passes;
        std::size_t input;  ///< Offsets into a worker's row.
        std::size_t output;
        float* partial_gradient;
        std::byte* workspace;
    };

    explicit Plan(const Convolution& shape)
        : shape_(shape),
          examples_(std::min(shape.examples, std::max<std::size_t>(32, ceil_div(shape.examples, 8)))),
          whole_(make_passes(shape, examples_)),
          last_(make_passes(shape, shape.examples - ((parts() - 1) * examples_))),
          partial_bytes_(parts() == 1 ? 0 : round_up(shape.weight_count() * sizeof(float), Backend::alignment)) {}

    [[nodiscard]] std::size_t parts() const { return ceil_div(shape_.examples, examples_); }
    [[nodiscard]] std::size_t part_bytes() const {
        return partial_bytes_ + std::max(whole_.workspace_bytes(), last_.workspace_bytes());
    }
    [[nodiscard]] Part part(std::size_t index, std::byte* workspace) const {
        std::byte* own = workspace + (index * part_bytes());
        return {index + 1 == parts() ? last_ : whole_, index * examples_ * shape_.in.size(),
                index * examples_ * shape_.out.size(), reinterpret_cast<float*>(own), own + partial_bytes_};
    }

private:
    Convolution shape_;
    std::size_t examples_;  ///< Per part; the last may have fewer.
    Passes whole_;
    Passes last_;
    std::size_t partial_bytes_;
};

Convolutions::Convolutions(const ThreadTeam& team) : team_(team) {}

Convolutions::~Convolutions() = default;

std::size_t Convolutions::prepare(const Convolution& shape) {
    std::unique_ptr<Plan>& plan = plans_[shape];
    if (!plan) {
        plan = std::make_unique<Plan>(shape);
    }
    return plan->parts() * plan->part_bytes();
}

void Convolutions::forward(const Convolution& shape, ConstBatch input, ConstBatch weights, Batch output,
                           Workspace workspace) const {
    const Plan& plan = *plans_.at(shape);
    team_.deal(input.count * plan.parts(), [&](std::size_t task, std::size_t /*thread*/) {
        const std::size_t row = task / plan.parts();
        const Plan::Part part = plan.part(task % plan.parts(), workspace[row]);
        part.passes.forward.run(input[row] + part.input, weights[row], output[row] + part.output, part.workspace);
    });
}

void Convolutions::backward(const Convolution& shape, const Backward& pass) const {
    const Plan& plan = *plans_.at(shape);
    for (std::size_t row = 0; row < pass.input.count; ++row) {
        float* total = pass.weight_gradient[row];
        team_.deal(plan.parts(), [&](std::size_t index, std::size_t /*thread*/) {
            const Plan::Part part = plan.part(index, pass.workspace[row]);
            const float* slopes = pass.output_gradient[row] + part.output;
            part.passes.to_weights.run(pass.input[row] + part.input, slopes, index == 0 ? total : part.partial_gradient,
                                       part.workspace);
            if (pass.input_gradient) {
                part.passes.to_input.run(slopes, pass.weights[row], pass.input_gradient[row] + part.input,
                                         part.workspace);
            }
        });
        for (std::size_t index = 1; index < plan.parts(); ++index) {
            const float* partial = plan.part(index, pass.workspace[row]).partial_gradient;
            std::transform(total, total + shape.weight_count(), partial, total, std::plus{});
        }
    }
}

}  // namespace gradwire::cpu
