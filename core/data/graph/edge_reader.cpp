#include "core/data/graph/edge_reader.h"

#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/graph/id_sheet.h"
#include "core/data/graph/ntriples.h"
#include "core/data/graph/parts.h"

namespace gradwire {
namespace {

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

void put_in_order(std::vector<Triple>& edges, const std::vector<std::uint32_t>& node_ranks,
                  const std::vector<std::uint32_t>& relation_ranks, const Path& file, std::vector<std::string>& notes) {
    for (Triple& edge : edges) {
        edge = {node_ranks[edge.head], relation_ranks[edge.relation], node_ranks[edge.tail]};
    }
    if (const std::size_t repeats = sort_and_drop_repeats(edges); repeats > 0) {
        notes.push_back(fmt::format("{}: dropped {}.", file.string(), counted(repeats, "duplicate")));
    }
}

}  // namespace gradwire
