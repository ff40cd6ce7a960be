#pragma once

#include <string>

namespace gradwire {

/// Whether a process that format 1 named as a run's owner, by its id, start time and host, still exists on this host.
bool is_alive(const std::string& process);

}  // namespace gradwire
