#pragma once

#include <string_view>

#include "core/models/networks/network.h"

namespace gradwire {

struct WritingRequest {
    std::string prompt;  ///< For a model of given tokens, their numbers.
    std::size_t length = 500;
    double temperature = 0.8;  ///< 0 always takes the likeliest token.
    std::size_t top_k = 0;     ///< 0 for all.
    std::uint64_t seed = 1;
};

/// Continues a text with a trained language model.
class Writer {
public:
    /// `description` is that of its task. Refuses one of a model that reads no text.
    Writer(const Value& description, const std::vector<NamedArray>& weights, const Place& place, Backend& backend);

    /// Hands `emit` the prompt and then each new token, until it returns false.
    void write(const WritingRequest& request, FunctionRef<bool(std::string_view)> emit);

private:
    [[nodiscard]] std::vector<float> tokens_of(const std::string& prompt) const;
    /// The scores for what follows the last of `tokens`.
    std::vector<float> scores_after(std::span<const float> tokens);

    Backend& backend_;
    std::vector<std::string> spellings_;  // Per token.
    bool spells_numbers_;
    Network network_;
    RunMemory memory_;
    Batch weights_;
};

}  // namespace gradwire
