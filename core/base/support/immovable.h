#pragma once

namespace gradwire {

/// A base for what others point into, and for what must release something exactly once.
struct Immovable {
    Immovable() = default;
    Immovable(Immovable&&) = delete;
};

}  // namespace gradwire
