#include <fmt/core.h>

#include <set>

#include "core/base/support/text.h"
#include "core/methods/codecs/host_codec.h"
#include "core/methods/reducers/reducer.h"
#include "core/round/network/gossip_graph.h"
#include "core/round/training/trainer.h"
#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

// Three parts from outside the library: a lossless codec, a reducer that is no mean, and a stage that weighs packets.

class Verbatim final : public HostCodec {
public:
    explicit Verbatim(const CodecContext& context) : HostCodec(context, 4 * context.tensor.length()) {}

    [[nodiscard]] std::size_t pack(std::span<const float> values, const RandomStream& /*random*/,
                                   std::span<std::byte> payload) const override {
        std::ranges::copy(std::as_bytes(values), payload.begin());
        return values.size_bytes();
    }
    void unpack(std::span<const std::byte> payload, std::span<float> values) const override {
        std::ranges::copy(payload, std::as_writable_bytes(values).begin());
    }
};

const RegisteredCodec verbatim{{.name = "verbatim", .help = "For a test."}, make_codec<Verbatim>};

/// The upper one, of an even number.
class Median final : public Reducer {
public:
    explicit Median(const Context& context) : backend_(context.memory.backend()) {}

    void reduce(const Link& link, std::span<const Reporter> reporters, Batch aggregate) const override {
        std::vector<Floats> columns(aggregate.length);
        for (const Reporter& reporter : reporters) {
            link.reveal(reporter.place, aggregate);
            for (std::size_t i = 0; const float value : backend_.download(aggregate)) {
                columns[i++].push_back(value);
            }
        }
        Floats medians;
        for (Floats& column : columns) {
            std::ranges::sort(column);
            medians.push_back(column[column.size() / 2]);
        }
        backend_.upload(medians, aggregate);
    }

private:
    Backend& backend_;
};

const RegisteredPart<Reducer> median{{.name = "upper-median",
                                      .help = "For a test.",
                                      .needs = {{Asset::single_updates, "a median needs single updates"}}},
                                     make_part<Median>};
const bool has_median = add_method(named_methods, {.name = "upper-median", .parts = {"upper-median"}});

struct Weighed {
    double summable = 0;
    double others = 0;
};
Weighed* scale_in_use = nullptr;

class Scale final : public Stage {
public:
    explicit Scale(const Context& /*context*/) {}

    [[nodiscard]] Traits traits() const override { return {}; }
    void settle(const Sending& sending, const Packets& packets) const override {
        weigh(sending, packets);
        if (sending.channel.proposes()) {
            weigh(sending, sending.step.senders.own(sending.channel.proposals));
        }
    }

private:
    static void weigh(const Sending& sending, const Packets& packets) {
        for (std::size_t row = 0; row < packets.count(); ++row) {
            PacketHeader header{};
            std::memcpy(&header, packets.bytes[row], sizeof header);
            (sending.channel.traits.summable ? scale_in_use->summable : scale_in_use->others) +=
                16.0 + header.payload_bytes;
        }
    }
};

const RegisteredPart<Stage> scale{{.name = "scale",
                                   .help = "For a test.",
                                   .picked = [](const Settings&) { return scale_in_use != nullptr; },
                                   .rank = 9},
                                  make_part<Scale>};

struct Outcome {
    Floats weights;
    Metrics metrics;
    double unweighed_bytes = 0;  ///< Reported, beyond what the senders' packets put on the links.
};

/// With `stop_after`, a new run takes over the checkpoint of that round. With `threads`, it runs on the CPU backend.
Outcome run_parts(const Settings& settings, std::size_t stop_after = 0, std::size_t threads = 0) {
    const auto backend = threads == 0 ? make_reference_backend() : make_cpu_backend(threads);
    Inputs inputs;
    std::array<RunMemory, 2> memories{RunMemory(*backend), RunMemory(*backend)};
    Trainer first(settings, 1, inputs, memories[0]);
    Trainer second(settings, 1, inputs, memories[1]);
    first.start();
    second.start();
    while (first.position().round < stop_after) {
        first.advance();
    }
    for (std::size_t i = 0; const RunMemory::State& state : memories[0].states()) {
        std::copy_n(state.data, state.bytes, memories[1].states()[i++].data);
    }
    second.resume(first.position());
    while (second.position().round < second.rounds()) {
        second.advance();
    }
    Outcome outcome{.metrics = second.evaluate(false).value_or(Metrics{})};
    outcome.metrics.erase("wall_seconds");
    outcome.weights = concatenated(second.weights());
    return outcome;
}

