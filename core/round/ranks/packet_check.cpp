#include "core/round/ranks/message.h"

#include <algorithm>
#include <cstring>

#include "core/backend/dithering_format.h"

namespace gradwire {
namespace {

using Payload = std::span<const std::byte>;

std::size_t word_at(Payload payload, std::size_t index) {
    std::uint32_t word = 0;
    std::memcpy(&word, &payload[4 * index], sizeof word);
    return word;
}

bool has_rising_indices(Payload payload, std::size_t values) {
    std::size_t next = 0;
    for (std::size_t entry = 0; entry < payload.size() / 8; ++entry) {
        if (word_at(payload, entry) < next) {
            return false;
        }
        next = word_at(payload, entry) + 1;
    }
    return next <= values;
}

bool is_elias_block(Payload block, std::size_t values, std::uint32_t levels) {
    constexpr std::size_t longest_entry_bits = 41;
    if (block.size() > 4 * ceil_div(values / 3 * longest_entry_bits, 32)) {
        return false;
    }
    for (std::size_t position = 0, next = 0; position < 8 * block.size();) {
        std::uint64_t window = 0;
        std::memcpy(&window, &block[position / 8], std::min(sizeof window, block.size() - (position / 8)));
        window >>= position % 8;
        if (window == 0) {
            return 8 * block.size() - position < 32;
        }
        const EliasEntry entry(window);
        const EliasCode canonical = EliasCode::of_entry(entry.gap, entry.negative, entry.level);
        position += entry.length;
        next += entry.gap;
        if (canonical.bits != window % (std::uint64_t{1} << entry.length) || next > values || entry.level > levels ||
            position > 8 * block.size()) {
            return false;
        }
    }
    return true;
}

bool has_sound_blocks(Payload payload, std::size_t values, const Dithering& dithering) {
    const std::size_t blocks = Dithering::blocks(values);
    if (payload.size() < 4 * (1 + blocks)) {
        return false;
    }
    const Payload words = payload.subspan(4 * (1 + blocks));
    std::size_t begin = 0;
    for (std::size_t block = 0; block < blocks; ++block) {
        const std::size_t end = word_at(payload, 1 + block);
        const std::size_t length = std::min(Dithering::block_values, values - (block * Dithering::block_values));
        if (end < begin || 4 * end > words.size() ||
            (end - begin != dithering.plane_words(length) &&
             (end - begin > dithering.plane_words(length) ||
              !is_elias_block(words.subspan(4 * begin, 4 * (end - begin)), length, dithering.levels)))) {
            return false;
        }
        begin = end;
    }
    return 4 * begin == words.size();
}

}  // namespace

bool fits(const PacketHeader& header, std::span<const std::byte> payload, const Packets& packets) {
    const PayloadRule& rule = packets.rule;
    const std::size_t room = packets.bytes.length - sizeof header;
    if (header.tensor != packets.tensor || header.values != packets.values || payload.size() > room ||
        (rule.fills_its_room && payload.size() != room)) {
        return false;
    }
    if (payload.size() < rule.inner_offset) {
        return false;
    }
    if (rule.format == Format::dithered) {
        return has_sound_blocks(payload.subspan(rule.inner_offset),
                                rule.inner_offset == 0 ? packets.values : rule.inner_values, {rule.levels});
    }
    return rule.format != Format::sparse || has_rising_indices(payload, packets.values);
}

}  // namespace gradwire
