#include <algorithm>
#include <numeric>

#include "core/backend/formulas.h"
#include "core/backend/host_robust_ops.h"
#include "core/backend/reference/operations.h"

namespace gradwire::reference {
namespace {

class ReferenceRobustOps final : public HostRobustOps {
public:
    using HostRobustOps::HostRobustOps;

    void trimmed_mean(ConstBatch rows, const Quorum* quorum, Trim trim, Batch mean, Workspace /*workspace*/) override {
        const std::size_t left_out = quorum->trimmed(trim);
        std::vector<double> column(quorum->count);
        for (std::size_t i = 0; i < rows.length; ++i) {
            for (std::size_t row = 0; row < column.size(); ++row) {
                column[row] = rows[row][i];
            }
            std::ranges::sort(column);
            const std::span kept = std::span(column).subspan(left_out, column.size() - (2 * left_out));
            mean[0][i] =
                static_cast<float>(std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(kept.size()));
        }
    }

    void square_distances(ConstBatch a, ConstBatch b, Rows<double> squares) override {
        for_each_value(squares, [&](std::size_t i, std::size_t j) {
            squares[i][j] = 0;
            for (std::size_t column = 0; column < a.length; ++column) {
                const double gap = static_cast<double>(a[i][column]) - b[j][column];
                squares[i][j] += gap * gap;
            }
        });
    }

    void mix_moments(ConstBatch rows, Rows<const std::uint32_t> chosen, float a, float b, Batch out) override {
        for_each_value(
            out, [&](std::size_t row, std::size_t i) { out[row][i] = formulas::mixed_moments(rows, chosen, i, a, b); });
    }
};

}  // namespace

std::unique_ptr<RobustOps> make_robust_ops(VectorOps& vectors) { return std::make_unique<ReferenceRobustOps>(vectors); }

}  // namespace gradwire::reference
