#include "core/models/embedding/neighbour_sampler.h"

namespace gradwire {

NeighbourSampler::NeighbourSampler(const LabelledGraph& graph)
    : graph_(graph), degrees_(graph.nodes), place_of_(graph.nodes) {
    List heads(graph.edges.size());
    std::ranges::transform(graph.edges, heads.begin(), &Triple::head);
    edge_begins_ = begins_of(heads, graph.nodes);
    std::ranges::for_each(heads, [&](std::uint32_t head) { ++degrees_[head]; });
    std::ranges::sort(degrees_, std::greater{});
}

Block::Size NeighbourSampler::size(const Neighbourhood& rule, std::size_t targets) const {
    std::size_t edges = rule.with_self ? targets : 0;
    // Only the examples of a batch can repeat, and their layer uses no edges.
    for (const std::size_t degree : std::span(degrees_).first(std::min(targets, degrees_.size()))) {
        edges += std::min(degree, rule.fanout);
    }
    return {targets, edges, std::min(edges, graph_.nodes)};
}

Block NeighbourSampler::sample(const Neighbourhood& rule, const RandomStream& random, Touches& nodes,
                               ListBuffer& lists) {
    for (List* list : {&sources_.rows, &sources_.worker_begins, &edge_runs_, &edge_targets_, &edge_sources_}) {
        list->clear();
    }
    for (std::size_t worker = 0; worker + 1 < nodes.worker_begins.size(); ++worker) {
        sources_.worker_begins.push_back(position(sources_.rows.size()));
        for (std::uint32_t target = nodes.worker_begins[worker]; target < nodes.worker_begins[worker + 1]; ++target) {
            add_edges(rule, random, nodes.rows[target], target, worker * types(rule));
        }
    }
    sources_.worker_begins.push_back(position(sources_.rows.size()));
    const Block block = bundle(types(rule), nodes, lists);
    std::swap(nodes, sources_);
    return block;
}

void NeighbourSampler::add_edges(const Neighbourhood& rule, RandomStream random, std::uint32_t node,
                                 std::uint32_t target, std::size_t first_run) {
    const auto edges = std::span(graph_.edges).subspan(edge_begins_[node], edge_begins_[node + 1] - edge_begins_[node]);
    if (edges.size() <= rule.fanout) {
        for (const Triple& edge : edges) {
            add_edge(first_run + edge.relation, target, edge.tail);
        }
    } else if (rule.fanout != 0) {
        random.worker = node;
        const Permutation order(edges.size(), random.digest());
        for (std::size_t drawn = 0; drawn < rule.fanout; ++drawn) {
            const Triple& edge = edges[order[drawn]];
            add_edge(first_run + edge.relation, target, edge.tail);
        }
    }
    if (rule.with_self) {
        add_edge(first_run + types(rule) - 1, target, node);
    }
}

void NeighbourSampler::add_edge(std::size_t run, std::uint32_t target, std::uint32_t node) {
    std::uint32_t& place = place_of_[node];
    if (place < sources_.worker_begins.back() || place >= sources_.rows.size() || sources_.rows[place] != node) {
        place = position(sources_.rows.size());
        sources_.rows.push_back(node);
    }
    edge_runs_.push_back(position(run));
    edge_targets_.push_back(target);
    edge_sources_.push_back(place);
}

Block NeighbourSampler::bundle(std::size_t types, const Touches& targets, ListBuffer& lists) {
    const std::size_t workers = targets.worker_begins.size() - 1;
    order_.sort(edge_runs_, workers * types);
    const List sources = order_.arranged(edge_sources_);
    List begins;
    List runs;
    List bundle_targets;
    List bundle_of_edges(order_.size());
    std::vector<float> shares(order_.size());
    for (std::size_t first = 0, end = 0; first < order_.size(); first = end) {
        const std::uint32_t target = edge_targets_[order_.at(first)];
        for (; end < order_.size() && order_.key(end) == order_.key(first) && edge_targets_[order_.at(end)] == target;
             ++end) {
            bundle_of_edges[end] = position(runs.size());
        }
        std::fill_n(&shares[first], end - first, 1 / static_cast<float>(end - first));
        begins.push_back(position(first));
        runs.push_back(order_.key(first));
        bundle_targets.push_back(target);
    }
    begins.push_back(position(order_.size()));

    Block block{.workers = {workers, lists.add(targets.worker_begins)},
                .bundles = {lists.add(begins_of(runs, workers * types)), types},
                .of_bundles = {runs.size(), lists.add(begins), lists.add(sources)},
                .shares = lists.add(shares),
                .targets = Segments::each_of(lists.add(bundle_targets))};
    List by_target;
    order_.sort(bundle_targets, targets.rows.size());
    order_.positions(by_target);
    block.of_targets = {targets.rows.size(), lists.add(begins_of(bundle_targets, targets.rows.size())),
                        lists.add(by_target)};
    order_.sort(sources, sources_.rows.size());
    block.of_sources = {sources_.rows.size(), lists.add(begins_of(sources, sources_.rows.size())),
                        lists.add(order_.arranged(bundle_of_edges))};
    block.source_shares = lists.add(order_.arranged(shares));
    return block;
}

}  // namespace gradwire
