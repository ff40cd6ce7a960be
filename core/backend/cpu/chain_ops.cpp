#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/backend/cpu/operations.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/chain_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/simd-inl.h"

// Plain loops over short runs, which the compiler turns into each target's vectors.
HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

/// Fields are staged a byte each, this many at a time. Eight of them fill whole bytes of a packet.
constexpr std::size_t staged_fields = ThreadTeam::tile;
using Stage = std::array<std::uint8_t, staged_fields + 8>;

/// Calls work(block, begin, end) for the part of each block that lies in [begin, end).
template <class Work>
void for_each_block(const BlockCode& code, std::size_t begin, std::size_t end, const Work& work) {
    for (std::size_t block = begin / code.block; begin < end; ++block) {
        const std::size_t stop = std::min(end, (block + 1) * code.block);
        work(block, std::exchange(begin, stop), stop);
    }
}

std::int32_t largest_key(const float* HWY_RESTRICT values, std::size_t count) {
    std::int32_t largest = 0;
    for (std::size_t i = 0; i < count; ++i) {
        largest = std::max(largest, formulas::magnitude_key(values[i]));
    }
    return largest;
}

/// Eight fields in the low bytes of a word come from, or go to, a byte each in three steps of halving.
constexpr std::uint64_t low_bits_of_each(std::uint32_t bits, std::uint32_t lane_bits) {
    return (~std::uint64_t{0} / (~std::uint64_t{0} >> (64 - lane_bits))) * ((std::uint64_t{1} << bits) - 1);
}

void squeeze(const Stage& stage, std::size_t count, std::uint32_t bits, std::byte* out) {
    const std::size_t bytes = 4 * words_of_fields(count, bits);
    const std::array masks{low_bits_of_each(8, 16), low_bits_of_each(16, 32), low_bits_of_each(32, 64)};
    Stage packed;
    for (std::size_t group = 0; group < ceil_div(count, 8); ++group) {
        std::uint64_t word = 0;
        std::memcpy(&word, &stage[8 * group], 8);
        for (std::uint32_t step = 0; step < 3; ++step) {
            word = (word & masks[step]) | ((word & ~masks[step]) >> ((8 - bits) << step));
        }
        std::memcpy(&packed[group * bits], &word, 8);
    }
    std::fill_n(&packed[ceil_div(count, 8) * bits], 4, 0);
    std::memcpy(out, packed.data(), bytes);
}

void spread(const std::byte* in, std::size_t count, std::uint32_t bits, Stage& stage) {
    const std::size_t bytes = 4 * words_of_fields(count, bits);
    const std::array masks{low_bits_of_each(bits, 16), low_bits_of_each(2 * bits, 32), low_bits_of_each(4 * bits, 64)};
    Stage packed;
    std::memcpy(packed.data(), in, bytes);
    std::fill_n(&packed[bytes], 8, 0);
    for (std::size_t group = 0; group < ceil_div(count, 8); ++group) {
        std::uint64_t word = 0;
        std::memcpy(&word, &packed[group * bits], 8);
        for (std::uint32_t step = 3; step-- > 0;) {
            word = (word & masks[step]) | (((word >> (bits << step)) & masks[step]) << (8U << step));
        }
        std::memcpy(&stage[8 * group], &word, 8);
    }
}

template <bool IsFloat>
void pack_block_range(const float* values, const float* scales, BlockCode code, std::size_t begin, std::size_t end,
                      std::byte* fields) {
    code.is_float = IsFloat;
    Stage stage;
    for (std::size_t first = begin; first < end; first += staged_fields) {
        const std::size_t count = std::min(staged_fields, end - first);
        for_each_block(code, first, first + count, [&](std::size_t block, std::size_t from, std::size_t to) HWY_ATTR {
            const BlockCode own = code;
            const float scale = scales[block];
            const float* HWY_RESTRICT in = values + from;
            std::uint8_t* HWY_RESTRICT out = &stage[from - first];
            for (std::size_t i = 0; i < to - from; ++i) {
                out[i] = static_cast<std::uint8_t>(own.field_of(in[i], scale));
            }
        });
        std::fill_n(&stage[count], 8, 0);
        squeeze(stage, count, code.bits, fields + (first / 8 * code.bits));
    }
}

