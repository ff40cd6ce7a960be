#include "core/methods/reducers/robust_rule.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {
namespace {

const bool mean_rule = add_method(reducers, {.name = "mean", .help = "What the mode or method does anyway."});

void refuse_tables(const Settings& settings) {
    settings.refuse_if(settings.is("training.mode", "embedding"), "aggregation.rule",
                       "but in embedding mode the workers' parts of one loss are added.");
}

}  // namespace

Part rule_part(const std::string& name) {
    return {.name = name,
            .key = "aggregation.rule",
            .needs = {{Asset::single_updates, "this rule takes each sender's update"},
                      {Asset::all_updates, "this rule compares all updates"}},
            .lacks = {{Asset::exact_mean, "this rule need not give the mean."},
                      {Asset::bounded_senders, "this rule takes no sum."}},
            .check = refuse_tables,
            .family = &reducers};
}

bool RobustRule::add(Method method, RegisteredPart<Reducer>::Factory* factory) {
    const RegisteredPart<Reducer> registered(rule_part(method.name), factory);
    const bool uses_tolerance = !method.options.empty() && method.options.front().key == "tolerate";
    method.options.insert(
        method.options.begin(),
        Option::flag("mix_neighbours", false,
                     "First replace each update by the mean of the N − f nearest, itself among them."));
    if (!uses_tolerance) {
        method.options.push_back(tolerance_option().only(
            {[](const Settings& settings) { return settings.flag("aggregation.mix_neighbours"); },
             "with mix_neighbours"}));
    }
    method.parts = {method.name};
    return add_method(reducers, method);
}

Option RobustRule::tolerance_option() {
    return Option::integer("tolerate", {}, Range::between(0, 32767),
                           "f: how many of a round's N updates may be bad. By default as many as attack in that round, "
                           "and at least 1.");
}

RobustRule::RobustRule(const Context& context, bool compares_pairs)
    : backend_(context.memory.backend()),
      grace_(context.memory.grace()),
      attackers_(context.settings.count_or("attack.workers", 0) /
                 context.settings.count_or("network.workers_per_node", 1)),
      population_(context.population),
      updates_(context.memory.joined(context.senders, context.length)),
      squares_(context.memory.scratch<double>(1, context.senders)),
      weights_(context.memory.scratch(1, context.senders)),
      quorum_(context.memory.scratch<Quorum>(1, 1).data),
      overrun_rounds_(kept_counter(context.memory, "rule.overrun")) {
    const Settings& settings = context.settings;
    if (settings.has("aggregation.tolerate") &&
        2 * tolerated_.emplace(settings.count("aggregation.tolerate")) >= context.senders) {
        settings.refuse("aggregation.tolerate",
                        fmt::format("but no rule can withstand half of a round's {}. Give at most {}.",
                                    counted(context.senders, "update"), (context.senders - 1) / 2));
    }
    if (settings.flag("aggregation.mix_neighbours")) {
        mixed_ = context.memory.joined(context.senders, context.length);
        mixing_ = context.memory.joined(std::min(context.senders, 4 * rows_at_once()), context.senders);
    }
    if (compares_pairs || settings.flag("aggregation.mix_neighbours")) {
        pairs_ = context.memory.scratch<double>(context.senders, context.senders);
    }
}

Rows<std::uint64_t> RobustRule::kept_counter(RunMemory& memory, const std::string& name) {
    const Rows<std::byte> bytes = memory.joined<std::byte>(1, sizeof(std::uint64_t));  // A state's row is padded.
    memory.keep(name, bytes, Site::device);
    return {reinterpret_cast<std::uint64_t*>(bytes.data), 1, 1, 1};
}

void RobustRule::reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const {
    const std::size_t count = reporters.size();
    const Batch updates = updates_.rows(0, count);
    in_parts(count, backend_.slot_count(count), [&](Group part) {
        link.reveal(reporters.subspan(part.first, part.count), part.own(updates));
        backend_.vectors().sum_squares(part.own(updates), part.own(squares_.reshaped(count, 1)));
    });
    backend_.robust().keep_finite(updates, squares_, threat_among(reporters), quorum_, overrun_rounds_);
    combine(mixed_ ? mix(updates) : updates, quorum_, weights_.columns(0, count), aggregate);
    backend_.robust().spoil_without(quorum_, aggregate);
}

Threat RobustRule::threat_among(std::span<const Reporter> reporters) const {
    const std::size_t attacking =
        sum_of(reporters, [&](const Reporter& one) { return std::size_t{one.client >= population_ - attackers_}; });
    return {attacking, tolerated_.value_or(std::max<std::size_t>(attacking, 1))};
}

void RobustRule::report(Metrics& metrics) const {
    metrics["overrun_rounds"] = static_cast<double>(backend_.download(overrun_rounds_).front());
}

void RobustRule::in_parts(std::size_t senders, std::size_t at_once, FunctionRef<void(Group)> work) const {
    for (std::size_t first = 0; first < senders; first += at_once) {
        grace_.check();
        work({first, std::min(at_once, senders - first)});
    }
}

Batch RobustRule::mix(ConstBatch updates) const {
    const PairSquares pairs = pair_squares(updates);
    in_parts(updates.count, mixing_.count, [&](Group part) {
        backend_.robust().mix_nearest(updates, pairs, quorum_, part, mixing_.reshaped(part.count, updates.count),
                                      mixed_);
    });
    return mixed_.rows(0, updates.count);
}

PairSquares RobustRule::pair_squares(ConstBatch updates) const {
    in_parts(updates.count, rows_at_once(), [&](Group part) {
        const std::size_t onwards = updates.count - part.first;
        backend_.robust().square_distances(part.own(updates), updates.rows(part.first, onwards),
                                           part.own(pairs_).columns(part.first, onwards));
    });
    return {pairs_};
}

Rows<const double> RobustRule::squares_from(ConstBatch point, ConstBatch updates) const {
    grace_.check();
    const Rows<double> squares = squares_.columns(0, updates.count);
    backend_.robust().square_distances(point, updates, squares);
    return squares;
}

Work RobustRule::work(std::size_t senders) const {
    const auto count = static_cast<double>(senders);
    const Work mixing = mixed_.length == 0 ? Work{} : Work{3.5 * count, 12};
    return count * static_cast<double>(updates_.length) * (work_per_value(count) + mixing);
}

}  // namespace gradwire
