#include <fmt/core.h>

#include <cmath>

#include "core/base/support/text.h"
#include "core/round/local/local_work.h"
#include "core/round/wires/client_links.h"

// A round is one step of the server, and its members are the clients whose updates fill the buffer. Their arrivals
// follow from the network model alone, so each trains only when it arrives, from the weights that it had downloaded.
namespace gradwire {
namespace {

class BufferedLinks final : public ClientLinks {
public:
    /// Of the weights that clients have downloaded, which lie in numbered rows.
    struct Version {
        std::uint64_t round = 0;
        std::uint64_t row = 0;
    };

    explicit BufferedLinks(const RoundContext& context)
        : ClientLinks(context),
          dropout_(run.settings.real("federated.dropout")),
          flights_(run.settings.count("federated.concurrency")),
          counts_(run.roster.workers()),
          last_downloads_(run.roster.workers()) {
        const std::size_t able = sum_of(indices_below(counts_.size()),
                                        [&](std::size_t client) { return std::size_t{!run.roster.is_idle(client)}; });
        if (able < run.roster.seats()) {
            run.settings.refuse("federated.buffer",
                                fmt::format("but with seed {} only {} can train.", run.seed, counted(able, "client")));
        }
        run.settings.refuse_if(
            weights()->link().proposes(), "compression.compressor",
            "but its senders agree on a mean before they encode, and these clients do not wait for each other.");
        run.memory.keep_on_host("buffer.flights", std::span(flights_));
        run.memory.keep_on_host("buffer.counts", std::span(counts_));
        run.memory.keep_on_host("buffer.clock", std::span(&clock_, 1));
    }

    [[nodiscard]] std::size_t rows() const { return flights_.size() + 1; }
    /// That of each member, and last that of the present weights.
    [[nodiscard]] const std::vector<Version>& versions() const { return versions_; }

    void admit(Turn& turn) override {
        catch_up();  // The last round's packets time the clients that start now.
        ClientLinks::admit(turn);
        if (run.courier.leads()) {
            fill_buffer(turn);
        }
        run.courier.announce(turn.members);
        run.courier.announce(versions_);
        turn.workers = turn.members;
    }

    void report(Tally& tally) const override {
        ClientLinks::report(tally);
        const auto updates = static_cast<double>(sum_of(counts_, &Count::updates));
        const auto most = static_cast<double>(std::ranges::max(counts_, {}, &Count::updates).updates);
        tally.metrics.insert({{"staleness", static_cast<double>(sum_of(counts_, &Count::staleness)) / updates},
                              {"largest_staleness", static_cast<double>(clock_.largest_staleness)},
                              {"busiest_client", most * static_cast<double>(counts_.size()) / updates}});
    }

    [[nodiscard]] std::vector<ClientUpdates> client_updates() const override {
        return transformed(counts_,
                           [](const Count& count) { return ClientUpdates{"", count.updates, count.staleness}; });
    }

private:
    // Checkpoints hold these three as they lie in memory.
    struct Flight {
        double arrival = 0;
        PhaseSeconds seconds;
        Version version;  ///< Its round is 0 if nobody is on the way.
        std::uint32_t client = 0;
        std::uint32_t drops_out = 0;
    };
    struct Count {
        std::uint64_t updates = 0;
        std::uint64_t staleness = 0;
    };
    struct Clock {
        double packet_bytes = 0;  ///< The mean of the last round, which times those that are yet to be encoded.
        std::uint64_t largest_staleness = 0;
    };

    /// The round in progress.
    struct Filling {
        Version present;
        Permutation order;
        double now;
        std::vector<bool> is_busy;  ///< It trains, or waits in the buffer.
        std::size_t drawn = 0;
    };

    [[nodiscard]] bool has_wire_load() const override { return false; }

    [[nodiscard]] Filling begin_filling(std::size_t round) const {
        Filling filling{{round, 0},
                        {counts_.size(), RandomStream{run.seed, Purpose::sampling, position(round)}.digest()},
                        totals_.seconds.total(),
                        std::vector<bool>(counts_.size())};
        std::vector<bool> is_held(rows());
        for (const Flight& flight : flights_) {
            if (flight.version.round != 0) {
                is_held[flight.version.row] = filling.is_busy[flight.client] = true;
            }
        }
        filling.present.row = static_cast<std::uint64_t>(std::ranges::find(is_held, false) - is_held.begin());
        return filling;
    }

