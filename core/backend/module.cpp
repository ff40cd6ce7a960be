#include "core/backend/module.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>

#include "core/backend/choice.h"
#include "core/base/support/files.h"
#include "core/base/support/version.h"

namespace gradwire {
namespace {

[[noreturn]] void refuse(const std::string& reason) { throw BackendUnavailable("cuda", reason); }

}  // namespace

std::unique_ptr<Backend> load_backend(const std::filesystem::path& library) {
    void* handle = dlopen(absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
        refuse(fmt::format("a library cannot be loaded ({}).", dlerror()));
    }
    const auto* module = static_cast<const BackendModule*>(dlsym(handle, backend_module_symbol));
    if (module == nullptr) {
        refuse(library.string() + " is not a backend of gradwire.");
    }
    if (module->version != program_version()) {
        refuse(fmt::format("{} belongs to gradwire {}, but this is {}. Build both together.", library.string(),
                           module->version, program_version()));
    }
    try {
        return std::unique_ptr<Backend>(module->open());
    } catch (const OutOfMemory&) {
        refuse("the card's memory is full.");
    } catch (const std::runtime_error& error) {
        refuse(error.what());
    }
}

std::unique_ptr<Backend> make_cuda_backend() {
    if (const char* chosen = std::getenv("GRADWIRE_CUDA_MODULE"); chosen != nullptr && *chosen != '\0') {
        return load_backend(chosen);
    }
    // Asking for the driver first spares machines without one the loading of cuBLAS and cuSOLVER.
    if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
        throw BackendUnavailable("cuda", "no NVIDIA driver is installed (libcuda.so.1 cannot be loaded).", true);
    }
    const Path library = installation_folder() / "lib/gradwire/libgradwire-cuda.so";
    if (std::error_code ignored; !exists(library, ignored)) {
        refuse(
            fmt::format("there is no {}. Build gradwire where CUDA Toolkit 13 is installed, and keep its bin/ and lib/ "
                        "together, or name the library in GRADWIRE_CUDA_MODULE.",
                        library.string()));
    }
    return load_backend(library);
}

}  // namespace gradwire
