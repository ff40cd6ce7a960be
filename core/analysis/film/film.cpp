#include "core/analysis/film/film.h"

#include <fmt/core.h>

#include "core/base/support/text.h"

namespace gradwire {

const Film::Round& Film::round_at(double time) const {
    return *std::ranges::find_if(rounds.begin(), rounds.end() - 1,
                                 [&](const Round& round) { return time < round.end; });
}

double Film::next_moment(double time, bool forward) const {
    const double least_step = (end - start) / (lanes.size() > 32 ? 200 : 1e9);
    double best = forward ? end : start;
    const auto consider = [&](const auto& event) {
        const double middle = (event.start + event.end) / 2;
        if (forward ? middle > time + least_step && middle < best : middle < time - least_step && middle > best) {
            best = middle;
        }
    };
    std::ranges::for_each(filtered(spans, [](const Span& span) { return span.phase != Phase::waiting; }), consider);
    std::ranges::for_each(packets, consider);
    return best;
}

double Film::first_sending() const {
    const auto sent = std::ranges::find_if(packets, [](const Packet& packet) { return packet.from != server; });
    return sent == packets.end() ? start : (sent->start + sent->end) / 2;
}

std::string Film::name_of(std::size_t lane) const {
    return lane == server ? "the server" : fmt::format("{} {}", member, lanes.at(lane).machine + 1);
}

std::string Film::describe(const Packet& packet) const {
    const bool is_forged = packet.from != server && lanes.at(packet.from).attacks;
    return fmt::format("Round {}: {} to {}, {} in {} (modelled){}{}{}", rounds.at(packet.round).number,
                       name_of(packet.from), name_of(packet.to), bytes_text(packet.bytes),
                       seconds_text(packet.end - packet.start), is_forged ? ", from an attacker" : "",
                       packet.is_late ? ", too late to count" : "",
                       packet.overlaps ? ", while its sender computes" : "");
}

TextTable Film::contents(const Packet& packet) const {
    TextTable table{{{"tensor"}, {"values", true}, {"bytes", true}, {"bits a value", true}}};
    const Round& round = rounds.at(packet.round);
    const auto sender =
        packet.from == server ? round.senders.end() : std::ranges::find(round.senders, lanes.at(packet.from).machine);
    if (sender == round.senders.end() || round.loads.empty()) {
        table.notes.emplace_back(packet.from == server
                                     ? "It holds the server's reply or its weights, and any keys or first exchanges."
                                     : "It holds rows of the tables, or the keys of secure aggregation.");
        return table;
    }
    double own = 0;
    for (const RoundSketch::Load& load : round.loads) {
        const std::size_t bytes = load.bytes.at(static_cast<std::size_t>(sender - round.senders.begin()));
        table.rows.push_back(
            {load.tensor, std::to_string(load.values), std::to_string(bytes),
             fmt::format("{:.3g}", 8 * static_cast<double>(bytes) / static_cast<double>(load.values))});
        own += static_cast<double>(bytes);
    }
    if (shape == Shape::ring) {
        table.notes.push_back(fmt::format(
            "The sender's own packets are {}. A ring also passes on the others', or their sums.", bytes_text(own)));
    } else if (packet.bytes > own + 0.5) {
        table.notes.push_back(
            fmt::format("Another {} are first exchanges, keys, statistics or rows.", bytes_text(packet.bytes - own)));
    }
    return table;
}

}  // namespace gradwire
