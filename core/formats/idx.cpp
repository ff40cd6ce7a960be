#include "core/formats/idx.h"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <numeric>

#include "core/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t most_values = 2'000'000'000;
constexpr std::size_t best_deflate_ratio = 1032;

}  // namespace

IdxArray read_idx(const Path& path, std::size_t dimensions) {
    const InputFile file(path);
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(path.c_str(), "rb"), gzclose);
    if (!stream) {
        file.refuse("cannot be opened.");
    }
    gzbuffer(stream.get(), 1U << 18U);
    const auto read = [&](std::span<std::uint8_t> into) {
        const std::size_t got = gzfread(into.data(), 1, into.size(), stream.get());
        int problem = Z_OK;
        gzerror(stream.get(), &problem);
        if (problem != Z_OK) {
            file.refuse("its compressed data is damaged or cut short. Get the file again.");
        }
        return got == into.size();
    };

    std::array<std::uint8_t, 4> word{};
    const bool has_header = read(word);
    if (dimensions == 3 && word[3] == 4) {  // Images with channels.
        dimensions = 4;
    }
    if (!has_header || word != std::array<std::uint8_t, 4>{0, 0, 8, static_cast<std::uint8_t>(dimensions)}) {
        file.refuse(fmt::format("this is not an IDX file of bytes with {}.", counted(dimensions, "dimension")));
    }
    IdxArray array;
    while (array.shape.size() < dimensions) {
        if (!read(word)) {
            file.refuse("it ends inside its header.");
        }
        array.shape.push_back(std::accumulate(word.begin(), word.end(), std::size_t{0},
                                              [](std::size_t high, std::uint8_t low) { return (high * 256) + low; }));
    }
    const std::size_t count = element_count(array.shape);
    if (count == 0 || count > most_values) {
        file.refuse(fmt::format("its header claims shape {}; from 1 to {} values are allowed.", shape_text(array.shape),
                                most_values));
    }
    const bool could_fit = count <= file.size() * (gzdirect(stream.get()) != 0 ? 1 : best_deflate_ratio);
    array.values.resize(could_fit ? count : 0);
    if (!could_fit || !read(array.values) || read(std::span(word).first(1))) {
        file.refuse(
            fmt::format("its header claims shape {}, but it holds another number of values. Get the file again.",
                        shape_text(array.shape)));
    }
    return array;
}

}  // namespace gradwire
