#pragma once

#include "core/store/run_record.h"
#include "core/store/sqlite.h"
#include "core/support/function_ref.h"
#include "core/support/tensor.h"

namespace gradwire {

/// One run's tensors of one role. They are kept in chunks, so that none meets SQLite's limit on a value or has to be
/// in memory twice.
class TensorTable {
public:
    struct Stored {
        std::int64_t id;
        std::string name;
        Shape shape;
        std::size_t bytes;
    };

    static constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

    TensorTable(const Database& database, RunId run, std::string_view role)
        : database_(database), run_(run), role_(role) {}

    /// In the order written.
    [[nodiscard]] std::vector<Stored> list() const;
    void read(const Stored& tensor, FunctionRef<void(std::size_t offset, std::span<const std::byte>)> take) const;
    void write(const std::string& name, const Shape& shape, std::size_t bytes,
               FunctionRef<void(std::size_t offset, std::span<std::byte>)> give) const;
    void clear() const;

private:
    const Database& database_;
    RunId run_;
    std::string_view role_;
};

}  // namespace gradwire
