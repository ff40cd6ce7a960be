#include "core/base/support/lists.h"
#include "core/methods/inspection.h"
#include "core/methods/masks/schemes.h"

namespace gradwire {
namespace {

/// Sends each block of m values as 3m. The server adds the packets and recovers the sum; it could as well recover
/// each client's own.
class MatrixMask final : public Codec {
public:
    explicit MatrixMask(const CodecContext& context, std::size_t senders)
        : rules_{context.options.count("matrix_size"), context.options.is("mixing", "orthogonal"),
                 context.options.is("precision", "float64")},
          refresh_every_(context.options.count("refresh_every")),
          m_(rules_.size),
          length_(context.tensor.length()),
          blocks_(ceil_div(length_, m_)),
          offsets_(context.memory.scratch(senders, 3 * m_)),
          padded_(context.memory.scratch(
              length_ % m_ != 0 || context.memory.backend().is_gpu() ? context.slot_count : 0, blocks_ * m_)),
          recovered_(context.memory.scratch(1, blocks_ * m_)),
          masked_(context.memory.scratch(rules_.is_double ? context.slot_count : 1, 3 * blocks_ * m_)) {
        if (rules_.is_double) {
            wide_matrices_ = context.memory.scratch<double>(2, 3 * m_ * m_);
            wide_padded_ = context.memory.scratch<double>(context.slot_count, blocks_ * m_);
            wide_sum_ = context.memory.scratch<double>(1, 3 * blocks_ * m_);
        } else {
            matrices_ = context.memory.scratch(2, 3 * m_ * m_);
        }
        // MaskMatrices' float64 factors and their workspace, while they are drawn.
        context.memory.expect(340 * m_ * m_);
        context.memory.keep_on_host(context.tensor.name + ".condition", std::span(&condition_, 1));
    }

    [[nodiscard]] CodecTraits traits() const override {
        const Work product = Work{6.0 * static_cast<double>(m_ * m_ * blocks_), 0} + passes(4, length_);
        return {.capacity = payload_bytes(), .encode = product, .decode = passes(3, length_), .finish = product};
    }

    void before_round(const Step& step, std::span<const float> /*weights*/) const override {
        RandomStream random = step.random;
        random.purpose = Purpose::mask;
        random.worker = 0;
        // k lies in C's null space, so Vᵀk is its m coefficients after 2m zeros.
        step.backend.vectors().draw_uniform(offsets_.columns(2 * m_, m_), mask_scale, random.for_row(4));

        random.round = static_cast<std::uint32_t>(refresh_every_ == 0 ? 0 : (random.round - 1) / refresh_every_);
        if (!drawn_ || drawn_->round != random.round) {
            install(step.backend, MaskMatrices(step.backend, rules_, random));
            drawn_ = random;
        }
    }

    void encode(const Step& step, ConstBatch values, const Packets& packets) const override {
        const Backend& backend = step.backend;
        ConstBatch padded = values;
        if (length_ % m_ != 0) {
            backend.vectors().copy(values, step.senders.borrow(padded_).columns(0, length_));
            padded = step.senders.borrow(padded_);
        }
        if (rules_.is_double) {
            const Batch masked = step.senders.borrow(masked_);
            backend.layers().spread_bias(step.senders.own(offsets_), masked);
            const Matrix wide = step.senders.borrow(wide_padded_);
            backend.matrices().widen(padded, wide);
            backend.matrices().widen(masked, doubles(packets));
            backend.matrices().multiply(1, wide, wide_matrices_.row(0).split(m_), 1, doubles(packets));
        } else {
            backend.vectors().gemm({.m = blocks_,
                                    .n = 3 * m_,
                                    .k = m_,
                                    .a = padded,
                                    .b = matrices_.repeated(values.count),
                                    .c = packets.floats(0, masked_.length),
                                    .bias = step.senders.own(offsets_)});
        }
        backend.codecs().write_headers(packets, rules_.is_double ? Format::masked64 : Format::masked, payload_bytes());
    }

    void decode(const Step& step, const Packets& packets, const Target& target) const override {
        Backend& backend = step.backend;
        if (!target.sums) {
            for (std::size_t row = 0; row < packets.count(); ++row) {
                unmask(backend, packets.rows(row, 1), recovered_);
                backend.vectors().add_rows(recovered_.columns(0, length_),
                                           Target::add(target.rows.row(row), target.weight));
            }
            return;
        }
        if (rules_.is_double) {
            backend.matrices().sum_rows(doubles(packets), to_sum(equal_reporters(packets.count())), wide_sum_);
        } else {
            backend.vectors().add_rows(packets.floats(0, masked_.length), Target::sum(masked_));
        }
        recover_sum(backend, target);
    }

