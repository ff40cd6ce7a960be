
#include <algorithm>

#include "core/base/support/files.h"
#include "core/base/support/hash.h"

namespace gradwire {
namespace {

Path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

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

void write_cache(const Path& path, const std::string& state, std::span<const std::byte> values) {
    try {
        make_folder(path.parent_path());
        OutputFile file(path);
        file.write(values);
        file.write(cache_seal(state, values));
        file.commit();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a full or read-only disk only costs time.
    }
}

}  // namespace

bool cache_may_hold(const std::string& name, std::size_t bytes) {
    std::error_code problem;
    return file_size(cache_folder() / name, problem) >= bytes && !problem;
}

void fill_through_cache(const std::string& name, const std::string& state, std::span<std::byte> values,
                        FunctionRef<void()> compute) {
    const Path folder = cache_folder();
    if (folder.empty() || !read_cache(folder / name, state, values)) {
        std::fill(values.begin(), values.end(), std::byte{0});
        compute();
        if (!folder.empty()) {
            write_cache(folder / name, state, values);
        }
    }
}

}  // namespace gradwire
