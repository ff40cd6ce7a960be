#pragma once

#include "core/base/settings/settings.h"
#include "core/base/support/mapping.h"

namespace gradwire {

/// Tokens as little-endian whole numbers in a mapped file.
struct StoredTokens {
    Mapping mapping;
    std::uint32_t width = 1;

    [[nodiscard]] std::size_t count() const { return mapping.bytes().size() / width; }
};

/// A place in a text is 32 bits wide.
inline constexpr std::size_t most_corpus_tokens = 4'000'000'000;

/// A text to learn from.
struct Corpus {
    struct Owner {
        std::string name;
        std::size_t tokens = 0;
    };

    std::string tokenizer;  ///< "characters", "bytes", or "numbers" for tokens that were given.
    std::size_t vocabulary = 0;
    std::vector<std::string> characters;  ///< Per token, with that tokenizer.
    std::vector<std::uint32_t> meanings;  ///< As in Tokens; empty if tokens are stored as they are.
    StoredTokens train;
    StoredTokens test;          ///< Empty without data.test_path.
    std::vector<Owner> owners;  ///< Of the parts of `train`, in their order. Several only with a natural partition.
    std::string fingerprint;
    std::vector<std::string> notes;
};

/// What a [data] table names.
Corpus load_corpus(Settings data);

// corpus_files.cpp

/// The files that data.path or data.test_path names, at any depth, and without the other's.
std::vector<Path> corpus_files(const Settings& data, const std::string& key);

/// Of a folder that has its own split, with "train" in some files' names: the first with "test", or else with "val".
/// Empty if there is none.
Path own_test_file(const Settings& data);

/// Whose a file is: its name, or that of the folder just below data.path that holds it.
std::string owner_of(const Settings& data, const Path& file);

// documents.cpp

using TextVisitor = FunctionRef<void(const std::string& owner, std::string_view text)>;

/// Passes over the text of that key in pieces that cut no character. It has no BOM, and its lines end in '\n'.
void for_each_piece(const Settings& data, const std::string& key, TextVisitor visit);

// token_files.cpp

bool holds_tokens(const Path& file);
/// Fills in the tokens, their owners and the vocabulary.
void read_token_files(const Settings& data, Corpus& corpus);

/// Refuses a text that is empty or over the limit.
void check_token_count(const Settings& data, const std::string& key, std::size_t count);

}  // namespace gradwire
