#pragma once

#include "core/data/graph/columns.h"
#include "core/data/graph/graph.h"
#include "core/data/graph/name_index.h"
#include "core/data/graph/parts.h"

namespace gradwire {

/// Reads the edge lists of one graph, from tables or N-Triples.
class EdgeReader {
public:
    NameIndex nodes{"nodes", graph_limits::names};
    NameIndex relations{"relations", graph_limits::relations};

    /// Never empty. The numbers are provisional: see put_in_order().
    std::vector<Triple> read(const Settings& data, const Path& path, std::vector<std::string>& notes);

private:
    std::vector<Triple> read_table(const Settings& data, const Path& path, std::vector<std::string>& notes);

    ColumnChooser chooser_{edge_columns};
};

/// Renumbers the edges of `file` by their names' ranks, sorts them, and drops repeats with a note.
void put_in_order(std::vector<Triple>& edges, const SortedNames& nodes, const SortedNames& relations, const Path& file,
                  std::vector<std::string>& notes);

// node_labels.cpp
struct NodeLabel {
    std::uint32_t node;
    std::int32_t label;

    auto operator<=>(const NodeLabel&) const = default;
};

struct NodeLabels {
    std::vector<std::string> classes;
    PartLists<NodeLabel> lists;  ///< No node is there twice.
};

/// Reads the tables of labels. `nodes` are those that have edges, and gains the others.
NodeLabels read_node_labels(const Settings& data, NameIndex& nodes, std::vector<std::string>& notes);

}  // namespace gradwire
