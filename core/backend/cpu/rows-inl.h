// Kernels on single rows of a table. See simd-inl.h for the toggle.

#include "core/backend/backend.h"
#include "core/backend/cpu/simd-inl.h"
#include "core/backend/row_formulas.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {

/// Rows lie where no hardware prefetcher can guess. This many on the way keep the memory busy.
constexpr std::size_t rows_ahead = 6;

/// Of a longer row, the hardware finds the rest.
HWY_INLINE void prefetch_row(const void* row, std::size_t bytes) {
    for (std::size_t line = 0; line < std::min<std::size_t>(bytes, 512); line += Backend::alignment) {
        __builtin_prefetch(static_cast<const std::byte*>(row) + line);
    }
}

/// Calls work(begin, end) for runs of rows that are worth a thread's while.
template <class Work>
HWY_INLINE void for_row_runs(const ThreadTeam& team, std::size_t rows, std::size_t length, const Work& work) {
    const std::size_t run = std::max<std::size_t>(4 * ThreadTeam::tile / std::max<std::size_t>(length, 16), 1);
    team.deal(ceil_div(rows, run), [&](std::size_t index, std::size_t /*slot*/) HWY_ATTR {
        const Work local = work;  // As in for_batch().
        local(index * run, std::min(rows, (index + 1) * run));
    });
}

/// out = start + weight·row, where a null start is 0.
HWY_INLINE void add_row(const float* start, float weight, const float* row, std::size_t length, float* out) {
    if (start == nullptr) {
        for_lanes(0, length, [=](auto d, std::size_t i) HWY_ATTR {
            hn::StoreU(hn::Add(hn::Zero(d), hn::Mul(hn::Set(d, weight), hn::LoadU(d, row + i))), d, out + i);
        });
        return;
    }
    for_lanes(0, length, [=](auto d, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::Add(hn::LoadU(d, start + i), hn::Mul(hn::Set(d, weight), hn::LoadU(d, row + i))), d, out + i);
    });
}

/// The values `first` … `first + length − 1` of a segment's sum.
HWY_INLINE void sum_segment(const Summands& summands, std::size_t segment, std::size_t first, std::size_t length,
                            float* out) {
    const Segments& segments = summands.segments;
    const std::size_t last_member = segments.begin(segments.count) - 1;
    const float* start = summands.bias ? summands.bias.data + first : nullptr;
    for (std::size_t j = segments.begin(segment), end = segments.end(segment); j < end; ++j) {
        prefetch_row(summands.rows[segments.member(std::min(j + rows_ahead, last_member))] + first,
                     length * sizeof(float));
        add_row(start, summands.weights ? summands.weights.data[j] : 1.0F, summands.rows[segments.member(j)] + first,
                length, out);
        start = out;
    }
    if (start == nullptr) {
        std::fill_n(out, length, 0.0F);
    } else if (start != out) {
        std::copy_n(start, length, out);
    }
}

/// Calls use(first, values, count) for the parts of a segment's sum.
template <class Use>
HWY_INLINE void for_summed_parts(const Summands& summands, std::size_t segment, std::size_t length, const Use& use) {
    std::array<float, 512> part;
    for (std::size_t first = 0; first < length; first += part.size()) {
        const std::size_t count = std::min(part.size(), length - first);
        sum_segment(summands, segment, first, count, part.data());
        use(first, part.data(), count);
    }
}

/// Returns how many values overflowed.
HWY_INLINE std::uint32_t pack_record(const RowPackets& packets, std::size_t entry, Indices ids,
                                     const Summands& values) {
    const RecordLayout& layout = packets.layout;
    std::uint32_t overflows = 0;
    std::int32_t largest = 0;
    if (layout.type == ValueType::float16) {
        auto* HWY_RESTRICT out = packets.field<std::uint16_t>(entry, layout.values_offset());
        for_summed_parts(values, entry, layout.length,
                         [&](std::size_t first, const float* sums, std::size_t count) HWY_ATTR {
                             std::uint32_t found = 0;
                             for (std::size_t i = 0; i < count; ++i) {
                                 const std::uint16_t half = out[first + i] = formulas::to_float16(sums[i]);
                                 found += formulas::overflowed(sums[i], formulas::from_float16(half)) ? 1 : 0;
                             }
                             overflows += found;
                         });
    } else if (layout.type == ValueType::int8) {
        for_summed_parts(values, entry, layout.length,
                         [&](std::size_t /*first*/, const float* sums, std::size_t count) HWY_ATTR {
                             for (std::size_t i = 0; i < count; ++i) {
                                 largest = std::max(largest, formulas::magnitude_key(sums[i]));
                             }
                         });
        auto* out = packets.field<std::int8_t>(entry, layout.values_offset());
        for_summed_parts(values, entry, layout.length,
                         [out, scale = formulas::int8_scale(largest)](std::size_t first, const float* sums,
                                                                      std::size_t count) HWY_ATTR {
                             std::transform(sums, sums + count, out + first,
                                            [scale](float sum) HWY_ATTR { return formulas::to_int8(sum, scale); });
                         });
    } else if (layout.length != 0) {
        sum_segment(values, entry, 0, layout.length, packets.field<float>(entry, layout.values_offset()));
    }
    formulas::write_record_frame(packets, entry, ids, values.segments, formulas::int8_scale(largest));
    return overflows;
}

