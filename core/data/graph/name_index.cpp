#include "core/data/graph/name_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "core/base/support/lists.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

/// Without a URI's brackets, or the ".0" that pandas adds once a column has had a gap.
std::string_view bare_name(std::string_view name) {
    if (name.size() > 2 && name.ends_with(".0") && name.find_first_not_of("0123456789") == name.size() - 2) {
        return name.substr(0, name.size() - 2);
    }
    return name.size() > 2 && name.front() == '<' && name.back() == '>' ? name.substr(1, name.size() - 2) : name;
}

std::uint64_t first_eight_bytes(std::string_view name) {
    std::uint64_t bytes = 0;
    for (const char byte : name.substr(0, sizeof bytes)) {
        bytes = (bytes << 8U) | static_cast<unsigned char>(byte);
    }
    return bytes;
}

/// Empty unless all names are numbers.
std::vector<double> values_of_names(const std::vector<std::string>& names) {
    std::vector<double> values;
    for (const std::string& name : names) {
        values.push_back(parse_decimal(name).value_or(HUGE_VAL));
        if (!std::isfinite(values.back())) {
            return {};
        }
    }
    return values;
}

}  // namespace

std::uint32_t NameIndex::add(std::string_view name, const Path& file) {
    name = bare_name(name);
    if (const std::uint32_t found = slots_[position_of(name)].number; found != Slot::vacant) {
        return found;
    }
    if (size() == limit_) {
        throw InputError(Place{file.string()},
                         fmt::format("with {} there are more than {} {}, which is the limit. Keep a part of the data, "
                                     "or choose other columns with data.columns.",
                                     excerpt(name), limit_, plural_));
    }
    const auto number = static_cast<std::uint32_t>(size());
    names_.emplace_back(name);
    if (2 * size() > slots_.size()) {
        slots_.assign(2 * slots_.size(), {});
        for (std::uint32_t earlier = 0; earlier < number; ++earlier) {
            enter(earlier);
        }
    }
    enter(number);
    return number;
}

bool NameIndex::contains(std::string_view name) const {
    return slots_[position_of(bare_name(name))].number != Slot::vacant;
}

std::size_t NameIndex::position_of(std::string_view name) const {
    const std::uint64_t start = first_eight_bytes(name);
    const auto ends_search = [&](const Slot& slot) {
        return slot.number == Slot::vacant || (slot.start == start && slot.length == name.size() &&
                                               (name.size() <= sizeof start || names_[slot.number] == name));
    };
    const std::size_t mask = slots_.size() - 1;
    std::size_t position = std::hash<std::string_view>()(name) & mask;
    while (!ends_search(slots_[position])) {
        position = (position + 1) & mask;
    }
    return position;
}

void NameIndex::enter(std::uint32_t number) {
    const std::string& name = names_[number];
    slots_[position_of(name)] = {first_eight_bytes(name), static_cast<std::uint32_t>(name.size()), number};
}

SortedNames NameIndex::sorted() const {
    const std::vector<double> values = values_of_names(names_);
    std::vector<std::uint32_t> order = indices_below<std::uint32_t>(size());
    std::ranges::sort(order, [&](std::uint32_t a, std::uint32_t b) {
        if (values.empty()) {
            return names_[a] < names_[b];
        }
        // Long ids can round to the same double. Their digits then tell the order.
        const auto digits = [&](std::uint32_t at) {
            return std::tuple(names_[at].size(), std::string_view(names_[at]));
        };
        return values[a] != values[b] ? values[a] < values[b] : digits(a) < digits(b);
    });
    std::vector<std::uint32_t> ranks(size());
    for (std::uint32_t rank = 0; rank < order.size(); ++rank) {
        ranks[order[rank]] = rank;
    }
    return {transformed(order, [&](std::uint32_t number) { return names_[number]; }), std::move(ranks)};
}

void NameIndex::note_slips(std::string_view plural, std::vector<std::string>& notes) const {
    const auto is_word = [](const std::string& name) { return !std::isfinite(parse_decimal(name).value_or(HUGE_VAL)); };
    const auto words = static_cast<std::size_t>(std::ranges::count_if(names_, is_word));
    if (words == 0) {
        return;
    }
    if (10 * words <= names_.size()) {
        notes.push_back(fmt::format("Most {} are numbers, but {} is not. It counts as one of them.", plural,
                                    excerpt(*std::ranges::find_if(names_, is_word))));
    }
    std::unordered_map<std::string, std::string_view> spellings;
    for (const std::string_view name : names_) {
        const auto [first, is_new] =
            spellings.emplace(case_folded(name.substr(0, name.size() - (name.ends_with('.') ? 1 : 0))), name);
        if (!is_new) {
            notes.push_back(
                fmt::format("{} and {} count as different {}.", excerpt(first->second), excerpt(name), plural));
            return;
        }
    }
}

}  // namespace gradwire
