#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/backend/sequence_ops.h"
#include "core/base/support/text.h"
#include "core/data/formats/npy.h"
#include "core/data/text/corpus.h"

namespace gradwire {
namespace {

struct TokenFile {
    Path path;
    StoredTokens tokens;
    bool is_signed = false;
};

TokenFile open_npy_tokens(const Path& path) {
    const NpyReader array(path, NpyReader::Holding::integers);
    const std::optional<std::size_t> offset = array.plain_offset();
    if (!offset || array.leaves_bytes()) {
        array.refuse(
            "its tokens must be one little-endian array in C order. Save numpy.asarray(tokens, '<u4').ravel().");
    }
    return {path,
            {Mapping(path, *offset), static_cast<std::uint32_t>(array.value_bytes())},
            array.type().find('i') != std::string::npos};
}

/// As uint16, uint32 tokens are every second a tiny number.
bool seems_wider(const InputFile& file) {
    std::vector<std::uint32_t> words(std::min<std::size_t>(file.size() / 4, 1U << 16U));
    file.read(0, std::as_writable_bytes(std::span(words)));
    const auto has_upper_half = [](std::uint32_t word) { return word >> 16U > 4; };
    const auto has_lower_half = [](std::uint32_t word) { return (word & 0xFFFFU) > 9; };
    return words.size() >= 100 && std::ranges::none_of(words, has_upper_half) &&
           std::ranges::any_of(words, has_lower_half);
}

/// nanoGPT's are nothing but uint16. llm.c puts 256 words before them, of which the first gives the width.
TokenFile open_bin_tokens(const Path& path) {
    constexpr std::size_t header_bytes = 1024;
    const InputFile file(path);
    std::uint32_t mark = 0;
    if (file.size() > header_bytes) {
        file.read(0, std::as_writable_bytes(std::span(&mark, 1)));
    }
    const std::uint32_t width = mark == 20240801 ? 4 : 2;
    if (mark != 20240520 && mark != 20240801 && seems_wider(file)) {
        file.refuse(
            "its tokens seem to have 32 bits, but those of a .bin file have 16. Save them with numpy.save, which keeps "
            "their type.");
    }
    if (file.size() % width != 0) {
        file.refuse(fmt::format("its {} bytes are no whole number of {}-bit tokens. Was it copied whole?", file.size(),
                                8 * width));
    }
    return {path, {Mapping(path, mark == 20240520 || mark == 20240801 ? header_bytes : 0), width}};
}

/// One more than its largest token, which must lie below `limit`.
template <class Number>
std::size_t vocabulary_in(const TokenFile& file, std::size_t limit) {
    const std::size_t allowed = file.is_signed ? std::min<std::size_t>(limit, (Number(~Number{0}) / 2) + 1) : limit;
    Number largest = 0;
    std::size_t index = 0;
    file.tokens.mapping.scan([&](std::span<const std::byte> piece) {
        for (std::size_t at = 0; at < piece.size(); at += sizeof(Number), ++index) {
            Number token = 0;
            std::memcpy(&token, &piece[at], sizeof token);
            if (token >= allowed) {
                throw InputError(
                    Place{file.path.string()},
                    fmt::format("the token at index {} is {}, but must be from 0 to {}.", index,
                                file.is_signed ? fmt::format("{}", static_cast<std::make_signed_t<Number>>(token))
                                               : fmt::format("{}", token),
                                limit - 1));
            }
            largest = std::max(largest, token);
        }
    });
    return std::size_t{largest} + 1;
}

std::size_t vocabulary_of(const TokenFile& file, std::size_t limit) {
    switch (file.tokens.width) {
        case 1:
            return vocabulary_in<std::uint8_t>(file, limit);
        case 2:
            return vocabulary_in<std::uint16_t>(file, limit);
        case 4:
            return vocabulary_in<std::uint32_t>(file, limit);
        default:
            return vocabulary_in<std::uint64_t>(file, limit);
    }
}

std::vector<TokenFile> open_token_files(const Settings& data, const std::string& key) {
    std::vector<TokenFile> files;
    std::size_t total = 0;
    for (const Path& path : corpus_files(data, key)) {
        data.refuse_if(!holds_tokens(path), key,
                       "which is text, but data.path holds tokens. Give both in the same form.");
        const TokenFile& file =
            files.emplace_back(ending_of(path) == ".npy" ? open_npy_tokens(path) : open_bin_tokens(path));
        if (file.tokens.width != files.front().tokens.width) {
            throw InputError(Place{path.string()},
                             fmt::format("its tokens have another type than those of {}. Save them alike.",
                                         files.front().path.filename().string()));
        }
        total += file.tokens.count();
    }
    check_token_count(data, key, total);
    return files;
}

StoredTokens joined_tokens(const std::vector<TokenFile>& files) {
    if (files.size() == 1) {
        return files.front().tokens;
    }
    Spool spool(sum_of(files, [](const TokenFile& file) { return file.tokens.mapping.bytes().size(); }));
    std::size_t written = 0;
    for (const TokenFile& file : files) {
        file.tokens.mapping.scan([&](std::span<const std::byte> piece) {
            spool.write(std::exchange(written, written + piece.size()), piece);
        });
    }
    return {spool.mapped(), files.front().tokens.width};
}

}  // namespace

bool holds_tokens(const Path& file) { return ending_of(file) == ".npy" || ending_of(file) == ".bin"; }

void read_token_files(const Settings& data, Corpus& corpus) {
    data.refuse_if(data.has("client"), "client",
                   "but files of tokens have no fields. In a folder, each file is a client.");
    corpus.tokenizer = "numbers";
    corpus.vocabulary = data.count_or("vocabulary", 0);
    const auto read = [&](const std::vector<TokenFile>& files) {
        for (const TokenFile& file : files) {
            corpus.vocabulary =
                std::max(corpus.vocabulary, vocabulary_of(file, data.count_or("vocabulary", most_tokens)));
        }
        return joined_tokens(files);
    };
    const std::vector<TokenFile> files = open_token_files(data, "path");
    corpus.train = read(files);
    if (data.has("test_path")) {
        corpus.test = read(open_token_files(data, "test_path"));
    }
    for (const TokenFile& file : files) {
        const std::string owner = data.is("partition", "natural") ? owner_of(data, file.path) : "";
        if (corpus.owners.empty() || corpus.owners.back().name != owner) {
            corpus.owners.push_back({owner});
        }
        corpus.owners.back().tokens += file.tokens.count();
    }
}

}  // namespace gradwire
