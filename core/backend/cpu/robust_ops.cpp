#include <bit>
#include <cmath>

#include "core/backend/cpu/operations.h"
#include "core/backend/host_robust_ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backend/cpu/robust_ops.cpp"
#include <hwy/foreach_target.h>

#include "core/backend/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradwire::cpu::HWY_NAMESPACE {
namespace {

/// Columns that are sorted side by side.
constexpr std::size_t sorted_width = 32;

HWY_INLINE void order_pair(float* low, float* high) {
    const Wide d;
    for (std::size_t i = 0; i < sorted_width; i += hn::Lanes(d)) {
        const auto a = hn::LoadU(d, low + i);
        const auto b = hn::LoadU(d, high + i);
        hn::StoreU(hn::Min(a, b), d, low + i);
        hn::StoreU(hn::Max(a, b), d, high + i);
    }
}

/// Batcher's merge exchange: its comparisons do not depend on the values, so all lanes take the same ones.
void sort_columns(float* lines, std::size_t count) {
    const std::size_t top = std::bit_ceil(count) / 2;
    for (std::size_t run = top; run != 0; run /= 2) {
        for (std::size_t merged = top, first = 0, distance = run; distance != 0;
             distance = merged - run, merged /= 2, first = run) {
            for (std::size_t begin = first; begin + distance < count; begin += 2 * run) {
                for (std::size_t i = begin; i < std::min(begin + run, count - distance); ++i) {
                    order_pair(lines + (i * sorted_width), lines + ((i + distance) * sorted_width));
                }
            }
        }
    }
}

/// `lines` is room for the `width` columns of all rows.
void trim_columns(ConstBatch rows, std::size_t trim, std::size_t width, float* lines, float* mean) {
    for (std::size_t row = 0; row < rows.count; ++row) {
        __builtin_prefetch(rows[row] + (2 * sorted_width));
        width == sorted_width ? std::copy_n(rows[row], sorted_width, lines + (row * sorted_width))
                              : std::copy_n(rows[row], width, lines + (row * sorted_width));
    }
    sort_columns(lines, rows.count);
    std::array<double, sorted_width> sums{};
    for (std::size_t row = trim; row + trim < rows.count; ++row) {
        for (std::size_t i = 0; i < sorted_width; ++i) {
            sums[i] += lines[(row * sorted_width) + i];
        }
    }
    const double share = 1 / static_cast<double>(rows.count - (2 * trim));
    for (std::size_t i = 0; i < width; ++i) {
        mean[i] = static_cast<float>(share * sums[i]);
    }
}

/// The rows of either side whose pairs' sums stay in registers.
constexpr std::size_t pairs_down = HWY_MAX_BYTES >= 64 ? 4 : 2;
constexpr std::size_t pairs_across = 4;

/// Adds the columns begin … end to the squares of a's first rows and b's first rows.
HWY_INLINE void add_square_distances(ConstBatch a, ConstBatch b, std::size_t begin, std::size_t end,
                                     Rows<double> squares) {
    const Wide d;
    std::array<const float*, pairs_down> down{};
    std::array<const float*, pairs_across> across{};
    for_each_index<pairs_down>([&](auto i) HWY_ATTR { down[i] = a[std::min<std::size_t>(i, a.count - 1)]; });
    for_each_index<pairs_across>([&](auto j) HWY_ATTR { across[j] = b[std::min<std::size_t>(j, b.count - 1)]; });
    hn::Vec<Wide> sums[pairs_down * pairs_across];  // NOLINT(*-avoid-c-arrays): std::array would drop the alignment.
    for_each_index<pairs_down * pairs_across>([&](auto pair) HWY_ATTR { sums[pair] = hn::Zero(d); });
    std::size_t column = begin;
    for (; column + hn::Lanes(d) <= end; column += hn::Lanes(d)) {
        for_each_index<pairs_down * pairs_across>([&](auto pair) HWY_ATTR {
            const auto gap = hn::Sub(hn::LoadU(d, down[pair / pairs_across] + column),
                                     hn::LoadU(d, across[pair % pairs_across] + column));
            sums[pair] = hn::MulAdd(gap, gap, sums[pair]);
        });
    }
    for_each_index<pairs_down * pairs_across>([&](auto pair) HWY_ATTR {
        const std::size_t i = pair / pairs_across;
        const std::size_t j = pair % pairs_across;
        float sum = hn::GetLane(hn::SumOfLanes(d, sums[pair]));
        for (std::size_t rest = column; rest < end; ++rest) {
            sum += (down[i][rest] - across[j][rest]) * (down[i][rest] - across[j][rest]);
        }
        if (i < a.count && j < b.count) {
            squares[i][j] += sum;
        }
    });
}

/// A run of columns at a time, which stays in cache for all pairs.
void fill_square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) {
    constexpr std::size_t run = 1024;
    for (std::size_t i = 0; i < a.count; ++i) {
        std::fill_n(squares[i], b.count, 0.0);
    }
    for (std::size_t begin = 0; begin < a.length; begin += run) {
        for (std::size_t i = 0; i < a.count; i += pairs_down) {
            for (std::size_t j = 0; j < b.count; j += pairs_across) {
                add_square_distances(a.rows(i, a.count - i), b.rows(j, b.count - j), begin,
                                     std::min(begin + run, a.length), squares.rows(i, 1).columns(j, 1));
            }
        }
    }
}

