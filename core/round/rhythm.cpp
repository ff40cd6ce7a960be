#include "core/round/rhythm.h"

#include <algorithm>

namespace gradwire {

Rhythm::Rhythm(const Settings& settings, std::size_t last_round)
    : every(settings.count_or("method.sync_every", 1)),
      fragments(settings.count_or("method.fragments", 1)),
      overlap(settings.count_or("method.overlap", 0)),
      rounds(last_round) {}

Group Rhythm::due(std::size_t round) const {
    if (round == rounds) {
        return {0, fragments};
    }
    if (fragments <= 1) {
        return {0, round % every == 0 ? 1U : 0U};
    }
    const std::size_t in_period = ((round - 1) % every) + 1;
    const std::size_t next = ceil_div(in_period * fragments, every) - 1;
    return first_round(next) == in_period ? Group{next, 1} : Group{0, 0};
}

std::size_t Rhythm::next_exchange(std::size_t round) const {
    while (due(round).count == 0) {
        ++round;
    }
    return round;
}

std::size_t Rhythm::turns(std::size_t fragment, std::size_t round) const {
    return (round + every - first_round(fragment)) / every;
}

std::size_t Rhythm::exchanges(std::size_t fragment, std::size_t round) const {
    return round == rounds && round != 0 ? turns(fragment, round - 1) + 1 : turns(fragment, round);
}

double Rhythm::hidden_time(std::size_t fragment, std::size_t round, double exchange, double step) const {
    const std::size_t count = overlap == 0 ? 0 : turns(fragment, round);
    if (count == 0) {
        return 0;
    }
    const auto behind = [&](std::size_t steps) { return std::min(exchange, static_cast<double>(steps) * step); };
    const std::size_t latest = first_round(fragment) + ((count - 1) * every);
    return (static_cast<double>(count - 1) * behind(overlap)) + behind(std::min(overlap, round - latest));
}

void refuse_local_steps(const Settings& settings) {
    settings.refuse_if(takes_local_steps(settings), "method.name",
                       "whose workers step on their own, but recorded gradients belong to shared weights. "
                       "`gradwire advise` gives its bytes and time.");
}

std::vector<Group> cut_into_fragments(const std::vector<Tensor>& tensors, std::size_t count) {
    const auto layer_of = [&](std::size_t index) {
        return tensors[index].name.substr(0, tensors[index].name.rfind('.'));
    };
    std::vector<std::size_t> cuts;  // Before which tensors a layer begins.
    for (std::size_t index = 1; index < tensors.size(); ++index) {
        if (layer_of(index) != layer_of(index - 1)) {
            cuts.push_back(index);
        }
    }
    std::vector<Group> groups;
    std::size_t begin = 0;
    std::span<const std::size_t> left = cuts;
    for (std::size_t wanted = std::min(count, cuts.size() + 1); wanted > 1; --wanted) {
        const std::size_t even = tensors[begin].offset + ((total_length(tensors) - tensors[begin].offset) / wanted);
        const std::span<const std::size_t> possible = left.first(left.size() - (wanted - 2));
        const auto cut = std::ranges::min_element(possible, {}, [&](std::size_t index) {
            return std::max(tensors[index].offset, even) - std::min(tensors[index].offset, even);
        });
        groups.push_back({begin, *cut - begin});
        begin = *cut;
        left = left.subspan(static_cast<std::size_t>(cut - possible.begin()) + 1);
    }
    groups.push_back({begin, tensors.size() - begin});
    return groups;
}

}  // namespace gradwire
