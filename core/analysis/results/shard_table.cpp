#include "core/analysis/results/shard_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace gradwire {

TextTable shard_table(const std::vector<ShardReport>& shards) {
    TextTable table{{{"table"},
                     {"shards", true},
                     {"rows each", true},
                     {"gradients received", true},
                     {"rows updated", true},
                     {"busiest", true}}};
    for (auto first = shards.begin(), end = first; first != shards.end(); first = end) {
        end = std::find_if(first, shards.end(), [&](const ShardReport& shard) { return shard.table != first->table; });
        const std::ranges::subrange own(first, end);
        const auto span_of = [&](std::size_t ShardReport::* count) {
            const auto [low, high] = std::ranges::minmax(own, {}, count);
            return low.*count == high.*count ? std::to_string(low.*count)
                                             : fmt::format("{} to {}", low.*count, high.*count);
        };
        table.rows.push_back({first->table, std::to_string(own.size()), span_of(&ShardReport::rows),
                              span_of(&ShardReport::received), span_of(&ShardReport::updated),
                              std::to_string(std::ranges::max(own, {}, &ShardReport::received).shard)});
    }
    table.notes.emplace_back("The store's view `shards` has every shard.");
    return table;
}

}  // namespace gradwire
