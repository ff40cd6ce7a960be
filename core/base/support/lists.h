#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <vector>

namespace gradwire {

/// 0, 1, … `count` − 1.
template <class Index = std::size_t>
std::vector<Index> indices_below(std::size_t count) {
    std::vector<Index> indices(count);
    std::iota(indices.begin(), indices.end(), Index{0});
    return indices;
}

/// What `convert` makes of each item, in their order.
template <class Items, class Convert>
auto transformed(Items&& items, const Convert& convert) {
    std::vector<std::remove_cvref_t<decltype(std::invoke(convert, *std::begin(items)))>> results;
    results.reserve(std::size(items));
    std::ranges::transform(items, std::back_inserter(results), std::cref(convert));
    return results;
}

/// The sum of what `measure` makes of each item, in their order.
template <class Items, class Measure>
auto sum_of(const Items& items, const Measure& measure) {
    std::remove_cvref_t<decltype(std::invoke(measure, *std::begin(items)))> sum{};
    std::ranges::for_each(items, [&](const auto& item) { sum += std::invoke(measure, item); });
    return sum;
}

/// The items that pass the test, in their order.
template <class Item, class Test>
std::vector<Item> filtered(std::vector<Item> items, const Test& test) {
    std::erase_if(items, std::not_fn(std::cref(test)));
    return items;
}

}  // namespace gradwire
