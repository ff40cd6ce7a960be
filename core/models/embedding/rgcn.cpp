#include <fmt/core.h>

#include <cmath>

#include "core/models/embedding/graph_layer.h"
#include "core/models/embedding/model.h"

namespace gradwire {
namespace {

/// Graph layers over the node table, and then a linear classifier: a layer in which each node hears only itself.
class Rgcn final : public EmbeddingModel {
public:
    explicit Rgcn(const TaskContext& context)
        : backend_(context.memory.backend()),
          seed_(context.seed),
          graph_(context.inputs.graph(context.settings)),
          workers_(context.settings.count("training.workers")),
          batch_size_(batch_size_of(context.settings, graph_)),
          at_once_(std::max<std::size_t>(workers_ * batch_size_, 256)),
          sampler_(graph_),
          plans_(plan_layers(context.settings)),
          lookup_(make_lookup({"node", graph_.nodes, plans_.front().in, plans_.front().size.sources}, context)),
          lists_(context.memory, list_capacity()),
          train_totals_(context.memory.state<double>("train_totals", 1, 2, Holding::tally)),
          test_totals_(context.memory.scratch<double>(1, 2)) {
        for (const GraphLayer::Plan& plan : plans_) {
            layers_.emplace_back(plan, tensors_, context.memory);
        }
    }

    [[nodiscard]] const Examples& data() const override { return graph_; }
    [[nodiscard]] std::span<const Lookup> lookups() const override { return {&lookup_, 1}; }
    [[nodiscard]] std::vector<Tensor> weights() const override { return tensors_; }

    /// Glorot's uniform values for matrices, and 0 for biases.
    [[nodiscard]] std::vector<float> initial_weights() const override {
        std::vector<float> values(total_length(tensors_));
        for (std::size_t number = 0; number < tensors_.size(); ++number) {
            const Tensor& tensor = tensors_[number];
            const RandomStream random{seed_, Purpose::initialization, 0, 0, position(number)};
            for (std::size_t i = 0; tensor.shape.size() > 1 && i < tensor.length(); ++i) {
                const std::size_t sides = tensor.shape.back() + tensor.shape[tensor.shape.size() - 2];
                values[tensor.offset + i] = std::sqrt(6 / static_cast<float>(sides)) * ((2 * random.uniform(i)) - 1);
            }
        }
        return values;
    }

    /// Every rank samples for all workers, which gives the touches, and then again for its own.
    double choose(const List& examples, std::size_t round, Group own) override {
        const RandomStream random{seed_, Purpose::neighbours, position(round)};
        sample(examples, workers_, {0, workers_}, random, lookup_.touches);
        double flops = 0;
        for (std::size_t layer = layers_.size(); layer-- > 0;) {
            flops += layers_[layer].flops(blocks_[layer]);
        }
        if (Touches again; own.count != workers_) {
            lists_.clear();
            sample(examples, workers_, own, random, again);
        }
        lists_.send();
        own_ = lookup_.of(own);
        return flops;
    }

    void learn(std::span<const ConstBatch> weights, Batch weight_gradients) override {
        const Batch logits = forward(own_.rows, weights).flat();
        backend_.tasks().cross_entropy(logits, labels_, workers_ * batch_size_,
                                       layers_.back().output_gradient().reshaped(1, logits.length), train_totals_, {});
        for (std::size_t layer = layers_.size(); layer-- > 0;) {
            layers_[layer].backward(blocks_[layer], weights, weight_gradients,
                                    layer == 0 ? own_.gradients : layers_[layer - 1].output_gradient());
        }
    }

    double take_loss() override {
        return take_total(backend_, train_totals_) / static_cast<double>(workers_ * batch_size_);
    }

    /// With the edges of round 0, which are the same at every evaluation.
    Metrics score(Stretch examples, const ModelView& view, const StopFlag& stop) override {
        take_total(backend_, test_totals_);
        for (std::size_t offset = 0; offset < examples.count && !stop; offset += at_once_) {
            sample(examples.part(offset, at_once_), 1, {0, 1}, {seed_, Purpose::neighbours}, lookup_.touches);
            view.read(0, lists_.send(lookup_.touches.rows), lookup_.rows);
            backend_.tasks().cross_entropy(forward(lookup_.rows, view.weights).flat(), labels_, labels_.length, {},
                                           test_totals_, {});
        }
        const std::vector<double> totals = backend_.download(test_totals_);
        const auto count = static_cast<double>(examples.count);
        return {{"loss", totals[0] / count}, {"accuracy", totals[1] / count}};
    }

private:
    std::vector<GraphLayer::Plan> plan_layers(const Settings& settings) {
        const Settings model = settings.section("model");
        std::vector<std::size_t> widths{model.count("dimension")};
        for (const Value& width : model.list("hidden")) {
            widths.push_back(static_cast<std::size_t>(width.number()));
        }
        if (widths.size() > 17) {
            model.refuse("hidden", "but the limit is 16 layers.");
        }
        rules_.assign(widths.size() - 1, {model.is("fanout", "all") ? graph_.edges.size() : model.count("fanout"),
                                          model.flag("self_loop")});
        rules_.emplace_back();
        widths.push_back(graph_.classes);
        blocks_.resize(rules_.size());

        std::vector<GraphLayer::Plan> plans(rules_.size());
        Block::Size trained{.sources = batch_size_};
        Block::Size scored{.sources = at_once_};
        for (std::size_t layer = plans.size(); layer-- > 0;) {
            trained = sampler_.size(rules_[layer], trained.sources);
            scored = sampler_.size(rules_[layer], scored.sources);
            const auto room = [&](std::size_t Block::Size::* side) {
                return std::max(workers_ * trained.*side, scored.*side);
            };
            const bool is_hidden = layer + 1 < plans.size();
            plans[layer] = {is_hidden ? fmt::format("layers.{}", layer) : "classifier",
                            widths[layer],
                            widths[layer + 1],
                            sampler_.types(rules_[layer]),
                            is_hidden ? model.count("bases") : 0,
                            is_hidden,
                            workers_,
                            {room(&Block::Size::targets), room(&Block::Size::edges), room(&Block::Size::sources)}};
            check_limits(plans[layer], settings);
        }
        return plans;
    }