template <bool IsFloat>
void add_block_range(const Packets& packets, BlockCode code, std::size_t row, std::size_t begin, std::size_t end,
                     float weight, float* sums) {
    code.is_float = IsFloat;
    Stage stage;
    for (std::size_t first = begin; first < end; first += staged_fields) {
        const std::size_t count = std::min(staged_fields, end - first);
        spread(packets.payload<std::byte>(row, (4 * code.blocks(packets.values)) + (first / 8 * code.bits)), count,
               code.bits, stage);
        for_each_block(code, first, first + count, [&](std::size_t block, std::size_t from, std::size_t to) HWY_ATTR {
            const BlockCode own = code;
            const float scale = packets.payload<float>(row)[block];
            const std::uint8_t* HWY_RESTRICT in = &stage[from - first];
            float* HWY_RESTRICT out = sums + from;
            for (std::size_t i = 0; i < to - from; ++i) {
                out[i] += weight * (scale * own.value_of(in[i]));
            }
        });
    }
}

std::size_t count_reaching(const float* HWY_RESTRICT values, std::size_t count, std::int32_t key) {
    std::uint32_t reaching = 0;
    for (std::size_t i = 0; i < count; ++i) {
        reaching += formulas::magnitude_key(values[i]) >= key ? 1U : 0U;
    }
    return reaching;
}

/// Finds the k-th magnitude bit by bit, while the tile lies in the nearest cache.
void choose_in_tile(const float* values, std::uint32_t first, std::size_t tile, std::size_t k, std::uint32_t* indices,
                    float* chosen) {
    std::int32_t floor = 0;
    std::size_t reaching = tile;
    for (std::int32_t bit = 1 << 30; bit != 0 && reaching != k; bit /= 2) {
        if (const std::size_t count = count_reaching(values + first, tile, floor | bit); count >= k) {
            floor |= bit;
            reaching = count;
        }
    }
    std::size_t ties =
        reaching == k ? k : k - (floor == INT32_MAX ? 0 : count_reaching(values + first, tile, floor + 1));
    for (std::uint32_t i = first, entry = 0; entry < k; ++i) {
        if (const std::int32_t key = formulas::magnitude_key(values[i]); key > floor || (key == floor && ties != 0)) {
            ties -= key == floor ? 1 : 0;
            indices[entry] = i;
            chosen[entry++] = values[i];
        }
    }
}

void fill_bins(std::span<const float> values, const BinCode& code, float* means) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    double squares = 0;
    for (const double value : values) {
        squares += (value - mean) * (value - mean);
    }
    const BinCode::Spread spread = code.spread_of(mean, squares, values.size());
    std::array<double, 256> sums{};
    std::array<double, 256> counts{};
    Stage stage;
    for (std::size_t first = 0; first < values.size(); first += staged_fields) {
        const std::size_t count = std::min(staged_fields, values.size() - first);
        for (std::size_t i = 0; i < count; ++i) {
            stage[i] = static_cast<std::uint8_t>(code.bin_of(values[first + i], spread));
            sums[stage[i]] += values[first + i];
            ++counts[stage[i]];
        }
        std::fill_n(&stage[count], 8, 0);
        squeeze(stage, count, code.bits, reinterpret_cast<std::byte*>(means + code.bins()) + (first / 8 * code.bits));
    }
    for (std::size_t bin = 0; bin < code.bins(); ++bin) {
        means[bin] = static_cast<float>(sums[bin] / std::max(counts[bin], 1.0));
    }
}

class CpuChainOps final : public ChainOps {
public:
    explicit CpuChainOps(const ThreadTeam& team) : team_(team) {}

