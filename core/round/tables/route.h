#pragma once

#include "core/backend/run_memory.h"
#include "core/base/settings/settings.h"
#include "core/models/embedding/lookup.h"

namespace gradwire {

// cluster.cpp
enum class RowTransport : std::uint8_t { all_to_all, shared_memory, all_reduce };

/// Who owns which rows, and how rows travel: the [embedding] table, with "auto" decided.
struct Cluster {
    Cluster(const Settings& settings, const Backend& backend);

    std::size_t workers;
    RowTransport transport = RowTransport::shared_memory;
    bool by_range;
    ValueType values = ValueType::float32;

    [[nodiscard]] std::uint32_t shard_of(std::uint32_t row, std::size_t rows) const {
        return by_range ? static_cast<std::uint32_t>(row * workers / rows) : row % static_cast<std::uint32_t>(workers);
    }
    [[nodiscard]] std::size_t shard_rows(std::size_t shard, std::size_t rows) const;
};

/// Where a table and its state lie.
Site site_of(const Settings& settings, const std::string& table, const Backend& backend);

// route.cpp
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
struct Entries {
    List touch_order;      ///< The touches, entry after entry.
    List touch_begins{0};  ///< [entries + 1], into that.
    List entry_rows;
    List entry_begins{0};  ///< [merged rows + 1]
    List parcel_of;        ///< These two as in RowPackets.
    List place_of;

    [[nodiscard]] std::size_t entries() const { return entry_rows.size(); }
    [[nodiscard]] std::size_t merged_rows() const { return entry_begins.size() - 1; }
    /// Per touch from `first` on, its entry.
    [[nodiscard]] List entry_of_touches(std::size_t first) const;
};

/// All entries of a round, and the parcels in which they travel.
class Route : public Entries {
public:
    Route(const Cluster& cluster, std::size_t rows) : cluster_(cluster), table_rows_(rows) {}

    void plan(const Touches& touches);
    /// Those whose parcels have one of these workers at that end.
    [[nodiscard]] Entries part(std::uint32_t Parcel::* end, Group workers) const;

    /// By sender and then by owner, and none empty. Without all-to-all, there is one owner.
    std::vector<Parcel> parcels;
    List parcel_begins;            ///< As in RowPackets.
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
