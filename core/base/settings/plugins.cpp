
#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "core/base/settings/catalog.h"
#include "core/base/support/files.h"
#include "core/base/support/version.h"

namespace gradwire {
namespace {

void load_plugin(const Path& library) {
    const Place place{"GRADWIRE_PLUGINS: " + library.string()};
    // A plugin refers to a symbol that only its own build of gradwire has, so that another build runs none of it.
    void* handle = dlopen(absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
        const std::string cause = dlerror();
        if (cause.find("undefined symbol: gradwire_build_") != std::string::npos) {
            throw InputError(
                place, fmt::format("it was built for another gradwire than {}. Build it again.", program_version()));
        }
        throw InputError(place, fmt::format("it cannot be loaded ({}).", cause));
    }
    if (dlsym(handle, "gradwire_plugin") == nullptr) {
        throw InputError(place, "it is not a plugin. Build it with gradwire_add_plugin().");
    }
    if (!names_taken_twice().empty()) {
        throw InputError(place,
                         fmt::format("there already is a {}. Give yours another name.", names_taken_twice().front()));
    }
}

}  // namespace

void load_plugins() {
    const char* listed = std::getenv("GRADWIRE_PLUGINS");
    std::istringstream names(listed == nullptr ? "" : listed);
    for (std::string name; std::getline(names, name, ':');) {
        if (!name.empty()) {
            load_plugin(name);
        }
    }
}

}  // namespace gradwire
