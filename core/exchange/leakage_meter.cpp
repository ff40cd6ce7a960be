#include "core/exchange/leakage_meter.h"

#include <algorithm>
#include <cmath>

#include "core/inspection/inspection.h"

namespace gradwire {

LeakageMeter::LeakageMeter(std::size_t length, RunMemory& memory)
    : backend_(memory.backend()),
      seen_(memory.scratch(1, length)),
      squares_(memory.late_state<double>("leakage.squares", 3, 1, Holding::tally)) {}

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

void LeakageMeter::inspect(const std::vector<const Channel*>& channels, const Senders& senders, ConstBatch wanted,
                           std::size_t row, Inspection& inspection) const {
    inspection.wanted = backend_.download(wanted);
    std::ranges::transform(inspection.wanted, backend_.download(seen_), std::back_inserter(inspection.decoded),
                           std::minus{});
    inspection.residual = backend_.download(senders.residuals().row(row));
    for (const Channel* channel : channels) {
        PacketHeader header{};
        backend_.download_bytes(channel->packets.bytes[row], std::as_writable_bytes(std::span(&header, 1)));
        const std::size_t proposal =
            channel->traits.proposal_floats == 0 ? 0 : sizeof header + (4 * channel->traits.proposal_floats);
        inspection.packets.push_back(
            {channels.size() == 1 ? "all tensors" : inspection.tensors.at(channel->packets.tensor).name,
             proposal + sizeof header + header.payload_bytes});
        channel->codec->inspect(backend_, inspection);
    }
}

void LeakageMeter::report(std::map<std::string, double>& metrics) const {
    const std::vector<double> squares = backend_.download(squares_);
    if (squares[0] > 0 && squares[1] > 0) {
        metrics["leakage"] = (squares[0] + squares[1] - squares[2]) / (2 * std::sqrt(squares[0] * squares[1]));
    }
}

}  // namespace gradwire
