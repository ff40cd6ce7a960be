#pragma once

#include "core/backend/backend.h"
#include "core/methods/part.h"

namespace gradwire {

/// What attackers send in place of their updates, once they have seen all the honest ones. The factory of an attack
/// that works in another way gives null.
class Attack {
public:
    using Kind = Attack;
    using Context = Settings;
    static constexpr Role role = Role::attack;

    virtual ~Attack() = default;

    /// `honest` lists at least one row of `updates`.
    virtual void forge(Backend& backend, ConstBatch updates, Rows<const std::uint32_t> honest, Batch forged) const = 0;

    /// Makes an attack known as a part and as a value of attack.kind, with the option that all attacks have.
    static bool add(Method method, Part part, RegisteredPart<Attack>::Factory* factory);
};

}  // namespace gradwire
