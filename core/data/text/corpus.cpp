#include "core/data/text/corpus.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "core/base/support/hash.h"
#include "core/base/support/text.h"

namespace gradwire {
namespace {

/// Turns text into tokens in two passes: the first finds the alphabet and the lengths, and the second writes.
class Tokenizer {
public:
    explicit Tokenizer(const Settings& data) : data_(data), takes_bytes_(data.is("tokenizer", "bytes")) {}

    void fill(Corpus& corpus) {
        const Lengths train = measure("path");
        const Lengths test = data_.has("test_path") ? measure("test_path") : Lengths{};
        number_symbols(corpus);
        corpus.train = store("path", train);
        if (data_.has("test_path")) {
            corpus.test = store("test_path", test);
        }
        for (const auto& [name, tokens] : train) {
            corpus.owners.push_back({name, tokens});
        }
    }

private:
    using Lengths = std::map<std::string, std::size_t>;  ///< In tokens, by owner.

    /// A symbol is a byte or a code point.
    template <class Visit>
    void for_each_symbol(std::string_view text, const Visit& visit) const {
        const auto* next = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
        for (const auto* end = next + text.size(); next < end;) {
            utf8proc_int32_t symbol = *next;
            next += symbol < 0x80 || takes_bytes_ ? 1 : utf8proc_iterate(next, end - next, &symbol);
            visit(static_cast<std::size_t>(symbol));
        }
    }

    [[nodiscard]] std::string part_of(const std::string& owner) const {
        return data_.is("partition", "natural") ? owner : "";
    }

    Lengths measure(const std::string& key) {
        Lengths lengths;
        std::size_t total = 0;
        for_each_piece(data_, key, [&](const std::string& owner, std::string_view text) {
            std::size_t count = 0;
            for_each_symbol(text, [&count, occurs = token_of_.data()](std::size_t symbol) {
                occurs[symbol] = 1;
                ++count;
            });
            lengths[part_of(owner)] += count;
            check_token_count(data_, key, total += count);
        });
        check_token_count(data_, key, total);
        return lengths;
    }

    /// Symbols that fit a byte are stored as themselves, so that a file of such needs no second form.
    void number_symbols(Corpus& corpus) {
        corpus.tokenizer = takes_bytes_ ? "bytes" : "characters";
        for (std::uint32_t symbol = 0; symbol < token_of_.size() && !takes_bytes_; ++symbol) {
            if (token_of_[symbol] != 0) {
                std::array<utf8proc_uint8_t, 4> bytes{};
                const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(symbol), bytes.data());
                token_of_[symbol] = static_cast<std::uint32_t>(corpus.characters.size());
                corpus.characters.emplace_back(bytes.begin(), bytes.begin() + length);
                stores_symbols_ = symbol < 256;
            }
        }
        corpus.vocabulary = takes_bytes_ ? 256 : corpus.characters.size();
        width_ = corpus.vocabulary <= 256 ? 1 : (corpus.vocabulary <= 65536 ? 2 : 4);
        if (stores_symbols_ && !takes_bytes_) {
            corpus.meanings.assign(token_of_.begin(), token_of_.begin() + 256);
        }
    }

    /// Whether each byte of the one file is a token.
    [[nodiscard]] bool is_verbatim(const std::vector<Path>& files, std::size_t tokens) const {
        return stores_symbols_ && files.size() == 1 && InputFile(files.front()).size() == tokens &&
               !InputFile(files.front()).read_text(0, std::min<std::size_t>(tokens, 2)).starts_with("\x1F\x8B");
    }

    [[nodiscard]] StoredTokens store(const std::string& key, const Lengths& lengths) const {
        Lengths next;
        std::size_t total = 0;
        for (const auto& [owner, count] : lengths) {
            next[owner] = std::exchange(total, total + count);
        }
        if (const std::vector<Path> files = corpus_files(data_, key); is_verbatim(files, total)) {
            return {Mapping(files.front())};
        }
        Spool spool(total * width_);
        Lengths unwritten = lengths;
        std::vector<std::byte> tokens;
        for_each_piece(data_, key, [&](const std::string& owner, std::string_view text) {
            tokens.resize((text.size() * width_) + 4);
            std::size_t count = 0;
            for_each_symbol(text, [&, out = tokens.data(), width = std::size_t{width_}](std::size_t symbol) {
                const auto token = static_cast<std::uint32_t>(stores_symbols_ ? symbol : token_of_[symbol]);
                std::memcpy(out + (width * count++), &token, sizeof token);
            });
            spool.write(std::exchange(next[part_of(owner)], next[part_of(owner)] + count) * width_,
                        std::span(tokens).first(count * width_));
            unwritten[part_of(owner)] -= count;
        });
        data_.refuse_if(std::ranges::any_of(unwritten, [](const auto& owner) { return owner.second != 0; }), key,
                        "which changed while it was read. Wait until it is written.");
        return {spool.mapped(), width_};
    }

    const Settings& data_;
    bool takes_bytes_;
    bool stores_symbols_ = true;
    std::uint32_t width_ = 1;
    std::vector<std::uint32_t> token_of_ = std::vector<std::uint32_t>(0x110000);  // At first: 1 if the symbol occurs.
};

std::string corpus_fingerprint(const Corpus& corpus) {
    std::string parts =
        fmt::format("{} {} {}", corpus.tokenizer, corpus.vocabulary, fingerprint(join(corpus.characters, "")));
    for (const StoredTokens* tokens : {&corpus.train, &corpus.test}) {
        parts += fmt::format(" {} ", tokens->width);
        tokens->mapping.scan([&](std::span<const std::byte> piece) { parts += fingerprint(piece); });
    }
    return fingerprint(parts + fingerprint(transformed(corpus.owners, &Corpus::Owner::tokens)));
}

}  // namespace

void check_token_count(const Settings& data, const std::string& key, std::size_t count) {
    data.refuse_if(count == 0, key, "which has no text.");
    data.refuse_if(count > most_corpus_tokens, key,
                   "which has more than 4 billion tokens, the limit. Keep a part of it.");
}

Corpus load_corpus(Settings data) {
    data.refuse_if(!data.has("path") && !data.is("name", "dictionary"), "name",
                   R"(which is no text. Use "dictionary", or give data.path.)");
    Corpus corpus;
    if (const Path test = data.has("test_path") ? Path{} : own_test_file(data); !test.empty()) {
        data.set("test_path", {test.string(), data.place_of("path")});
        corpus.notes.push_back(one_line(test.string()) +
                               " is the test text, and the folder's files with train in their names are trained on.");
    }
    if (std::ranges::any_of(corpus_files(data, "path"), holds_tokens)) {
        read_token_files(data, corpus);
    } else {
        data.refuse_if(data.has("vocabulary"), "vocabulary", "but that is for files of tokens. A text has its own.");
        data.refuse_if(std::ranges::any_of(corpus_files(data, "test_path"), holds_tokens), "test_path",
                       "which holds tokens, but data.path is text. Give both in the same form.");
        Tokenizer(data).fill(corpus);
    }
    data.refuse_if(
        data.is("partition", "natural") && corpus.owners.size() < 2, "partition",
        "but this text has one owner. Give a folder with a file for each, or name a field with data.client.");
    corpus.fingerprint = corpus_fingerprint(corpus);
    if (data.has("test_path") && data.text("test_path") == data.text("path")) {
        corpus.notes.emplace_back(
            "data.test_path is the same as data.path, so test scores are those of the training text. Leave it out to "
            "hold "
            "out the last tenth.");
    }
    return corpus;
}

}  // namespace gradwire
