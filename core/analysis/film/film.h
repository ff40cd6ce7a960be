#pragma once

#include "core/backend/backend.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"
#include "core/data/inputs.h"
#include "core/round/network/round_sketch.h"

namespace gradwire {

/// Some rounds of a run as events on the network model's clock.
struct Film {
    enum class Shape : std::uint8_t { star, ring, peers };
    enum class Phase : std::uint8_t { compute, encode, travel, decode, waiting };
    /// In place of a lane.
    static constexpr std::size_t server = SIZE_MAX;

    /// A machine that takes part in these rounds.
    struct Lane {
        std::uint32_t machine;
        bool attacks = false;
    };
    struct Span {
        std::size_t lane;
        Phase phase;
        double start;
        double end;
    };
    struct Packet {
        std::size_t from;
        std::size_t to;
        double start;
        double end;
        double bytes;
        std::size_t round;  ///< Among `rounds`.
        bool is_late = false;
        bool overlaps = false;  ///< Its sender computes meanwhile.
    };
    struct Dropout {
        std::size_t lane;
        double start;
        double end;
    };
    struct Round {
        std::size_t number;
        double start;
        double end;
        std::vector<std::uint32_t> senders;
        std::vector<RoundSketch::Load> loads;
    };

    /// The one that is under way.
    [[nodiscard]] const Round& round_at(double time) const;
    /// The nearest moment after `time`, or else before it, that lies in the middle of a phase.
    [[nodiscard]] double next_moment(double time, bool forward) const;
    /// When the first packet from a worker is halfway.
    [[nodiscard]] double first_sending() const;
    [[nodiscard]] std::string name_of(std::size_t lane) const;
    /// "Round 3: worker 2 to the server, 16.2 kB".
    [[nodiscard]] std::string describe(const Packet& packet) const;
    /// Its tensors, if they are known.
    [[nodiscard]] TextTable contents(const Packet& packet) const;

    Shape shape = Shape::star;
    std::string member;  ///< "worker", "machine" or "client".
    std::size_t machines = 0;
    std::string network;
    double start = 0;
    double end = 0;
    std::vector<Lane> lanes;
    std::vector<Span> spans;
    std::vector<Packet> packets;
    std::vector<Dropout> dropouts;
    std::vector<Round> rounds;
};

// filming.cpp
/// Enough to show the run's rhythm.
std::size_t usual_film_rounds(const Settings& settings);

struct FilmRequest {
    Settings settings;
    std::uint64_t seed;
    std::size_t first;
    std::size_t count;                  ///< Fewer are shown at the run's end, or once there are 50,000 packets.
    std::optional<std::string> inputs;  ///< As the stored run has them.
};

/// Trains a run again, which repeats it to the bit. `reached` hears of every round. Empty if it was stopped.
std::optional<Film> film_rounds(const FilmRequest& request, Inputs& inputs, Backend& backend, const StopFlag& stop,
                                FunctionRef<void(std::size_t)> reached);

}  // namespace gradwire
