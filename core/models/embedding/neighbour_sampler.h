#pragma once

#include "core/data/graph/graph.h"
#include "core/models/embedding/lookup.h"

namespace gradwire {

/// The messages of one layer, from source nodes to target nodes. All that one target gets through one type of edge
/// form a bundle, whose value is their mean. Sources and targets are numbered by their places in their lists.
struct Block {
    /// Upper bounds, for taking memory.
    struct Size {
        std::size_t targets;
        std::size_t edges;
        std::size_t sources;
    };

    static std::size_t list_capacity(const Size& size, std::size_t workers, std::size_t types) {
        return (7 * size.edges) + size.targets + size.sources + (workers * (types + 1)) + 5;
    }

    Segments workers;  ///< Per worker, its targets.
    TypedRows bundles;
    Segments of_bundles;  ///< Per bundle, its sources.
    ConstBatch shares;    ///< Their weights.
    Segments targets;     ///< Per bundle, its target.
    Segments of_targets;  ///< Per target, its bundles.
    Segments of_sources;  ///< Per source, the bundles that it is in.
    ConstBatch source_shares;
};

/// Which edges a layer uses.
struct Neighbourhood {
    std::size_t fanout = 0;  ///< At most this many of a node's edges, drawn without replacement.
    bool with_self = true;   ///< Each node also sends to itself, through a last type of its own.
};

class NeighbourSampler {
public:
    explicit NeighbourSampler(const LabelledGraph& graph);

    [[nodiscard]] std::size_t types(const Neighbourhood& rule) const {
        return (rule.fanout == 0 ? 0 : graph_.relations) + (rule.with_self ? 1 : 0);
    }
    /// For one worker with that many targets.
    [[nodiscard]] Block::Size size(const Neighbourhood& rule, std::size_t targets) const;

    /// Replaces each worker's nodes by the distinct sources that they need. A node's edges depend on `random` and the
    /// node alone, not on who asks.
    Block sample(const Neighbourhood& rule, const RandomStream& random, Touches& nodes, ListBuffer& lists);

private:
    void add_edges(const Neighbourhood& rule, RandomStream random, std::uint32_t node, std::uint32_t target,
                   std::size_t first_run);
    void add_edge(std::size_t run, std::uint32_t target, std::uint32_t node);
    Block bundle(std::size_t types, const Touches& targets, ListBuffer& lists);

    const LabelledGraph& graph_;
    List edge_begins_;  ///< [nodes + 1]
    List degrees_;      ///< Falling.
    List place_of_;     ///< Per node; true only where the sources confirm it, so it needs no clearing.
    Touches sources_;
    List edge_runs_;
    List edge_targets_;
    List edge_sources_;
    KeyOrder order_;
};

}  // namespace gradwire
