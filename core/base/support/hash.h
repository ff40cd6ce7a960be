#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace gradwire {

/// 32 hexadecimal digits that identify the bytes (XXH3, 128 bits). Stored runs are found by it: never change it.
std::string fingerprint(std::span<const std::byte> bytes);

inline std::string fingerprint(const std::string& text) { return fingerprint(std::as_bytes(std::span(text))); }
template <class Plain>
std::string fingerprint(const std::vector<Plain>& values) {
    return fingerprint(std::as_bytes(std::span(values)));
}

}  // namespace gradwire
