#include "core/round/tables/route.h"

namespace gradwire {

void Route::plan(const Touches& touches) {
    find_entries(touches);
    address_entries();
    fill_parcels();
}

void Route::find_entries(const Touches& touches) {
    const std::size_t count = touches.rows.size();
    worker_of_touch_.resize(count);
    for (std::uint32_t worker = 0; worker < cluster_.workers; ++worker) {
        std::fill(worker_of_touch_.begin() + touches.worker_begins[worker],
                  worker_of_touch_.begin() + touches.worker_begins[worker + 1], worker);
    }
    order_.sort(touches.rows, table_rows_);
    order_.positions(touch_order);
    for (List* list : {&touch_begins, &entry_rows, &entry_begins, &addresses_}) {
        list->resize(count + 1);
    }
    std::uint32_t entries = 0;
    std::uint32_t rows = 0;
    // Every touch is written, and kept only if it begins something: a branch here could not be predicted.
    for (std::uint32_t rank = 0, last_row = ~0U, last_worker = 0; rank < count; ++rank) {
        const std::uint32_t row = order_.key(rank);
        const std::uint32_t worker = worker_of_touch_[touch_order[rank]];
        touch_begins[entries] = rank;
        entry_rows[entries] = row;
        addresses_[entries] = worker;
        entry_begins[rows] = entries;
        rows += row != last_row ? 1 : 0;
        entries += ((row ^ last_row) | (worker ^ last_worker)) != 0 ? 1 : 0;
        last_row = row;
        last_worker = worker;
    }
    touch_begins.resize(entries + 1);
    touch_begins.back() = position(count);
    entry_begins.resize(rows + 1);
    entry_begins.back() = entries;
    entry_rows.resize(entries);
    addresses_.resize(entries);
}

void Route::address_entries() {
    const bool has_owners = cluster_.transport == RowTransport::all_to_all;
    loads.assign(cluster_.workers, {});
    for (std::size_t row = 0; row < merged_rows(); ++row) {
        const std::uint32_t shard = cluster_.shard_of(entry_rows[entry_begins[row]], table_rows_);
        loads[shard].received += entry_begins[row + 1] - entry_begins[row];
        ++loads[shard].updated;
        for (std::size_t entry = entry_begins[row]; has_owners && entry < entry_begins[row + 1]; ++entry) {
            addresses_[entry] = (addresses_[entry] * position(cluster_.workers)) + shard;
        }
    }
}

void Route::fill_parcels() {
    const std::uint32_t owners = cluster_.transport == RowTransport::all_to_all ? position(cluster_.workers) : 1;
    order_.sort(addresses_, cluster_.workers * owners);
    parcels.clear();
    parcel_begins.clear();
    parcel_of.resize(entries());
    place_of.resize(entries());
    for (std::uint32_t place = 0; place < entries();) {
        const std::uint32_t address = order_.key(place);
        const std::uint32_t parcel = position(parcels.size());
        parcel_begins.push_back(place);
        for (; place < entries() && order_.key(place) == address; ++place) {
            parcel_of[order_.at(place)] = parcel;
            place_of[order_.at(place)] = place;
        }
        parcels.push_back({address / owners, address % owners, place - parcel_begins.back()});
    }
    parcel_begins.push_back(position(entries()));
}

Entries Route::part(std::uint32_t Parcel::* end, Group workers) const {
    Entries kept;
    for (std::size_t row = 0; row < merged_rows(); ++row) {
        for (std::size_t entry = entry_begins[row]; entry < entry_begins[row + 1]; ++entry) {
            if (const std::size_t worker = parcels[parcel_of[entry]].*end;
                worker >= workers.first && worker < workers.first + workers.count) {
                kept.touch_order.insert(kept.touch_order.end(), touch_order.begin() + touch_begins[entry],
                                        touch_order.begin() + touch_begins[entry + 1]);
                kept.touch_begins.push_back(position(kept.touch_order.size()));
                kept.entry_rows.push_back(entry_rows[entry]);
                kept.parcel_of.push_back(parcel_of[entry]);
                kept.place_of.push_back(place_of[entry]);
            }
        }
        if (kept.entries() != kept.entry_begins.back()) {
            kept.entry_begins.push_back(position(kept.entries()));
        }
    }
    return kept;
}

List Entries::entry_of_touches(std::size_t first) const {
    List entry_of(touch_order.size());
    for (std::uint32_t entry = 0; entry < entries(); ++entry) {
        for (std::size_t rank = touch_begins[entry]; rank < touch_begins[entry + 1]; ++rank) {
            entry_of[touch_order[rank] - first] = entry;
        }
    }
    return entry_of;
}

}  // namespace gradwire