void mix_columns(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) {
    constexpr std::size_t run = 256;
    const auto count = static_cast<double>(chosen.length);
    for (std::size_t begin = 0; begin < out.length; begin += run) {
        const std::size_t width = std::min(run, out.length - begin);
        std::array<double, run> means{};
        std::array<double, run> squares{};
        for (const std::uint32_t row : std::span(chosen[0], chosen.length)) {
            for (std::size_t i = 0; i < width; ++i) {
                means[i] += rows[row][begin + i];
            }
        }
        std::ranges::for_each(means, [=](double& mean) HWY_ATTR { mean /= count; });
        for (const std::uint32_t row : std::span(chosen[0], b == 0 || count == 1 ? 0 : chosen.length)) {
            for (std::size_t i = 0; i < width; ++i) {
                const double gap = rows[row][begin + i] - means[i];
                squares[i] += gap * gap;
            }
        }
        for (std::size_t i = 0; i < width; ++i) {
            out[0][begin + i] =
                static_cast<float>((a * means[i]) + (b * std::sqrt(squares[i] / std::max(count - 1, 1.0))));
        }
    }
}

class CpuRobustOps final : public HostRobustOps {
public:
    CpuRobustOps(const ThreadTeam& team, VectorOps& vectors) : HostRobustOps(vectors), team_(team) {}

    [[nodiscard]] std::size_t trimming_workspace(std::size_t senders) const override {
        return team_.size() * senders * sorted_width * sizeof(float);
    }

    void trimmed_mean(ConstBatch rows, const Quorum* quorum, Trim trim, Batch mean, Workspace workspace) override {
        rows.count = quorum->count;
        team_.deal(ceil_div(rows.length, ThreadTeam::tile), [&](std::size_t tile, std::size_t slot) HWY_ATTR {
            float* lines = reinterpret_cast<float*>(workspace.data) + (slot * rows.count * sorted_width);
            const std::size_t end = std::min((tile + 1) * ThreadTeam::tile, rows.length);
            for (std::size_t i = tile * ThreadTeam::tile; i < end; i += sorted_width) {
                const std::size_t width = std::min(sorted_width, end - i);
                trim_columns(rows.columns(i, width), quorum->trimmed(trim), width, lines, mean[0] + i);
            }
        });
    }

    void square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) override {
        const std::size_t each =
            std::clamp(round_up(ceil_div(b.count, 16), pairs_across), pairs_across, std::size_t{64});
        team_.deal(ceil_div(b.count, each), [&](std::size_t part, std::size_t /*slot*/) HWY_ATTR {
            const std::size_t count = std::min(each, b.count - (part * each));
            fill_square_distances(a, b.rows(part * each, count), squares.columns(part * each, count));
        });
    }

    void mix_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) override {
        team_.stripes(out.length, [&](std::size_t begin, std::size_t end) HWY_ATTR {
            mix_columns(rows.columns(begin, end - begin), chosen, a, b, out.columns(begin, end - begin));
        });
    }

private:
    const ThreadTeam& team_;
};

void add_robust_ops(const ThreadTeam& team, Backend::Operations& all) {
    all.robust = std::make_unique<CpuRobustOps>(team, *all.vectors);
}

}  // namespace
}  // namespace gradwire::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
GRADWIRE_FOR_BEST_TARGET(add_robust_ops)
#endif
