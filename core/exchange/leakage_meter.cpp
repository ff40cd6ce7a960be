#include "core/exchange/leakage_meter.h"

#include <cmath>

namespace gradwire {

LeakageMeter::LeakageMeter(std::size_t length, RunMemory& memory)
    : backend_(memory.backend()),
      seen_(memory.scratch(1, length)),
      squares_(memory.late_state<double>("leakage.squares", 3, 1)) {}

void LeakageMeter::look(const Step& step, const Channel& channel, const Senders& senders, std::size_t row) const {
    if (channel.compressed && senders.feedback() == Feedback::ef21) {  // The server can follow the estimate.
        backend_.vectors().copy(channel.part(senders.kept().row(row)), channel.part(seen_));
    } else {
        channel.codec->peek(step, channel.packets.rows(row, 1), channel.part(seen_));
    }
}

void LeakageMeter::compare(ConstBatch wanted) const {
    VectorOps& vectors = backend_.vectors();
    vectors.sum_squares(wanted, squares_.row(0));
    vectors.sum_squares(seen_, squares_.row(1));
    vectors.combine(1, wanted, -1, seen_, seen_);
    vectors.sum_squares(seen_, squares_.row(2));
}

void LeakageMeter::report(std::map<std::string, double>& metrics) const {
    const std::vector<double> squares = backend_.download(squares_);
    if (squares[0] > 0 && squares[1] > 0) {
        metrics["leakage"] = (squares[0] + squares[1] - squares[2]) / (2 * std::sqrt(squares[0] * squares[1]));
    }
}

}  // namespace gradwire
