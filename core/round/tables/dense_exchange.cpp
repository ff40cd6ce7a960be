#include "core/round/tables/row_exchange.h"

namespace gradwire {
namespace {

/// A packet is the gradient of the whole table. For a sparse optimizer, which must know the touched rows, each row's
/// number of touches follows it.
class DenseExchange final : public RowExchange {
public:
    explicit DenseExchange(const ExchangeContext& context)
        : backend_(context.memory.backend()),
          ops_(backend_.embeddings()),
          route_(context.route),
          optimizer_(context.optimizer),
          workers_(context.cluster.workers),
          rows_(context.rows),
          length_(context.length),
          ledger_(context.ledger),
          sum_(context.memory.scratch(1, rows_ * (length_ + (optimizer_.is_sparse() ? 1 : 0)))),
          packet_(context.memory.packets(1, sum_.length * sizeof(float), 0, sum_.length)),
          payload_(packet_.floats(0, sum_.length)),
          lists_(context.memory, (7 * context.most_touches) + 1),
          sums_(context.memory.joined(context.most_touches, length_)),
          by_sender_(context.memory.joined(context.most_touches, length_)),
          counts_(context.memory.joined(context.most_touches, 1)) {}

    void prepare(const Touches& touches, bool /*pulls*/) override {
        List rows(route_.entries());
        std::vector<float> counts(route_.entries());
        for (std::size_t entry = 0; entry < route_.entries(); ++entry) {
            rows[route_.place_of[entry]] = route_.entry_rows[entry];
            counts[route_.place_of[entry]] =
                static_cast<float>(route_.touch_begins[entry + 1] - route_.touch_begins[entry]);
        }
        List merged(route_.merged_rows());
        for (std::size_t row = 0; row < merged.size(); ++row) {
            merged[row] = route_.entry_rows[route_.entry_begins[row]];
        }
        touched_ = lists_.add(touches.rows);
        touches_ = {route_.entries(), lists_.add(route_.touch_begins), lists_.add(route_.touch_order)};
        places_ = lists_.add(route_.place_of);
        sent_rows_ = lists_.add(rows);
        sent_counts_ = lists_.add(counts).reshaped(counts.size(), 1);
        merged_ = lists_.add(merged);
        lists_.send();
    }

    std::size_t pull(Parameter& table, Batch into) override {
        table.read(touched_, into);
        return touched_.length;
    }

    Merged push(ConstBatch gradients) override {
        const Batch sums = sums_.rows(0, touches_.count);
        ops_.sum_segments({gradients, touches_}, sums);
        ops_.scatter_rows(sums, places_, by_sender_);
        for (std::size_t worker = 0, parcel = 0; worker < workers_; ++worker) {
            backend_.vectors().fill(payload_, 0);
            if (parcel < route_.parcels.size() && route_.parcels[parcel].sender == worker) {
                write_parcel(parcel++);
            }
            backend_.codecs().write_headers(packet_, Format::float32, sum_.length * sizeof(float));
            backend_.vectors().add_rows(payload_, worker == 0 ? Target::sum(sum_) : Target::add(sum_, 1));
        }
        ledger_.go_around({.summable = workers_ * packet_.bytes.length}, {.reductions = 1});
        if (!optimizer_.is_sparse()) {
            return {{}, gradient_of(sum_)};
        }
        const Batch counts = counts_.rows(0, merged_.length);
        ops_.sum_segments({gradient_of(sum_), Segments::each_of(merged_)}, sums_.rows(0, merged_.length));
        ops_.sum_segments({counts_of(sum_), Segments::each_of(merged_)}, counts);
        return {merged_, sums_.rows(0, merged_.length), optimizer_.averages() ? counts : Batch{}};
    }

private:
    [[nodiscard]] Batch gradient_of(Batch payload) const { return payload.reshaped(rows_, length_); }
    [[nodiscard]] Batch counts_of(Batch payload) const {
        return payload.columns(rows_ * length_, rows_).reshaped(rows_, 1);
    }

    void write_parcel(std::size_t parcel) {
        const std::size_t first = route_.parcel_begins[parcel];
        const Indices rows = sent_rows_.columns(first, route_.parcels[parcel].records);
        ops_.scatter_rows(by_sender_.rows(first, rows.length), rows, gradient_of(payload_));
        if (optimizer_.is_sparse()) {
            ops_.scatter_rows(sent_counts_.rows(first, rows.length), rows, counts_of(payload_));
        }
    }

    Backend& backend_;
    EmbeddingOps& ops_;
    const Route& route_;
    const RowOptimizer& optimizer_;
    std::size_t workers_;
    std::size_t rows_;
    std::size_t length_;
    Ledger& ledger_;
    Batch sum_;
    Packets packet_;  ///< The workers write it in turn.
    Batch payload_;

    ListBuffer lists_;
    Indices touched_;
    Segments touches_;
    Indices places_;
    Indices sent_rows_;  ///< Sender after sender, like the counts.
    ConstBatch sent_counts_;
    Indices merged_;

    Batch sums_;  ///< Per entry, and later per merged row.
    Batch by_sender_;
    Batch counts_;
};

}  // namespace

std::unique_ptr<RowExchange> make_dense_exchange(const ExchangeContext& context) {
    return std::make_unique<DenseExchange>(context);
}

}  // namespace gradwire
