#include "core/runs/store/run_record.h"

#include "core/base/support/hash.h"

namespace gradwire {
namespace {

Settings without(const Settings& settings, std::initializer_list<const char*> keys) {
    Settings::Map values = settings.values();
    for (const char* key : keys) {
        values.erase(key);
    }
    return {std::move(values), {}};
}

}  // namespace

std::string identity_of(const Settings& settings, const std::string& inputs) {
    const Settings counted = without(settings, {"model.initial_weights", "data.path", "data.test_path", "data.format",
                                                "data.header", "data.labels_path", "data.validation_path",
                                                "data.columns", "data.label", "data.client", "data.ignore"});
    // Settings without that key mean the same.
    const bool is_complete = counted.is("aggregation.neighbours", "all");
    return fingerprint((is_complete ? without(counted, {"aggregation.neighbours"}) : counted).nested().toml() + inputs);
}

Settings without_length(const Settings& settings) { return without(settings, {"training.rounds", "training.epochs"}); }

}  // namespace gradwire
