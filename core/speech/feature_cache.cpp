#include "core/speech/feature_cache.h"

#include <cstdlib>

#include "core/support/files.h"
#include "core/support/hash.h"
#include "core/support/version.h"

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

/// Follows the values in the file. One comparison finds another program, other recordings and damage.
std::string cache_seal(const std::string& state, std::span<const float> values) {
    return fingerprint(program_version() + '\n' + state + '\n' + fingerprint(std::as_bytes(values)));
}

bool read_cache(const Path& path, const std::string& state, std::span<float> values) {
    try {
        const InputFile file(path);
        file.read(0, std::as_writable_bytes(values));
        const std::string seal = cache_seal(state, values);
        return file.read_text(values.size_bytes(), seal.size()) == seal;
    } catch (const InputError&) {
        return false;
    }
}

bool write_cache(const Path& path, const std::string& state, std::span<const float> values) {
    try {
        make_folder(path.parent_path());
        OutputFile file(path);
        file.write(std::as_bytes(values));
        file.write(cache_seal(state, values));
        file.commit();
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

}  // namespace

std::vector<float> cached_features(const std::string& source, const std::string& state, std::size_t count,
                                   FunctionRef<void(std::span<float>)> compute) {
    std::vector<float> values(count);
    const Path folder = cache_folder();
    const Path path = folder / ("speech-" + fingerprint(source));
    if (folder.empty()) {
        compute(values);
    } else if (!read_cache(path, state, values)) {
        values.assign(count, 0);
        compute(values);
        write_cache(path, state, values);  // A full or read-only disk only costs the next run some time.
    }
    return values;
}

}  // namespace gradwire
