#pragma once

#include "core/data/graph/columns.h"
#include "core/data/graph/graph.h"
#include "core/data/graph/graph_limits.h"
#include "core/data/graph/name_index.h"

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
void put_in_order(std::vector<Triple>& edges, const std::vector<std::uint32_t>& node_ranks,
                  const std::vector<std::uint32_t>& relation_ranks, const Path& file, std::vector<std::string>& notes);

}  // namespace gradwire
