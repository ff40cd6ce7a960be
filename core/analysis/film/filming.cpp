#include <fmt/core.h>

#include "core/analysis/film/film.h"
#include "core/models/tasks/batching.h"
#include "core/round/network/gossip_graph.h"
#include "core/round/rhythm.h"
#include "core/round/training/trainer.h"

namespace gradwire {
namespace {

constexpr std::size_t most_packets = 50'000;

using Phase = Film::Phase;

/// Lays each round's bytes and phases out on the clock.
class FilmCutter {
public:
    FilmCutter(const Settings& settings, std::size_t rounds)
        : settings_(settings), rhythm_(settings, rounds), hardware_(settings) {
        const bool has_server = settings.has("network.servers") && !has_tables(settings);
        const bool is_ring = settings.is("network.topology", "ring") || settings.is("embedding.exchange", "all-reduce");
        film_.shape = is_ring ? Film::Shape::ring
                              : (has_server || is_federated(settings) ? Film::Shape::star : Film::Shape::peers);
        film_.member = is_federated(settings) ? "client" : (per_machine() > 1 ? "machine" : "worker");
        const bool are_unequal =
            settings.list("network.client_bandwidths").size() + settings.list("network.client_speeds").size() != 0;
        film_.network = are_unequal ? settings.text("network.latency") + " latency, and links or speeds of their own"
                                    : NetworkModel::describe(settings);
    }

    /// The round before the first.
    void skip(const RoundSketch& sketch) {
        before_ = sketch.totals;
        now_ = before_.at("modelled_seconds");
    }

    void add(std::size_t number, RoundSketch sketch) {
        totals_ = std::move(sketch.totals);
        film_.machines = sketch.machines;
        film_.rounds.push_back({number, now_, now_, std::move(sketch.senders), std::move(sketch.loads)});
        is_federated(settings_) ? add_trips(sharing_the_server(std::move(sketch.trips))) : add_step(number);
        film_.rounds.back().end = now_;
        before_ = totals_;
    }

    [[nodiscard]] bool is_full() const { return film_.packets.size() >= most_packets; }

    Film finish() {
        film_.start = film_.rounds.front().start;
        film_.end = now_;
        for (const Film::Span& span : film_.spans) {
            film_.start = std::min(film_.start, span.start);
            film_.end = std::max(film_.end, span.end);
        }
        for (const Film::Packet& packet : film_.packets) {
            film_.end = std::max(film_.end, packet.end);
        }
        film_.end = std::max(film_.end, film_.start + 1e-9);
        order_lanes();
        return std::move(film_);
    }

private:
    [[nodiscard]] std::size_t per_machine() const { return settings_.count_or("network.workers_per_node", 1); }
    [[nodiscard]] double gained(const std::string& metric) const {
        return (totals_.contains(metric) ? totals_.at(metric) : 0) -
               (before_.contains(metric) ? before_.at(metric) : 0);
    }
    [[nodiscard]] double own_bytes(std::uint32_t machine) const {
        const Film::Round& round = film_.rounds.back();
        const auto place = static_cast<std::size_t>(std::ranges::find(round.senders, machine) - round.senders.begin());
        return place == round.senders.size()
                   ? 0
                   : static_cast<double>(sum_of(round.loads, [&](const auto& load) { return load.bytes[place]; }));
    }

    /// Until order_lanes(), a lane is a machine's number. Returns the end.
    double add_span(std::size_t machine, Phase phase, double start, double seconds) {
        if (seconds > 0) {
            film_.spans.push_back({machine, phase, start, start + seconds});
        }
        return start + std::max(seconds, 0.0);
    }
    void add_packet(Film::Packet packet) {
        packet.round = film_.rounds.size() - 1;
        if (packet.bytes > 0) {
            film_.packets.push_back(packet);
        }
    }
    void pass_for_all(Phase phase, double seconds) {
        std::ranges::for_each(indices_below(film_.machines),
                              [&](std::size_t machine) { add_span(machine, phase, now_, seconds); });
        now_ += std::max(seconds, 0.0);
    }

