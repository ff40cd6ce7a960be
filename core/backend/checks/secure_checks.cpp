#include <fmt/core.h>

#include <cmath>

#include "core/backend/checks/probe.h"
#include "core/base/support/stop.h"
#include "core/base/support/text.h"

namespace gradwire::checks {
namespace {

struct SecureCase {
    std::size_t senders;
    std::size_t keys;  ///< Of each.
    std::size_t n;
    std::uint32_t bytes;
};

Rows<const MaskKey> seeded_keys(Probe& probe, std::size_t count, std::size_t length) {
    constexpr std::size_t key_words = sizeof(MaskKey) / 4;
    const RandomStream random{.seed = probe.buffers().size()};
    std::vector<std::uint32_t> words(count * length * key_words);
    for (std::size_t i = 0; i < words.size(); ++i) {
        words[i] = i % key_words == key_words - 1 ? random.bits(i) % 2 : random.bits(i);
    }
    const Rows<std::uint32_t> keys = probe.holding(1, words);
    return {reinterpret_cast<const MaskKey*>(keys.data), count, length, length};
}

/// The keys do not cancel, so every bit of every stream shows in the results.
void secure_sums(Probe& probe, const SecureCase& size) {
    const auto [senders, keys, n, bytes] = size;
    SecureOps& secure = probe.backend().secure();
    Grace grace;
    const Batch values = probe.floats(senders, n, [n = size.n](float value, std::size_t index) {
        return index == n ? std::nanf("") : std::ldexp(value, -static_cast<int>(index % 7));
    });
    const Batch weights = probe.floats(senders, 1, [](float value, std::size_t /*index*/) { return 3 + value; });
    const Masking masking{weights, seeded_keys(probe, senders, keys)};
    const auto last = static_cast<std::uint32_t>(senders - 1);
    const Unmasking some{probe.holding<std::uint32_t>(1, {last, 0}), seeded_keys(probe, 1, 2 * keys)};

    const MagnitudeCode digits = MagnitudeCode::for_clients(400 * senders);
    const Batch messages = probe.floats(senders, digits.digits());
    const Batch total = probe.floats(1, digits.digits());
    secure.mask_magnitudes(values, digits, masking, messages);
    secure.unmask_magnitudes(messages, some, probe.floats(1, digits.digits()));
    secure.mask_magnitudes(values.row(0), digits, {weights.row(0)}, total);

    const double top = std::ldexp(1.0, static_cast<int>((8 * bytes) - 2));
    for (const LevelCode& code : {LevelCode{bytes, false, 0, top, total, digits}, LevelCode{bytes, true, 0.3, top}}) {
        const Packets packets = probe.packets(senders, n, n * bytes);
        secure.mask_levels(values, code, masking, packets, probe.filled<std::uint64_t>(1, 1, 5), grace);
        secure.unmask_levels(packets, code, some, 2.5, probe.floats(1, n), grace);
        secure.unmask_levels(packets, code, {}, 1, probe.floats(1, n), grace);
        secure.add_rounded(values, code, std::vector<RowMove>{{last, 0, 3}, {0, 2, 1.5F}}, probe.floats(3, n));
    }
}

}  // namespace

void add_secure_checks(std::vector<Check>& checks, Depth depth) {
    std::vector<SecureCase> cases{{131, 2, 33, 4}, {2, 300, 5, 4}};
    for (const std::size_t n : awkward_lengths(depth)) {
        cases.push_back({3, 2, n, 4});
    }
    for (std::uint32_t bytes = 1; bytes <= 6; ++bytes) {
        cases.push_back({3, 19, 2051, bytes});
    }
    for (const SecureCase& c : cases) {
        checks.push_back({"secure sums",
                          fmt::format("{} senders of {}, {} masks of {} bits", c.senders, counted(c.n, "value"), c.keys,
                                      8 * c.bytes),
                          0, [=](Probe& p) { secure_sums(p, c); }});
    }
}

}  // namespace gradwire::checks
