#pragma once

#include <cstdint>

#include "core/methods/codecs/codec.h"
#include "core/methods/masks/shamir.h"

namespace gradwire {

/// One round of Bonawitz et al. 2017 for an honest but curious server, with all parties in one process. Values are
/// added modulo 256^value_bytes, and only that many low bytes of each mean anything.
class SecureSum {
public:
    /// The clients advertise their keys, and send each other encrypted shares of their secrets.
    SecureSum(std::size_t clients, std::size_t threshold, std::size_t value_bytes, const RandomStream& random);

    /// Adds the client's own stream, and one for every other client that this one subtracts. Thread-safe.
    void mask(std::size_t client, std::span<std::uint64_t> values) const;

    /// Removes what is left of the streams from the sum of the survivors' masked values. The server learns the own
    /// stream's seed of each survivor and the pairing key of everyone else, never both. Throws below the threshold.
    void unmask(std::span<const std::size_t> survivors, std::span<std::uint64_t> sum);

    /// What all clients hold together, at most.
    static std::size_t memory_bytes(std::size_t clients) { return clients * clients * (sizeof(Shares) + sizeof(Key)); }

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
        std::vector<Shares> held;  ///< Of every client's secrets.
    };

    void share_secrets(std::size_t owner, const RandomStream& random, std::span<const Key> sealing_keys);
    void add_stream(const Key& key, bool subtracts, std::span<std::uint64_t> values) const;

    std::size_t threshold_;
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
    /// A message has that many digits, each below 2²⁴ and so exact as a float.
    static constexpr std::size_t digits = 24;

    MagnitudeSum(std::size_t clients, std::size_t threshold, const RandomStream& random);

    /// `magnitude` is a float times a weight from 1 to 2³², or it is not finite. Thread-safe.
    [[nodiscard]] std::vector<float> masked(std::size_t client, double magnitude) const;
    /// `messages` holds those of all clients, one after another.
    [[nodiscard]] std::vector<float> add(std::span<const float> messages, std::span<const std::size_t> survivors);
    /// The sum of the magnitudes. NaN if one was not finite.
    static double total(std::span<const float> sum);

    [[nodiscard]] const ProtocolBytes& bytes() const { return sum_.bytes(); }

private:
    SecureSum sum_;
};

}  // namespace gradwire