    /// If the server's link sets the pace, every packet is slowed by it.
    [[nodiscard]] std::vector<Trip> sharing_the_server(std::vector<Trip> trips) const {
        const std::vector<Trip> in_time =
            filtered(trips, [](const Trip& trip) { return trip.fate == Trip::Fate::in_time; });
        if (in_time.empty() || settings_.has("federated.buffer") ||
            (settings_.has("federated.deadline") && in_time.size() < trips.size())) {
            return trips;
        }
        const double own =
            std::ranges::max(in_time, {}, [](const Trip& trip) { return trip.seconds.total(); }).seconds.wire;
        const double delay = gained("modelled_wire_seconds") - own;
        for (Trip& trip : trips) {
            trip.seconds.wire += delay > 0 ? delay * std::min(trip.seconds.wire / own, 1.0) : 0;
        }
        return trips;
    }

    void add_trips(const std::vector<Trip>& trips) {
        now_ = totals_.at("modelled_seconds");
        for (const Trip& trip : trips) {
            slowest_[trip.machine] = std::max(slowest_[trip.machine], trip.seconds.total());
            const bool reports = trip.fate != Trip::Fate::dropout;
            const double up = reports ? std::max(trip.bytes_up, own_bytes(trip.machine)) : trip.bytes_up;
            const double down = way_down(trip.seconds.wire, 2 * hardware_.latency, up, trip.bytes_down);
            double time = add_span(trip.machine, Phase::travel, trip.start, down);
            add_packet({Film::server, trip.machine, trip.start, time, trip.bytes_down});
            time = add_span(trip.machine, Phase::decode, time, trip.seconds.decode);
            time = add_span(trip.machine, Phase::compute, time, trip.seconds.compute);
            if (!reports) {
                film_.dropouts.push_back({trip.machine, time, std::max(now_, time)});
                continue;
            }
            time = add_span(trip.machine, Phase::encode, time, trip.seconds.encode);
            const double arrival = add_span(trip.machine, Phase::travel, time, trip.seconds.wire - down);
            add_packet({trip.machine, Film::server, time, arrival, up, 0, trip.fate == Trip::Fate::late});
            add_span(trip.machine, Phase::waiting, arrival, now_ - arrival);
        }
    }

    /// Of a wire time, the part toward the workers.
    static double way_down(double wire, double latency, double up, double down) {
        latency = std::min(latency, wire);
        return (latency / 2) + ((wire - latency) * (up + down > 0 ? down / (up + down) : 0.5));
    }

    void add_step(std::size_t number) {
        pass_for_all(Phase::compute, gained("modelled_compute_seconds"));
        pass_for_all(Phase::encode, gained("modelled_encode_seconds"));
        const bool overlaps = rhythm_.overlap != 0 && number != rhythm_.rounds;
        const double latency = gained("wire_latencies") * hardware_.latency;
        const double wire = rhythm_.overlap != 0 ? latency + (gained("wire_bytes") / hardware_.link_speed)
                                                 : gained("modelled_wire_seconds");
        if (gained("bytes_up") + gained("bytes_down") > 0) {
            add_packets(wire, latency, overlaps);
        }
        if (overlaps) {
            arrivals_[number + rhythm_.overlap] = now_ + wire;
        } else {
            pass_for_all(Phase::travel, wire);
        }
        pass_for_all(Phase::decode, gained("modelled_decode_seconds"));
        if (arrivals_.contains(number)) {
            pass_for_all(Phase::waiting, arrivals_.at(number) - now_);
        }
    }

