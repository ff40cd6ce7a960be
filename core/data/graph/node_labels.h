#pragma once

#include "core/data/graph/name_index.h"
#include "core/data/graph/parts.h"

namespace gradwire {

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
