#include "core/data/speech/feature_cache.h"

#include "core/base/support/cache.h"
#include "core/base/support/hash.h"
#include "core/base/support/version.h"

namespace gradwire {

std::vector<float> cached_features(const std::string& source, const std::string& state, std::size_t count,
                                   FunctionRef<void(std::span<float>)> compute) {
    std::vector<float> values(count);
    fill_through_cache("speech-" + fingerprint(source), program_version() + '\n' + state,
                       std::as_writable_bytes(std::span(values)), [&] { compute(values); });
    return values;
}

}  // namespace gradwire
