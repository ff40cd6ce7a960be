#pragma once

#include <filesystem>

#include "core/backend/backend.h"

namespace gradwire {

/// What a backend in a shared library exports, under the name `backend_module_symbol`.
struct BackendModule {
    const char* version;  ///< Its program_version(). This stays first, so that any build can read it.
    Backend* (*open)();   ///< Throws if it has no device to work on.
};

inline constexpr const char* backend_module_symbol = "gradwire_backend_module";

/// Throws BackendUnavailable. The library stays loaded, because memory may outlive its backend.
std::unique_ptr<Backend> load_backend(const std::filesystem::path& library);

/// From the library that GRADWIRE_CUDA_MODULE names, or else the one in ../lib/gradwire/ beside the program's folder.
std::unique_ptr<Backend> make_cuda_backend();

}  // namespace gradwire
