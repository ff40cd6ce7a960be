#include "core/runs/experiment/keys.h"

namespace gradwire {
namespace {

bool classes_nodes(const Settings& settings) { return settings.is("model.name", "rgcn"); }
bool predicts_links(const Settings& settings) {
    return settings.is("model.name", "complex") || settings.is("model.name", "distmult");
}
bool predicts_ratings(const Settings& settings) { return settings.is("model.name", "factorization"); }

bool steps_sparsely(const Settings& settings) {
    return has_tables(settings) && !settings.is("optimizer.name", "adam") && !settings.is("optimizer.name", "adagrad");
}

Option placement_option(const std::string& key, const std::string& help) {
    return Option::choice(key, {"device", "pinned", "host", "auto"}, help)
        .suggesting({{"uva", "pinned"}, {"staged", "host"}, {"cpu", "host"}, {"gpu", "device"}, {"cuda", "device"}});
}

Option own_placement(const std::string& table, const Condition& when) {
    Option option =
        placement_option("embedding." + table + "_placement", "The same for the " + table + " table alone.");
    option.preset = {};
    return option.only(when);
}

std::vector<Option> graph_data_options() {
    const Condition own_data{[](const Settings& s) { return has_tables(s) && s.has("data.path"); },
                             "in embedding mode, with data.path"};
    const Condition own_graph{[](const Settings& s) { return classes_nodes(s) && s.has("data.path"); },
                              R"(with "rgcn" and data.path)"};
    const Condition synthetic{[](const Settings& s) { return s.is("data.name", "synthetic-ratings"); },
                              R"(with "synthetic-ratings")"};
    return {
        Option::path("data.validation_path", "A validation set, in the form of data.test_path.").only(own_data),
        Option::column("data.columns", "The columns to read, in the order that the model takes them.")
            .list("")
            .only(own_data),
        Option::path("data.labels_path", "A table of nodes and their classes.").only(own_graph),
        Option::flag("data.reverse_edges", true, "Give each relation a second one in the other direction.")
            .only(own_graph),
        Option::integer("data.users", 10'000, Range::between(1, 1e9), "The rows of the user table.").only(synthetic),
        Option::integer("data.items", 2'000, Range::between(1, 1e9), "The rows of the item table.").only(synthetic),
        Option::integer("data.ratings", 500'000, Range::between(5, 1e8), "How many ratings to make.").only(synthetic),
    };
}

}  // namespace

std::vector<Option> embedding_options() {
    const Condition embedding{has_tables, "in embedding mode"};
    const Condition sharded{
        [](const Settings& s) { return has_tables(s) && !s.is("embedding.exchange", "all-reduce"); },
        R"(in embedding mode, and not with "all-reduce")"};
    const Condition nodes{classes_nodes, R"(with "rgcn")"};
    const Condition links{predicts_links, R"(with "complex" or "distmult")"};
    const Condition ratings{predicts_ratings, R"(with "factorization")"};
    std::vector<Option> options = graph_data_options();
    options.insert(
        options.end(),
        {
            Option::choice("optimizer.semantics", {"dgl", "torch"},
                           "DGL's averages a row's gradients and counts Adam's steps per row. PyTorch's "
                           "sums them and counts rounds.")
                .suggesting({{"pytorch", "torch"}})
                .only({steps_sparsely, "with a sparse optimizer"}),
            Option::choice(
                "optimizer.small_squares", {"scaled", "rounded"},
                "How squares below float16's normal range are stored: scaled into it, with the sign bit as "
                "their mark; or rounded as in DGL, which turns most into 0. In a replay the default is rounded.")
                .only({[](const Settings& settings) { return settings.is("optimizer.state_dtype", "float16"); },
                       "with float16 state"}),
            Option::real("optimizer.dense_learning_rate", {}, Range::above(0, 1e6),
                         "For the weights outside the tables; by default the same.")
                .but(
                    {[](const Settings& settings) {
                         return settings.is("optimizer.name", "sgd") &&
                                settings.value("optimizer.learning_rate").place.source.empty();
                     },
                     "with SGD at its default rate, which only a table's rows can take; a tenth of that with random-k"},
                    {0.5}, [](const Settings& s) { return any_codec(s, "compressor", "randomk") ? 0.1 : 1.0; })
                .only(nodes),
            Option::choice(
                "embedding.exchange", {"auto", "all-to-all", "shared-memory", "all-reduce"},
                "Touched rows go to their owners, or to one shared table; or whole gradients are summed. auto is "
                "all-to-all on a GPU and on ranks, and shared memory elsewhere.")
                .suggesting({{"nccl", "all-to-all"}, {"dense", "all-reduce"}})
                .only(embedding),
            Option::choice("embedding.partition", {"remainder", "range"},
                           "Row r belongs to worker r mod N, or each worker owns one run of rows.")
                .only(sharded),
            Option::choice("embedding.values", {"float32", "float16", "int8"}, "How rows and their gradients travel.")
                .suggesting({{"fp16", "float16"}, {"fp32", "float32"}, {"8-bit", "int8"}})
                .only(embedding),
            placement_option(
                "embedding.placement",
                "Where tables and their state lie: on the device, in pinned host memory, or in ordinary host memory "
                "with staged copies. auto pins for a GPU.")
                .only(embedding),
            own_placement("node", nodes),
            own_placement("entity", links),
            own_placement("relation", links),
            own_placement("user", ratings),
            own_placement("item", ratings),
            Option::choice("embedding.store", {"all", "weights", "nothing"},
                           "What the store keeps of a trained model: all includes the optimizer's state.")
                .only(embedding),
            Option::quantity("network.host_bandwidth", Dimension::bandwidth, "128 Gbit/s",
                             "Between a worker's device and its host.")
                .only(embedding),
        });
    return options;
}

}  // namespace gradwire
