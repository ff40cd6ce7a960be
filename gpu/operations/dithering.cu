#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/delivery.cuh"
#include "gpu/operations/operations.h"

// Here a "piece" is one of the format's blocks of 4,096 values, and a block is CUDA's.
namespace gradwire::gpu {
namespace {

constexpr Index piece_values = Dithering::block_values;
constexpr Index thread_run = piece_values / block_threads;
constexpr Index most_planes = 16;

/// level · 2 + sign, or 0. Its bits are the planes.
using Code = std::uint16_t;

struct Magnitudes {
    double squares;
    double largest;

    __device__ Magnitudes operator+(const Magnitudes& other) const {
        return {squares + other.squares, fmax(largest, other.largest)};
    }
};

/// Which form a piece takes, and where this thread's Elias codes go.
struct Form {
    bool is_elias;
    Index words;
    Index first_bit;
    Index next;  ///< One past the last nonzero value before this thread's run.
};

/// Calls visit(bits, length) for the nonzero values of this thread's run.
template <class Visit>
__device__ void for_each_elias(const Code* codes, Index next, const Visit& visit) {
    for (Index i = threadIdx.x * thread_run; i < (threadIdx.x + 1) * thread_run; ++i) {
        if (const Index code = codes[i]; code != 0) {
            const EliasCode entry = EliasCode::of_entry(i + 1 - next, code & 1U, code >> 1U);
            visit(entry.bits, entry.length);
            next = i + 1;
        }
    }
}

/// A stripe's place in the payload depends on the lengths of all before it. So pieces are rounded twice, to the same
/// levels: once to be measured, and once to be written.
struct PackDithered {
    enum Phase : std::uint8_t { scaling, measuring, writing };
    static constexpr int phases = writing + 1;

    Partials<Magnitudes> magnitudes;
    Partials<Index> stripe_words;
    ConstBatch values;
    Dithering dithering;
    RandomStream random;
    Packets packets;

    [[nodiscard]] __device__ float scale_of(const Stripe& stripe) const {
        const Magnitudes all = magnitudes.of_row(stripe);
        const auto scale = static_cast<float>(dithering.l2_norm ? sqrt(all.squares) : all.largest);
        return portable::isfinite(all.squares) && portable::isfinite(scale) ? scale
                                                                            : portable::bit_cast<float>(0x7FC00000U);
    }

    __device__ void round_piece(Index row, Index begin, Index length, float scale, Code* codes) const {
        for (Index counter = threadIdx.x; counter < piece_values / 4; counter += block_threads) {
            const auto words = random.for_row(row).block((begin / 4) + counter);
#pragma unroll
            for (unsigned word = 0; word < 4; ++word) {
                const Index i = (((counter / warp_lanes * 4) + word) * warp_lanes) + lane();
                std::int32_t code = 0;
                if (i < length && scale > 0) {
                    const float value = values[row][begin + i];
                    code = 2 * dithering.level(fabsf(value) / scale, RandomStream::unit_interval(words[word]));
                    code += code != 0 && value < 0 ? 1 : 0;
                }
                codes[i] = static_cast<Code>(code);
            }
        }
        __syncthreads();
    }

    [[nodiscard]] __device__ Form form_of(const Code* codes, Index length) const {
        Index own_next = 0;
        for (Index i = threadIdx.x * thread_run; i < (threadIdx.x + 1) * thread_run; ++i) {
            own_next = codes[i] != 0 ? i + 1 : own_next;
        }
        const Index next = block_scan(own_next, Larger()).before;
        // A piece has fewer than 2¹⁸ bits, so one scan can count its nonzero values above them.
        constexpr Index one_value = 1U << 18U;
        Index own = 0;
        for_each_elias(codes, next, [&](std::uint64_t /*bits*/, Index bit_count) { own += one_value + bit_count; });
        const Scanned scanned = block_scan(own, Add());
        const Index elias_words = ((scanned.total % one_value) + 31) / 32;
        const auto plane_words = static_cast<Index>(dithering.plane_words(length));
        const bool is_elias = Dithering::is_sparse(scanned.total / one_value, length) && elias_words < plane_words;
        return {is_elias, is_elias ? elias_words : plane_words, scanned.before % one_value, next};
    }

