#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

void put_field(std::uint32_t* words, std::size_t index, std::uint32_t bits, std::uint32_t field) {
    for (std::size_t bit = 0; bit < bits; ++bit) {
        const std::size_t at = (index * bits) + bit;
        words[at / 32] |= ((field >> bit) & 1U) << (at % 32);
    }
}

std::uint32_t take_field(const std::uint32_t* words, std::size_t index, std::uint32_t bits) {
    std::uint32_t field = 0;
    for (std::size_t bit = 0; bit < bits; ++bit) {
        const std::size_t at = (index * bits) + bit;
        field |= ((words[at / 32] >> (at % 32)) & 1U) << bit;
    }
    return field;
}

/// E4M3 by its definition: a bias of 7, and no implicit 1 under the exponent 0.
float e4m3_size(std::uint32_t field) {
    const auto exponent = static_cast<int>(field / 8);
    return std::ldexp(static_cast<float>((field % 8) + (exponent == 0 ? 0 : 8)), std::max(exponent, 1) - 7 - 3);
}

std::uint32_t nearest_field(const BlockCode& code, float ratio) {
    const float size = std::min(std::abs(ratio), code.top());
    if (!code.is_float) {
        return static_cast<std::uint32_t>(static_cast<std::int32_t>(std::nearbyint(std::copysign(size, ratio))));
    }
    std::uint32_t above = 0;
    while (e4m3_size(above) < size) {
        ++above;
    }
    const float middle = above == 0 ? 0 : (e4m3_size(above - 1) + e4m3_size(above)) / 2;
    return (size < middle || (size == middle && above % 2 == 1) ? above - 1 : above) + (ratio < 0 ? 128 : 0);
}

float field_value(const BlockCode& code, std::uint32_t field) {
    const std::uint32_t sign = 1U << (code.bits - 1);
    if (code.is_float) {
        return field >= sign ? -e4m3_size(field - sign) : e4m3_size(field);
    }
    return static_cast<float>(field) - (field >= sign ? 2 * static_cast<float>(sign) : 0);
}

void deliver_values(const Packets& packets, const Target& target,
                    FunctionRef<float(std::size_t sender, std::size_t i)> decoded) {
    for_each_value(target.rows, [&](std::size_t row, std::size_t i) {
        float sum = 0;
        for (std::size_t sender = row; sender < (target.sums ? packets.count() : row + 1); ++sender) {
            sum += decoded(sender, i);
        }
        target.rows[row][i] = target.sums ? target.weight * sum : target.rows[row][i] + (target.weight * sum);
    });
}

class ReferenceChainOps final : public ChainOps {
public:
    void pack_blocks(ConstBatch values, const BlockCode& code, const Packets& packets) override {
        const std::size_t blocks = code.blocks(values.length);
        for (std::size_t row = 0; row < values.count; ++row) {
            packets.set_header(row, code.format(), code.payload_bytes(values.length));
            auto* words = packets.payload<std::uint32_t>(row, 4 * blocks);
            std::fill_n(words, words_of_fields(values.length, code.bits), 0);
            for (std::size_t block = 0; block < blocks; ++block) {
                const std::size_t first = block * code.block;
                const std::span own(values[row] + first, std::min<std::size_t>(code.block, values.length - first));
                const float scale = packets.payload<float>(row)[block] =
                    code.scale_of(formulas::magnitude_key(std::ranges::max(own, {}, formulas::magnitude_key)));
                for (std::size_t i = 0; i < own.size() && scale > 0; ++i) {
                    put_field(words, first + i, code.bits, nearest_field(code, own[i] / scale));
                }
            }
        }
    }

    void add_blocks(const Packets& packets, const BlockCode& code, const Target& target) override {
        deliver_values(packets, target, [&](std::size_t row, std::size_t i) {
            const auto* words = packets.payload<std::uint32_t>(row, 4 * code.blocks(packets.values));
            return packets.payload<float>(row)[i / code.block] * field_value(code, take_field(words, i, code.bits));
        });
    }

