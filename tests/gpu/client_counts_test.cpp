#include "tests/gpu/round_counts.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

const Words federated{"training.mode=federated"};
const Words unequal{"data.partition=dirichlet"};
const std::string batch_norm =
    "model.layers=[{type='flatten'}, {type='linear', units=4}, {type='batch-norm'}, {type='linear', units=10}]";
const std::string machines = "network.workers_per_node=2";

/// What one more local epoch adds, for each of its steps. Fewer clients have larger shares, and so take more steps.
double kernels_per_step(const Words& words, std::size_t workers) {
    const Controls shorter = count(words + Words{"federated.local_epochs=1"}, workers, false);
    const Controls longer = count(words + Words{"federated.local_epochs=2"}, workers, false);
    return longer.waits != 0 || longer.commands != longer.graph_launches + longer.transfers
               ? HUGE_VAL
               : static_cast<double>(longer.graph_nodes - shorter.graph_nodes) /
                     static_cast<double>(longer.graph_launches - shorter.graph_launches);
}

}  // namespace

/// What rounds of unequal, sampled or masked clients ask of a card, counted on the stand-in.
class ClientCountsTest : public QObject {
    Q_OBJECT

    SyntheticData data_{480, 10};
    Folder folder_;
    Words table_{two_class_table(folder_, 600, 5), "training.batch_size=2"};

private slots:
    /// One more kernel brings the sizes. Where resting clients sit among the others, two more keep their weights, and
    /// two each state of their optimizer.
    static void a_step_of_unequal_clients_costs_what_one_of_equal_clients_does() {
        const std::string mlp = "model={name='mlp', hidden=[4, 4]}";
        for (const auto& [run, more] :
             std::vector<std::pair<Words, double>>{{{mlp, "optimizer.momentum=0.9"}, 1},
                                                   {{mlp, "optimizer.name=adam"}, 1},
                                                   {{mlp, "optimizer.name=adagrad"}, 1},
                                                   {{mlp, "optimizer.name=sign"}, 1},
                                                   {{mlp, "optimizer.name=muon"}, 1},
                                                   {{batch_norm}, 1},
                                                   {{mlp, machines}, 3},
                                                   {{batch_norm, machines, "optimizer.name=adam"}, 7}}) {
            const Words words = federated + run + Words{"training.batch_size=8"};
            const double of_equals = kernels_per_step(words, few);
            for (const std::size_t workers : {few, many}) {
                const double kernels = kernels_per_step(words + unequal, workers);
                QVERIFY2(
                    kernels <= of_equals + more && of_equals < 1000,
                    fmt::format("{}, {} clients: {} kernels, not {}", run.back(), workers, kernels, of_equals + more)
                        .c_str());
            }
        }
    }

    void whole_shares_of_unequal_sizes_take_one_pass() {
        std::string rows = "x,y\n";
        for (int row = 0; row < 409; ++row) {
            rows += fmt::format("{},{}.5\n", row % 7, row);
        }
        const Words regression{
            fmt::format("data={{path='{}', task='regression'}}", folder_.write("r.csv", rows).string())};
        const std::vector<Words> runs{unequal + Words{"model={name='mlp', hidden=[4]}"}, unequal + Words{batch_norm},
                                      regression + Words{"model.hidden=[4]"},
                                      table_ + Words{"data={partition='dirichlet', alpha=5}", "model.name=convex"}};
        const Words whole{"training.batch_size=full"};
        for (const Words& run : runs) {
            VERIFY_NO_COMPLAINT(excesses(run + whole));
            VERIFY_NO_COMPLAINT(excesses_of_each(run + whole + federated,
                                                 {{"federated.local_steps=2"}, {"federated.local_steps=2", machines}},
                                                 {.graphs = 4}));
        }
    }

    /// Each later step brings a seed for each client.
    static void so_do_those_with_dropout() {
        VERIFY_NO_COMPLAINT(
            excesses(federated + unequal +
                         Words{"training.batch_size=full", "federated.local_steps=2",
                               "model.layers=[{type='flatten'}, {type='dropout'}, {type='linear', units=10}]"},
                     {.graphs = 4, .uploads = 1, .bytes_up = 8}));
    }

    void so_do_unequal_shares_of_a_text() {
        std::string text;
        for (int word = 0; word < 407; ++word) {
            text += fmt::format("{} ", word * word);
        }
        VERIFY_NO_COMPLAINT(excesses(
            federated + Words{fmt::format("data={{path='{}', test_tokens=60}}", folder_.write("t.txt", text).string()),
                              "model={name='gpt', depth=1, heads=2, width=8, context=6}", "training.batch_size=full",
                              "federated.local_steps=2"},
            {.graphs = 4}));
    }

    void sampled_clients_of_an_objective_step_together() {
        for (const Words& model : {Words{"model={name='quadratic', noise=0.1}"},
                                   table_ + Words{"model.name=convex", "training.batch_size=full"}}) {
            const auto kernels = [&](std::size_t workers) {
                const std::string half = fmt::format("federated={{local_steps=2, clients_per_round={}}}", workers / 2);
                const Controls counts = count(model + federated + Words{half}, workers, false);
                return std::tuple(counts.graph_nodes, counts.graph_launches, counts.commands - counts.transfers,
                                  counts.waits);
            };
            const auto of_few = kernels(few);
            QVERIFY(of_few == kernels(many));
            QVERIFY(of_few == std::tuple(std::get<0>(of_few), 4 * counted_rounds, 4 * counted_rounds, 0U));
        }
    }

    void masks_take_all_clients_at_once() {
        const Words model = table_ + Words{"model.hidden=[6]"};
        const Words scaffold = model + federated + Words{"federated={algorithm='scaffold', local_steps=1}"};
        const std::string wide = "aggregation={scheme='matrix-mask', matrix_size=7, precision='float64'}";
        VERIFY_NO_COMPLAINT(excesses(model + Words{wide}));
        VERIFY_NO_COMPLAINT(excesses_of_each(scaffold, {{"aggregation={scheme='matrix-mask', matrix_size=7}"}, {wide}},
                                             {.graphs = 3, .uploads = 1, .bytes_up = 20}));
    }

    /// A client has a key of 36 bytes for itself and each other client, in each of a flow's two sums.
    void secure_rounds_copy_their_keys_with_their_lists() {
        const Words secure = table_ + Words{"model.hidden=[6]", "aggregation.scheme=secure"};
        constexpr std::size_t keys = 2 * sizeof(MaskKey) * (many + 2);
        VERIFY_NO_COMPLAINT(excesses(secure, {.uploads = 1, .bytes_up = keys}));
        VERIFY_NO_COMPLAINT(excesses(secure + federated + Words{"federated={algorithm='scaffold', local_steps=1}"},
                                     {.graphs = 3, .uploads = 2, .bytes_up = 2 * keys}));
    }
};

QTEST_GUILESS_MAIN(ClientCountsTest)
#include "client_counts_test.moc"
