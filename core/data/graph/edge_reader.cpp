#include "core/data/graph/edge_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "core/base/support/files.h"
#include "core/base/support/function_ref.h"
#include "core/base/support/text.h"
#include "core/data/formats/text_file.h"

namespace gradwire {
namespace {

/// Subject, predicate and object as written, with their angle brackets or quotes.
using RdfTerms = std::array<std::string_view, 3>;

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

/// Whether the file, gzipped or not, is named or begins like N-Triples.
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

/// Of an edge list with two columns. No cell can have this name.
constexpr std::string_view only_relation;

}  // namespace

std::vector<Triple> EdgeReader::read(const Settings& data, const Path& path, std::vector<std::string>& notes) {
    std::vector<Triple> edges;
    if (!is_ntriples(path)) {
        edges = read_table(data, path, notes);
    } else if (data.has("columns")) {
        data.refuse("columns",
                    fmt::format("but {} is N-Triples, which has no columns. Remove the key.", path.string()));
    } else {
        read_ntriples(path, [&](const RdfTerms& terms) {
            edges.push_back({nodes.add(terms[0], path), relations.add(terms[1], path), nodes.add(terms[2], path)});
        });
    }
    if (edges.empty()) {
        throw InputError(Place{path.string()}, "the file has no triples. Export or copy it again.");
    }
    if (relations.size() > 1 && relations.contains(only_relation)) {
        throw InputError(Place{path.string()},
                         "of this file and the training file, only one has a column of relations. Give all files the "
                         "same columns.");
    }
    return edges;
}

std::vector<Triple> EdgeReader::read_table(const Settings& data, const Path& path, std::vector<std::string>& notes) {
    const Sheet sheet = read_id_sheet(data, path, nodes, notes);
    const ChosenColumns columns = chooser_.choose(data, sheet, notes);
    std::vector<Triple> edges(sheet.rows());
    for (std::size_t row = 0; row < sheet.rows(); ++row) {
        edges[row] = {
            id_in_cell(sheet, row, columns.front(), nodes),
            columns.size() == 3 ? id_in_cell(sheet, row, columns[1], relations) : relations.add(only_relation, path),
            id_in_cell(sheet, row, columns.back(), nodes)};
    }
    return edges;
}

void put_in_order(std::vector<Triple>& edges, const SortedNames& nodes, const SortedNames& relations, const Path& file,
                  std::vector<std::string>& notes) {
    for (Triple& edge : edges) {
        edge = {nodes.ranks[edge.head], relations.ranks[edge.relation], nodes.ranks[edge.tail]};
    }
    if (const std::size_t repeats = sort_and_drop_repeats(edges); repeats > 0) {
        notes.push_back(fmt::format("{}: dropped {}.", file.string(), counted(repeats, "duplicate")));
    }
}

}  // namespace gradwire
