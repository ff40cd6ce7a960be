#pragma once

#include "core/base/support/function_ref.h"
#include "core/base/support/tensor.h"
#include "core/runs/store/run_record.h"
#include "core/runs/store/sqlite.h"

namespace gradwire {

/// One run's tensors of one role. They are kept in chunks, so that none meets SQLite's limit on a value or has to be
/// in memory twice. Read them inside a Snapshot or a Transaction.
class TensorTable {
public:
    struct Stored {
        std::int64_t id;
        std::string name;
        Shape shape;
        std::size_t bytes;
        std::string digest;  ///< Empty in format 1.
    };
    using Take = FunctionRef<void(std::size_t offset, std::span<const std::byte>)>;

    static constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

    TensorTable(const Database& database, RunId run, std::string_view role)
        : database_(database), run_(run), role_(role) {}

    /// In the order written.
    [[nodiscard]] std::vector<Stored> list() const;
    /// Returns the digest of what it has read, or throws at the end if that is not what was written.
    std::string read(const Stored& tensor, Take take) const;
    /// Reads all tensors.
    [[nodiscard]] std::vector<std::string> digests() const;
    void write(const std::string& name, const Shape& shape, std::size_t bytes,
               FunctionRef<void(std::size_t offset, std::span<std::byte>)> give) const;
    void copy_to(const TensorTable& other) const;
    /// For tensors of format 1.
    void add_digests() const;
    void clear() const;

    [[noreturn]] void report_damage(const std::string& name) const;

private:
    [[nodiscard]] std::int64_t add(const std::string& name, const Shape& shape) const;
    void seal(const std::string& name, const std::string& digest) const;

    const Database& database_;
    RunId run_;
    std::string_view role_;
};

// run_copy.cpp
/// With its tensors, all that training stores under a run's id. Each table comes after those that it refers to.
inline constexpr std::array result_tables{"metric",       "checkpoint",    "kept_state", "client",
                                          "client_label", "client_update", "shard",      "description"};

void drop_results(const Database& database, RunId id);

/// Copies rows of one run to another, inside a transaction of `target`. Each connection reports its own file's faults.
struct RunCopy {
    const Database& source;
    RunId from;
    const Database& target;
    RunId to;

    /// Of a table whose first column is that id.
    void rows(const std::string& table) const;
    void tensors(std::string_view role) const;
};

}  // namespace gradwire
