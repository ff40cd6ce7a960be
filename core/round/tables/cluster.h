#pragma once

#include "core/backend/run_memory.h"
#include "core/base/settings/settings.h"

namespace gradwire {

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

}  // namespace gradwire
