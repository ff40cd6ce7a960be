#pragma once

namespace gradwire {

/// Loads the libraries that GRADWIRE_PLUGINS lists, separated by colons. Their methods then stand in the catalog.
/// Call it first, before anything has read that.
void load_plugins();

}  // namespace gradwire
