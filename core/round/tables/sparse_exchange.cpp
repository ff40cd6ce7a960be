#include "core/round/tables/row_exchange.h"

namespace gradwire {
namespace {

/// Three kinds of packet take turns in one buffer: requests of ids, replies of rows, and pushes of gradients. Every
/// rank knows the whole route, and so where each packet lies, but it writes and reads only those of its own workers.
class SparseExchange final : public RowExchange {
public:
    explicit SparseExchange(const ExchangeContext& context)
        : backend_(context.memory.backend()),
          ops_(backend_.embeddings()),
          route_(context.route),
          ledger_(context.ledger),
          courier_(context.courier),
          workers_(context.cluster.workers),
          overflows_(context.overflows),
          reply_{.type = context.cluster.values, .length = position(context.length)},
          push_{true, context.optimizer.averages(), reply_.type, reply_.length},
          exact_layout_{.length = reply_.length},
          lists_(context.memory, ((courier_.is_real() ? 11 : 8) * context.most_touches) + 3) {
        RunMemory& memory = context.memory;
        const std::size_t entries = std::min(context.most_touches, workers_ * context.rows);
        const std::size_t parcels = std::min(entries, workers_ * workers_);
        buffer_.data = memory
                           .scratch<std::byte>(1, (parcels * sizeof(PacketHeader)) +
                                                      (entries * std::max(push_.bytes(), exact_layout_.bytes())))
                           .data;
        buffer_.table = context.table_number;
        ids_ = memory.scratch<std::uint32_t>(1, entries);
        rows_ = memory.joined(entries, context.length);
        counts_ = push_.has_count ? memory.joined(entries, 1) : Batch{};
        if (reply_.type != ValueType::float32) {
            exact_ = memory.joined(context.most_touches, context.length);
            squares_ = memory.scratch<double>(2, 1);
        }
    }

    void prepare(const Touches& touches, bool pulls) override {
        const Group own = courier_.own(workers_);
        first_touch_ = touches.worker_begins[own.first];
        if (courier_.is_real()) {
            own_sent_ = route_.part(&Parcel::sender, own);
            own_owned_ = route_.part(&Parcel::owner, own);
        }
        const Entries& all = route_;
        const Entries& sent = courier_.is_real() ? own_sent_ : all;
        const Entries& owned = courier_.is_real() ? own_owned_ : all;
        buffer_.begins = lists_.add(route_.parcel_begins);
        senders_ = end_of(sent);
        owners_ = courier_.is_real() ? end_of(owned) : senders_;
        spreads_ = Segments::each_of(lists_.add(pulls ? sent.entry_of_touches(first_touch_) : List{}));
        touches_ = {sent.entries(), lists_.add(sent.touch_begins), lists_.add(sent.touch_order)};
        merges_ = {owned.merged_rows(), lists_.add(owned.entry_begins)};
        lists_.send();
    }

    std::size_t pull(Parameter& table, Batch into) override {
        const Segments each_entry{owners_.rows.length};
        const Rows<std::uint32_t> asked = ids_.columns(0, each_entry.count);
        ops_.unpack_rows(send({.has_id = true}, {{}, {touches_.count}}, Ledger::Way::to_owner), each_entry,
                         {.ids = asked});
        table.read(asked, rows_);
        ops_.unpack_rows(send(reply_, {rows_, each_entry}, Ledger::Way::from_owner), spreads_,
                         {.values = into.rows(first_touch_, spreads_.count)});
        return route_.entries();
    }

    Merged push(ConstBatch gradients) override {
        const Unpacked merged{ids_.columns(0, merges_.count), counts_.rows(0, merges_.count),
                              rows_.rows(0, merges_.count)};
        ops_.unpack_rows(send(push_, {gradients, touches_}, Ledger::Way::to_owner), merges_, merged);
        return {merged.ids, merged.values, merged.counts};
    }

    ErrorSquares pull_errors(ConstBatch pulled) override {
        return errors_of(pulled.rows(first_touch_, spreads_.count), {rows_, {owners_.rows.length}},
                         Ledger::Way::from_owner, spreads_);
    }
    ErrorSquares push_errors(ConstBatch gradients) override {
        return errors_of(rows_.rows(0, merges_.count), {gradients, touches_}, Ledger::Way::to_owner, merges_);
    }

private:
    /// The entries of this rank's senders, or of its owners.
    struct End {
        Indices rows;
        RowPackets packets;
    };

    End end_of(const Entries& entries) {
        End end{lists_.add(entries.entry_rows), buffer_};
        end.packets.packet_of = lists_.add(entries.parcel_of);
        end.packets.place_of = lists_.add(entries.place_of);
        return end;
    }

    /// Returns the packets as their receivers read them.
    const RowPackets& send(const RecordLayout& layout, const Summands& values, Ledger::Way way,
                           bool is_counted = true) {
        const bool to_owner = way == Ledger::Way::to_owner;
        senders_.packets.layout = owners_.packets.layout = layout;
        const End& source = to_owner ? senders_ : owners_;
        ops_.pack_rows(source.rows, values, source.packets, overflows_);
        const auto blocks = [&](std::size_t from, std::size_t to, FunctionRef<void(Rows<std::byte>)> carry) {
            std::byte* packet = buffer_.data;
            for (const auto& [sender, owner, records] : route_.parcels) {
                const std::size_t bytes = sizeof(PacketHeader) + (records * layout.bytes());
                if (courier_.rank_of(to_owner ? sender : owner) == from &&
                    courier_.rank_of(to_owner ? owner : sender) == to) {
                    carry({packet, 1, bytes, bytes});
                }
                packet += bytes;
            }
        };
        courier_.all_to_all(blocks, is_counted);
        if (is_counted) {
            ledger_.exchange(route_.parcels, layout, way);
        }
        return (to_owner ? owners_ : senders_).packets;
    }

    /// Sends the values again, as float32 and off the books.
    ErrorSquares errors_of(ConstBatch decoded, const Summands& values, Ledger::Way way, const Segments& segments) {
        if (reply_.type == ValueType::float32) {
            return {};
        }
        const Batch exact = exact_.rows(0, segments.count);
        ops_.unpack_rows(send(exact_layout_, values, way, false), segments, {.values = exact});
        compare(backend_.vectors(), decoded.flat(), exact.flat(), squares_);
        return read_squares(backend_, squares_);
    }

    Backend& backend_;
    EmbeddingOps& ops_;
    const Route& route_;
    Ledger& ledger_;
    Courier& courier_;
    std::size_t workers_;
    Rows<std::uint64_t> overflows_;
    RecordLayout reply_;
    RecordLayout push_;
    RecordLayout exact_layout_;

    ListBuffer lists_;
    RowPackets buffer_;  ///< What both ends share.
    Entries own_sent_;
    Entries own_owned_;
    End senders_;
    End owners_;
    std::size_t first_touch_ = 0;
    Segments touches_;  ///< Per entry that is sent.
    Segments spreads_;  ///< Per touch, its entry.
    Segments merges_;   ///< Per merged row, its entries.

    // What the owners have: per entry during a pull, and per merged row after a push.
    Rows<std::uint32_t> ids_;
    Batch rows_;
    Batch counts_;

    Batch exact_;
    Rows<double> squares_;
};

}  // namespace

std::unique_ptr<RowExchange> make_sparse_exchange(const ExchangeContext& context) {
    return std::make_unique<SparseExchange>(context);
}

}  // namespace gradwire
