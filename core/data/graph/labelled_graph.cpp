#include <fmt/core.h>

#include "core/base/support/text.h"
#include "core/data/graph/edge_reader.h"
#include "core/data/graph/graph.h"
#include "core/data/graph/parts.h"
#include "core/data/numbering.h"

namespace gradwire {
namespace {

NodeLabels graph_of_wordnet(LabelledGraph& graph) {
    WordNet net = read_wordnet();
    graph.nodes = name_kind(graph, "node", std::move(net.synsets));
    graph.relations = name_kind(graph, "relation", std::move(net.relations));
    graph.edges = std::move(net.pointers);
    const Numbering classes(net.lexicographer_files);
    NodeLabels labels{.classes = classes.names};
    for (std::uint32_t node = 0; node < graph.nodes; ++node) {
        labels.lists[0].push_back({node, classes.numbers[node]});
    }
    return labels;
}

void add_reverse_edges(const Settings& data, LabelledGraph& graph) {
    if (2 * graph.relations > graph_limits::relations) {
        data.refuse("reverse_edges", fmt::format("which makes {} relations, but the limit is {}. Set it to false.",
                                                 2 * graph.relations, graph_limits::relations));
    }
    const std::size_t count = graph.edges.size();
    graph.edges.resize(2 * count);
    for (std::size_t i = 0; i < count; ++i) {
        const Triple& edge = graph.edges[i];
        graph.edges[count + i] = {edge.tail, edge.relation + static_cast<std::uint32_t>(graph.relations), edge.head};
    }
    std::vector<std::string>& names = graph.names["relation"];
    for (std::size_t relation = 0; relation < graph.relations; ++relation) {
        names.push_back("reverse of " + names[relation]);
    }
    graph.relations *= 2;
    std::ranges::sort(graph.edges);
}

NodeLabels graph_of_files(const Settings& data, LabelledGraph& graph) {
    data.refuse_if(!data.has("labels_path"), "path",
                   "but its nodes have no classes. Set data.labels_path to a table of nodes and their labels.");
    const Path path = file_named_by(data, "path");
    EdgeReader reader;
    graph.edges = reader.read(data, path, graph.notes);
    NodeLabels labels = read_node_labels(data, reader.nodes, graph.notes);
    reader.nodes.note_slips("nodes", graph.notes);
    reader.relations.note_slips("relations", graph.notes);

    SortedNames nodes = reader.nodes.sorted();
    SortedNames relations = reader.relations.sorted();
    put_in_order(graph.edges, nodes, relations, path, graph.notes);
    graph.nodes = name_kind(graph, "node", std::move(nodes.names));
    graph.relations = name_kind(graph, "relation", std::move(relations.names));
    for (std::vector<NodeLabel>& list : labels.lists) {
        for (NodeLabel& labelled : list) {
            labelled.node = nodes.ranks[labelled.node];
        }
        std::ranges::sort(list);
    }
    if (data.flag("reverse_edges")) {
        add_reverse_edges(data, graph);
    }
    return labels;
}

void check_test_classes(const Settings& data, LabelledGraph& graph) {
    std::vector<bool> is_trained(graph.classes);
    for (const std::int32_t label : std::span(graph.labels).first(graph.parts.train)) {
        is_trained[static_cast<std::size_t>(label)] = true;
    }
    const auto untrained = static_cast<std::size_t>(
        std::ranges::count_if(std::span(graph.labels).last(graph.parts.test),
                              [&](std::int32_t label) { return !is_trained[static_cast<std::size_t>(label)]; }));
    data.refuse_if(untrained == graph.parts.test && data.has("test_path"), "test_path",
                   "which shares no class with the training nodes. Spell the labels alike in both files.");
    if (untrained > 0) {
        graph.notes.push_back(
            fmt::format("With a class that no training node has: {}.", counted(untrained, "test node")));
    }
}

}  // namespace

LabelledGraph load_labelled_graph(const Settings& data) {
    LabelledGraph graph;
    NodeLabels labels = names_built_in_set(data, "wordnet") ? graph_of_wordnet(graph) : graph_of_files(data, graph);
    graph.classes = name_kind(graph, "class", std::move(labels.classes));
    for (const auto [node, label] : join_parts(data, std::move(labels.lists), "labelled node", graph.parts)) {
        graph.labelled.push_back(node);
        graph.labels.push_back(label);
    }
    check_test_classes(data, graph);
    graph.list_bytes = std::span(graph.edges).size_bytes() + (2 * std::span(graph.labels).size_bytes());
    summarize_examples(
        graph, "labelled node",
        fmt::format("{}, {}, {}, {} classes", counted(graph.nodes, "node"), counted(graph.edges.size(), "edge"),
                    counted(graph.relations, "relation"), graph.classes),
        fmt::format("graph {} {} {} {} {} {}", graph.nodes, graph.relations, graph.classes, fingerprint(graph.edges),
                    fingerprint(graph.labelled), fingerprint(graph.labels)));
    return graph;
}

}  // namespace gradwire
