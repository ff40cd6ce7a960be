#pragma once

#include "core/models/embedding/lookup.h"
#include "core/round/tables/cluster.h"

namespace gradwire {

/// Which rows one worker sends to one owner.
struct Parcel {
    std::uint32_t sender;
    std::uint32_t owner;
    std::uint32_t records;
};

struct ShardLoad {
    std::uint64_t received = 0;
    std::uint64_t updated = 0;
};

/// How a round's touches come together. A worker's touches of one row form an entry, in the order in which it made
/// them; a row's entries merge in the order of the workers. Neither order depends on who owns the row.
///
/// Entries are numbered by row and then by worker.
class Route {
public:
    Route(const Cluster& cluster, std::size_t rows) : cluster_(cluster), table_rows_(rows) {}

    void plan(const Touches& touches);

    [[nodiscard]] std::size_t entries() const { return entry_rows.size(); }
    [[nodiscard]] std::size_t merged_rows() const { return entry_begins.size() - 1; }
    /// Per touch, its entry.
    [[nodiscard]] List entry_of_touches() const;

    List touch_order;   ///< The touches, entry after entry.
    List touch_begins;  ///< [entries + 1], into that.
    List entry_rows;
    List entry_begins{0};  ///< [merged rows + 1]

    /// By sender and then by owner, and none empty. Without all-to-all, there is one owner.
    std::vector<Parcel> parcels;
    List parcel_begins;  ///< As in RowPackets.
    List parcel_of;
    List place_of;

    std::vector<ShardLoad> loads;  ///< Per shard, in this round.

private:
    void find_entries(const Touches& touches);
    void address_entries();
    void fill_parcels();

    const Cluster& cluster_;
    std::size_t table_rows_;
    KeyOrder order_;
    List worker_of_touch_;
    List addresses_;  ///< Per entry: sender · owners + owner.
};

}  // namespace gradwire
