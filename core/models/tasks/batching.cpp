#include "core/models/tasks/batching.h"

#include <fmt/core.h>

#include <numeric>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

/// In data-parallel rounds every worker has a whole batch.
void require_whole_batches(const Settings& settings, const std::vector<std::size_t>& shares, std::size_t batch_size,
                           std::uint64_t seed) {
    if (const std::size_t examples = std::reduce(shares.begin(), shares.end()); examples < shares.size()) {
        settings.refuse("training.workers", fmt::format("but the training set has only {}. Each worker needs one.",
                                                        counted(examples, "example")));
    }
    const std::size_t smallest_share = std::ranges::min(shares);
    if (smallest_share == 0) {
        settings.refuse(
            "data.partition",
            fmt::format(R"(which with seed {} leaves a worker without examples. Only mode = "federated" allows that.)",
                        seed));
    }
    if (batch_size > smallest_share) {
        settings.refuse("training.batch_size",
                        fmt::format(R"(but with {} a share has only {}. Use a smaller batch, or "full".)",
                                    counted(shares.size(), "worker"), counted(smallest_share, "example")));
    }
}

}  // namespace

void Batching::check(const Settings& settings, const std::vector<std::size_t>& shares, std::uint64_t seed) const {
    if (!is_federated(settings)) {
        require_whole_batches(settings, shares, batch_size, seed);
    }
    settings.refuse_if(sizes(shares).empty() || (!is_federated(settings) && examples(std::ranges::min(shares)) == 0),
                       "training.batch_size",
                       "but batch norm cannot normalize a single value per channel. Give each "
                       "worker at least 2 examples a round, or use group-norm.");
}

}  // namespace gradwire
