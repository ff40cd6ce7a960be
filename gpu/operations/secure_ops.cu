#include "core/backend/formulas.h"
#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/masks.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// Partials of these find the largest magnitude_key().
struct Peak {
    Index key;

    __device__ Peak operator+(const Peak& other) const { return {Larger()(key, other.key)}; }
};

struct MaskMagnitudes {
    static constexpr int phases = 2;

    Partials<Peak> peaks;
    ConstBatch values;
    MagnitudeCode code;
    Masking masking;
    Batch messages;

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == 0) {
            Peak peak{};
#pragma unroll 8
            for (Index i = stripe.begin + threadIdx.x; i < stripe.end; i += block_threads) {
                peak = peak + Peak{static_cast<Index>(formulas::magnitude_key(values[stripe.row][i]))};
            }
            peaks.leave(peak);
        } else if (stripe.number == 0) {
            const double magnitude = static_cast<double>(masking.weights[stripe.row][0]) *
                                     portable::bit_cast<float>(peaks.of_row(stripe).key);
            const auto count = static_cast<Index>(messages.length);
            std::uint64_t digits[thread_values] = {threadIdx.x < count ? code.digit_of(magnitude, threadIdx.x) : 0};
            add_masks(masking.keys.row(stripe.row), MagnitudeCode::digit_bytes, 0, count, digits);
            if (threadIdx.x < count) {
                messages[stripe.row][threadIdx.x] = MagnitudeCode::as_float(digits[0]);
            }
        }
    }
};

/// The sums of read(sender, i) over a run, without their masks.
template <class Read>
__device__ void unmask_run(const Stripe& run, const Unmasking& unmasking, std::size_t messages, Index bytes,
                           const Read& read, std::uint64_t (&sums)[thread_values]) {
    const auto count = static_cast<Index>(unmasking.senders ? unmasking.senders.length : messages);
#pragma unroll 2
    for (Index place = 0; place < count; ++place) {
        const Index sender = unmasking.senders ? unmasking.senders[0][place] : place;
        for_own_values(run.begin, run.end, [&](unsigned slot, Index i) { sums[slot] += read(sender, i); });
    }
    add_masks(unmasking.keys, bytes, run.begin, run.end, sums);
}

struct UnmaskMagnitudes {
    ConstBatch messages;
    Unmasking unmasking;
    Batch sums;

    __device__ void operator()(const Stripe& run) const {
        std::uint64_t digits[thread_values] = {};
        unmask_run(
            run, unmasking, messages.count, MagnitudeCode::digit_bytes,
            [&](Index sender, Index i) { return static_cast<std::uint64_t>(messages[sender][i]); }, digits);
        for_own_values(run.begin, run.end,
                       [&](unsigned slot, Index i) { sums[0][i] = MagnitudeCode::as_float(digits[slot]); });
    }
};

/// One thread adds up the magnitudes' digits, since most cards are slow in double precision.
__device__ double unit_of(const LevelCode& code) {
    return block_broadcast(threadIdx.x == 0 ? code.unit() : 0, threadIdx.x == 0);
}

/// Levels of 4 bytes move as words, and the others byte by byte.
__device__ void write_level(const Packets& packets, Index row, Index i, Index bytes, std::uint64_t level) {
    if (bytes == 4) {
        packets.payload<std::uint32_t>(row)[i] = static_cast<std::uint32_t>(level);
        return;
    }
    for (Index byte = 0; byte < bytes; ++byte) {
        packets.payload<std::uint8_t>(row, std::size_t{i} * bytes)[byte] =
            static_cast<std::uint8_t>(level >> (8 * byte));
    }
}

__device__ std::uint64_t read_level(const Packets& packets, Index row, Index i, Index bytes) {
    if (bytes == 4) {
        return packets.payload<std::uint32_t>(row)[i];
    }
    std::uint64_t level = 0;
    for (Index byte = 0; byte < bytes; ++byte) {
        level |= std::uint64_t{packets.payload<std::uint8_t>(row, std::size_t{i} * bytes)[byte]} << (8 * byte);
    }
    return level;
}

