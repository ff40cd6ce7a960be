#include "gpu/kernels/collectives.cuh"
#include "gpu/kernels/delivery.cuh"
#include "gpu/operations/operations.h"

namespace gradwire::gpu {
namespace {

/// A block of threads finds the scales of so many blocks of values that it has at least a tile to read.
struct FindScales {
    ConstBatch values;
    BlockCode code;
    Packets packets;

    __device__ void operator()(const Stripe& stripe) const {
        __shared__ Index largest[tile_values];
        const Index blocks = (stripe.end - stripe.begin + code.block - 1) / code.block;
        for (Index block = threadIdx.x; block < blocks; block += block_threads) {
            largest[block] = 0;
        }
        __syncthreads();
        for (Index i = stripe.begin + threadIdx.x; i < stripe.end; i += block_threads) {
            atomicMax(&largest[(i - stripe.begin) / code.block],
                      static_cast<Index>(formulas::magnitude_key(values[stripe.row][i])));
        }
        __syncthreads();
        for (Index block = threadIdx.x; block < blocks; block += block_threads) {
            packets.payload<float>(stripe.row)[(stripe.begin / code.block) + block] =
                code.scale_of(static_cast<std::int32_t>(largest[block]));
        }
    }
};

struct DecodeBlocks {
    Packets packets;
    BlockCode code;
    Index blocks;

    __device__ float operator()(Index sender, Index i) const {
        return packets.payload<float>(sender)[i / code.block] *
               code.value_of(field_at(packets.payload<std::uint32_t>(sender) + blocks, i, code.bits));
    }
};

/// A block of threads for each tile finds its k-th magnitude bit by bit, and writes the winners in order.
struct ChooseInTiles {
    ConstBatch values;
    Index k;
    Packets packets;

    [[nodiscard]] __device__ Index key_at(const Stripe& tile, Index i) const {
        return static_cast<Index>(formulas::magnitude_key(values[tile.row][i]));
    }
    [[nodiscard]] __device__ Index count_reaching(const Stripe& tile, Index key) const {
        Index count = 0;
        for (Index i = tile.begin + threadIdx.x; i < tile.end; i += block_threads) {
            count += key_at(tile, i) >= key ? 1U : 0U;
        }
        return block_sum(count);
    }

    __device__ void operator()(const Stripe& tile) const {
        if (tile.leads()) {
            packets.set_header(tile.row, Format::sparse, sparse_payload_bytes(std::size_t{tile.count} * k));
        }
        Index floor = 0;
        Index reaching = tile.end - tile.begin;
        for (Index bit = 1U << 30U; bit != 0 && reaching != k; bit /= 2) {
            if (const Index count = count_reaching(tile, floor | bit); count >= k) {
                floor |= bit;
                reaching = count;
            }
        }
        Index ties = reaching == k ? k : k - count_reaching(tile, floor + 1);
        Index entry = tile.number * k;
        for (Index begin = tile.begin; begin < tile.end; begin += block_threads) {
            const Index i = begin + threadIdx.x;
            const bool is_equal = i < tile.end && key_at(tile, i) == floor;
            const Scanned equal = block_scan(is_equal ? 1U : 0U, Add());
            const bool wins = is_equal ? equal.before < ties : i < tile.end && key_at(tile, i) > floor;
            const Scanned winners = block_scan(wins ? 1U : 0U, Add());
            if (wins) {
                packets.payload<std::uint32_t>(tile.row)[entry + winners.before] = i;
                packets.payload<float>(tile.row)[(tile.count * k) + entry + winners.before] = values[tile.row][i];
            }
            ties -= smaller(ties, equal.total);
            entry += winners.total;
        }
    }
};

/// A block of threads for each bin finds its mean, and one more writes the fields.
struct FillBins {
    ConstBatch values;
    BinCode code;
    Packets packets;

    template <class Term>
    [[nodiscard]] __device__ Pair sum(Index row, const Term& term) const {
        Pair sums{};
        for (Index i = threadIdx.x; i < values.length; i += block_threads) {
            sums = sums + term(values[row][i]);
        }
        return block_sum(sums);
    }

    __device__ void operator()(const Stripe& stripe) const {
        const Index row = stripe.row;
        const double mean =
            sum(row, [](float value) { return Pair{value, 0}; }).first / static_cast<double>(values.length);
        const double squares = sum(row, [&](float value) { return Pair{(value - mean) * (value - mean), 0}; }).first;
        const BinCode::Spread spread = code.spread_of(mean, squares, values.length);
        if (stripe.number < code.bins()) {
            const Pair own = sum(row, [&](float value) {
                return code.bin_of(value, spread) == stripe.number ? Pair{value, 1} : Pair{};
            });
            if (threadIdx.x == 0) {
                packets.payload<float>(row)[stripe.number] =
                    own.second == 0 ? 0 : static_cast<float>(own.first / own.second);
            }
            return;
        }
        if (threadIdx.x == 0) {
            packets.set_header(row, Format::bins, code.payload_bytes(values.length));
        }
        for (Index word = threadIdx.x; word < words_of_fields(values.length, code.bits); word += block_threads) {
            packets.payload<std::uint32_t>(row)[code.bins() + word] = word_of_fields(
                word, values.length, code.bits, [&](std::size_t i) { return code.bin_of(values[row][i], spread); });
        }
    }
};

struct DecodeBins {
    Packets packets;
    BinCode code;