    /// False if every client is busy.
    bool start(Filling& filling, Flight& flight) {
        for (std::size_t tried = 0; tried < counts_.size(); ++tried) {
            const std::uint32_t client = filling.order[filling.drawn++ % counts_.size()];
            if (filling.is_busy[client] || run.roster.is_idle(client)) {
                continue;
            }
            ClientLoad load = join_round(client);
            mark_current(client);
            downloaded_ += last_downloads_[client] = load.bytes_down;
            add_training(client, load);
            add_sending(clock_.packet_bytes > 0 ? clock_.packet_bytes : most_bytes_sent(), load);
            const PhaseSeconds seconds = model_.seconds(client, load);
            const RandomStream absence{run.seed, Purpose::absence, position(filling.present.round)};
            flight = {filling.now + seconds.total(), seconds, filling.present, client,
                      absence.uniform(filling.drawn) < dropout_ ? 1U : 0U};
            return filling.is_busy[client] = true;
        }
        return false;
    }

    /// Whatever arrives at one moment is taken before new clients start.
    Flight& next_arrival(Filling& filling) {
        const auto earliest = [&]() -> Flight& {
            return *std::ranges::min_element(flights_, {}, [](const Flight& flight) {
                return std::tuple(flight.version.round == 0, flight.arrival, flight.client);
            });
        };
        if (const Flight& next = earliest(); next.version.round == 0 || next.arrival > filling.now) {
            for (Flight& flight : flights_) {
                if (flight.version.round == 0 && !start(filling, flight)) {
                    break;
                }
            }
        }
        return earliest();
    }

    void fill_buffer(Turn& turn) {
        Filling filling = begin_filling(turn.number);
        std::map<std::uint32_t, Version> arrived;
        downloaded_ = 0;
        trips_.clear();
        while (arrived.size() < run.roster.seats()) {
            last_ = std::exchange(next_arrival(filling), {});
            filling.now = std::max(filling.now, last_.arrival);
            trips_.push_back({last_.client, last_.drops_out != 0 ? Trip::Fate::dropout : Trip::Fate::in_time,
                              last_.arrival - last_.seconds.total(), last_.seconds, last_downloads_[last_.client], 0});
            if (last_.drops_out != 0) {
                filling.is_busy[last_.client] = false;
                ++totals_.dropouts;
            } else {
                arrived[last_.client] = last_.version;
            }
        }
        waited_ = filling.now - totals_.seconds.total();
        seat_members(run.roster, transformed(arrived, [](const auto& entry) { return entry.first; }), turn);
        versions_ = transformed(turn.members, [&](std::uint32_t client) { return arrived.at(client); });
        versions_.push_back(filling.present);
    }

    /// The wait counts under the phases of the client that ends it. The server's link must also have carried the bytes.
    void count_round(const Turn& turn, const Sent& sent) override {
        for (std::size_t place = 0; const std::uint32_t client : turn.members) {
            const std::uint64_t staleness = turn.number - versions_[place++].round;
            counts_[client] = {counts_[client].updates + 1, counts_[client].staleness + staleness};
            clock_.largest_staleness = std::max(clock_.largest_staleness, staleness);
            totals_.examples += run.roster.examples_per_round(client);
        }
        const double uploaded = sum_of(sent.by_member, std::identity{});
        clock_.packet_bytes = uploaded / static_cast<double>(turn.members.size());
        const PhaseSeconds& whole = last_.seconds;
        const double share = waited_ / whole.total();
        totals_.seconds += model_.seconds(
            {.slowest = {share * whole.compute, share * whole.encode, share * whole.wire, share * whole.decode},
             .bytes = downloaded_ + uploaded,
             .round_trips = std::min(share, 1.0),
             .serve = serving(turn.members.size())});
        totals_.bytes_up += uploaded;
        totals_.bytes_down += downloaded_;
        totals_.reporting = turn.members.size();
    }

