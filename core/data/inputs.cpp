#include "core/data/inputs.h"

#include "core/formats/safetensors.h"

namespace gradwire {

const Dataset& Inputs::dataset(const std::string& name) {
    if (!datasets_.contains(name)) {
        datasets_.emplace(name, load_idx_folder(data_folder() / name));
    }
    return datasets_.at(name);
}

const std::vector<NamedArray>& Inputs::weights(const Path& path) {
    if (!weights_.contains(path)) {
        weights_.emplace(path, read_safetensors(path));
    }
    return weights_.at(path);
}

}  // namespace gradwire
