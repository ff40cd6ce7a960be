#include "core/data/graph/ntriples.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

std::string without_bom(std::string text) {
    constexpr std::string_view bom = "\uFEFF";
    text.erase(0, text.starts_with(bom) ? bom.size() : 0);
    return text;
}

/// Whether anything but a comment follows the blanks.
bool skip_to_term(std::string_view& line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size()));
    return !line.empty() && line.front() != '#';
}

/// Of the IRI, blank node or literal that `text` begins with; 0 if there is none.
std::size_t term_length(std::string_view text) {
    if (text.starts_with('<')) {
        const std::size_t end = text.find_first_of("<>", 1);
        return end != std::string_view::npos && text[end] == '>' ? end + 1 : 0;
    }
    std::size_t length = 0;
    if (text.starts_with('"')) {
        for (length = 1; length < text.size() && text[length] != '"';) {
            length += text[length] == '\\' ? 2 : 1;
        }
        if (length++ >= text.size()) {
            return 0;
        }
        if (text.substr(length).starts_with("^^<")) {
            const std::size_t type = term_length(text.substr(length + 2));
            return type == 0 ? 0 : length + 2 + type;
        }
        if (!text.substr(length).starts_with('@')) {
            return length;
        }
    } else if (!text.starts_with("_:")) {
        return 0;
    }
    // A blank node's name or a language may touch the statement's full stop.
    return text.substr(0, text.find_first_of(" \t\r<#", length)).find_last_not_of('.') + 1;
}

std::optional<RdfTerms> parse_statement(std::string_view line) {
    RdfTerms terms;
    for (std::string_view& term : terms) {
        term = line.substr(0, term_length(line));
        line.remove_prefix(term.size());
        if (term.empty() || !skip_to_term(line)) {
            return std::nullopt;
        }
    }
    const bool has_full_stop = line.starts_with('.');
    line.remove_prefix(1);
    return has_full_stop && !skip_to_term(line) ? std::optional(terms) : std::nullopt;
}

}  // namespace

bool is_ntriples(const Path& path) {
    if (const std::string name = lower_case(path.filename().string());
        name.ends_with(".nt") || name.ends_with(".nt.gz")) {
        return true;
    }
    const std::string start = without_bom(read_unpacked(path, 0));
    for (std::string_view rest = start; !rest.empty();) {
        if (std::string_view line = take_line(rest); skip_to_term(line)) {
            return parse_statement(line).has_value();
        }
    }
    return false;
}

void read_ntriples(const Path& path, FunctionRef<void(const RdfTerms&)> take) {
    const std::string text = without_bom(read_unpacked(path));
    std::string_view rest = text;
    for (std::size_t number = 1; !rest.empty(); ++number) {
        std::string_view line = take_line(rest);
        if (!skip_to_term(line)) {
            continue;
        }
        const std::optional<RdfTerms> terms = parse_statement(line);
        if (!terms) {
            throw InputError(line_place(path, number),
                             fmt::format("{} is not a statement in N-Triples. Write each on one line, as in <subject> "
                                         "<predicate> \"object\" . Turtle and RDF/XML must be converted first.",
                                         excerpt(line)));
        }
        take(*terms);
    }
}

}  // namespace gradwire
