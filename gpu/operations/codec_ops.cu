#include "gpu/kernels/sparse_sum.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

template <Format Half>
struct Halves {
    static __device__ float widen(std::uint16_t half) {
        return Half == Format::float16 ? formulas::from_float16(half) : formulas::from_bfloat16(half);
    }

    struct Pack {
        ConstBatch values;
        Packets packets;
        Rows<std::uint64_t> overflows;

        [[nodiscard]] __device__ float load(Index row, Index i) const { return values[row][i]; }
        __device__ void store(Index row, Index i, float value) const {
            const std::uint16_t half =
                Half == Format::float16 ? formulas::to_float16(value) : formulas::to_bfloat16(value);
            packets.payload<std::uint16_t>(row)[i] = half;
            constexpr std::uint16_t infinity = Half == Format::float16 ? 0x7C00 : 0x7F80;
            if ((half & 0x7FFFU) == infinity && formulas::overflowed(value, widen(half))) {
                add_count(overflows[row][0], 1);
            }
        }
    };

    struct Decode {
        Packets packets;

        __device__ float operator()(Index sender, Index i) const {
            return widen(packets.payload<std::uint16_t>(sender)[i]);
        }
    };
};

struct DecodeSigns {
    Packets packets;

    __device__ float operator()(Index sender, Index i) const {
        const float scale = *packets.payload<float>(sender);
        return ((packets.payload<std::uint32_t>(sender, 4)[i / 32] >> (i % 32)) & 1U) != 0 ? -scale : scale;
    }
};

template <class Sink>
void decode_into(Stream& stream, const Packets& packets, Format format, const Sink& sink) {
    if (format == Format::float32) {
        gather(stream, packets.count(), DecodeFloats{packets.floats(0, sink.target.rows.length)}, sink);
    } else if (format == Format::float16) {
        gather(stream, packets.count(), Halves<Format::float16>::Decode{packets}, sink);
    } else if (format == Format::bfloat16) {
        gather(stream, packets.count(), Halves<Format::bfloat16>::Decode{packets}, sink);
    } else if (format == Format::signs) {
        gather(stream, packets.count(), DecodeSigns{packets}, sink);
    } else {
        sum_sparse(stream, packets, sink);
    }
}

/// Only the device reads headers, so a launch covers the longest payload that fits.
std::size_t capacity(const Packets& packets) { return packets.bytes.length - sizeof(PacketHeader); }

/// One sender's sampled payload.
struct SampledEntries {
    __device__ SampledEntries(const Packets& packets, Index sender, std::size_t length)
        : count((packets.header(sender).payload_bytes - 8) / 4),
          order(length, *packets.payload<std::uint64_t>(sender)),
          values(packets.payload<float>(sender, 8)) {}

    Index count;
    Permutation order;
    const float* values;
};

void scatter_sampled(Stream& stream, const Packets& packets, float weight, Batch into) {
    for_each(stream, packets.count(), (capacity(packets) - 8) / 4, [=] __device__(Index row, Index j) {
        if (const SampledEntries entries(packets, row, into.length); j < entries.count) {
            into[row][entries.order[j]] += weight * entries.values[j];
        }
    });
}

/// Senders may hit the same coordinate, and must be added in order. So they first only mark it, in the bits of the
/// zeroed sum: one bit for each of 32 teams. Then its thread asks the marked teams' senders for their values.
void sum_sampled(Stream& stream, const Packets& packets, float weight, Batch zeros) {
    const Index senders = to_index(packets.count());
    const Index team = to_index(ceil_div(senders, 32));
    for_each(stream, senders, (capacity(packets) - 8) / 4, [=] __device__(Index sender, Index j) {
        if (const SampledEntries entries(packets, sender, zeros.length); j < entries.count) {
            atomicOr(reinterpret_cast<Index*>(&zeros[0][entries.order[j]]), 1U << (sender / team));
        }
    });
    for_each(stream, 1, zeros.length, [=] __device__(Index /*row*/, Index i) {
        float sum = 0;
        for (Index marks = *reinterpret_cast<const Index*>(&zeros[0][i]); marks != 0; marks &= marks - 1) {
            const Index first = static_cast<Index>(portable::countr_zero(marks)) * team;
            for (Index sender = first; sender < smaller(first + team, senders); ++sender) {
                const SampledEntries entries(packets, sender, zeros.length);
                if (const Index j = entries.order.position_of(i); j < entries.count) {
                    sum += entries.values[j];
                }
            }
        }
        zeros[0][i] = weight * sum;
    });
}

class CudaCodecOps final : public CodecOps {
public:
    CudaCodecOps(Stream& stream, VectorOps& vectors) : stream_(stream), vectors_(vectors) {}

