#include "core/base/support/xdg.h"

#include <cstdlib>

namespace gradwire {

Path xdg_folder(const char* variable, const Path& in_home) {
    // The specification says to ignore a relative path.
    if (const char* chosen = std::getenv(variable); chosen != nullptr && *chosen == '/') {
        return Path(chosen) / "gradwire";
    }
    const char* home = std::getenv("HOME");
    return home != nullptr && *home != '\0' ? home / in_home / "gradwire" : Path();
}

}  // namespace gradwire
