#pragma once

#include <string>

namespace gradwire {

/// Names this process so that no other, earlier or later, can be mistaken for it: host, id and start time.
std::string this_process();

/// Whether such a process still exists. One on another host cannot be asked, and is taken to be gone: SQLite's
/// write-ahead log works on one host only, so such a store is a copy.
bool is_alive(const std::string& process);

}  // namespace gradwire