    void write_headers(const Packets& packets, Format format, std::size_t payload_bytes) override {
        for_each(stream_, 1, packets.count(),
                 [=] __device__(Index /*only*/, Index row) { packets.set_header(row, format, payload_bytes); });
    }
    void copy_prefix(const Packets& from, std::size_t bytes, const Packets& to) override {
        generate(stream_, to.bytes.row(0).columns(0, sizeof(PacketHeader) + bytes),
                 [=] __device__(Index /*row*/, Index i) { return from.bytes[0][i]; });
    }
    void count_bytes(const Packets& packets, Rows<std::uint64_t> total) override {
        for_each(stream_, 1, packets.count(), [=] __device__(Index /*only*/, Index row) {
            add_count(total[0][total.length == 1 ? 0 : row], sizeof(PacketHeader) + packets.header(row).payload_bytes);
        });
    }

    void pack_halves(ConstBatch values, Format format, const Packets& packets, Rows<std::uint64_t> overflows) override {
        write_headers(packets, format, 2 * values.length);
        if (format == Format::float16) {
            transform(stream_, values.count, values.length, Halves<Format::float16>::Pack{values, packets, overflows});
        } else {
            transform(stream_, values.count, values.length, Halves<Format::bfloat16>::Pack{values, packets, overflows});
        }
    }
    void add_halves(const Packets& packets, Format format, const Target& target) override {
        decode_into(stream_, packets, format, PlainSink{target});
    }

    void pack_signs(ConstBatch values, bool scaled, const Packets& packets) override {
        gpu::pack_signs(stream_, values, scaled, packets);
    }
    void pack_signs_with_feedback(const Update& update, bool scaled, const Packets& packets) override {
        gpu::pack_signs_with_feedback(stream_, update, scaled, packets);
    }
    void add_signs(const Packets& packets, const Target& target) override {
        decode_into(stream_, packets, Format::signs, PlainSink{target});
    }

    [[nodiscard]] std::size_t largest_workspace(std::size_t values, std::size_t /*k*/) const override {
        return gpu::largest_workspace(values);
    }
    void pack_largest(ConstBatch values, std::size_t k, const Packets& packets, Workspace workspace) override {
        if (k == 0) {
            write_headers(packets, Format::sparse, 0);
        } else {
            gpu::pack_largest(stream_, values, k, packets, workspace);
        }
    }
    void pack_largest_with_feedback(const Update& update, std::size_t k, const Packets& packets,
                                    Workspace workspace) override {
        vectors_.form_update(update);
        pack_largest(update.residual, k, packets, workspace);
        add_sparse(packets, Target::add(update.residual, -1));
    }
    void add_sparse(const Packets& packets, const Target& target) override {
        if (target.sums) {
            sum_sparse(stream_, packets, PlainSink{target});
            return;
        }
        for_each(stream_, packets.count(), capacity(packets) / 8, [=] __device__(Index row, Index j) {
            if (const SparseEntries entries(packets, row); j < entries.count) {
                target.rows[row][entries.indices[j]] += target.weight * entries.values[j];
            }
        });
    }

    void clear_sparse(const Packets& packets, Batch values) override {
        for_each(stream_, packets.count(), capacity(packets) / 8, [=] __device__(Index row, Index j) {
            if (const SparseEntries entries(packets, row); j < entries.count) {
                values[row][entries.indices[j]] = 0;
            }
        });
    }

    void pack_sampled(ConstBatch values, const Sampling& sampling, const Packets& packets) override {
        for_each(stream_, values.count, std::max<std::size_t>(sampling.k, 1), [=] __device__(Index row, Index j) {
            const std::uint64_t seed = sampling.random.for_row(sampling.shared ? 0 : row).digest();
            if (j == 0) {
                packets.set_header(row, Format::sampled, sampled_payload_bytes(sampling.k));
                *packets.payload<std::uint64_t>(row) = seed;
            }
            if (j < sampling.k) {
                packets.payload<float>(row, 8)[j] = sampling.gain * values[row][Permutation(values.length, seed)[j]];
            }
        });
    }
    void add_sampled(const Packets& packets, const Target& target) override {
        if (!target.sums) {
            scatter_sampled(stream_, packets, target.weight, target.rows);
            return;
        }
        vectors_.fill(target.rows, 0);
        sum_sampled(stream_, packets, target.weight, target.rows);
    }

    void pack_dithered(ConstBatch values, const Dithering& dithering, const RandomStream& random,
                       const Packets& packets) override {
        gpu::pack_dithered(stream_, values, dithering, random, packets);
    }
    void add_dithered(const Packets& packets, const Dithering& dithering, const Target& target) override {
        gpu::add_dithered(stream_, packets, dithering, target);
    }

    void add_and_step(const Packets& packets, Format format, const Arrival& arrival) override {
        std::visit(
            [&]<class Rule>(const Rule& rule) {
                decode_into(stream_, packets, format, SteppingSink<Rule>{arrival.mean, arrival.copy, rule});
            },
            arrival.step);
    }

private:
    Stream& stream_;
    VectorOps& vectors_;
};

}  // namespace

std::unique_ptr<CodecOps> make_codec_ops(Stream& stream, VectorOps& vectors) {
    return std::make_unique<CudaCodecOps>(stream, vectors);
}

}  // namespace gradwire::gpu
