#include <fmt/core.h>

#include <cmath>

#include "core/backend/checks/probe.h"

namespace gradwire::checks {
namespace {

using Numbers = std::vector<std::uint32_t>;

/// `count` distinct numbers below `bound`.
Indices distinct_rows(Probe& probe, std::size_t count, std::size_t bound) {
    Numbers rows(count);
    const Permutation order(bound, 3);
    for (std::size_t i = 0; i < count; ++i) {
        rows[i] = order[i];
    }
    return probe.holding(1, rows);
}

/// Segments of `fewest` to `fewest + 3` members below `bound`.
Segments uneven_segments(Probe& probe, std::size_t count, std::size_t bound, std::size_t fewest) {
    Numbers begins{0};
    Numbers members;
    for (std::size_t segment = 0; segment < count; ++segment) {
        for (std::size_t j = 0; j < fewest + (segment * 7 % 4); ++j) {
            members.push_back(static_cast<std::uint32_t>(RandomStream{.seed = 5}.bits(members.size()) % bound));
        }
        begins.push_back(static_cast<std::uint32_t>(members.size()));
    }
    return {count, probe.holding(1, begins), probe.holding(1, members)};
}

/// Without gaps between the rows.
Batch joined_floats(Probe& probe, std::size_t count, std::size_t length) {
    return {probe.floats(1, count * length).data, count, length, length};
}

void row_sums(Probe& probe, std::size_t rows, std::size_t length) {
    EmbeddingOps& ops = probe.backend().embeddings();
    const Batch table = probe.floats(rows + 5, length);
    const Segments segments = uneven_segments(probe, rows + 1, table.count, 0);
    const Indices chosen = distinct_rows(probe, rows, table.count);
    ops.sum_segments({table, segments}, probe.floats(rows + 1, length));
    const Summands weighted{table, segments, probe.floats(1, segments.members.length), probe.floats(1, length)};
    ops.sum_segments(weighted, probe.floats(rows + 1, length));
    const Batch gathered = probe.floats(rows + 1, length).rows(0, rows);
    ops.sum_segments({table, Segments::each_of(chosen)}, gathered);
    ops.scatter_rows(gathered, chosen, probe.floats(table.count, length));
}

void row_packets(Probe& probe, std::size_t entries, const RecordLayout& layout) {
    // Some rows are all 0, and some overflow float16.
    const Batch values = probe.floats(entries + 3, layout.length, [&](float value, std::size_t index) {
        const std::size_t row = index / layout.length;
        return row % 3 == 0 ? 0 : value * (row % 5 == 1 ? 1e5F : 1.0F);
    });
    const std::size_t count = std::min<std::size_t>(entries, 3);
    Numbers begins(count + 1);
    Numbers packet_of(entries);
    Numbers place_of(entries);
    for (std::size_t packet = 0; packet < count; ++packet) {
        begins[packet + 1] = begins[packet];
        for (std::size_t entry = packet; entry < entries; entry += count) {
            packet_of[entry] = static_cast<std::uint32_t>(packet);
            place_of[entry] = begins[packet + 1]++;
        }
    }
    const auto words =
        probe.filled<std::uint32_t>(1, ((count * sizeof(PacketHeader)) + (entries * layout.bytes())) / 4, 9);
    const RowPackets packets{reinterpret_cast<std::byte*>(words.data),
                             layout,
                             2,
                             probe.holding(1, begins),
                             probe.holding(1, packet_of),
                             probe.holding(1, place_of)};
    const Summands sums{values, uneven_segments(probe, entries, values.count, 1)};
    const Indices ids = distinct_rows(probe, entries, 1'000'000);
    probe.backend().embeddings().pack_rows(ids, sums, packets, probe.filled<std::uint64_t>(1, 1, 4));

    const Segments merged = uneven_segments(probe, entries, entries, 1);
    probe.backend().embeddings().unpack_rows(
        packets, merged,
        {layout.has_id ? probe.filled<std::uint32_t>(1, entries, 0) : Rows<std::uint32_t>{},
         layout.has_count ? joined_floats(probe, entries, 1) : Batch{},
         layout.length != 0 ? joined_floats(probe, entries, layout.length) : Batch{}});
}

Rows<std::byte> zero_state(Probe& probe, std::size_t rows, std::size_t length, bool is_half) {
    const std::size_t bytes = length * (is_half ? 2 : 4);
    return {reinterpret_cast<std::byte*>(probe.filled<std::uint32_t>(1, ceil_div(rows * bytes, 4), 0).data), rows,
            bytes, bytes};
}

void row_steps(Probe& probe, std::size_t rows, std::size_t length, RowRule rule, bool is_half) {
    const std::size_t all = rows + 4;
    RowStep step{rule, 0.1F, 1.5F, 1e-6F, 1e-5F, 0.9, 0.999, is_half};
    step.table = probe.floats(all, length);
    step.mean = rule == RowRule::adam ? zero_state(probe, all, length, is_half) : Rows<std::byte>{};
    step.square = rule != RowRule::sgd ? zero_state(probe, all, length, is_half) : Rows<std::byte>{};
    step.lost = probe.filled<std::uint64_t>(1, 2, 1);
    // From what underflows float16 to what overflows it.
    const Batch gradients = probe.floats(all, length, [](float value, std::size_t index) {
        return value * std::pow(10.0F, static_cast<float>(index % 11) - 6);
    });
    step.gradients = gradients;
    probe.backend().embeddings().step_rows(step);

    step.scales_small_squares = true;
    probe.backend().embeddings().step_rows(step);

    step.gradients = gradients.rows(0, rows);
    step.rows = distinct_rows(probe, rows, all);
    step.counts =
        probe.floats(all, 1, [](float /*value*/, std::size_t index) { return static_cast<float>(1 + (index % 3)); });
    if (rule == RowRule::adam) {
        step.steps = probe.floats(
            all, 1, [](float /*value*/, std::size_t index) { return static_cast<float>(index * index % 5000); });
    }
    probe.backend().embeddings().step_rows(step);
}

void row_products(Probe& probe, std::size_t rows, std::size_t length) {
    const Batch a = joined_floats(probe, rows, 2 * length);
    const Batch b = joined_floats(probe, rows, 2 * length);
    for (const RowProduct product : {RowProduct::real, RowProduct::complex, RowProduct::conjugate_first}) {
        for (const bool adds : {false, true}) {
            probe.backend().embeddings().multiply_rows(product, a, b, joined_floats(probe, rows, 2 * length), adds);
        }
    }
}

void row_dots(Probe& probe, std::size_t rows, std::size_t length) {
    const Batch queries = joined_floats(probe, rows, length);
    const Batch candidates = joined_floats(probe, 3 * rows, length);
    probe.backend().embeddings().dot_rows(queries, candidates, probe.floats(1, 3 * rows));
    const Batch slopes = probe.floats(1, 3 * rows);
    const Batch query_gradients = joined_floats(probe, rows, length);
    probe.backend().embeddings().dot_rows_backward(queries, candidates, slopes, query_gradients,
                                                   joined_floats(probe, 3 * rows, length));
}

void typed_products(Probe& probe, std::size_t rows, std::size_t length) {
    constexpr std::size_t width = 5;
    const auto part = [rows](std::size_t sevenths) { return static_cast<std::uint32_t>(rows * sevenths / 7); };
    const TypedRows typed{probe.holding<std::uint32_t>(1, {0, 0, part(1), part(3), part(3), part(7), part(7)}), 3};
    const Batch in = joined_floats(probe, rows, length);
    const Batch slopes = joined_floats(probe, rows, width);
    const Batch matrices = probe.floats(1, 3 * length * width);
    EmbeddingOps& ops = probe.backend().embeddings();
    ops.multiply_typed(typed, in, matrices, false, joined_floats(probe, rows, width));
    ops.multiply_typed(typed, slopes, matrices, true, joined_floats(probe, rows, length));
    ops.multiply_typed_backward(typed, in, slopes, probe.floats(2, matrices.length));
}

}  // namespace

void add_embedding_checks(std::vector<Check>& checks) {
    // Around a vector and a warp; a row longer than the CPU's buffer; and several runs of rows.
    for (const auto& shape :
         std::vector<std::pair<std::size_t, std::uint32_t>>{{0, 4}, {1, 1}, {9, 33}, {5, 517}, {1201, 19}}) {
        const std::size_t rows = shape.first;
        const std::uint32_t length = shape.second;
        const std::string size = fmt::format("{} rows of {}", rows, length);
        checks.push_back({"sum_segments, scatter_rows", size, 0, [=](Probe& p) { row_sums(p, rows, length); }});
        checks.push_back({"pack_rows, unpack_rows", size, 0, [=](Probe& p) {
                              row_packets(p, rows, {.has_id = true});
                              for (const ValueType type : {ValueType::float32, ValueType::float16, ValueType::int8}) {
                                  row_packets(p, rows, {false, false, type, length});
                                  row_packets(p, rows, {true, true, type, length});
                              }
                          }});
        checks.push_back({"step_rows", size, 0, [=](Probe& p) {
                              row_steps(p, rows, length, RowRule::sgd, false);
                              for (const bool is_half : {false, true}) {
                                  row_steps(p, rows, length, RowRule::adagrad, is_half);
                                  row_steps(p, rows, length, RowRule::adam, is_half);
                              }
                          }});
        checks.push_back({"multiply_rows", size, 0, [=](Probe& p) { row_products(p, rows, length); }});
        checks.push_back({"dot_rows", size, 2e-5, [=](Probe& p) { row_dots(p, rows, length); }});
        checks.push_back({"multiply_typed", size, 5e-5, [=](Probe& p) { typed_products(p, rows, length); }});
    }
}

}  // namespace gradwire::checks
