#include "core/methods/masks/key_exchange.h"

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

MaskKey mask_key(const Scalar& key, bool subtracts) {
    return {std::bit_cast<decltype(MaskKey::words)>(key), subtracts ? 1U : 0U};
}

double message_bytes(std::size_t payload) { return static_cast<double>(sizeof(PacketHeader) + payload); }

}  // namespace

KeyExchange::KeyExchange(MaskGraph graph, const RandomStream& random, const RunMemory& memory)
    : graph_(std::move(graph)), memory_(memory), clients_(graph_.clients()), advertised_(graph_.clients()) {
    require(sodium_init(), "start");
    const std::size_t circle = graph_.circle(0).size();
    for_each_client([&](std::size_t client) {
        const RandomStream own = random.for_row(client);
        clients_[client] = {secret_from(own, 0), secret_from(own, 1), secret_from(own, 2), std::vector<Shares>(circle),
                            std::vector<Advertisement>(circle)};
        advertised_[client] = {public_key(clients_[client].sealing), public_key(clients_[client].pairing)};
    });
    for_each_client([&](std::size_t client) { agree_on_keys(client); });
    for_each_client([&](std::size_t client) { share_secrets(client, random.for_row(client)); });
    bytes_.opening_up += message_bytes(sizeof(Advertisement));
    bytes_.opening_down += message_bytes(circle * sizeof(Advertisement));
}

void KeyExchange::for_each_client(FunctionRef<void(std::size_t)> work) const {
    if (clients_.empty()) {
        return;
    }
    memory_.for_each_group(clients_.size(), [&](Group group) {
        for (std::size_t client = group.first; client < group.first + group.count; ++client) {
            memory_.grace().check();
            work(client);
        }
    });
}

/// Both of a pair would arrive at the same keys, so one works them out for the two.
void KeyExchange::agree_on_keys(std::size_t client) {
    for (const std::size_t other : graph_.circle(client)) {
        if (other != client && (other < client) == ((other + client) % 2 == 0)) {
            clients_[client].agreed[graph_.place_in_circle(client, other)] =
                clients_[other].agreed[graph_.place_in_circle(other, client)] = {
                    agree(clients_[client].sealing, advertised_[other].sealing),
                    agree(clients_[client].pairing, advertised_[other].pairing)};
        }
    }
}

void KeyExchange::share_secrets(std::size_t owner, const RandomStream& random) {
    Client& client = clients_[owner];
    std::vector<Scalar> pairing{client.pairing};
    std::vector<Scalar> own_seed{client.own_seed};
    for (std::size_t degree = 1; degree < graph_.threshold(); ++degree) {
        pairing.push_back(secret_from(random, (2 * degree) + 1));
        own_seed.push_back(secret_from(random, (2 * degree) + 2));
    }
    // A pair's key is new each round and seals one message each way, so the sender's number will do as the nonce.
    std::array<unsigned char, crypto_box_NONCEBYTES> nonce{};
    std::memcpy(nonce.data(), &owner, sizeof owner);
    std::size_t sent = 0;
    for (std::size_t place = 0; place < client.shares.size(); ++place) {
        const Shares shares{shamir::share_for(place, pairing), shamir::share_for(place, own_seed)};
        Shares& received = client.shares[place];
        if (graph_.circle(owner)[place] == owner) {
            received = shares;
            continue;
        }
        const Key& key = client.agreed[place].sealing;
        std::array<unsigned char, sizeof(Shares) + crypto_box_MACBYTES> sealed{};
        require(crypto_box_easy_afternm(sealed.data(), reinterpret_cast<const unsigned char*>(&shares), sizeof shares,
                                        nonce.data(), key.data()),
                "seal a share");
        require(crypto_box_open_easy_afternm(reinterpret_cast<unsigned char*>(&received), sealed.data(), sealed.size(),
                                             nonce.data(), key.data()),
                "open a share");
        sent += sealed.size();
    }
    if (owner == 0) {  // Everyone sends and receives as much.
        bytes_.opening_up = bytes_.opening_down = message_bytes(sent);
    }
}

std::vector<MaskKey> KeyExchange::masks_of(std::size_t client) const {
    std::vector<MaskKey> masks;
    for (const std::size_t other : graph_.circle(client)) {
        const Key& key = other == client ? clients_[client].own_seed : clients_[client].agreed[masks.size()].pairing;
        masks.push_back(mask_key(key, other < client));
    }
    return masks;
}

std::vector<KeyExchange::Key> KeyExchange::recover(const std::vector<bool>& survived) const {
    const auto places_asked = [&](std::size_t owner) {
        const std::vector<std::size_t>& circle = graph_.circle(owner);
        std::vector<std::size_t> places =
            filtered(indices_below(circle.size()), [&](std::size_t place) { return survived[circle[place]]; });
        if (places.size() < graph_.threshold()) {
            throw std::runtime_error(fmt::format(
                "only {} of {} clients reported{}, but secure aggregation needs {} to remove the masks. {}, or lose "
                "fewer "
                "to federated.dropout and federated.deadline.",
                places.size(), circle.size(), graph_.is_complete() ? "" : " in one neighbourhood", graph_.threshold(),
                graph_.is_complete() ? "Lower aggregation.threshold, sample more clients"
                                     : "Raise aggregation.neighbours, lower aggregation.threshold"));
        }
        places.resize(graph_.threshold());
        return places;
    };
    const shamir::Combiner for_all(graph_.is_complete() ? places_asked(0) : std::vector<std::size_t>());
    std::vector<Key> secrets(clients_.size());
    for_each_client([&](std::size_t owner) {
        const std::vector<std::size_t> places = places_asked(owner);
        const std::vector<Scalar> shares = transformed(places, [&](std::size_t place) {
            const Shares& held = clients_[owner].shares[place];
            return survived[owner] ? held.own_seed : held.pairing;
        });
        secrets[owner] = graph_.is_complete() ? for_all.secret(shares) : shamir::Combiner(places).secret(shares);
    });
    return secrets;
}

std::vector<MaskKey> KeyExchange::leftover_masks(std::span<const std::size_t> survivors) {
    std::vector<bool> survived(clients_.size());
    std::ranges::for_each(survivors, [&](std::size_t client) { survived[client] = true; });
    const std::vector<Key> secrets = recover(survived);
    std::vector<MaskKey> masks;
    std::size_t listed = 0;
    for (std::size_t owner = 0; owner < clients_.size(); ++owner) {
        const auto others = filtered(graph_.circle(owner), [&](std::size_t other) { return survived[other]; });
        if (survived[owner]) {
            masks.push_back(mask_key(secrets[owner], true));
            listed += others.size();
            continue;
        }
        for (const std::size_t other : others) {  // Adds what the missing client would have.
            memory_.grace().check();
            masks.push_back(mask_key(agree(secrets[owner], advertised_[other].pairing), other < owner));
        }
    }
    // Each survivor gets the list of its circle's survivors, and answers with one share for each of the circle.
    bytes_.closing_down = message_bytes(0) +
                          (static_cast<double>(listed * sizeof(std::uint32_t)) / static_cast<double>(survivors.size()));
    bytes_.closing_up = message_bytes(graph_.circle(0).size() * sizeof(Scalar));
    return masks;
}

}  // namespace gradwire
