#pragma once

#include "core/backend/backend.h"
#include "core/base/support/error.h"

namespace gradwire {

/// A backend that this build or this machine lacks.
class BackendUnavailable : public InputError {
public:
    BackendUnavailable(const std::string& name, std::string cause, bool ordinary = false)
        : InputError("the " + name + " backend cannot be used: " + cause),
          reason(std::move(cause)),
          is_ordinary(ordinary) {}

    std::string reason;
    bool is_ordinary;  ///< Nothing suggests that the machine was meant to have it.
};

struct BackendChoice {
    std::unique_ptr<Backend> backend;
    std::string why_no_gpu;     ///< Set if "auto" fell back.
    bool missed_a_gpu = false;  ///< It fell back although the machine seems to have one.

    /// "cuda backend: NVIDIA A100, 42.4 GB of memory"
    [[nodiscard]] std::string text() const;
    /// The same, and why there is no GPU if "auto" fell back.
    [[nodiscard]] std::string explained_text() const;
};

/// "auto", then the backends in the order in which it tries them.
const std::vector<std::string>& backend_names();

/// Throws BackendUnavailable, except for "auto".
BackendChoice choose_backend(const std::string& name, std::size_t threads);

}  // namespace gradwire
