#include "tests/support/array_files.h"

#include <zip.h>
#include <zlib.h>

namespace gradwire::testing {

std::string npy_with(const std::string& dictionary, const std::string& data) {
    return std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

std::string npy_of(const std::string& type, const Shape& shape, const std::string& data, bool is_fortran) {
    std::string sides;
    for (const std::size_t side : shape) {
        sides += std::to_string(side) + ", ";
    }
    return npy_with("{'descr': '" + type + "', 'fortran_order': " + (is_fortran ? "True" : "False") + ", 'shape': (" +
                        sides + "), }",
                    data);
}

std::string safetensors_with(const std::string& json, const std::string& data) {
    return bytes_of<std::uint64_t>({json.size()}) + json + data;
}

Path gzipped(const Path& path, const std::string& bytes) {
    gzFile zipped = gzopen(path.c_str(), "wb1");
    gzwrite(zipped, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(zipped);
    return path;
}

Path write_npz(const Path& path, const NpzMembers& members) {
    zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, bytes] : members) {
        zip_file_add(archive, (name + ".npy").c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    }
    zip_close(archive);
    return path;
}

}  // namespace gradwire::testing