HWY_INLINE void unpack_segment(const RowPackets& packets, const Segments& segments, std::size_t segment,
                               float* HWY_RESTRICT out) {
    const RecordLayout& layout = packets.layout;
    const std::size_t length = layout.length;
    const std::size_t last_member = segments.begin(segments.count) - 1;
    const std::size_t begin = segments.begin(segment);
    const std::size_t end = segments.end(segment);
    if (layout.type != ValueType::float32 || begin == end) {
        std::fill_n(out, length, 0.0F);
    }
    for (std::size_t j = begin; j < end; ++j) {
        prefetch_row(packets.field<std::byte>(segments.member(std::min(j + rows_ahead, last_member)), 0),
                     layout.bytes());
        const std::size_t entry = segments.member(j);
        if (layout.type == ValueType::float32) {
            add_row(j == begin ? nullptr : out, 1, packets.field<float>(entry, layout.values_offset()), length, out);
        } else if (layout.type == ValueType::float16) {
            const auto* halves = packets.field<std::uint16_t>(entry, layout.values_offset());
            for (std::size_t i = 0; i < length; ++i) {
                out[i] += formulas::from_float16(halves[i]);
            }
        } else {
            const float scale = *packets.field<float>(entry, layout.scale_offset());
            const auto* levels = packets.field<std::int8_t>(entry, layout.values_offset());
            for (std::size_t i = 0; i < length; ++i) {
                out[i] += scale * static_cast<float>(levels[i]);
            }
        }
    }
}

template <RowRule Rule, class Stored>
HWY_INLINE void step_row(const RowStep& step, std::size_t index, formulas::Lost& lost) {
    const std::size_t length = step.gradients.length;
    if (step.rows && index + rows_ahead < step.gradients.count) {
        const std::size_t ahead = step.rows.data[index + rows_ahead];
        prefetch_row(step.table[ahead], length * sizeof(float));
        prefetch_row(step.mean[ahead], step.mean.length);
        prefetch_row(step.square[ahead], step.square.length);
        prefetch_row(step.steps[ahead], step.steps.length);
    }
    if (step.steps) {
        *step.steps[formulas::stepped_row(step, index)] += 1;
    }
    const formulas::RowFactors factors = formulas::row_factors(step, index);
    const float* gradient = step.gradients[index];
    float* weights = step.table[factors.row];
    auto* means = formulas::state_row<Stored>(step.mean, factors.row);
    auto* squares = formulas::state_row<Stored>(step.square, factors.row);
    std::uint32_t underflows = 0;
    std::uint32_t overflows = 0;
#pragma omp simd reduction(+ : underflows, overflows)
    for (std::size_t i = 0; i < length; ++i) {
        const formulas::Lost one = formulas::step_value<Rule>(factors, gradient, weights, means, squares, i);
        underflows += one.underflows;
        overflows += one.overflows;
    }
    lost = {lost.underflows + underflows, lost.overflows + overflows};
}

HWY_INLINE void multiply_row(RowProduct product, const float* a, const float* b, std::size_t length, float* out,
                             bool adds) {
    const auto put = [=](auto d, auto value, std::size_t i) HWY_ATTR {
        hn::StoreU(hn::Add(adds ? hn::LoadU(d, out + i) : hn::Zero(d), value), d, out + i);
    };
    if (product == RowProduct::real) {
        for_lanes(0, length, [=](auto d, std::size_t i) HWY_ATTR {
            put(d, hn::Mul(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), i);
        });
        return;
    }
    const std::size_t half = length / 2;
    const float sign = product == RowProduct::complex ? 1.0F : -1.0F;
    for_lanes(0, half, [=](auto d, std::size_t i) HWY_ATTR {
        const auto a_real = hn::LoadU(d, a + i);
        const auto a_imaginary = hn::Mul(hn::Set(d, sign), hn::LoadU(d, a + half + i));
        const auto b_real = hn::LoadU(d, b + i);
        const auto b_imaginary = hn::LoadU(d, b + half + i);
        put(d, hn::Sub(hn::Mul(a_real, b_real), hn::Mul(a_imaginary, b_imaginary)), i);
        put(d, hn::Add(hn::Mul(a_real, b_imaginary), hn::Mul(a_imaginary, b_real)), half + i);
    });
}

HWY_INLINE float dot_row(const float* a, const float* b, std::size_t length) {
    const Wide d;
    auto sums = hn::Zero(d);
    std::size_t i = 0;
    for (; i + hn::Lanes(d) <= length; i += hn::Lanes(d)) {
        sums = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sums);
    }
    float sum = hn::GetLane(hn::SumOfLanes(d, sums));
    for (; i < length; ++i) {
        sum += a[i] * b[i];
    }
    return sum;
}

}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
