#pragma once

#include "tests/support/support.h"

/// Files of arrays, byte by byte as their specifications have them.
namespace gradwire::testing {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string npy_with(const std::string& dictionary, const std::string& data);
/// `type` is NumPy's, such as "<f4".
std::string npy_of(const std::string& type, const Shape& shape, const std::string& data, bool is_fortran = false);
std::string safetensors_with(const std::string& json, const std::string& data);

Path gzipped(const Path& path, const std::string& bytes);

/// Names with the bytes of their .npy files. They are deflated, as by numpy.savez_compressed.
using NpzMembers = std::vector<std::pair<std::string, std::string>>;
Path write_npz(const Path& path, const NpzMembers& members);

}  // namespace gradwire::testing
