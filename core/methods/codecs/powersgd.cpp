#include "core/methods/codecs/codec.h"

namespace gradwire {
namespace {

/// One power step on a matrix M, started from the last round's Q: P = orthonormal(mean of M·Q), then Q = mean of
/// Mᵀ·P, and C(M) = P·Qᵀ. Two packets, of 4r·rows and 4r·columns bytes. P and Q are kept transposed.
class PowerSgd final : public Codec {
public:
    PowerSgd(const CodecContext& context, std::size_t rank)
        : rank_(rank),
          rows_(context.tensor.shape.front()),
          columns_(context.tensor.length() / rows_),
          left_(context.memory.scratch(1, rank_ * rows_)),
          right_(context.memory.state("powersgd." + context.tensor.name, 1, rank_ * columns_)),
          summed_(context.memory.scratch(1, rank_ * columns_)) {}

    [[nodiscard]] CodecTraits traits() const override {
        const Work product = Work{2.0 * static_cast<double>(rank_ * rows_ * columns_), 0} + passes(1, rows_ * columns_);
        return {.capacity = 4 * rank_ * columns_,
                .summable = true,
                .linear = {{0, rank_ * columns_}},
                .proposal_floats = rank_ * rows_,
                .encode = 2 * product,
                .decode = product};
    }

    /// This also draws the first Q, and a new one wherever a zero gradient has wiped it out.
    void begin_round(const Step& step) const override {
        step.backend.vectors().orthonormalize(right_.split(rank_), step.random);
    }

    void propose(const Step& step, ConstBatch values, Batch proposals) const override {
        step.backend.vectors().gemm({.m = rank_,
                                     .n = rows_,
                                     .k = columns_,
                                     .a = right_.repeated(values.count),
                                     .b = values,
                                     .c = proposals,
                                     .transpose_b = true});
    }

    void agree(const Step& step, ConstBatch mean_proposal) const override {
        step.backend.vectors().copy(mean_proposal, left_);
        step.backend.vectors().orthonormalize(left_.split(rank_), step.random.for_row(rank_));
    }

    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        step.backend.vectors().gemm({.m = rank_,
                                     .n = columns_,
                                     .k = rows_,
                                     .a = left_.repeated(values.count),
                                     .b = values,
                                     .c = factors(packets)});
        step.backend.codecs().write_headers(packets, Format::factor, 4 * rank_ * columns_);
    }

    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        if (target.sums) {
            step.backend.vectors().add_rows(factors(packets), Target::sum(summed_));
        }
        step.backend.vectors().gemm({.m = rows_,
                                     .n = columns_,
                                     .k = rank_,
                                     .a = left_.repeated(target.rows.count),
                                     .b = target.sums ? summed_ : factors(packets),
                                     .c = target.rows,
                                     .transpose_a = true,
                                     .alpha = target.weight,
                                     .beta = target.sums ? 0.0F : 1.0F});
    }

    void remember(const Step& step, const Packets& reply) const override {
        step.backend.vectors().copy(factors(reply), right_);
    }

private:
    [[nodiscard]] Batch factors(const Packets& packets) const { return packets.floats(0, rank_ * columns_); }

    std::size_t rank_;
    std::size_t rows_;
    std::size_t columns_;
    Batch left_;    // [1, rank · rows]
    Batch right_;   // [1, rank · columns]
    Batch summed_;  // [1, rank · columns]
};

std::unique_ptr<Codec> make_powersgd(const CodecContext& context) {
    context.options.refuse_if(context.options.is("granularity", "model"), "granularity",
                              R"(but "powersgd" factors matrices, and the whole model is a vector. )"
                              R"(Use granularity = "tensor".)");
    const Tensor& tensor = context.tensor;
    const std::size_t rank = context.options.count("rank");
    const std::size_t rows = tensor.shape.front();
    const bool shrinks = rank * (rows + (tensor.length() / rows)) < tensor.length();
    return shrinks ? std::make_unique<PowerSgd>(context, rank) : nullptr;
}

const RegisteredCodec powersgd{
    {.name = "powersgd",
     .help = "Sends two thin factors of each matrix. Vectors, and matrices that would not shrink, travel whole.",
     .source = "Vogels et al. 2019",
     .options = {Option::integer("rank", 1, Range::between(1, 4096), "The rank of the approximation.")},
     .presets = {{"compression.error_feedback", {std::string("vanilla")}}},
     .reach = Method::Reach::whole_matrix},
    make_powersgd};

}  // namespace
}  // namespace gradwire
