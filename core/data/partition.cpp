#include "core/data/dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/support/arithmetic.h"
#include "core/base/support/lists.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

using Dealt = std::span<const std::uint32_t>;

/// The logarithm of a Gamma(α) number (Marsaglia and Tsang 2000). For α = 0.001 the number itself would underflow.
double log_gamma_number(double alpha, RandomStream random) {
    const auto log_uniform = [&](std::uint32_t block) { return std::log((random.block(block)[2] + 0.5) * 0x1p-32); };
    const double d = alpha + (2.0 / 3);
    for (std::uint32_t attempt = 1;; ++attempt) {
        const double x = random.normal(attempt);
        const double v = std::pow(1 + (x / std::sqrt(9 * d)), 3);
        if (v > 0 && log_uniform(attempt) < (x * x / 2) + d - (d * v) + (d * std::log(v))) {
            return std::log(d * v) + (log_uniform(0) / alpha);  // Gamma(α + 1) · U^(1/α)
        }
    }
}

/// Splits `examples` in the proportions of one Dirichlet draw, among the shares that hold fewer than `cap`.
void deal_by_dirichlet(Dealt examples, double alpha, const RandomStream& random, double cap, Shares& shares) {
    std::vector<double> weights(shares.size(), -HUGE_VAL);
    for (std::size_t worker = 0; worker < shares.size(); ++worker) {
        if (static_cast<double>(shares[worker].size()) < cap) {
            weights[worker] = log_gamma_number(alpha, random.for_row(worker));
        }
    }
    const double largest = std::ranges::max(weights);
    std::ranges::for_each(weights, [&](double& weight) { weight = std::exp(weight - largest); });
    std::partial_sum(weights.begin(), weights.end(), weights.begin());
    std::size_t begin = 0;
    for (std::size_t worker = 0; worker < shares.size(); ++worker) {
        const auto end = static_cast<std::size_t>(
            std::llround(weights[worker] / weights.back() * static_cast<double>(examples.size())));
        std::ranges::copy(examples.subspan(begin, end - begin), std::back_inserter(shares[worker]));
        begin = end;
    }
}

/// The first owners get one example more if they cannot all have the same number.
void deal_evenly(Dealt examples, const std::vector<std::size_t>& owners, Shares& shares) {
    std::size_t begin = 0;
    for (std::size_t i = 0; i < owners.size(); ++i) {
        const std::size_t size = (examples.size() / owners.size()) + (i < examples.size() % owners.size() ? 1 : 0);
        std::ranges::copy(examples.subspan(begin, size), std::back_inserter(shares[owners[i]]));
        begin += size;
    }
}

/// `numbers` are each example's class or client. Those without examples are left out.
Shares by_number(const std::vector<std::int32_t>& numbers, std::size_t distinct, Dealt examples) {
    Shares shares(distinct);
    for (const std::uint32_t example : examples) {
        shares[static_cast<std::size_t>(numbers[example])].push_back(example);
    }
    std::erase_if(shares, [](const auto& share) { return share.empty(); });
    return shares;
}

/// Each worker takes the classes that have the fewest owners so far, and ties are broken at random.
void deal_shards(const Settings& settings, const Shares& classes, const RandomStream& random, Shares& shares) {
    const std::size_t each = settings.count("data.classes_per_client");
    if (each > classes.size()) {
        settings.refuse("data.classes_per_client", fmt::format("but the training set has only {}.", classes.size()));
    }
    if (each * shares.size() < classes.size()) {
        settings.refuse("data.classes_per_client", fmt::format("so {} cannot hold all {} classes. Give at least {}.",
                                                               counted(shares.size(), "worker"), classes.size(),
                                                               ceil_div(classes.size(), shares.size())));
    }
    std::vector<std::vector<std::size_t>> owners(classes.size());
    std::vector<std::pair<std::size_t, std::size_t>> order(classes.size());  // Owners, and a random rank.
    for (std::size_t worker = 0; worker < shares.size(); ++worker) {
        const Permutation shuffled(classes.size(), random.for_row(worker).digest());
        for (std::size_t rank = 0; rank < order.size(); ++rank) {
            order[rank] = {owners[shuffled[rank]].size(), rank};
        }
        std::ranges::sort(order);
        std::for_each_n(order.begin(), each,
                        [&](const auto& entry) { owners[shuffled[entry.second]].push_back(worker); });
    }
    for (std::size_t label = 0; label < classes.size(); ++label) {
        deal_evenly(classes[label], owners[label], shares);
    }
}

}  // namespace

Shares deal_shares(const Settings& settings, const Dataset& data, Dealt examples, std::uint64_t seed) {
    const std::string partition = settings.text("data.partition");
    if (partition == "natural") {
        if (data.clients.empty()) {
            settings.refuse("data.partition",
                            "but this data names no clients. A table needs data.client; speech has its speakers.");
        }
        return by_number(data.clients, data.client_names.size(), examples);
    }
    Shares shares(settings.count("training.workers"));
    RandomStream random{seed, Purpose::partition, 1};
    if (partition == "iid") {
        deal_evenly(examples, indices_below(shares.size()), shares);
    } else if (partition == "quantity") {
        deal_by_dirichlet(examples, settings.real("data.alpha"), random, HUGE_VAL, shares);
    } else if (partition == "shards") {
        deal_shards(settings, by_number(data.labels, data.classes, examples), random, shares);
    } else {
        const double even_share = static_cast<double>(examples.size()) / static_cast<double>(shares.size());
        for (const std::vector<std::uint32_t>& members : by_number(data.labels, data.classes, examples)) {
            deal_by_dirichlet(members, settings.real("data.alpha"), random,
                              settings.flag("data.cap_shares") ? even_share : HUGE_VAL, shares);
            ++random.round;
        }
    }
    return shares;
}

}  // namespace gradwire
