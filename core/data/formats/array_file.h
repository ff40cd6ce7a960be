#pragma once

#include "core/base/support/array_source.h"
#include "core/base/support/files.h"
#include "core/data/formats/float_type.h"

namespace gradwire {

/// The named arrays of a file, of which no value has been read yet.
struct ArrayFile {
    struct Other {
        std::string name;
        std::string type;
    };

    std::vector<ArraySource> floats;
    std::vector<FloatType> types;  ///< One for each of the floats.
    std::vector<Other> others;
};

/// Safetensors, .npz or .npy, whatever its name. The one array of a .npy file is called "tensor".
ArrayFile open_array_file(const Path& path);

bool is_npy_file(const Path& path);

}  // namespace gradwire
