#pragma once

#include <cstdint>

#include "core/methods/codecs/codec.h"
#include "core/methods/masks/mask_graph.h"
#include "core/methods/masks/shamir.h"

namespace gradwire {

/// One round of Bonawitz et al. 2017, on any graph, for an honest but curious server, with all parties in one process.
/// Values are added modulo 256^value_bytes, and only that many low bytes of each mean anything.
class SecureSum {
public:
    /// The clients advertise their keys, and send each other encrypted shares of their secrets.
    /// `memory` lends its threads and its grace.
    SecureSum(MaskGraph graph, std::size_t value_bytes, const RandomStream& random, const RunMemory& memory);

    /// Adds the client's own stream, and one for every neighbour, who subtracts it. Thread-safe.
    void mask(std::size_t client, std::span<std::uint64_t> values) const;

    /// Removes what is left of the streams from the sum of the survivors' masked values. The server learns the own
    /// stream's seed of each survivor and the pairing key of everyone else, never both. Throws below the threshold.
    void unmask(std::span<const std::size_t> survivors, std::span<std::uint64_t> sum);

    /// What all clients hold together, at most.
    static std::size_t memory_bytes(std::size_t clients, std::size_t neighbours) {
        return clients * (neighbours + 1) * (sizeof(Shares) + (2 * sizeof(Key)) + sizeof(std::size_t));
    }

    /// The lengths of one client's messages so far.
    [[nodiscard]] const ProtocolBytes& bytes() const { return bytes_; }

private:
    using Key = shamir::Scalar;
    struct Advertisement {
        Key sealing;
        Key pairing;
    };
    struct Shares {
        shamir::Scalar pairing;
        shamir::Scalar own_seed;
    };
    struct Client {
        Key sealing;
        Key pairing;
        Key own_seed;
        std::vector<Shares> shares;         ///< Of its secrets, as each of its circle has received them.
        std::vector<Advertisement> agreed;  ///< The two keys that it has with each of them.
    };

    void for_each_client(FunctionRef<void(std::size_t)> work) const;
    void agree_on_keys(std::size_t client);
    void share_secrets(std::size_t owner, const RandomStream& random);
    /// Each survivor's own seed, and the pairing key of everyone else.
    [[nodiscard]] std::vector<Key> recover(const std::vector<bool>& survived) const;
    void add_stream(const Key& key, bool subtracts, std::span<std::uint64_t> values) const;

    MaskGraph graph_;
    const RunMemory& memory_;
    std::size_t value_bytes_;
    std::vector<Client> clients_;
    std::vector<Advertisement> advertised_;  // All that the server knows before the last step.
    ProtocolBytes bytes_;
};

// magnitude_sum.cpp
/// A secure sum of its own that comes before that of the values, and finds the range that the latter needs. Each client
/// adds its magnitude in fixed point, digit by digit, and the server learns only those sums.
class MagnitudeSum {
public:
    /// Of a message, in rounds of up to that many clients. Each is below 2²⁴, and so exact as a float.
    static std::size_t digits_for(std::size_t seats);

    MagnitudeSum(MaskGraph graph, std::size_t seats, const RandomStream& random, const RunMemory& memory);

    /// `magnitude` is a float times a weight from 1 to 2³², or it is not finite. Thread-safe.
    [[nodiscard]] std::vector<float> masked(std::size_t client, double magnitude) const;
    /// `messages` holds those of all clients, one after another.
    [[nodiscard]] std::vector<float> add(std::span<const float> messages, std::span<const std::size_t> survivors);
    /// The sum of the magnitudes. NaN if one was not finite.
    [[nodiscard]] double total(std::span<const float> sum) const;

    [[nodiscard]] const ProtocolBytes& bytes() const { return sum_.bytes(); }

private:
    [[nodiscard]] int exponent_of(std::size_t digit) const;

    std::size_t powers_in_a_digit_;
    std::size_t digits_;
    SecureSum sum_;
};

}  // namespace gradwire
