#include "core/backend/host_secure_ops.h"

#include <sodium.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/backend/formulas.h"

namespace gradwire {

HostSecureOps::HostSecureOps() {
    if (sodium_init() < 0) {
        throw std::runtime_error("libsodium failed to start.");
    }
}

void HostSecureOps::add_masks(Rows<const MaskKey> keys, std::size_t bytes, std::uint64_t first,
                              std::span<std::uint64_t> levels) {
    std::array<unsigned char, (MaskKey::run + 1) * sizeof(std::uint64_t)> stream{};
    for (const MaskKey& key : std::span(keys.data, keys.length)) {
        if (crypto_stream_chacha20(stream.data(), levels.size() * bytes, reinterpret_cast<const unsigned char*>(&first),
                                   reinterpret_cast<const unsigned char*>(key.words.data())) < 0) {
            throw std::runtime_error("libsodium failed to draw a stream.");
        }
        const std::uint64_t flips = key.subtracts != 0 ? ~std::uint64_t{0} : 0;
        for (std::size_t i = 0; i < levels.size(); ++i) {
            std::uint64_t word = 0;  // Its high bytes are the next values', and never reach the low ones.
            std::memcpy(&word, &stream[i * bytes], sizeof word);
            levels[i] += (word ^ flips) - flips;
        }
    }
}

void HostSecureOps::mask_magnitudes(ConstBatch values, const MagnitudeCode& code, const Masking& masking,
                                    Batch messages) {
    for (std::size_t row = 0; row < values.count; ++row) {
        std::int32_t largest = 0;
        for (const float value : std::span(values[row], values.length)) {
            largest = std::max(largest, formulas::magnitude_key(value));
        }
        const double magnitude = static_cast<double>(masking.weights[row][0]) * std::bit_cast<float>(largest);
        std::array<std::uint64_t, MaskKey::run> digits{};
        for (std::size_t digit = 0; digit < messages.length; ++digit) {
            digits[digit] = code.digit_of(magnitude, digit);
        }
        add_masks(masking.keys.row(row), MagnitudeCode::digit_bytes, 0, std::span(digits).first(messages.length));
        std::transform(digits.begin(), digits.begin() + messages.length, messages[row], MagnitudeCode::as_float);
    }
}

void HostSecureOps::unmask_magnitudes(ConstBatch messages, const Unmasking& unmasking, Batch sums) {
    std::array<std::uint64_t, MaskKey::run> digits{};
    for_each_sender(unmasking, messages.count, [&](std::size_t sender) {
        for (std::size_t digit = 0; digit < sums.length; ++digit) {
            digits[digit] += static_cast<std::uint64_t>(messages[sender][digit]);
        }
    });
    add_masks(unmasking.keys, MagnitudeCode::digit_bytes, 0, std::span(digits).first(sums.length));
    std::transform(digits.begin(), digits.begin() + sums.length, sums[0], MagnitudeCode::as_float);
}

void HostSecureOps::add_rounded(ConstBatch values, const LevelCode& code, std::span<const RowMove> moves, Batch into) {
    for (const RowMove& move : moves) {
        const double scale = move.weight * code.unit();
        for (std::size_t i = 0; i < into.length; ++i) {
            into[move.to][i] += code.value_of(code.level_of(values[move.from][i], scale), 1 / scale);
        }
    }
}

}  // namespace gradwire
