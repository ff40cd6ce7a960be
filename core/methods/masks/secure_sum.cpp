#include "core/methods/masks/secure_sum.h"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace gradwire {
namespace {

using shamir::Scalar;

void require(int status, const char* task) {
    if (status < 0) {
        throw std::runtime_error(fmt::format("libsodium failed to {}.", task));
    }
}

/// Secrets come from the run's seed, so that runs repeat. That alone makes this unfit for real use.
Scalar secret_from(const RandomStream& random, std::size_t number) {
    std::array<std::array<std::uint32_t, 4>, 4> words{};
    for (std::size_t block = 0; block < words.size(); ++block) {
        words[block] = random.block(static_cast<std::uint32_t>((4 * number) + block));
    }
    Scalar scalar{};
    crypto_core_ed25519_scalar_reduce(scalar.data(), reinterpret_cast<const unsigned char*>(words.data()));
    return scalar;
}

Scalar public_key(const Scalar& secret) {
    Scalar key{};
    require(crypto_scalarmult_base(key.data(), secret.data()), "make a key");
    return key;
}

/// X25519, hashed.
Scalar agree(const Scalar& own_secret, const Scalar& other_public) {
    Scalar key{};
    require(crypto_box_beforenm(key.data(), other_public.data(), own_secret.data()), "agree on a key");
    return key;
}

double message_bytes(std::size_t payload) { return static_cast<double>(sizeof(PacketHeader) + payload); }

}  // namespace

SecureSum::SecureSum(std::size_t clients, std::size_t threshold, std::size_t value_bytes, const RandomStream& random)
    : threshold_(threshold), value_bytes_(value_bytes) {
    require(sodium_init(), "start");
    for (std::size_t client = 0; client < clients; ++client) {
        const RandomStream own = random.for_row(client);
        clients_.push_back(
            {secret_from(own, 0), secret_from(own, 1), secret_from(own, 2), std::vector<Shares>(clients)});
        advertised_.push_back({public_key(clients_.back().sealing), public_key(clients_.back().pairing)});
    }
    bytes_.opening_up = message_bytes(sizeof(Advertisement));
    bytes_.opening_down = message_bytes(std::span(advertised_).size_bytes());
    std::vector<Key> sealing_keys(clients * clients);  // Both of a pair arrive at the same one.
    for (std::size_t owner = 0; owner < clients; ++owner) {
        for (std::size_t other = owner + 1; other < clients; ++other) {
            sealing_keys[(owner * clients) + other] = sealing_keys[(other * clients) + owner] =
                agree(clients_[owner].sealing, advertised_[other].sealing);
        }
        share_secrets(owner, random.for_row(owner), std::span(sealing_keys).subspan(owner * clients, clients));
    }
}

void SecureSum::share_secrets(std::size_t owner, const RandomStream& random, std::span<const Key> sealing_keys) {
    std::vector<Scalar> pairing{clients_[owner].pairing};
    std::vector<Scalar> own_seed{clients_[owner].own_seed};
    for (std::size_t degree = 1; degree < threshold_; ++degree) {
        pairing.push_back(secret_from(random, (2 * degree) + 1));
        own_seed.push_back(secret_from(random, (2 * degree) + 2));
    }
    // A pair's key is new each round and seals one message each way, so the sender's number will do as the nonce.
    std::array<unsigned char, crypto_box_NONCEBYTES> nonce{};
    std::memcpy(nonce.data(), &owner, sizeof owner);
    std::size_t sent = 0;
    for (std::size_t holder = 0; holder < clients_.size(); ++holder) {
        const Shares shares{shamir::share_for(holder, pairing), shamir::share_for(holder, own_seed)};
        Shares& received = clients_[holder].held[owner];
        if (holder == owner) {
            received = shares;
            continue;
        }
        std::array<unsigned char, sizeof(Shares) + crypto_box_MACBYTES> sealed{};
        require(crypto_box_easy_afternm(sealed.data(), reinterpret_cast<const unsigned char*>(&shares), sizeof shares,
                                        nonce.data(), sealing_keys[holder].data()),
                "seal a share");
        require(crypto_box_open_easy_afternm(reinterpret_cast<unsigned char*>(&received), sealed.data(), sealed.size(),
                                             nonce.data(), sealing_keys[holder].data()),
                "open a share");
        sent += sealed.size();
    }
    if (owner == 0) {  // Everyone sends and receives as much.
        bytes_.opening_up += message_bytes(sent);
        bytes_.opening_down += message_bytes(sent);
    }
}

void SecureSum::add_stream(const Key& key, bool subtracts, std::span<std::uint64_t> values) const {
    constexpr std::size_t run = 1024;
    std::array<unsigned char, (run + 1) * sizeof(std::uint64_t)> stream{};
    for (std::uint64_t first = 0; first < values.size(); first += run) {
        const std::size_t count = std::min(run, values.size() - first);
        require(crypto_stream_chacha20(stream.data(), count * value_bytes_,
                                       reinterpret_cast<const unsigned char*>(&first), key.data()),
                "draw a stream");
        for (std::size_t i = 0; i < count; ++i) {
            std::uint64_t word = 0;  // Its high bytes are the next values', and never reach the low ones.
            std::memcpy(&word, &stream[i * value_bytes_], sizeof word);
            values[first + i] += subtracts ? -word : word;
        }
    }
}

void SecureSum::mask(std::size_t client, std::span<std::uint64_t> values) const {
    add_stream(clients_[client].own_seed, false, values);
    for (std::size_t other = 0; other < clients_.size(); ++other) {
        if (other != client) {
            add_stream(agree(clients_[client].pairing, advertised_[other].pairing), other < client, values);
        }
    }
}

void SecureSum::unmask(std::span<const std::size_t> survivors, std::span<std::uint64_t> sum) {
    if (survivors.size() < threshold_) {
        throw std::runtime_error(
            fmt::format("only {} of {} clients reported, but secure aggregation needs {} to remove the masks. Lower "
                        "aggregation.threshold, sample more clients, or lose fewer to federated.dropout and "
                        "federated.deadline.",
                        survivors.size(), clients_.size(), threshold_));
    }
    const std::span asked = survivors.first(threshold_);
    const shamir::Combiner combiner(asked);
    std::vector<Scalar> shares(asked.size());
    for (std::size_t owner = 0; owner < clients_.size(); ++owner) {
        const bool survived = std::ranges::count(survivors, owner) != 0;
        std::ranges::transform(asked, shares.begin(), [&](std::size_t holder) {
            const Shares& held = clients_[holder].held[owner];
            return survived ? held.own_seed : held.pairing;
        });
        const Scalar secret = combiner.secret(shares);
        if (survived) {
            add_stream(secret, true, sum);
            continue;
        }
        for (const std::size_t survivor : survivors) {  // Adds what the missing client would have.
            add_stream(agree(secret, advertised_[survivor].pairing), survivor < owner, sum);
        }
    }
    // Each survivor gets the list of survivors, and answers with one share per client.
    bytes_.closing_down = message_bytes(survivors.size() * sizeof(std::uint32_t));
    bytes_.closing_up = message_bytes(clients_.size() * sizeof(Scalar));
}

}  // namespace gradwire