    __device__ float operator()(Index sender, Index i) const {
        return packets.payload<float>(
            sender)[field_at(packets.payload<std::uint32_t>(sender) + code.bins(), i, code.bits)];
    }
};

std::size_t room_of(const Packets& packets) { return packets.bytes.length - sizeof(PacketHeader); }

class CudaChainOps final : public ChainOps {
public:
    explicit CudaChainOps(Stream& stream) : stream_(stream) {}

    void pack_blocks(ConstBatch values, const BlockCode& code, const Packets& packets) override {
        const std::size_t stripe = std::max<std::size_t>(tile_values / code.block, 1) * code.block;
        launch(stream_, Grid::tiles(values.count, values.length, stripe), FindScales{values, code, packets});
        const std::size_t words = words_of_fields(values.length, code.bits);
        for_each(stream_, values.count, std::max<std::size_t>(words, 1), [=] __device__(Index row, Index word) {
            if (word == 0) {
                packets.set_header(row, code.format(), code.payload_bytes(values.length));
            }
            if (word < words) {
                packets.payload<std::uint32_t>(row)[code.blocks(values.length) + word] =
                    word_of_fields(word, values.length, code.bits, [&](std::size_t i) {
                        return code.field_of(values[row][i],
                                             packets.payload<float>(row)[static_cast<Index>(i) / code.block]);
                    });
            }
        });
    }

    void add_blocks(const Packets& packets, const BlockCode& code, const Target& target) override {
        gather(stream_, packets.count(), DecodeBlocks{packets, code, to_index(code.blocks(packets.values))},
               PlainSink{target});
    }

    void pack_bins(ConstBatch values, const BinCode& code, const Packets& packets) override {
        launch(stream_, Grid::tiles(values.count, code.bins() + 1, 1), FillBins{values, code, packets});
    }

    void add_bins(const Packets& packets, const BinCode& code, const Target& target) override {
        gather(stream_, packets.count(), DecodeBins{packets, code}, PlainSink{target});
    }

    void divide_by_senders(const Packets& packets, Rows<std::uint32_t> counts, Batch sums) override {
        for_each(stream_, packets.count(), room_of(packets) / 8, [=] __device__(Index row, Index entry) {
            if (entry < packets.header(row).payload_bytes / 8) {
                atomicAdd(&counts[0][packets.payload<std::uint32_t>(row)[entry]], 1U);
            }
        });
        for_each(stream_, 1, sums.length, [=] __device__(Index /*row*/, Index i) {
            if (const Index count = counts[0][i]; count != 0) {
                sums[0][i] /= static_cast<float>(count);
                counts[0][i] = 0;
            }
        });
    }

    void reorder(ConstBatch from, const Reordering& order, Batch to, bool adds) override {
        generate(stream_, to, [=] __device__(Index row, Index i) {
            const float value = from[row][order.source_of(i)];
            return adds ? to[row][i] + value : value;
        });
    }

    void pack_largest_in_tiles(ConstBatch values, std::size_t tile, std::size_t k, const Packets& packets) override {
        launch(stream_, Grid::tiles(values.count, values.length, tile), ChooseInTiles{values, to_index(k), packets});
    }

    void pack_chained(const Packets& chosen, const PositionCode& code, const Packets& coded,
                      const Packets& packets) override {
        for_each(
            stream_, packets.count(), std::max(code.bytes() / 4, room_of(coded)), [=] __device__(Index row, Index i) {
                const Index bytes = coded.header(row).payload_bytes;
                if (i == 0) {
                    packets.set_header(row, Format::chained, code.bytes() + bytes);
                }
                if (i < code.bytes() / 4) {
                    packets.payload<std::uint32_t>(row)[i] = word_of_fields(
                        i, code.count, code.bits,
                        [&](std::size_t field) { return code.field_of(chosen.payload<std::uint32_t>(row)[field]); });
                }
                if (i < bytes) {
                    packets.payload<std::byte>(row, code.bytes())[i] = coded.payload<std::byte>(row)[i];
                }
            });
    }

    void unpack_chained(const Packets& packets, const PositionCode& code, const Packets& chosen,
                        const Packets& coded) override {
        for_each(stream_, packets.count(), std::max<std::size_t>(code.count, room_of(coded)),
                 [=] __device__(Index row, Index i) {
                     const std::size_t bytes = packets.header(row).payload_bytes - code.bytes();
                     if (i == 0) {
                         coded.set_header(row, Format::chained, bytes);
                     }
                     if (i < code.count) {
                         chosen.payload<std::uint32_t>(row)[i] =
                             code.position_of(field_at(packets.payload<std::uint32_t>(row), i, code.bits), i);
                     }
                     if (i < bytes) {
                         coded.payload<std::byte>(row)[i] = packets.payload<std::byte>(row, code.bytes())[i];
                     }
                 });
    }

private:
    Stream& stream_;
};

}  // namespace

std::unique_ptr<ChainOps> make_chain_ops(Stream& stream) { return std::make_unique<CudaChainOps>(stream); }

}  // namespace gradwire::gpu
