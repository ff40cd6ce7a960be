#include "core/data/formats/idx.h"

#include <fmt/core.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <numeric>

#include "core/base/support/hash.h"
#include "core/base/support/host_memory.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

constexpr std::size_t most_values = 2'000'000'000;

constexpr std::size_t least_cached_values = 4'000'000;

std::string content_digest(const InputFile& file) {
    std::vector<std::byte> piece(std::size_t{1} << 18U);
    std::string digests;
    for (std::size_t done = 0; done < file.size(); done += piece.size()) {
        piece.resize(std::min(piece.size(), file.size() - done));
        file.read(done, piece);
        digests += fingerprint(piece);
    }
    return fingerprint(digests);
}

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
    const std::string miscount =
        fmt::format("its header claims shape {}, but it holds another number of values. Get the file again.",
                    shape_text(array.shape));
    const bool is_packed = gzdirect(stream.get()) == 0;
    const std::string cache_name = "idx-" + fingerprint(absolute(path).string());
    if (!is_packed || !cache_may_hold(cache_name, count)) {  // The claim gets no memory until its last value is found.
        const z_off_t first = gztell(stream.get());
        gzseek(stream.get(), static_cast<z_off_t>(count - 1), SEEK_CUR);
        if (!read(std::span(word).first(1))) {
            file.refuse(miscount);
        }
        gzseek(stream.get(), first, SEEK_SET);
    }
    array.values.reserve(count + (count / 4));  // So that a test set can be appended without a copy.
    ask_for_huge_pages(array.values.data(), array.values.capacity());
    array.values.resize(count);
    const auto read_values = [&] {
        if (!read(array.values) || read(std::span(word).first(1))) {
            file.refuse(miscount);
        }
    };
    if (is_packed && count >= least_cached_values) {  // Unpacking takes longer than all else before the first round.
        fill_through_cache(cache_name, content_digest(file), std::as_writable_bytes(std::span(array.values)),
                           read_values);
    } else {
        read_values();
    }
    return array;
}

}  // namespace gradwire