    void pack_blocks(ConstBatch values, const BlockCode& code, const Packets& packets) override {
        const auto pack = code.is_float ? pack_block_range<true> : pack_block_range<false>;
        for (std::size_t row = 0; row < values.count; ++row) {
            packets.set_header(row, code.format(), code.payload_bytes(values.length));
            auto* scales = packets.payload<float>(row);
            team_.stripes(values.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                for (std::size_t block = code.blocks(begin); block < code.blocks(end); ++block) {
                    const std::size_t first = block * code.block;
                    scales[block] = code.scale_of(
                        largest_key(values[row] + first, std::min<std::size_t>(code.block, values.length - first)));
                }
            });
            team_.stripes(values.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                pack(values[row], scales, code, begin, end,
                     packets.payload<std::byte>(row, 4 * code.blocks(values.length)));
            });
        }
    }

    void add_blocks(const Packets& packets, const BlockCode& code, const Target& target) override {
        const auto add = code.is_float ? add_block_range<true> : add_block_range<false>;
        add_tiles(team_, packets.count(), target, [&](auto... range) HWY_ATTR { add(packets, code, range...); });
    }

    void pack_bins(ConstBatch values, const BinCode& code, const Packets& packets) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            packets.set_header(row, Format::bins, code.payload_bytes(values.length));
            fill_bins({values[row], values.length}, code, packets.payload<float>(row));
        }
    }

    void add_bins(const Packets& packets, const BinCode& code, const Target& target) override {
        add_tiles(team_, packets.count(), target,
                  [&](std::size_t row, std::size_t begin, std::size_t end, float weight, float* sums) HWY_ATTR {
                      const auto* fields = packets.payload<std::uint32_t>(row) + code.bins();
                      for (std::size_t i = begin; i < end; ++i) {
                          sums[i] += weight * packets.payload<float>(row)[field_at(fields, i, code.bits)];
                      }
                  });
    }

    void divide_by_senders(const Packets& packets, Rows<std::uint32_t> counts, Batch sums) override {
        const auto for_each_position = [&](const auto& visit) HWY_ATTR {
            for (std::size_t row = 0; row < packets.count(); ++row) {
                std::for_each_n(packets.payload<std::uint32_t>(row), packets.header(row).payload_bytes / 8, visit);
            }
        };
        for_each_position([&](std::uint32_t i) HWY_ATTR { ++counts[0][i]; });
        for_each_position([&](std::uint32_t i) HWY_ATTR {
            sums[0][i] /= static_cast<float>(std::max(std::exchange(counts[0][i], 0), 1U));
        });
    }

    void reorder(ConstBatch from, const Reordering& order, Batch to, bool adds) override {
        const std::size_t run = order.sizes[3];
        const std::size_t stride = order.strides[3];
        for (std::size_t row = 0; row < to.count; ++row) {
            team_.stripes(to.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                for (std::size_t count = 0; begin < end; begin += count) {
                    count = std::min(run - (begin % run), end - begin);
                    const float* HWY_RESTRICT in = from[row] + order.source_of(static_cast<std::uint32_t>(begin));
                    float* HWY_RESTRICT out = to[row] + begin;
                    for (std::size_t i = 0; i < count; ++i) {
                        out[i] = adds ? out[i] + in[i * stride] : in[i * stride];
                    }
                }
            });
        }
    }

    void pack_largest_in_tiles(ConstBatch values, std::size_t tile, std::size_t k, const Packets& packets) override {
        const std::size_t count = values.length / tile * k;
        for (std::size_t row = 0; row < values.count; ++row) {
            packets.set_header(row, Format::sparse, sparse_payload_bytes(count));
            team_.stripes(values.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
                for (std::size_t number = ceil_div(begin, tile); number < ceil_div(end, tile); ++number) {
                    choose_in_tile(values[row], static_cast<std::uint32_t>(number * tile), tile, k,
                                   packets.payload<std::uint32_t>(row) + (number * k),
                                   packets.payload<float>(row, 4 * count) + (number * k));
                }
            });
        }
    }

    void pack_chained(const Packets& chosen, const PositionCode& code, const Packets& coded,
                      const Packets& packets) override {
        for (std::size_t row = 0; row < packets.count(); ++row) {
            const std::size_t bytes = coded.header(row).payload_bytes;
            packets.set_header(row, Format::chained, code.bytes() + bytes);
            std::copy_n(coded.payload<std::byte>(row), bytes, packets.payload<std::byte>(row, code.bytes()));
            const auto field = [&](std::size_t i)
                                   HWY_ATTR { return code.field_of(chosen.payload<std::uint32_t>(row)[i]); };
            for (std::size_t word = 0; word < code.bytes() / 4; ++word) {
                packets.payload<std::uint32_t>(row)[word] = word_of_fields(word, code.count, code.bits, field);
            }
        }
    }

    void unpack_chained(const Packets& packets, const PositionCode& code, const Packets& chosen,
                        const Packets& coded) override {
        for (std::size_t row = 0; row < packets.count(); ++row) {
            const std::size_t bytes = packets.header(row).payload_bytes - code.bytes();
            coded.set_header(row, Format::chained, bytes);
            std::copy_n(packets.payload<std::byte>(row, code.bytes()), bytes, coded.payload<std::byte>(row));
            for (std::uint32_t i = 0; i < code.count; ++i) {
                chosen.payload<std::uint32_t>(row)[i] =
                    code.position_of(field_at(packets.payload<std::uint32_t>(row), i, code.bits), i);
            }
        }
    }

private:
    const ThreadTeam& team_;
};

void add_chain_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.chains = std::make_unique<CpuChainOps>(team);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_chain_ops)
#endif