struct MaskLevels {
    ConstBatch values;
    LevelCode code;
    Masking masking;
    Packets packets;
    Rows<std::uint64_t> clipped;

    __device__ void operator()(const Stripe& run) const {
        const double scale = masking.weights[run.row][0] * unit_of(code);
        std::uint64_t levels[thread_values] = {};
        Index clips = 0;
        for_own_values(run.begin, run.end, [&](unsigned slot, Index i) {
            levels[slot] = code.level_of(values[run.row][i], scale);
            clips += code.clips(values[run.row][i]) ? 1U : 0U;
        });
        if (clipped) {
            if (const Index all = block_sum(clips); all != 0 && threadIdx.x == 0) {
                add_count(clipped[0][0], all);
            }
        }
        add_masks(masking.keys.row(run.row), code.bytes, run.begin, run.end, levels);
        for_own_values(run.begin, run.end,
                       [&](unsigned slot, Index i) { write_level(packets, run.row, i, code.bytes, levels[slot]); });
        if (run.leads()) {
            packets.set_header(run.row, Format::secure, values.length * code.bytes);
        }
    }
};

struct UnmaskLevels {
    Packets packets;
    LevelCode code;
    Unmasking unmasking;
    double weight;
    Batch mean;

    __device__ void operator()(const Stripe& run) const {
        std::uint64_t sums[thread_values] = {};
        unmask_run(
            run, unmasking, packets.count(), code.bytes,
            [&](Index sender, Index i) { return read_level(packets, sender, i, code.bytes); }, sums);
        const double step = 1 / (weight * unit_of(code));
        for_own_values(run.begin, run.end,
                       [&](unsigned slot, Index i) { mean[0][i] = code.value_of(sums[slot], step); });
    }
};

struct AddRounded {
    ConstBatch values;
    LevelCode code;
    const RowMove* moves;
    Batch into;

    __device__ void operator()(const Stripe& run) const {
        const RowMove move = moves[run.row];
        const double scale = move.weight * unit_of(code);
        const double step = 1 / scale;
        for_own_values(run.begin, run.end, [&](unsigned /*slot*/, Index i) {
            into[move.to][i] += code.value_of(code.level_of(values[move.from][i], scale), step);
        });
    }
};

/// An empty row has one too, for its header.
Grid mask_runs(std::size_t rows, std::size_t length) {
    Grid grid = Grid::tiles(rows, length, MaskKey::run);
    grid.stripes = std::max<Index>(grid.stripes, 1);
    return grid;
}

class CudaSecureOps final : public SecureOps {
public:
    explicit CudaSecureOps(Stream& stream) : stream_(stream) {}

    void mask_magnitudes(ConstBatch values, const MagnitudeCode& code, const Masking& masking,
                         Batch messages) override {
        const Grid grid = Grid::balanced(values.count, values.length);
        launch(stream_, grid, MaskMagnitudes{{stream_, grid}, values, code, masking, messages});
    }
    void unmask_magnitudes(ConstBatch messages, const Unmasking& unmasking, Batch sums) override {
        launch(stream_, mask_runs(1, sums.length), UnmaskMagnitudes{messages, unmasking, sums});
    }

    void mask_levels(ConstBatch values, const LevelCode& code, const Masking& masking, const Packets& packets,
                     Rows<std::uint64_t> clipped, Grace& /*grace*/) override {
        launch(stream_, mask_runs(values.count, values.length), MaskLevels{values, code, masking, packets, clipped});
    }
    void unmask_levels(const Packets& packets, const LevelCode& code, const Unmasking& unmasking, double weight,
                       Batch mean, Grace& /*grace*/) override {
        launch(stream_, mask_runs(1, mean.length), UnmaskLevels{packets, code, unmasking, weight, mean});
    }
    void add_rounded(ConstBatch values, const LevelCode& code, std::span<const RowMove> moves, Batch into) override {
        launch(stream_, mask_runs(moves.size(), into.length), AddRounded{values, code, stream_.carry(moves), into});
    }

private:
    Stream& stream_;
};

}  // namespace

std::unique_ptr<SecureOps> make_secure_ops(Stream& stream) { return std::make_unique<CudaSecureOps>(stream); }

}  // namespace gradwire::gpu
