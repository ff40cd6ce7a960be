#pragma once

#include "core/round/exchange/link.h"

namespace gradwire {

/// What the server can see: the cosine between one sender's true update and what the server's own decoder makes of
/// that sender's packets alone.
class LeakageMeter {
public:
    LeakageMeter(std::size_t length, RunMemory& memory);

    /// At the sender in `row`, whose packets of this round are still in the link.
    void measure(const Link& link, ConstBatch wanted, std::size_t row) const;
    /// In its place, where the sender is another rank's.
    void forget() const { backend_.upload(std::vector<double>(squares_.count), squares_); }

    /// Adds "leakage", unless an update was 0 and so has no direction.
    void report(std::map<std::string, double>& metrics) const;

    /// After measure(), with the same arguments: the whole of what it looked at.
    void inspect(const Link& link, ConstBatch wanted, std::size_t row, Inspection& inspection) const;

private:
    Backend& backend_;
    Batch seen_;
    Rows<double> squares_;  // Of the true update, the seen one, and their difference.
};

}  // namespace gradwire
