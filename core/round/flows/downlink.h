#pragma once

#include "core/methods/link/link.h"
#include "core/round/meters/meters.h"
#include "core/round/ranks/courier.h"

namespace gradwire {

/// One vector that the server holds, and its way to the clients: whole, or with two_way as the last round's change.
class Downlink {
public:
    Downlink(const Link::Setup& setup, Batch shared, RunMemory& memory, Courier& courier);

    /// Encodes the whole vector, and decodes it into received().
    void publish(std::size_t round);
    /// [1, length]: what the clients start from.
    [[nodiscard]] ConstBatch received() const { return received_; }
    [[nodiscard]] double whole_bytes() const { return whole_.most_bytes(); }

    /// Has `step` move the vector. With two_way it then moves only by what the compressed change decodes to, so that
    /// server and clients stay equal. The change is sent in multiples of `rate`, which a codec without a scale would
    /// lose.
    void update(std::size_t round, float rate, FunctionRef<void(Batch)> step);

    [[nodiscard]] const Link& reply() const { return reply_; }
    /// ‖decoded − change‖ / ‖change‖ of the last compressed change.
    [[nodiscard]] double reply_error() const { return read_squares(backend_, squares_).relative(); }

private:
    void send_change();

    Backend& backend_;
    Courier& courier_;
    Batch shared_;
    Link whole_;
    Link reply_;
    Batch received_;
    Batch change_;
    Batch decoded_;
    Rows<double> squares_;            // Of the error, and of the change.
    bool ranks_are_current_ = false;  // The last reply has brought them the vector as it is now.
};

}  // namespace gradwire