    void pack_bins(ConstBatch values, const BinCode& code, const Packets& packets) override {
        for (std::size_t row = 0; row < values.count; ++row) {
            const std::span all(values[row], values.length);
            const double mean = std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(all.size());
            const double squares = std::accumulate(
                all.begin(), all.end(), 0.0, [&](double sum, double value) { return sum + std::pow(value - mean, 2); });
            packets.set_header(row, Format::bins, code.payload_bytes(all.size()));
            auto* words = packets.payload<std::uint32_t>(row) + code.bins();
            std::fill_n(words, words_of_fields(all.size(), code.bits), 0);
            std::vector<std::pair<double, double>> sums_and_counts(code.bins());
            for (std::size_t i = 0; i < all.size(); ++i) {
                const std::uint32_t bin = code.bin_of(all[i], code.spread_of(mean, squares, all.size()));
                put_field(words, i, code.bits, bin);
                sums_and_counts[bin].first += all[i];
                ++sums_and_counts[bin].second;
            }
            std::ranges::transform(sums_and_counts, packets.payload<float>(row), [](const auto& bin) {
                return static_cast<float>(bin.second == 0 ? 0 : bin.first / bin.second);
            });
        }
    }

    void add_bins(const Packets& packets, const BinCode& code, const Target& target) override {
        deliver_values(packets, target, [&](std::size_t row, std::size_t i) {
            return packets.payload<float>(
                row)[take_field(packets.payload<std::uint32_t>(row) + code.bins(), i, code.bits)];
        });
    }

    void divide_by_senders(const Packets& packets, Rows<std::uint32_t> /*counts*/, Batch sums) override {
        std::vector<float> senders(sums.length);
        for (std::size_t row = 0; row < packets.count(); ++row) {
            std::for_each_n(packets.payload<std::uint32_t>(row), packets.header(row).payload_bytes / 8,
                            [&](std::uint32_t position) { ++senders[position]; });
        }
        for_each_value(sums, [&](std::size_t /*row*/, std::size_t i) { sums[0][i] /= std::max(senders[i], 1.0F); });
    }

    void reorder(ConstBatch from, const Reordering& order, Batch to, bool adds) override {
        for_each_value(to, [&](std::size_t row, std::size_t i) {
            const float value = from[row][order.source_of(static_cast<std::uint32_t>(i))];
            to[row][i] = adds ? to[row][i] + value : value;
        });
    }

    void pack_largest_in_tiles(ConstBatch values, std::size_t tile, std::size_t k, const Packets& packets) override {
        const std::size_t count = values.length / tile * k;
        std::vector<std::uint32_t> order(tile);
        for (std::size_t row = 0; row < values.count; ++row) {
            packets.set_header(row, Format::sparse, sparse_payload_bytes(count));
            for (std::size_t first = 0, entry = 0; first < values.length; first += tile) {
                std::iota(order.begin(), order.end(), static_cast<std::uint32_t>(first));
                std::ranges::sort(
                    order, {}, [&](std::uint32_t i) { return std::pair(-formulas::magnitude_key(values[row][i]), i); });
                std::ranges::sort(std::span(order).first(k));
                for (const std::uint32_t index : std::span(order).first(k)) {
                    packets.payload<std::uint32_t>(row)[entry] = index;
                    packets.payload<float>(row, 4 * count)[entry++] = values[row][index];
                }
            }
        }
    }

    void pack_chained(const Packets& chosen, const PositionCode& code, const Packets& coded,
                      const Packets& packets) override {
        for (std::size_t row = 0; row < packets.count(); ++row) {
            const std::size_t bytes = coded.header(row).payload_bytes;
            packets.set_header(row, Format::chained, code.bytes() + bytes);
            std::copy_n(coded.payload<std::byte>(row), bytes, packets.payload<std::byte>(row, code.bytes()));
            std::fill_n(packets.payload<std::uint32_t>(row), code.bytes() / 4, 0);
            for (std::size_t i = 0; i < code.count; ++i) {
                put_field(packets.payload<std::uint32_t>(row), i, code.bits,
                          code.field_of(chosen.payload<std::uint32_t>(row)[i]));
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
                    code.position_of(take_field(packets.payload<std::uint32_t>(row), i, code.bits), i);
            }
        }
    }
};

}  // namespace

std::unique_ptr<ChainOps> make_chain_ops() { return std::make_unique<ReferenceChainOps>(); }

}  // namespace gradwire::reference
