#pragma once

#include <string>

namespace gradwire {

/// The release and a digest of core/'s sources and the compiler, as in "0.1.0+3f9a0c2e". Stored with each run.
std::string program_version();

}  // namespace gradwire
