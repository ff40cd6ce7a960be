#pragma once

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "core/base/settings/settings.h"
#include "core/base/support/lists.h"

namespace gradwire {

inline bool is_federated(const Settings& settings) { return settings.is("training.mode", "federated"); }
inline bool has_tables(const Settings& settings) { return settings.is("training.mode", "embedding"); }

inline bool is_private(const Settings& settings) { return settings.has("privacy.clip"); }

/// How many workers take part in a round; in a private run on average.
inline std::size_t workers_per_round(const Settings& settings, std::size_t workers) {
    return settings.count_or("federated.buffer", settings.count_or("federated.clients_per_round", workers));
}

/// How many a round needs room for. A private run's sample is larger than this once in 10¹³ rounds or less.
inline std::size_t most_workers_a_round(const Settings& settings, std::size_t workers) {
    const std::size_t usual = workers_per_round(settings, workers);
    const auto spare = static_cast<std::size_t>((8 * std::sqrt(usual)) + 20);
    return std::min(workers, usual + (is_private(settings) ? spare : 0));
}

/// Whether the model predicts the next token of a text.
inline bool reads_text(const Settings& settings) {
    const Value::List layers = settings.list("model.layers");
    return settings.has("model.context") || (!layers.empty() && layers.front().find("context") != nullptr);
}

/// How a share is cut into batches.
struct Batching {
    std::size_t batch_size = 0;  ///< 0 for the whole share.
    std::size_t smallest = 1;    ///< What the model can train on.
    bool by_epochs = false;      ///< An epoch ends in a short batch. Otherwise batches run on into the next.

    static Batching of(const Settings& settings, std::size_t smallest) {
        const bool is_full = !settings.has("training.batch_size") || settings.is("training.batch_size", "full");
        return {is_full ? 0 : settings.count("training.batch_size"), smallest, settings.has("federated.local_epochs")};
    }

    /// The size of the batch that starts at `offset` of an epoch; 0 if there is none, or if it would be too small.
    [[nodiscard]] std::size_t examples(std::size_t share, std::size_t offset = 0) const {
        const std::size_t left = share - std::min(share, by_epochs ? offset : 0);
        const std::size_t size = batch_size == 0 ? left : std::min(batch_size, left);
        return size < smallest ? 0 : size;
    }

    /// Whether workers who go in step can have batches of different sizes, or some none.
    [[nodiscard]] bool is_uneven(const std::vector<std::size_t>& shares) const {
        const auto [least, most] = std::ranges::minmax(shares);
        return by_epochs ? least != most : examples(least) != examples(most);
    }

    /// In data-parallel rounds.
    [[nodiscard]] double epochs_per_round(const std::vector<std::size_t>& shares) const {
        const std::size_t all = sum_of(shares, std::identity{});
        return batch_size == 0 ? 1 : static_cast<double>(batch_size * shares.size()) / static_cast<double>(all);
    }

    /// Refuses shares that cannot be cut so. `seed` has dealt them.
    void check(const Settings& settings, const std::vector<std::size_t>& shares, std::uint64_t seed) const;

    /// Every size that occurs, rising.
    [[nodiscard]] std::vector<std::size_t> sizes(const std::vector<std::size_t>& shares) const {
        std::set<std::size_t> found;
        for (const std::size_t share : shares) {
            found.insert({examples(share), examples(share, batch_size == 0 ? 0 : share / batch_size * batch_size)});
        }
        found.erase(0);
        return {found.begin(), found.end()};
    }
};

/// Calls work(part, examples) for the runs of a group's workers whose batches are of one size, but not of size 0. One
/// pass takes only one size.
template <class Group, class SizeOf, class Work>
void for_each_size(Group group, const SizeOf& size_of, const Work& work) {
    for (std::size_t begin = 0, end = 0; begin < group.count; begin = end) {
        const std::size_t examples = size_of(group.first + begin);
        while (end < group.count && size_of(group.first + end) == examples) {
            ++end;
        }
        if (examples != 0) {
            work(Group{group.first + begin, end - begin, group.slot + begin}, examples);
        }
    }
}

}  // namespace gradwire