Outcome run_weighed(const Settings& settings) {
    Weighed weighed;
    scale_in_use = &weighed;
    Outcome outcome = run_parts(settings);
    scale_in_use = nullptr;
    const double machines =
        settings.real("training.workers") / static_cast<double>(settings.count_or("network.workers_per_node", 1));
    if (settings.has("method.graph")) {
        const GossipGraph graph(settings, settings.count("training.workers"));
        outcome.unweighed_bytes = outcome.metrics.at("bytes_up") -
                                  (static_cast<double>(graph.degree()) * (weighed.summable + weighed.others));
        return outcome;
    }
    outcome.unweighed_bytes = settings.has("network.servers")
                                  ? outcome.metrics.at("bytes_up") - weighed.summable - weighed.others
                                  : outcome.metrics.at("bytes_total") -
                                        ((machines - 1) * ((2 * weighed.summable / machines) + weighed.others));
    return outcome;
}

/// What is wrong with a combination that is not refused.
std::string fault_in(const Words& words) {
    const Settings settings = settings_of(words);
    const Outcome whole = run_parts(settings);
    if (has_diverged(whole.metrics)) {
        return "it diverges";
    }
    if (const Outcome resumed = run_parts(settings, 2);
        !same_bits(resumed.weights, whole.weights) || resumed.metrics != whole.metrics) {
        return "it does not resume to the same bits";
    }
    if (!same_bits(run_parts(settings, 0, 3).weights, run_parts(settings, 0, 1).weights)) {
        return "its bits depend on the threads";
    }
    Words uncompressed = words + Words{"compression.compressor=none"};
    std::erase_if(uncompressed, [](const std::string& word) { return word.find("rules=") != std::string::npos; });
    const Outcome plain = run_weighed(settings_of(uncompressed));
    if (settings.is("compression.compressor", "verbatim") && !settings.has("federated.buffer") &&
        distance(whole.weights, plain.weights) > 1e-5 * norm(plain.weights)) {
        return "a lossless codec changes the weights";
    }
    if (settings.has("method.freeze_after")) {  // Its replies are part of what machines send.
        return "";
    }
    // The scale sees neither the keys of secure aggregation, nor SCAFFOLD's second flow, nor the tables' rows.
    const bool has_more = settings.is("aggregation.scheme", "secure") || settings.is("federated.algorithm", "scaffold");
    const double unweighed = run_weighed(settings).unweighed_bytes - (has_tables(settings) ? plain.unweighed_bytes : 0);
    return (has_more ? unweighed < 0 : std::abs(unweighed) > 1e-6) ? fmt::format("{} bytes are in no packet", unweighed)
                                                                   : "";
}

Words naming(const Family& family, const std::string& except = "") {
    Words words;
    for (const auto& [name, method] : methods_of(family)) {
        if (except.empty() || !name.starts_with(except)) {
            words.push_back(family.key(family.selector) + '=' + name);
        }
    }
    return words;
}

/// One of each list is taken, and an empty word leaves the default.
std::vector<Words> axes_of_parts() {
    return {naming(algorithms),
            naming(named_methods) + Words(3),
            {"method.sync_every=3", "method={sync_every=4, fragments=2, overlap=1}"},
            naming(optimizers, "sparse-") + Words(2),
            naming(compressors) +
                Words{"compression.compressor=verbatim", "compression.compressor=verbatim", "", "",
                      "compression={compressor='topk', k=0.3, tile=4, indices='packed', values.compressor='int'}",
                      "compression={compressor='onebit', rules=[{match='*.bias', compressor='fp16'}]}"},
            {"", "compression.error_feedback=vanilla", "compression.error_feedback=ef21"},
            {"", "", "compression.two_way=true"},
            {"", "", "compression.start_round=2", "compression.granularity=model"},
            {"", "", "", "", "", "aggregation={scheme='secure', threshold=2}",
             "aggregation={scheme='matrix-mask', matrix_size=4}"},
            {"", "", "network.topology=ring"},
            {"", "network.workers_per_node=2"},
            {"", "", "optimizer={momentum=0.5, momentum_at='worker'}", "optimizer.weight_decay=0.01",
             "optimizer.schedule.warmup=3", "optimizer={clip_norm=0.3, weight_decay=0.1, decay_on='matrices'}"},
            {"", "federated.clients_per_round=4"},
            {"method={freeze_after=2, graph='torus'}", "method={freeze_after=1, probability=0.4}"},
            naming(reducers) + Words(28),
            naming(attacks) + Words(20),
            Words{"privacy={clip=0.05, noise=0.1}"} + Words(11)};
}

}  // namespace