    static __device__ void write_elias(const Code* codes, const Form& form, std::uint32_t* out) {
        __shared__ std::uint32_t words[(most_planes * piece_values / 32) + 2];
        for (Index word = threadIdx.x; word < form.words + 2; word += block_threads) {
            words[word] = 0;
        }
        __syncthreads();
        Index position = form.first_bit;
        for_each_elias(codes, form.next, [&](std::uint64_t bits, Index bit_count) {
            const std::uint64_t rest = bits >> (32 - (position % 32));
            atomicOr(&words[position / 32], static_cast<std::uint32_t>(bits << (position % 32)));
            atomicOr(&words[(position / 32) + 1], static_cast<std::uint32_t>(rest));
            atomicOr(&words[(position / 32) + 2], static_cast<std::uint32_t>(rest >> 32U));
            position += bit_count;
        });
        __syncthreads();
        for (Index word = threadIdx.x; word < form.words; word += block_threads) {
            out[word] = words[word];
        }
    }

    __device__ void write_planes(const Code* codes, Index length, std::uint32_t* out) const {
        const auto planes = static_cast<Index>(dithering.planes());
        for (Index run = warp(); run * warp_lanes < length; run += block_warps) {
            const Index code = codes[(run * warp_lanes) + lane()];
            unsigned own_word = 0;
            for (Index plane = 0; plane < planes; ++plane) {
                const unsigned word = __ballot_sync(all_lanes, ((code >> plane) & 1U) != 0);
                own_word = lane() == plane ? word : own_word;
            }
            if (lane() < planes) {
                out[(run * planes) + lane()] = own_word;
            }
        }
    }

    __device__ void code_stripe(const Stripe& stripe, bool writes) const {
        __shared__ Code codes[piece_values];
        const float scale = scale_of(stripe);
        auto* ends = packets.payload<std::uint32_t>(stripe.row, 4);
        const std::size_t pieces = Dithering::blocks(values.length);
        Index words = writes ? stripe_words.before(stripe) : 0;
        for (Index begin = stripe.begin; begin < stripe.end; begin += piece_values) {
            const Index length = smaller(piece_values, stripe.end - begin);
            round_piece(stripe.row, begin, length, scale, codes);
            const Form form = form_of(codes, length);
            if (writes && form.is_elias) {
                write_elias(codes, form, ends + pieces + words);
            } else if (writes) {
                write_planes(codes, length, ends + pieces + words);
            }
            words += form.words;
            if (writes && threadIdx.x == 0) {
                ends[begin / piece_values] = words;
            }
            __syncthreads();
        }
        if (!writes) {
            stripe_words.leave(threadIdx.x == 0 ? words : 0);
        } else if (stripe.number + 1 == stripe.count && threadIdx.x == 0) {
            *packets.payload<float>(stripe.row) = scale;
            packets.set_header(stripe.row, Format::dithered, 4 * (1 + pieces + words));
        }
    }

    __device__ void operator()(const Stripe& stripe, int phase) const {
        if (phase == scaling) {
            double squares = 0;
            float largest = 0;
#pragma unroll 8
            for (Index i = stripe.begin + threadIdx.x; i < stripe.end; i += block_threads) {
                const float value = values[stripe.row][i];
                squares += static_cast<double>(value) * value;
                largest = fmaxf(largest, fabsf(value));
            }
            magnitudes.leave({squares, largest});
        } else if (phase == writing || stripe.number + 1 < stripe.count) {  // Nothing lies after the last stripe.
            code_stripe(stripe, phase == writing);
        }
    }
};

/// One sender's words for one piece.
struct Piece {
    __device__ Piece(const Packets& packets, Index sender, Index number) {
        const auto* ends = packets.payload<std::uint32_t>(sender, 4);
        const Index begin = number == 0 ? 0 : ends[number - 1];
        words = ends + Dithering::blocks(packets.values) + begin;
        count = ends[number] - begin;
    }

