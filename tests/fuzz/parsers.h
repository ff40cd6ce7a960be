#pragma once

#include <map>
#include <span>
#include <string>

namespace gradwire::testing {

/// Reads any bytes to their end, as the programs do, and returns whether they were accepted. Anything but a refusal
/// that the user can act on escapes as an exception.
using Parser = bool (*)(std::span<const std::byte> bytes);

/// By the name of its folder in inputs/.
const std::map<std::string, Parser>& parsers();

}  // namespace gradwire::testing