class PartsTest : public QObject {
    Q_OBJECT

    Folder folder_;

private slots:
    void every_combination_is_refused_with_a_reason_or_is_exact_counted_and_resumable() {
        std::string table = "a,b,c,class\n";
        for (std::size_t row = 0; row < 45; ++row) {
            const Floats values = normal_values(3, row);
            table +=
                fmt::format("{},{},{},{}\n", values[0], values[1], values[2], values[0] > values[1] ? "yes" : "no");
        }
        const Words dense{"data.path=" + folder_.write("table.csv", table).string(), "model.hidden=[6]"};
        const std::array bases{dense, dense + Words{"training.mode=federated"}, dense,
                               dense + Words{"training.mode=federated"},
                               small_embedding_runs(folder_).front() + Words{"embedding.exchange=all-to-all"}};
        const std::vector<Words> axes = axes_of_parts();
        std::set<std::string> have_run{"scale"};
        std::size_t refused = 0;
        for (std::uint32_t number = 0; number < 1500; ++number) {
            Words words = bases.at(number % bases.size()) +
                          Words{"training={workers=6, batch_size=3, rounds=4, evaluate_every=4}",
                                "federated={concurrency=4, buffer=2}", "optimizer={learning_rate=0.02, epsilon=0.01}"};
            for (std::size_t axis = 0; axis < axes.size(); ++axis) {
                words.push_back(axes[axis][RandomStream{.seed = 16, .round = number}.bits(axis) % axes[axis].size()]);
            }
            std::erase(words, "");
            std::string fault;
            if (const std::string said = refusal([&] { fault = fault_in(words); }); said != "no error") {
                ++refused;
                const bool gives_reason =
                    said.find(", but ") != std::string::npos || said.find(", wh") != std::string::npos;
                fault = gives_reason ? "" : said;
            } else {
                std::ranges::for_each(recipe_of(settings_of(words)),
                                      [&](const Part* part) { have_run.insert(part->name); });
            }
            VERIFY_NO_COMPLAINT(fault.empty() ? "" : join(words, " ") + ": " + fault);
        }
        qInfo("%zu of 1500 were refused", refused);
        QVERIFY(1500 - refused > 400);
        for (const auto& [name, part] : known_parts()) {
            QVERIFY2(have_run.contains(name), name.c_str());
        }
    }

    static void a_refusal_joins_what_one_part_needs_and_what_another_lacks() {
        QVERIFY(has_median);
        VERIFY_CONTAINS(
            refusal([] { settings_of({"method.name=upper-median", "aggregation.scheme=secure"}); }),
            R"(aggregation.scheme is "secure", but a median needs single updates, and masked packets can only be added)");
        VERIFY_CONTAINS(refusal([] { settings_of({"training.mode=federated", "network.topology=ring"}); }),
                        R"(network.topology is "ring", but federated rounds need a server, and a ring has none)");
    }

    static void what_would_run_wrongly_is_refused() {
        const Words scaffold{"training.mode=federated", "federated.algorithm=scaffold"};
        const std::map<Words, std::string> cases{
            {{"method.name=diana", "aggregation.scheme=secure"}, "decodes its own packets"},
            {{"method.name=diana", "aggregation.scheme=matrix-mask"}, "decodes its own packets"},
            {{"method.name=diana", "compression={compressor='int', two_way=true}"}, "exact mean of the shifts"},
            {{"compression.rules=[{match='*', compressor='int'}]", "aggregation.scheme=secure"}, "only be added"},
            {scaffold + Words{"optimizer.name=adam"}, "mean gradient"},
            {scaffold + Words{"network.workers_per_node=2"}, "a variate for each client"}};
        for (const auto& one : cases) {
            VERIFY_CONTAINS(refusal([&] { settings_of(one.first); }), one.second);
        }
    }

