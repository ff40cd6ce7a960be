#include <atomic>

#include "core/backend/cpu/onednn.h"
#include "core/backend/cpu/operations.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/embedding_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

void add_count(std::uint64_t& total, std::uint32_t more) {
    if (more != 0) {
        std::atomic_ref(total).fetch_add(more);
    }
}

class CpuEmbeddingOps final : public EmbeddingOps {
public:
    explicit CpuEmbeddingOps(const ThreadTeam& team) : team_(team) {}

    void sum_segments(const Summands& summands, Batch sums) override {
        for_row_runs(team_, sums.count, sums.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t segment = begin; segment < end; ++segment) {
                sum_segment(summands, segment, 0, sums.length, sums[segment]);
            }
        });
    }

    void scatter_rows(ConstBatch from, Indices rows, Batch to) override {
        for_row_runs(team_, from.count, from.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t row = begin; row < end; ++row) {
                std::copy_n(from[row], from.length, to[rows.data[row]]);
            }
        });
    }

    void pack_rows(Indices ids, const Summands& values, const RowPackets& packets,
                   Rows<std::uint64_t> overflows) override {
        for (std::size_t packet = 0; packet < packets.count(); ++packet) {
            packets.write_header(packet);
        }
        for_row_runs(team_, packets.entries(), packets.layout.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t entry = begin; entry < end; ++entry) {
                prefetch_row(packets.field<std::byte>(std::min(entry + rows_ahead, end - 1), 0),
                             packets.layout.bytes());
                add_count(overflows[0][0], pack_record(packets, entry, ids, values));
            }
        });
    }

    void unpack_rows(const RowPackets& packets, const Segments& segments, const Unpacked& into) override {
        for_row_runs(team_, segments.count, packets.layout.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t segment = begin; segment < end; ++segment) {
                formulas::unpack_frame(packets, segments, segment, into);
                if (into.values) {
                    unpack_segment(packets, segments, segment, into.values[segment]);
                }
            }
        });
    }

    void step_rows(const RowStep& step) override {
        formulas::with_rule(step, [&]<RowRule Rule, class Stored>() HWY_ATTR { step_all<Rule, Stored>(step); });
    }

    void multiply_rows(RowProduct product, ConstBatch a, ConstBatch b, Batch out, bool adds) override {
        for_row_runs(team_, out.count, out.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t row = begin; row < end; ++row) {
                multiply_row(product, a[row], b[row], out.length, out[row], adds);
            }
        });
    }

    void dot_rows(ConstBatch queries, ConstBatch candidates, Batch scores) override {
        const std::size_t each = candidates.count / std::max<std::size_t>(queries.count, 1);
        for_row_runs(team_, queries.count, each * queries.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t query = begin; query < end; ++query) {
                for (std::size_t c = query * each; c < (query + 1) * each; ++c) {
                    scores.data[c] = dot_row(queries[query], candidates[c], queries.length);
                }
            }
        });
    }

    void dot_rows_backward(ConstBatch queries, ConstBatch candidates, ConstBatch slopes, Batch query_gradients,
                           Batch candidate_gradients) override {
        const std::size_t each = candidates.count / std::max<std::size_t>(queries.count, 1);
        for_row_runs(team_, queries.count, each * queries.length, [=](std::size_t begin, std::size_t end) HWY_ATTR {
            for (std::size_t query = begin; query < end; ++query) {
                float* sum = query_gradients[query];
                for (std::size_t c = query * each; c < (query + 1) * each; ++c) {
                    add_row(c == query * each ? nullptr : sum, slopes.data[c], candidates[c], queries.length, sum);
                    add_row(nullptr, slopes.data[c], queries[query], queries.length, candidate_gradients[c]);
                }
            }
        });
    }

    void multiply_typed(const TypedRows& typed, ConstBatch in, ConstBatch matrices, bool transposed,
                        Batch out) override {
        const std::size_t size = in.length * out.length;
        team_.deal(typed.runs(), [&](std::size_t run, std::size_t /*slot*/) HWY_ATTR {
            const std::size_t first = typed.begins.data[run];
            if (const std::size_t rows = typed.begins.data[run + 1] - first; rows != 0) {
                multiply(team_, {.m = rows,
                                 .n = out.length,
                                 .k = in.length,
                                 .a = in.row(first),
                                 .b = matrices.columns(run % typed.types * size, size),
                                 .c = out.row(first),
                                 .transpose_b = transposed});
            }
        });
    }

    void multiply_typed_backward(const TypedRows& typed, ConstBatch in, ConstBatch slopes, Batch gradients) override {
        const std::size_t size = in.length * slopes.length;
        team_.deal(typed.runs(), [&](std::size_t run, std::size_t /*slot*/) HWY_ATTR {
            const std::size_t first = typed.begins.data[run];
            const Batch gradient = gradients.row(run / typed.types).columns(run % typed.types * size, size);
            if (const std::size_t rows = typed.begins.data[run + 1] - first; rows != 0) {
                multiply(team_, {.m = in.length,
                                 .n = slopes.length,
                                 .k = rows,
                                 .a = in.row(first),
                                 .b = slopes.row(first),
                                 .c = gradient,
                                 .transpose_a = true});
            } else {
                std::fill_n(gradient.data, size, 0.0F);
            }
        });
    }

private:
    template <RowRule Rule, class Stored>
    void step_all(const RowStep& step) const {
        for_row_runs(team_, step.gradients.count, step.gradients.length,
                     [step](std::size_t begin, std::size_t end) HWY_ATTR {
                         formulas::Lost lost;
                         for (std::size_t index = begin; index < end; ++index) {
                             step_row<Rule, Stored>(step, index, lost);
                         }
                         add_count(step.lost[0][0], lost.underflows);
                         add_count(step.lost[0][1], lost.overflows);
                     });
    }

    const ThreadTeam& team_;
};

void add_embedding_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.embeddings = std::make_unique<CpuEmbeddingOps>(team);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_embedding_ops)
#endif
