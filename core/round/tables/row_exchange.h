#pragma once

#include "core/round/meters/meters.h"
#include "core/round/ranks/courier.h"
#include "core/round/tables/ledger.h"
#include "core/round/tables/parameter.h"

namespace gradwire {

/// A round's gradients as the owners have them.
struct Merged {
    Indices rows;  ///< Without them, every row of the table.
    ConstBatch sums;
    ConstBatch counts;  ///< [rows, 1] touches, if the optimizer averages.
};

/// How the rows of one table and their gradients travel. A round is prepare(), perhaps pull(), and push().
class RowExchange {
public:
    virtual ~RowExchange() = default;

    /// After the route was planned.
    virtual void prepare(const Touches& touches, bool pulls) = 0;
    /// Gives each touch of this rank's workers its row. Returns how many rows all ranks have read from the table.
    virtual std::size_t pull(Parameter& table, Batch into) = 0;
    /// `gradients` has a row for each touch.
    virtual Merged push(ConstBatch gradients) = 0;

    /// What the values' type cost the rows that pull() has just given, and the sums that push() has: on this rank.
    virtual ErrorSquares pull_errors(ConstBatch /*pulled*/) { return {}; }
    virtual ErrorSquares push_errors(ConstBatch /*gradients*/) { return {}; }
};

struct ExchangeContext {
    const Cluster& cluster;
    const Route& route;
    const RowOptimizer& optimizer;
    std::uint32_t table_number;
    std::size_t rows;
    std::size_t length;
    std::size_t most_touches;
    Rows<std::uint64_t> overflows;
    Ledger& ledger;
    RunMemory& memory;
    Courier& courier;
};

/// All-to-all, or shared memory: only touched rows travel.
std::unique_ptr<RowExchange> make_sparse_exchange(const ExchangeContext& context);
/// Every worker holds the table, and sends a gradient for all of it.
std::unique_ptr<RowExchange> make_dense_exchange(const ExchangeContext& context);

}  // namespace gradwire
