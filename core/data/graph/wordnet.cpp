#include "core/data/graph/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "core/data/dataset.h"
#include "core/data/formats/text_file.h"
#include "core/data/graph/name_index.h"
#include "core/data/graph/parts.h"

namespace gradwire {
namespace {

constexpr std::array<std::string_view, 4> synset_files{"data.noun", "data.verb", "data.adj", "data.adv"};
constexpr std::string_view reinstall_advice = "Install Debian's package wordnet-base again.";

/// The fields of one line, as the manual page wndb(5) describes them.
class SynsetFields {
public:
    SynsetFields(std::string_view text, const Path& path, std::size_t line) : rest_(text), path_(path), line_(line) {}

    std::string_view word() {
        const std::string_view field = rest_.substr(0, rest_.find(' '));
        if (field.empty()) {
            refuse("the line's end", "another field");
        }
        rest_.remove_prefix(std::min(field.size() + 1, rest_.size()));
        return field;
    }

    std::uint32_t number(int base = 10) {
        const std::string_view field = word();
        std::uint32_t value = 0;
        if (const auto [end, problem] = std::from_chars(field.begin(), field.end(), value, base);
            problem != std::errc{} || end != field.end()) {
            refuse(excerpt(field), "a number");
        }
        return value;
    }

    /// An index into `synset_files`.
    std::size_t part_of_speech() {
        const std::string_view field = word();
        const std::size_t file =
            std::string_view("nvar").find(field == "s" ? "a" : field);  // Satellites are adjectives.
        if (field.size() != 1 || file == std::string_view::npos) {
            refuse(excerpt(field), "n, v, a, s or r");
        }
        return file;
    }

    [[nodiscard]] std::string_view gloss() const { return stripped(rest_.substr(rest_.find('|') + 1), " \r"); }

    [[noreturn]] void refuse(std::string_view found, std::string_view expected) const {
        throw InputError(line_place(path_, line_),
                         fmt::format("found {} where WordNet has {}. {}", found, expected, reinstall_advice));
    }

private:
    std::string_view rest_;
    const Path& path_;
    std::size_t line_;
};

Path wordnet_folder() {
    return is_folder(data_folder() / "wordnet") ? data_folder() / "wordnet" : "/usr/share/wordnet";
}

void for_each_synset(FunctionRef<void(SynsetFields, std::size_t file)> visit) {
    for (std::size_t file = 0; file < synset_files.size(); ++file) {
        const Path path = wordnet_folder() / synset_files[file];
        if (!is_there(path)) {
            throw InputError(Place{path.string()},
                             "the data is missing. Install Debian's package wordnet-base, or set GRADWIRE_DATA to the "
                             "folder that holds wordnet/.");
        }
        const std::string text = read_unpacked(path);
        std::string_view rest = text;
        bool has_synsets = false;
        for (std::size_t number = 1; !rest.empty(); ++number) {
            if (const std::string_view line = take_line(rest);
                !line.empty() && line.front() != ' ') {  // The licence is indented.
                visit(SynsetFields(line, path, number), file);
                has_synsets = true;
            }
        }
        if (!has_synsets) {
            throw InputError(Place{path.string()}, fmt::format("the file has no synsets. {}", reinstall_advice));
        }
    }
}

class SynsetReader {
public:
    SynsetReader() {
        for_each_synset([&](const SynsetFields& fields, std::size_t file) { read_synset(fields, file); });
    }

    WordNet finish() && {
        const auto [symbols, ranks] = symbols_.sorted();
        for (std::size_t i = 0; i < targets_.size(); ++i) {
            const auto found = std::ranges::lower_bound(addresses_, targets_[i]);
            if (found == addresses_.end() || *found != targets_[i]) {
                throw InputError(Place{(folder_ / synset_files[targets_[i].first]).string()},
                                 fmt::format("it lacks the synset {:08}, to which another points. {}",
                                             targets_[i].second, reinstall_advice));
            }
            Triple& pointer = net_.pointers[i];
            pointer = {pointer.head, ranks[pointer.relation], static_cast<std::uint32_t>(found - addresses_.begin())};
        }
        sort_and_drop_repeats(net_.pointers);
        net_.relations = symbols;
        return std::move(net_);
    }

private:
    using Address = std::pair<std::size_t, std::uint32_t>;  ///< A file, and an offset into it.

    void read_synset(SynsetFields fields, std::size_t file) {
        const Address address{file, fields.number()};
        if (!addresses_.empty() && address <= addresses_.back()) {
            fields.refuse(fmt::format("the offset {:08}", address.second), "one above the last line's");
        }
        const auto synset = static_cast<std::uint32_t>(addresses_.size());
        addresses_.push_back(address);
        net_.lexicographer_files.push_back(std::to_string(fields.number()));
        fields.part_of_speech();
        for (std::uint32_t words = fields.number(16); words > 0; --words) {
            if (const std::string_view word = fields.word(); net_.synsets.size() == synset) {
                net_.synsets.push_back(
                    fmt::format("{:08}-{} {}", address.second, std::string_view("nvar")[file], word));
            }
            fields.number(16);
        }
        net_.synsets.resize(addresses_.size());
        for (std::uint32_t pointers = fields.number(); pointers > 0; --pointers) {
            net_.pointers.push_back({synset, symbols_.add(fields.word(), folder_), 0});
            const std::uint32_t offset = fields.number();
            targets_.emplace_back(fields.part_of_speech(), offset);
            fields.number(16);  // Which words a lexical pointer joins.
        }
    }

    Path folder_ = wordnet_folder();
    WordNet net_;
    NameIndex symbols_{"kinds of pointers", graph_limits::relations};
    std::vector<Address> addresses_;  ///< Per synset, rising.
    std::vector<Address> targets_;    ///< Per pointer.
};

}  // namespace

WordNet read_wordnet() { return SynsetReader().finish(); }

std::vector<Definition> read_definitions() {
    std::vector<Definition> definitions;
    for_each_synset([&](SynsetFields fields, std::size_t /*file*/) {
        fields.number();
        Definition& entry = definitions.emplace_back(Definition{fields.number()});
        fields.part_of_speech();
        for (std::uint32_t words = fields.number(16); words > 0; --words) {
            const std::string_view word = fields.word();
            entry.line += word.substr(0, word.find('('));  // An adjective may have its place in a sentence marked.
            entry.line += words > 1 ? ", " : ": ";
            fields.number(16);
        }
        std::ranges::replace(entry.line, '_', ' ');
        entry.line += fields.gloss();
        entry.line += '\n';
    });
    return definitions;
}

}  // namespace gradwire
