#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/base/support/random.h"
#include "core/data/graph/graph.h"

namespace gradwire {
namespace {

constexpr std::uint64_t synthetic_ratings_seed = 0x726174696E6773;
constexpr float mean_rating = 3.5F;
constexpr float bias_deviation = 0.35F;
constexpr float factor_deviation = 0.5F;  ///< So the sum of 4 products has a deviation of √4 · 0.5² = 0.5.
constexpr float noise_deviation = 0.3F;

struct HiddenTraits {
    float bias;
    std::array<float, 4> factors;
};

/// The users or the items. Nothing is stored per member, so there may be a billion.
class Population {
public:
    Population(std::size_t size, std::uint32_t side)
        : size_(size),
          side_(side),
          log_size_(std::log(static_cast<double>(size + 1))),
          ids_by_popularity_(size, stream(Purpose::partition).digest()) {}

    /// Rank k = ⌊(n + 1)^u⌋ has the chance ln(1 + 1/k) / ln(n + 1), which falls like 1/k.
    [[nodiscard]] std::uint32_t draw(std::uint32_t rating) const {
        const auto words = stream(Purpose::sampling).block(rating);
        const double uniform = (words[0] + (words[1] * 0x1p-32)) * 0x1p-32;
        return ids_by_popularity_[std::clamp<std::size_t>(static_cast<std::size_t>(std::exp(uniform * log_size_)), 1,
                                                          size_) -
                                  1];
    }

    [[nodiscard]] HiddenTraits traits(std::uint32_t id) const {
        const RandomStream own = stream(Purpose::initialization).for_row(id);
        HiddenTraits traits{bias_deviation * standard_uniform(own.block(0)[0]), {}};
        std::ranges::transform(own.block(1), traits.factors.begin(),
                               [](std::uint32_t bits) { return factor_deviation * standard_uniform(bits); });
        return traits;
    }

private:
    /// With mean 0 and deviation 1.
    static float standard_uniform(std::uint32_t bits) {
        return std::numbers::sqrt3_v<float> * ((2 * RandomStream::unit_interval(bits)) - 1);
    }

    [[nodiscard]] RandomStream stream(Purpose purpose) const {
        return {.seed = synthetic_ratings_seed, .purpose = purpose, .item = side_};
    }

    std::size_t size_;
    std::uint32_t side_;
    double log_size_;
    Permutation ids_by_popularity_;
};

}  // namespace

std::vector<Rating> synthetic_ratings(const Settings& data, Ratings& set) {
    set.users = data.count("users");
    set.items = data.count("items");
    std::vector<Rating> ratings(data.count("ratings"));
    const Population users(set.users, 0);
    const Population items(set.items, 1);
    const RandomStream noise{.seed = synthetic_ratings_seed, .purpose = Purpose::noise};
    for (std::uint32_t i = 0; i < ratings.size(); ++i) {
        Rating& rating = ratings[i];
        rating = {users.draw(i), items.draw(i), mean_rating + (noise_deviation * noise.normal(i))};
        const HiddenTraits user = users.traits(rating.user);
        const HiddenTraits item = items.traits(rating.item);
        rating.value +=
            std::inner_product(user.factors.begin(), user.factors.end(), item.factors.begin(), user.bias + item.bias);
    }
    set.notes.push_back(
        fmt::format("The ratings are synthetic: biases and a product of rank 4, with noise that keeps "
                    "any model's root mean square error above about {}.",
                    noise_deviation));
    return ratings;
}

}  // namespace gradwire
