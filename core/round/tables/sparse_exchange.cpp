#include "core/round/tables/row_exchange.h"

namespace gradwire {
namespace {

/// Three kinds of packet take turns in one buffer: requests of ids, replies of rows, and pushes of gradients.
class SparseExchange final : public RowExchange {
public:
    explicit SparseExchange(const ExchangeContext& context)
        : backend_(context.memory.backend()),
          ops_(backend_.embeddings()),
          route_(context.route),
          ledger_(context.ledger),
          overflows_(context.overflows),
          reply_{.type = context.cluster.values, .length = position(context.length)},
          push_{true, context.optimizer.averages(), reply_.type, reply_.length},
          lists_(context.memory, (8 * context.most_touches) + 3) {
        RunMemory& memory = context.memory;
        const std::size_t workers = context.cluster.workers;
        const std::size_t entries = std::min(context.most_touches, workers * context.rows);
        const std::size_t parcels = std::min(entries, workers * workers);
        packets_.data = memory.scratch<std::byte>(1, (parcels * sizeof(PacketHeader)) + (entries * push_.bytes())).data;
        packets_.table = context.table_number;
        ids_ = memory.scratch<std::uint32_t>(1, entries);
        rows_ = memory.joined(entries, context.length);
        counts_ = push_.has_count ? memory.joined(entries, 1) : Batch{};
        if (is_lossy()) {
            exact_ = memory.joined(context.most_touches, context.length);
            exact_entries_ = memory.joined(entries, context.length);
            squares_ = memory.scratch<double>(2, 1);
        }
    }

    void prepare(const Touches& /*touches*/, bool pulls) override {
        spreads_ = Segments::each_of(lists_.add(pulls ? route_.entry_of_touches() : List{}));
        entry_rows_ = lists_.add(route_.entry_rows);
        touches_ = {route_.entries(), lists_.add(route_.touch_begins), lists_.add(route_.touch_order)};
        merges_ = {route_.merged_rows(), lists_.add(route_.entry_begins)};
        packets_.begins = lists_.add(route_.parcel_begins);
        packets_.packet_of = lists_.add(route_.parcel_of);
        packets_.place_of = lists_.add(route_.place_of);
        lists_.send();
    }

    std::size_t pull(Parameter& table, Batch into) override {
        const Segments each_entry{route_.entries()};
        const Rows<std::uint32_t> asked = ids_.columns(0, route_.entries());
        ops_.unpack_rows(send({.has_id = true}, {{}, each_entry}, Ledger::Way::to_owner), each_entry, {.ids = asked});
        table.read(asked, rows_);
        ops_.unpack_rows(send(reply_, {rows_, each_entry}, Ledger::Way::from_owner), spreads_,
                         {.values = into.rows(0, spreads_.count)});
        return route_.entries();
    }

    Merged push(ConstBatch gradients) override {
        const Unpacked merged{ids_.columns(0, merges_.count), counts_.rows(0, merges_.count),
                              rows_.rows(0, merges_.count)};
        ops_.unpack_rows(send(push_, {gradients, touches_}, Ledger::Way::to_owner), merges_, merged);
        return {merged.ids, merged.values, merged.counts};
    }

    Deviation pull_deviation(ConstBatch pulled) override {
        if (!is_lossy()) {
            return {};
        }
        const Batch exact = exact_.rows(0, spreads_.count);
        ops_.sum_segments({rows_, spreads_}, exact);
        return deviation(pulled.rows(0, exact.count), exact);
    }

    Deviation push_deviation(ConstBatch gradients) override {
        if (!is_lossy()) {
            return {};
        }
        const Batch exact = exact_.rows(0, merges_.count);
        ops_.sum_segments({gradients, touches_}, exact_entries_.rows(0, touches_.count));
        ops_.sum_segments({exact_entries_, merges_}, exact);
        return deviation(rows_.rows(0, exact.count), exact);
    }

private:
    [[nodiscard]] bool is_lossy() const { return reply_.type != ValueType::float32; }

    const RowPackets& send(const RecordLayout& layout, const Summands& values, Ledger::Way way) {
        packets_.layout = layout;
        ops_.pack_rows(entry_rows_, values, packets_, overflows_);
        ledger_.exchange(route_.parcels, layout, way);
        return packets_;
    }

    /// Overwrites `exact`.
    Deviation deviation(ConstBatch decoded, Batch exact) {
        backend_.vectors().sum_squares(exact.flat(), squares_.row(1));
        backend_.vectors().combine(1, decoded.flat(), -1, exact.flat(), exact.flat());
        backend_.vectors().sum_squares(exact.flat(), squares_.row(0));
        const std::vector<double> squares = backend_.download(squares_);
        return {squares[0], squares[1]};
    }

    Backend& backend_;
    EmbeddingOps& ops_;
    const Route& route_;
    Ledger& ledger_;
    Rows<std::uint64_t> overflows_;
    RecordLayout reply_;
    RecordLayout push_;

    ListBuffer lists_;
    Indices entry_rows_;
    Segments touches_;  ///< Per entry.
    Segments spreads_;  ///< Per touch, its entry.
    Segments merges_;   ///< Per merged row, its entries.
    RowPackets packets_;

    // What the owners have: per entry during a pull, and per merged row after a push.
    Rows<std::uint32_t> ids_;
    Batch rows_;
    Batch counts_;

    Batch exact_;
    Batch exact_entries_;
    Rows<double> squares_;
};

}  // namespace

std::unique_ptr<RowExchange> make_sparse_exchange(const ExchangeContext& context) {
    return std::make_unique<SparseExchange>(context);
}

}  // namespace gradwire
