#pragma once

#include <cmath>

namespace gradwire {

/// ‖applied − exact‖² and ‖exact‖². Unlike their quotient, they add up over tensors and steps.
struct ErrorSquares {
    double missing = 0;
    double exact = 0;

    [[nodiscard]] double relative() const { return missing == 0 ? 0 : std::sqrt(missing / exact); }
    ErrorSquares& operator+=(const ErrorSquares& more) { return *this = {missing + more.missing, exact + more.exact}; }
};

}  // namespace gradwire