    [[nodiscard]] __device__ std::uint64_t word(Index index) const { return index < count ? words[index] : 0; }

    __device__ void read_elias(Code* codes) const {
        for (Index position = 0, next = 0;;) {
            const Index first = position / 32;
            const std::uint64_t rest = word(first + 1) | (word(first + 2) << 32U);
            const std::uint64_t window = (word(first) >> (position % 32)) | (rest << (32 - (position % 32)));
            if (window == 0) {
                return;
            }
            const EliasEntry entry(window);
            position += entry.length;
            next += entry.gap;
            codes[next - 1] = static_cast<Code>((entry.level << 1U) | entry.negative);
        }
    }

    [[nodiscard]] __device__ Index from_planes(Index i, Index planes) const {
        Index code = 0;
        for (Index plane = 0; plane < planes; ++plane) {
            code |= ((words[(i / 32 * planes) + plane] >> (i % 32)) & 1U) << plane;
        }
        return code;
    }

    const std::uint32_t* words;
    Index count;
};

/// A block per piece. Elias codes can only be read one after another, so several warps read a sender each.
struct AddDithered {
    static constexpr Index readers = 4;

    Packets packets;
    Dithering dithering;
    Index senders;
    PlainSink sink;

    [[nodiscard]] __device__ bool is_elias(const Piece& piece, const Stripe& stripe) const {
        return piece.count < dithering.plane_words(stripe.end - stripe.begin);
    }

    __device__ void read_elias_pieces(const Stripe& stripe, Index first, Index count,
                                      Code (*codes)[piece_values]) const {
        for (Index i = threadIdx.x; i < count * piece_values; i += block_threads) {
            codes[i / piece_values][i % piece_values] = 0;
        }
        __syncthreads();
        if (warp() < count && lane() == 0) {
            if (const Piece piece(packets, first + warp(), stripe.number); is_elias(piece, stripe)) {
                piece.read_elias(codes[warp()]);
            }
        }
        __syncthreads();
    }

    __device__ void operator()(const Stripe& stripe) const {
        __shared__ Code codes[readers][piece_values];
        const Index length = stripe.end - stripe.begin;
        const auto planes = static_cast<Index>(dithering.planes());

        float sums[thread_run] = {};
        for (Index first = stripe.row; first < stripe.row + senders; first += readers) {
            const Index count = smaller(readers, stripe.row + senders - first);
            read_elias_pieces(stripe, first, count, codes);
            for (Index reader = 0; reader < count; ++reader) {
                const Piece piece(packets, first + reader, stripe.number);
                const float step = *packets.payload<float>(first + reader) / dithering.top_step();
#pragma unroll
                for (Index slot = 0; slot < thread_run; ++slot) {
                    if (const Index i = (slot * block_threads) + threadIdx.x; i < length) {
                        const Index code = is_elias(piece, stripe) ? codes[reader][i] : piece.from_planes(i, planes);
                        sums[slot] += ((code & 1U) != 0 ? -step : step) * dithering.steps(code >> 1U);
                    }
                }
            }
            __syncthreads();
        }
#pragma unroll
        for (Index slot = 0; slot < thread_run; ++slot) {
            if (const Index i = stripe.begin + (slot * block_threads) + threadIdx.x; i < stripe.end) {
                sink.store(stripe.row, i, sink.load(stripe.row, i), sums[slot]);
            }
        }
    }
};

}  // namespace

void pack_dithered(Stream& stream, ConstBatch values, const Dithering& dithering, const RandomStream& random,
                   const Packets& packets) {
    const Grid grid = Grid::balanced(values.count, values.length, piece_values);
    launch(stream, grid, PackDithered{{stream, grid, 0}, {stream, grid, 1}, values, dithering, random, packets});
}

void add_dithered(Stream& stream, const Packets& packets, const Dithering& dithering, const Target& target) {
    launch(stream, target_grid(target, packets.count(), piece_values),
           AddDithered{packets, dithering, senders_per_row(target, packets.count()), {target}});
}

}  // namespace gradwire::gpu