    void decode_mean(const Step& step, const Packets& packets, std::span<const Reporter> reporters,
                     Batch mean) const override {
        if (rules_.is_double) {
            step.backend.matrices().sum_rows(doubles(packets), to_sum(reporters), wide_sum_);
        } else {
            step.backend.vectors().move_rows(packets.floats(0, masked_.length), to_sum(reporters), masked_, false);
        }
        recover_sum(step.backend, Target::sum(mean, static_cast<float>(1 / total_weight(reporters))));
    }

    /// A GPU has a slot for each sender, and so room to unmask all at once.
    void add_moved(const Step& step, const Packets& packets, std::span<const RowMove> moves,
                   Batch into) const override {
        if (!step.backend.is_gpu() || moves.empty()) {
            Codec::add_moved(step, packets, moves, into);
            return;
        }
        const Group senders{0, std::size_t{std::ranges::max(moves, {}, &RowMove::from).from} + 1};
        const Batch room = senders.own(padded_);
        unmask(step.backend, senders.own(packets), room);
        step.backend.vectors().move_rows(room.columns(0, length_), moves, into, true);
        step.backend.vectors().fill(room.columns(length_, room.length - length_), 0);
    }

    void report(std::map<std::string, double>& metrics) const override {
        metrics.try_emplace("mask_condition", condition_);
    }

    void inspect(Backend& backend, Inspection& inspection) const override {
        if (drawn_) {
            MaskMatrices again(backend, rules_, *drawn_);
            inspection.mask = {m_, std::move(again.mixing), std::move(again.encoder), std::move(again.spectrum)};
        }
    }

private:
    [[nodiscard]] std::size_t payload_bytes() const { return 3 * blocks_ * m_ * (rules_.is_double ? 8 : 4); }
    [[nodiscard]] Matrix doubles(const Packets& packets) const {
        return {packets.payload<double>(0), packets.count(), masked_.length, packets.bytes.stride / sizeof(double)};
    }

    void install(Backend& backend, const MaskMatrices& drawn) const {
        condition_ = drawn.condition;
        for (const std::size_t row : {0U, 1U}) {
            const std::vector<double>& values = row == 0 ? drawn.encoder : drawn.decoder;
            if (rules_.is_double) {
                backend.upload(values, wide_matrices_.row(row));
            } else {
                backend.upload(std::vector<float>(values.begin(), values.end()), matrices_.row(row));
            }
        }
    }

    static std::vector<RowMove> to_sum(std::span<const Reporter> reporters) {
        return transformed(reporters, [](const Reporter& one) { return RowMove(one.place, 0, one.weight); });
    }

    /// These three write whole blocks.
    void unmask(Backend& backend, ConstBatch masked, Batch into) const {
        backend.vectors().gemm(
            {.m = blocks_, .n = m_, .k = 3 * m_, .a = masked, .b = matrices_.row(1).repeated(into.count), .c = into});
    }
    void unmask(Backend& backend, Matrix masked, Batch into) const {
        const Matrix wide = wide_padded_.rows(0, into.count);
        backend.matrices().multiply(1, masked, wide_matrices_.row(1).split(3 * m_), 0, wide);
        backend.matrices().narrow(wide, into);
    }
    void unmask(Backend& backend, const Packets& packets, Batch into) const {
        rules_.is_double ? unmask(backend, doubles(packets), into)
                         : unmask(backend, packets.floats(0, masked_.length), into);
    }

    void recover_sum(Backend& backend, const Target& target) const {
        rules_.is_double ? unmask(backend, wide_sum_, recovered_) : unmask(backend, masked_, recovered_);
        backend.vectors().add_rows(recovered_.columns(0, length_), target);
    }

    MaskMatrices::Rules rules_;
    std::size_t refresh_every_;
    std::size_t m_;
    std::size_t length_;
    std::size_t blocks_;
    Batch offsets_;    // [senders, 3m]
    Batch padded_;     // [slots, blocks · m]; its tail stays 0. A CPU has no rows if the blocks fit.
    Batch recovered_;  // [1, blocks · m]
    Batch masked_;     // [1, 3 · blocks · m]: the sum. In float64, [slots, …]: the spread offsets.
    Batch matrices_;   // The encoder and the decoder.
    Matrix wide_matrices_;
    Matrix wide_padded_;
    Matrix wide_sum_;
    mutable std::optional<RandomStream> drawn_;  // Which of the run's matrices are in place.
    mutable double condition_ = 0;
};

}  // namespace

std::unique_ptr<Codec> make_matrix_mask(const CodecContext& context, std::size_t senders) {
    return std::make_unique<MatrixMask>(context, senders);
}

}  // namespace gradwire
