#pragma once

#include "core/base/settings/value.h"
#include "core/base/support/array_source.h"
#include "core/base/support/files.h"
#include "core/base/support/tensor.h"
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

// safetensors.cpp
/// Reads only the header. The file is opened anew for each read, so that thousands can be at hand.
ArrayFile open_safetensors(const Path& path);

struct SavedWeights {
    std::vector<NamedArray> arrays;
    Value description;  ///< Empty unless gradwire wrote one.
};

/// The file's F16, BF16, F32 and F64 tensors, as float32. Batch norm's integer step counters are left out, and so is
/// what DistributedDataParallel and torch.compile add to the names.
SavedWeights read_safetensors(const Path& path);

/// `description` is JSON, and goes into the metadata under "gradwire". Returns false if it had no room there.
bool write_safetensors(const Path& path, const std::vector<NamedArray>& arrays, const std::string& description = "");

}  // namespace gradwire
