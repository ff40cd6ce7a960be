#include "core/round/ranks/ranks.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "core/base/support/files.h"
#include "core/base/support/version.h"

namespace gradwire {

std::unique_ptr<Ranks> join_ranks() {
    const Path library = installation_folder() / "lib/gradwire/libgradwire-mpi.so";
    if (std::error_code ignored; !exists(library, ignored)) {
        throw InputError(fmt::format(
            "--distribute needs MPI, but there is no {}. Build gradwire where Open MPI (libopenmpi-dev) is installed.",
            library.string()));
    }
    // Open MPI's own components look for its symbols among the global ones.
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (handle == nullptr) {
        throw std::runtime_error(fmt::format("MPI cannot be loaded ({}).", dlerror()));
    }
    const auto* module = static_cast<const RanksModule*>(dlsym(handle, ranks_module_symbol));
    if (module == nullptr || module->version != program_version()) {
        throw std::runtime_error(library.string() + " belongs to another build of gradwire. Build both together.");
    }
    return std::unique_ptr<Ranks>(module->join());
}

}  // namespace gradwire
