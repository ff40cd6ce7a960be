#include "core/support/cache.h"

#include <algorithm>
#include <cstdlib>

#include "core/support/files.h"
#include "core/support/hash.h"

namespace gradwire {
namespace {

/// Empty if the user has none. The XDG specification says to ignore a relative path.
Path cache_folder() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return Path(value == nullptr ? "" : value);
    };
    if (const Path chosen = variable("XDG_CACHE_HOME"); chosen.is_absolute()) {
        return chosen / "gradwire";
    }
    const Path home = variable("HOME");
    return home.is_absolute() ? home / ".cache/gradwire" : Path();
}

/// Follows the values in the file. One comparison finds both another state and damage.
std::string cache_seal(const std::string& state, std::span<const std::byte> values) {
    return fingerprint(state + '\n' + fingerprint(values));
}

bool read_cache(const Path& path, const std::string& state, std::span<std::byte> values) {
    try {
        const InputFile file(path);
        file.read(0, values);
        const std::string seal = cache_seal(state, values);
        return file.read_text(values.size_bytes(), seal.size()) == seal;
    } catch (const InputError&) {
        return false;
    }
}

bool write_cache(const Path& path, const std::string& state, std::span<const std::byte> values) {
    try {
        make_folder(path.parent_path());
        OutputFile file(path);
        file.write(values);
        file.write(cache_seal(state, values));
        file.commit();
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

}  // namespace

void fill_through_cache(const std::string& name, const std::string& state, std::span<std::byte> values,
                        FunctionRef<void()> compute) {
    const Path folder = cache_folder();
    if (folder.empty() || !read_cache(folder / name, state, values)) {
        std::fill(values.begin(), values.end(), std::byte{0});
        compute();
        if (!folder.empty()) {
            write_cache(folder / name, state, values);  // A full or read-only disk only costs the next run some time.
        }
    }
}

}  // namespace gradwire