    double dropout_;
    std::vector<Flight> flights_;
    std::vector<Count> counts_;
    std::vector<double> last_downloads_;  // Per client, only for trips.
    Clock clock_;
    std::vector<Version> versions_;  // These four are of the round in progress.
    Flight last_;
    double waited_ = 0;
    double downloaded_ = 0;
};

/// The client applies the discount, so that it holds under any codec and rule.
class StaleSteps final : public LocalSteps {
public:
    explicit StaleSteps(const Context& context)
        : LocalSteps(context),
          links_(dynamic_cast<const BufferedLinks&>(context.wire)),
          downloads_(run_.memory.state("buffer.downloads", links_.rows(), run_.weights.length)),
          origins_(run_.memory.scratch(run_.memory.slot_count(run_.roster.seats()), run_.weights.length)) {}

    void work_together(const Turn& /*turn*/) override {
        run_.backend.vectors().copy(weights_.received(), downloads_.row(links_.versions().back().row));
    }

    void work(const Turn& turn, Group workers) const override {
        LocalSteps::work(turn, workers);
        const std::vector<RowMove> discounts = transformed(indices_below(workers.count), [&](std::size_t row) {
            const auto staleness = static_cast<float>(turn.number - links_.versions()[workers.first + row].round);
            return RowMove(row, row, 1 / std::sqrt(1 + staleness));
        });
        const Batch sent = weights_.outbox().of_workers(workers);
        run_.backend.vectors().move_rows(sent, discounts, sent, false);
    }

private:
    [[nodiscard]] ConstBatch origin(const Turn& /*turn*/, Group workers) const override {
        const std::vector<RowMove> moves = transformed(indices_below(workers.count), [&](std::size_t row) {
            return RowMove(links_.versions()[workers.first + row].row, row);
        });
        run_.backend.vectors().move_rows(downloads_, moves, workers.borrow(origins_), false);
        return workers.borrow(origins_);
    }

    const BufferedLinks& links_;
    Batch downloads_;  // [concurrency + 1, weights]
    Batch origins_;    // [slots, weights]
};

void check_buffered(const Settings& settings) {
    ClientLinks::check(settings);
    settings.refuse_if(!settings.has("network.servers"), "network.topology", "but a buffer needs a server.");
    settings.refuse_if(settings.real("federated.dropout") > 0.99, "federated.dropout",
                       "so the buffer would hardly ever fill. Give at most 0.99.");
}

Part arrivals_part() {
    Part part = SampledClients::part("arrivals", "A round has the clients whose updates fill the server's buffer.",
                                     {{Asset::known_senders, "a buffer's senders are known only when it is full."},
                                      {Asset::bounded_senders, "in a buffer the fast clients come more often."}});
    part.key = "federated.algorithm";
    return part;
}

const RegisteredPart<Cadence> arrivals{arrivals_part(),
                                       [](const RoundContext& /*run*/) { return std::make_unique<Cadence>(); }};

const RegisteredPart<Local> stale_steps{
    LocalSteps::part("stale-steps", "Local steps from the weights of t rounds ago. It sends its change over √(1 + t)."),
    make_part<StaleSteps>};

const RegisteredPart<Wire> buffered_links{
    {.name = "buffered-links",
     .help = "Some clients train at any moment, each at its own pace, and another starts when one has reported.",
     .check = check_buffered},
    make_part<BufferedLinks>};

const bool fedbuff = add_method(
    algorithms,
    {.name = "fedbuff",
     .help = "Nobody waits for stragglers: the server steps whenever its buffer is full, and old updates count less.",
     .source = "Nguyen et al. 2022",
     .options = {Option::integer("concurrency", 8, Range::between(1, 65536), "How many clients train at any moment."),
                 Option::integer("buffer", 4, Range::between(1, 65536),
                                 "K: the updates that make one step of the server.")},
     .without = {"federated.clients_per_round", "federated.deadline", "compression.start_round"},
     .known_as = {{"fedasync", "buffer = 1"}},
     .parts = {"arrivals", "stale-steps", "buffered-links", "mean"},
     .fixes = one_worker_a_machine});

}  // namespace
}  // namespace gradwire