    static void check_limits(const GraphLayer::Plan& plan, const Settings& settings) {
        const std::size_t sent = saturating_product(plan.size.edges, std::max({plan.in, plan.out, std::size_t{8}}));
        if (sent > most_parameters) {
            settings.refuse("model.fanout",
                            fmt::format("so a layer may send {} values a round, but the limit is {}. Use a smaller "
                                        "fanout or batch, or fewer workers.",
                                        sent, most_parameters));
        }
        if (element_count({std::max(plan.types, plan.bases), plan.in, plan.out}) > most_parameters / 20) {
            settings.refuse(plan.bases > plan.types ? "model.bases" : "model.hidden",
                            fmt::format("so a layer would have {} matrices of {} × {}, but the limit is {} weights.",
                                        std::max(plan.types, plan.bases), plan.in, plan.out, most_parameters / 20));
        }
        if (plan.workers * plan.types > most_parameters) {
            settings.refuse("training.workers", fmt::format("which is too many for {} types of edge.", plan.types));
        }
    }

    [[nodiscard]] std::size_t list_capacity() const {
        std::size_t capacity = at_once_ + lookup_.shape.most_touches;
        for (const GraphLayer::Plan& plan : plans_) {
            capacity += Block::list_capacity(plan.size, workers_, plan.types);
        }
        return capacity;
    }

    /// Only the examples of the `chosen` among the workers count.
    void sample(const List& examples, std::size_t workers, Group chosen, RandomStream random, Touches& nodes) {
        const std::size_t each = examples.size() / workers;
        std::vector<std::int32_t> labels;
        nodes.rows.clear();
        nodes.worker_begins.clear();
        for (const std::uint32_t example : std::span(examples).subspan(chosen.first * each, chosen.count * each)) {
            nodes.rows.push_back(graph_.labelled[example]);
            labels.push_back(graph_.labels[example]);
        }
        for (std::size_t worker = 0; worker <= workers; ++worker) {
            nodes.worker_begins.push_back(
                position(each * (std::clamp(worker, chosen.first, chosen.first + chosen.count) - chosen.first)));
        }
        labels_ = lists_.add(labels);
        for (std::size_t layer = layers_.size(); layer-- > 0;) {
            random.item = position(layer);
            blocks_[layer] = sampler_.sample(rules_[layer], random, nodes, lists_);
        }
    }

    Batch forward(Batch values, std::span<const ConstBatch> weights) {
        for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
            values = layers_[layer].forward(blocks_[layer], values, weights);
        }
        return values;
    }

    Backend& backend_;
    std::uint64_t seed_;
    const LabelledGraph& graph_;
    std::size_t workers_;
    std::size_t batch_size_;
    std::size_t at_once_;  ///< In evaluation.
    NeighbourSampler sampler_;
    std::vector<Neighbourhood> rules_;
    std::vector<Block> blocks_;
    std::vector<GraphLayer::Plan> plans_;
    Lookup lookup_;
    TouchedRows own_;
    ListBuffer lists_;
    Rows<const std::int32_t> labels_;
    Rows<double> train_totals_;
    Rows<double> test_totals_;
    std::vector<Tensor> tensors_;
    std::vector<GraphLayer> layers_;
};

const RegisteredEmbeddingModel rgcn{
    embedding_model(
        {.name = "rgcn",
         .help = "Classes the nodes of a graph: relational graph layers over a node table, then a linear layer.",
         .source = "Schlichtkrull et al. 2017",
         .options =
             {Option::integer("hidden", {}, Range::between(1, 1e6), "The widths of the graph layers.").list("[32, 32]"),
              Option::integer("bases", 0, Range::between(0, 65536),
                              "Matrices that a layer's types of edge share; 0 gives each its own."),
              Option::integer("fanout", 10, Range::between(1, 1e9), "The most edges that a node hears in a layer.")
                  .or_word("all"),
              Option::flag("self_loop", true, "Each node hears itself too.")},
         .known_as = {{"r-gcn", ""}}},
        32, 0.01, "wordnet"),
    [](const TaskContext& context) -> std::unique_ptr<EmbeddingModel> { return std::make_unique<Rgcn>(context); }};

}  // namespace
}  // namespace gradwire