    // With the defaults that come with it: error feedback, the rate, and the contraction.
    static void a_rule_for_all_tensors_is_the_same_as_its_compressor() {
        for (const Words& mode :
             {Words{}, Words{"compression.error_feedback=vanilla"}, Words{"training.mode=federated"},
              Words{"training.mode=federated", "federated.algorithm=scaffold", "compression.two_way=true"}}) {
            for (const std::string codec : {"'powersgd'", "'randomk', k=0.3", "'randomk', k=0.3, unbiased=true",
                                            "'dithering', levels=1, norm='l2'",
                                            "'topk', k=0.3, values={compressor='dithering', levels=1, norm='l2'}"}) {
                const Words words =
                    Words{"model.name=logistic", "data.train_limit=100", "training={workers=2, rounds=3}"} + mode;
                const auto weights_with = [&](const std::string& table) { return train(words + Words{table}).weights; };
                QVERIFY2(same_bits(weights_with("compression={compressor=" + codec + '}'),
                                   weights_with("compression.rules=[{match='*', compressor=" + codec + "}]")),
                         codec.c_str());
            }
        }
    }

    static void a_reducer_from_outside_gets_every_update_on_either_wire() {
        for (const char* topology : {"network.topology=ring", "network.topology=parameter-server"}) {
            Rig rig({"method.name=upper-median", "compression.compressor=fp16", topology}, {2}, 3);
            QCOMPARE(rig.round({1, -8, 100, 2, 3, 0.5F}), (Floats{3, 0.5F}));
        }
    }

    static void parts_are_listed_in_the_order_of_a_round() {
        Words names;
        for (const auto& row :
             recipe_table(settings_of({"compression={compressor='topk', k=0.1, error_feedback='vanilla'}",
                                       "network.topology=ring", "optimizer={momentum=0.9, momentum_at='worker'}"}))
                 .rows) {
            names.push_back(row[1]);
        }
        QCOMPARE(join(names, ", "),
                 "every-step, gradient, momentum, error-feedback, topk (k = 0.1), ring, mean, sgd (momentum = 0.9)");
    }

    // Workers' gradients differ at the optimum, so compressing them never stops adding noise.
    static void diana_reaches_the_optimum_where_its_compressor_alone_stalls() {
        const Words words{"model={name='quadratic', dimension=20, heterogeneity=3}",
                          "training={workers=4, rounds=3000}", "optimizer.learning_rate=0.05",
                          "compression={compressor='randomk', k=0.25, unbiased=true, shared_seed=false}"};
        QVERIFY(train(words).last("distance_to_optimum") > 0.05);
        QVERIFY(train(words + Words{"method.name=diana"}).last("distance_to_optimum") < 1e-4);
    }

    static void diana_by_name_makes_random_k_unbiased_and_independent() {
        const Trained run = train(
            {"model.name=quadratic", "method.name=diana", "compression.compressor=randomk", "training.rounds=5000"});
        QVERIFY(run.last("distance_to_optimum") < 0.1);
    }

    // The dense weights are (2·3 + 1)·6·5 + 5 + 7·5·4 + 4 + 4·3 + 3 = 374 values in 6 tensors, of 3 workers in 10
    // rounds.
    void dense_weights_beside_tables_take_a_codec() {
        const Words words = small_embedding_runs(folder_).front() + Words{"embedding.exchange=all-to-all"};
        const Trained plain = train(words);
        const Trained halved =
            train(words + Words{"compression={compressor='fp16', granularity='model', error_feedback='vanilla'}"});
        QCOMPARE(plain.last("bytes_total") - halved.last("bytes_total"), 10 * 2 * (3 - 1) * 2 * 374);
        VERIFY_NEAR(halved.last("train_loss"), plain.last("train_loss"), 1e-2);
        QVERIFY(halved.last("residual_norm") > 0);
        VERIFY_CONTAINS(
            refusal([&] { train(small_embedding_runs(folder_).back() + Words{"compression.compressor=fp16"}); }),
            "here are only tables");
    }
};

QTEST_GUILESS_MAIN(PartsTest)
#include "parts_test.moc"