    void add_packets(double wire, double latency, bool overlaps) {
        const std::size_t machines = film_.machines;
        const auto count = static_cast<double>(machines);
        const double turn = now_ + wire - way_down(wire, latency, gained("bytes_up"), gained("bytes_down"));
        const std::vector<double> own = transformed(indices_below<std::uint32_t>(machines),
                                                    [&](std::uint32_t machine) { return own_bytes(machine); });
        const double further = (gained("bytes_up") - sum_of(own, std::identity{})) / count;
        for (std::size_t machine = 0; machine < machines; ++machine) {
            const auto add = [&](std::size_t from, std::size_t to, double start, double end, double bytes) {
                add_packet({from, to, start, end, bytes, 0, false, overlaps});
            };
            if (film_.shape == Film::Shape::star) {
                add(machine, Film::server, now_, turn, own[machine] + further);
                add(Film::server, machine, turn, now_ + wire, gained("bytes_down") / count);
            } else if (settings_.has("method.graph")) {
                const GossipGraph graph(settings_, machines);
                for (std::size_t which = 0; which < graph.degree(); ++which) {
                    const std::size_t sender = graph.neighbour(machine, which);
                    add(sender, machine, now_, now_ + wire, own[sender]);
                }
            } else {
                const std::size_t links = film_.shape == Film::Shape::ring ? 1 : machines - 1;
                for (std::size_t link = 1; link <= links; ++link) {
                    add(machine, (machine + link) % machines, now_, now_ + wire,
                        gained("bytes_total") / count / static_cast<double>(links));
                }
            }
        }
    }

    /// Of many clients, those that finish early come first, so that stragglers stand out.
    void order_lanes() {
        std::vector<std::size_t> machines = is_federated(settings_)
                                                ? transformed(slowest_, [](const auto& entry) { return entry.first; })
                                                : indices_below(film_.machines);
        if (is_federated(settings_) && machines.size() > 40) {
            std::ranges::sort(machines, {}, [&](std::size_t machine) {
                return std::pair(static_cast<float>(slowest_.at(machine)), machine);
            });
        }
        const std::size_t attackers =
            settings_.is("attack.kind", "none") ? 0 : settings_.count_or("attack.workers", 0) / per_machine();
        std::map<std::size_t, std::size_t> lane_of{{Film::server, Film::server}};
        for (const std::size_t machine : machines) {
            lane_of[machine] = film_.lanes.size();
            film_.lanes.push_back({static_cast<std::uint32_t>(machine), machine + attackers >= film_.machines});
        }
        std::ranges::for_each(film_.spans, [&](Film::Span& span) { span.lane = lane_of.at(span.lane); });
        std::ranges::for_each(film_.dropouts, [&](Film::Dropout& dropout) { dropout.lane = lane_of.at(dropout.lane); });
        for (Film::Packet& packet : film_.packets) {
            packet.from = lane_of.at(packet.from);
            packet.to = lane_of.at(packet.to);
        }
    }

    const Settings& settings_;
    Rhythm rhythm_;
    Hardware hardware_;
    Film film_;
    Metrics before_;
    Metrics totals_;
    double now_ = 0;
    std::map<std::size_t, double> slowest_;   // Each client's longest trip.
    std::map<std::size_t, double> arrivals_;  // Of overlapped exchanges, by the round that needs them.
};

}  // namespace

std::size_t usual_film_rounds(const Settings& settings) {
    const Rhythm rhythm(settings, SIZE_MAX);
    return rhythm.every > 1 ? (2 * rhythm.every) + rhythm.overlap : (settings.has("federated.buffer") ? 6 : 2);
}

std::optional<Film> film_rounds(const FilmRequest& request, Inputs& inputs, Backend& backend, const StopFlag& stop,
                                FunctionRef<void(std::size_t)> reached) {
    RunMemory memory(backend);
    Trainer trainer(request.settings, request.seed, inputs, memory);
    if (request.first == 0 || request.first > trainer.rounds()) {
        throw InputError(fmt::format("the run has no round {}; its last is {}.", request.first, trainer.rounds()));
    }
    if (request.inputs && *request.inputs != trainer.facts().input_fingerprint) {
        throw InputError("the data or the initial weights of this run have changed since it ran.");
    }
    FilmCutter cutter(request.settings, trainer.rounds());
    trainer.start();
    const std::size_t last = std::min(trainer.rounds(), request.first + std::max<std::size_t>(request.count, 1) - 1);
    for (std::size_t round = 1; round <= last && !cutter.is_full(); ++round) {
        if (stop) {
            return std::nullopt;
        }
        trainer.advance();
        if (round + 1 == request.first) {
            cutter.skip(trainer.sketch());
        } else if (round >= request.first) {
            cutter.add(round, trainer.sketch());
        }
        reached(round);
    }
    return cutter.finish();
}

}  // namespace gradwire
