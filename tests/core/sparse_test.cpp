#include <cmath>
#include <cstring>

#include "core/runs/running/replay.h"
#include "tests/support/table_rig.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// The rules as DGL and PyTorch state them, for one row in double precision, at a rate of 0.1 and an ε of 0.01.
struct StatedRow {
    std::vector<double> x;
    std::vector<double> m = std::vector<double>(x.size());
    std::vector<double> v = m;
    double own_steps = 0;

    void step(const std::string& name, bool is_dgl, double round, const std::vector<double>& sum, double touches) {
        const double t = is_dgl ? ++own_steps : round;
        for (std::size_t i = 0; i < x.size(); ++i) {
            const double g = is_dgl ? sum[i] / touches : sum[i];
            if (name == "sgd") {
                x[i] -= 0.1 * g;
            } else if (name == "sparse-adagrad") {
                v[i] += g * g;
                x[i] -= 0.1 * g / (is_dgl ? std::sqrt(v[i] + 0.01) : std::sqrt(v[i]) + 0.01);
            } else {
                m[i] = (0.9 * m[i]) + (0.1 * g);
                v[i] = (0.999 * v[i]) + (0.001 * g * g);
                const double first = 1 - std::pow(0.9, t);
                const double second = 1 - std::pow(0.999, t);
                x[i] -= is_dgl ? 0.1 * (m[i] / first) / (std::sqrt(v[i] / second) + 0.01)
                               : 0.1 * std::sqrt(second) / first * m[i] / (std::sqrt(v[i]) + 0.01);
            }
        }
    }
};

Floats stated_table(const std::string& name, bool is_dgl) {
    const Floats start = normal_values(std::size_t{23} * 5, 9);
    Floats table;
    for (std::size_t row = 0; row < 23; ++row) {
        StatedRow stated{{&start[row * 5], &start[row * 5] + 5}};
        double round = 0;
        for (TouchRound touches : mixed_touches()) {
            std::erase_if(touches, [&](const Touch& touch) { return touch.row != row; });
            std::vector<double> sum(5);
            for (const Touch& touch : touches) {
                std::ranges::transform(sum, touch.gradient, sum.begin(), std::plus{});
            }
            ++round;
            if (!touches.empty()) {
                stated.step(name, is_dgl, round, sum, static_cast<double>(touches.size()));
            }
        }
        std::ranges::transform(stated.x, std::back_inserter(table),
                               [](double value) { return static_cast<float>(value); });
    }
    return table;
}

std::string touches_file(const std::vector<std::int64_t>& numbers) {
    std::string header = npy_file({numbers.size() / 3, 3}, {});
    header.replace(header.find("<f4"), 3, "<i8");
    return header + std::string(reinterpret_cast<const char*>(numbers.data()), 8 * numbers.size());
}

}  // namespace

class SparseTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Backend> cpu_ = make_cpu_backend(1);

private slots:
    void steps_follow_the_stated_rules() {
        for (const std::string name : {"sgd", "sparse-adagrad", "sparse-adam"}) {
            for (const std::string semantics : {"dgl", "torch"}) {
                const Floats expected = stated_table(name, semantics == "dgl");
                Floats table = after_mixed_touches({"optimizer={learning_rate=0.1, epsilon=0.01}",
                                                    "optimizer.name=" + name, "optimizer.semantics=" + semantics},
                                                   *cpu_);
                table.resize(expected.size());
                VERIFY_NEAR(distance(table, expected), 0, 3e-6);
            }
        }
    }

    void the_dense_baselines_are_the_data_parallel_optimizers() {
        for (const std::string name : {"adam", "adagrad"}) {
            const Words words{"optimizer={learning_rate=0.1, epsilon=0.01}", "optimizer.name=" + name};
            Rig dense(words, {115}, 1, normal_values(115, 9));
            for (const TouchRound& touches : mixed_touches()) {
                Floats gradient(115);
                for (const Touch& touch : touches) {
                    float* row = &gradient[std::size_t{touch.row} * 5];
                    std::transform(row, row + 5, touch.gradient.begin(), row, std::plus{});
                }
                dense.round(gradient);
            }
            const Floats reduced = after_mixed_touches(words + Words{"embedding.exchange=all-reduce"}, *cpu_);
            QVERIFY(same_bits(
                reduced,
                after_mixed_touches(words + Words{"embedding={exchange='all-to-all', placement='pinned'}"}, *cpu_)));
            VERIFY_NEAR(distance({reduced.begin(), reduced.begin() + 115}, dense.weights()), 0, 3e-6);
        }
    }

    void a_round_without_touches_changes_nothing_and_only_torch_counts_it() {
        for (const auto& [semantics, t] : {std::pair("dgl", 2), std::pair("torch", 3)}) {
            TableRig rig({"optimizer.learning_rate=1", std::string("optimizer.semantics=") + semantics}, 5, 1, *cpu_);
            rig.round({{0, 3, {1}}});
            const Floats after_one = rig.everything();
            rig.round({});
            QVERIFY(same_bits(rig.everything(), after_one));
            rig.round({{1, 3, {1}}});
            const double step = (0.19 / (1 - std::pow(0.9, t))) / std::sqrt(0.001999 / (1 - std::pow(0.999, t)));
            VERIFY_NEAR(after_one[3] - rig.table()[3], step, 1e-5);
        }
    }

    void duplicates_merge_to_their_mean_or_their_sum() {
        for (const auto& [semantics, merged] : {std::pair("dgl", 2), std::pair("torch", 4)}) {
            for (const std::uint32_t second_worker : {0U, 3U}) {
                TableRig rig(
                    {"optimizer={name='sgd', learning_rate=1}", std::string("optimizer.semantics=") + semantics}, 2, 1,
                    *cpu_);
                const float before = rig.table()[1];
                rig.round({{0, 1, {1}}, {second_worker, 1, {3}}});
                QCOMPARE(rig.table()[1], before - static_cast<float>(merged));
            }
        }
    }

    void tables_are_identical_for_every_exchange_partition_and_placement() {
        const auto two_threads = make_cpu_backend(2);
        for (const char* optimizer :
             {"optimizer.name=sgd", "optimizer.name=sparse-adagrad", "optimizer.semantics=torch",
              "optimizer.state_dtype=float16", "optimizer={name='sparse-adagrad', state_dtype='float16'}",
              "embedding.values=int8", "embedding.values=float16"}) {
            const Floats expected = after_mixed_touches({optimizer}, *make_reference_backend());
            for (const std::string exchange : {"all-to-all", "shared-memory", "auto", "all-reduce"}) {
                if (exchange == "all-reduce" && std::string(optimizer).starts_with("embedding")) {
                    continue;
                }
                for (const std::string partition : {"remainder", "range"}) {
                    for (const std::string placement : {"device", "pinned", "host", "auto"}) {
                        const Words words{optimizer, "embedding.exchange=" + exchange,
                                          "embedding.partition=" + partition, "embedding.placement=" + placement};
                        QVERIFY2(same_bits(after_mixed_touches(words, *two_threads), expected),
                                 (words[0] + words[1] + words[2] + words[3]).c_str());
                    }
                }
            }
        }
    }

    void each_touch_is_given_its_row() {
        for (const char* choice :
             {"embedding.exchange=all-to-all", "embedding.exchange=all-reduce", "embedding.placement=host"}) {
            TableRig rig({choice}, 23, 5, *cpu_);
            for (const TouchRound& touches : mixed_touches()) {
                const Floats table = rig.table();
                Floats expected;
                for (const Touch& touch : touches) {
                    std::copy_n(&table[std::size_t{touch.row} * 5], 5, std::back_inserter(expected));
                }
                rig.round(touches);
                QCOMPARE(rig.pulled(), expected);
            }
        }
    }

    void bytes_and_time_are_those_of_the_packets() {
        // By remainder, worker 0 owns row 4 and asks worker 1 for rows 1 and 5; worker 3 asks worker 0 for row 4.
        const Floats g(6, 1);
        const TouchRound touches{{0, 1, g}, {0, 4, g}, {0, 5, g}, {0, 1, g}, {3, 4, g}};
        const auto metric = [&](const Words& words, const char* name) {
            TableRig rig(Words{"network={bandwidth='1 kB/s', latency='1 s'}"} + words, 8, 6, *cpu_);
            rig.round(touches);
            return rig.metric(name);
        };
        const Words owners{"embedding.exchange=all-to-all"};
        // Three kinds of packet. A row costs 4 bytes to ask for, 24 to get, and 4 + 4 + 24 to push.
        QCOMPARE(metric(owners, "bytes_total"), (2 * 3 * 16) + (3 * 60));
        QCOMPARE(metric(owners + Words{"optimizer.semantics=torch"}, "bytes_total"), (2 * 3 * 16) + (3 * 56));
        QCOMPARE(metric(owners + Words{"embedding.values=float16"}, "bytes_total"), (2 * 3 * 16) + (3 * (4 + 12 + 20)));
        QCOMPARE(metric(owners + Words{"embedding.values=int8"}, "bytes_total"), (2 * 3 * 16) + (3 * (4 + 12 + 20)));
        VERIFY_NEAR(metric(owners, "modelled_wire_seconds"), 3 + (((3 * 16) + (2 * 60)) / 1000.0), 1e-12);
        // By range, worker 0 owns row 1, and worker 2 the others.
        QCOMPARE(metric(owners + Words{"embedding.partition=range"}, "bytes_total"), (2 * 3 * 16) + (3 * 60));
        QCOMPARE(metric({}, "bytes_total"), 0);
        QCOMPARE(metric({}, "bytes_intra"), (2 * 3 * 16) + (4 * 60));
        QCOMPARE(metric({"embedding.exchange=all-reduce", "optimizer.name=adam"}, "bytes_total"),
                 2 * 3 * (16 + (8 * 24)));
        QCOMPARE(metric({"embedding.exchange=all-reduce"}, "bytes_total"), 2 * 3 * (16 + (8 * 28)));
        QCOMPARE(metric({}, "rows_touched"), 3);

        // Four rows are pulled, and three go both ways with two moments and a step count. Staging also fetches ids.
        QCOMPARE(metric({}, "modelled_bytes_to_device"), 0);
        QCOMPARE(metric({"embedding.placement=auto"}, "memory_pinned"), 0);
        QCOMPARE(metric({"embedding.placement=pinned"}, "modelled_bytes_to_device"), (4 * 24) + (3 * 76));
        QCOMPARE(metric({"embedding.placement=pinned"}, "modelled_bytes_to_host"), 3 * 76);
        QCOMPARE(metric({"embedding.placement=host"}, "modelled_bytes_to_host"), (3 * 76) + (7 * 4));
        QCOMPARE(metric({"embedding.placement=pinned", "optimizer.state_dtype=float16"}, "memory_pinned"), 8 * 52);
        QCOMPARE(metric({"embedding.placement=host"}, "memory_host"), 8 * 76);
        QCOMPARE(metric({}, "modelled_worker_memory"), 2 * 76);
    }

    void the_counted_lengths_are_those_in_the_headers() {
        const Cluster cluster(settings_of({"training={mode='embedding', workers=2}", "embedding.exchange=all-to-all"}),
                              *cpu_);
        Route route(cluster, 10);
        route.plan({{7, 2, 7, 3, 2}, {0, 4, 5}});
        const auto view = [](const List& list) { return Indices{list.data(), 1, list.size()}; };
        const Floats gradients{1, 2, 4, 8, 16};
        List words(21);
        std::uint64_t overflows = 0;
        const RowPackets packets{reinterpret_cast<std::byte*>(words.data()),
                                 {true, false, ValueType::float32, 1},
                                 6,
                                 view(route.parcel_begins),
                                 view(route.parcel_of),
                                 view(route.place_of)};
        cpu_->embeddings().pack_rows(
            view(route.entry_rows),
            {{gradients.data(), 5, 1, 1}, {route.entries(), view(route.touch_begins), view(route.touch_order)}},
            packets, {&overflows, 1, 1});
        const auto bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
        QCOMPARE(words,
                 (List{12, 6, 1, 8, 2, bits(2), 12, 6, 2, 16, 3, bits(8), 7, bits(5), 12, 6, 1, 8, 2, bits(16), 0}));
    }

    void a_single_partition_exchanges_nothing() {
        for (const std::string exchange : {"all-to-all", "all-reduce"}) {
            TableRig rig({"training.workers=1", "embedding.exchange=" + exchange}, 4, 1, *cpu_);
            rig.round({{0, 1, {1}}});
            QCOMPARE(rig.metric("bytes_total") + rig.metric("modelled_wire_seconds"), 0);
            VERIFY_NEAR(normal_values(4, 9)[1] - rig.table()[1], 0.01, 1e-6);
        }
    }

    void shards_report_their_rows_and_load() {
        for (const std::string partition : {"remainder", "range"}) {
            TableRig rig({"embedding.partition=" + partition}, 6, 1, *cpu_);
            rig.round({{0, 0, {1}}, {0, 0, {1}}, {1, 0, {1}}, {1, 4, {1}}, {3, 5, {1}}});
            std::vector<std::size_t> found;
            for (const ShardReport& shard : rig.shards()) {
                found.insert(found.end(), {shard.rows, shard.received, shard.updated});
            }
            QCOMPARE(found, (partition == "range" ? std::vector<std::size_t>{2, 2, 1, 1, 0, 0, 2, 1, 1, 1, 1, 1}
                                                  : std::vector<std::size_t>{2, 3, 2, 2, 1, 1, 1, 0, 0, 1, 0, 0}));
            QCOMPARE(rig.metric("shard_imbalance"), partition == "range" ? 2 : 3);
        }
    }

    void fewer_bits_have_their_recovery_error() {
        TableRig bytes({"embedding.values=int8"}, 2, 3, *cpu_);
        bytes.round({{0, 1, {127, 0.25F, -1.75F}}, {1, 0, {0, 0, 0}}});
        VERIFY_NEAR(bytes.metric("recovery_error"), std::sqrt(0.125 / ((127 * 127) + 3.125)), 1e-9);
        const Floats start = normal_values(6, 9);
        const Floats exact{start[3], start[4], start[5], start[0], start[1], start[2]};
        VERIFY_NEAR(bytes.metric("reply_error"), distance(bytes.pulled(), exact) / norm(exact), 1e-7);
        QVERIFY(bytes.metric("reply_error") > 0 && bytes.metric("reply_error") < 0.5 / 127 * std::sqrt(3));

        TableRig halves({"embedding.values=float16"}, 2, 1, *cpu_);
        halves.round({{0, 1, {2049}}});
        VERIFY_NEAR(halves.metric("recovery_error"), 1.0 / 2049, 1e-9);
        halves.round({{0, 1, {70'000}}});
        QCOMPARE(halves.metric("overflows"), 1);
    }

    void float16_state_is_rounded_after_its_use_and_counts_underflows() {
        // v = 0.001·g², and float16 rounds what is at most 2⁻²⁵ to 0: that is |g| ≤ 0.00546.
        const TouchRound touches{{0, 0, {0.005F, 0.006F, 0, 1}}};
        TableRig half({"optimizer={state_dtype='float16', small_squares='rounded'}"}, 1, 4, *cpu_);
        TableRig full({}, 1, 4, *cpu_);
        half.round(touches);
        full.round(touches);
        QVERIFY(same_bits(half.table(), full.table()));
        QCOMPARE(half.table(2), (Floats{0, 0x1p-24F, 0, 1049 * 0x1p-20F}));
        QCOMPARE(half.metric("underflows"), 1);
        QCOMPARE(full.metric("underflows"), 0);
    }

    void small_squares_keep_three_digits_in_float16() {
        const Floats gradients{1e-6F, 1e-4F, 0.005F, 1};
        TableRig half({"optimizer.state_dtype=float16"}, 1, 4, *cpu_);
        half.round({{0, 0, gradients}});
        for (std::size_t i = 0; i < gradients.size(); ++i) {
            VERIFY_NEAR(half.table(2)[i] / (0.001 * gradients[i] * gradients[i]), 1, i == 0 ? 0.1 : 1e-3);
        }
        QCOMPARE(half.metric("underflows"), 0);
    }

    void a_row_touched_in_rounds_1_and_8_survives_a_stop_after_round_5() {
        const Folder folder;
        for (const std::string placement : {"device", "pinned", "host"}) {
            const Words words{"embedding.placement=" + placement, "optimizer.state_dtype=float16"};
            const auto go_on = [](TableRig& rig, std::size_t last) {
                while (rig.rounds < last) {
                    rig.round(
                        {{1, rig.rounds == 0 || rig.rounds == 7 ? 2U : 0U, {static_cast<float>(rig.rounds) + 1}}});
                }
            };
            Store store(folder / placement, Store::Open::or_create);
            const RunId id = store.enqueue({{.settings = settings_of({}), .rounds = 10}}).front().id;
            TableRig whole(words, 3, 1, *cpu_);
            TableRig resumed(words, 3, 1, *cpu_);
            go_on(whole, 5);
            store.save_checkpoint(id, {5}, whole.memory);
            resumed.rounds = store.restore(id, resumed.memory).round;
            go_on(whole, 10);
            go_on(resumed, 10);
            QVERIFY(same_bits(resumed.everything(), whole.everything()));
            QCOMPARE(resumed.table(3), (Floats{8, 0, 2}));
            QCOMPARE(resumed.metric("bytes_intra"), whole.metric("bytes_intra"));
        }
    }

    static void keys_are_sorted_stably_whatever_their_bound() {
        for (const std::size_t bound : {1UL, 2UL, 2048UL, 2049UL, 1UL << 32U}) {
            List keys(500);
            std::vector<std::pair<std::uint32_t, std::uint32_t>> expected;
            for (std::uint32_t i = 0; i < keys.size(); ++i) {
                keys[i] = position(RandomStream{}.bits(i % 300) % bound);
                expected.emplace_back(keys[i], i);
            }
            std::ranges::sort(expected);
            KeyOrder order;
            order.sort(keys, bound);
            for (std::size_t rank = 0; rank < keys.size(); ++rank) {
                QCOMPARE(std::pair(order.key(rank), order.at(rank)), expected[rank]);
            }
        }
    }

    void replay_takes_touches_in_any_order_and_names_bad_ones() {
        const Folder folder;
        const Words sgd{"training={mode='embedding', workers=2}", "optimizer={name='sgd', learning_rate=1}"};
        const auto replayed = [&](const std::vector<std::int64_t>& touches, const Words& words,
                                  const Shape& shape = {3, 2}) {
            const ReplayFiles files{folder.write("g.npy", npy_file(shape, {1, 2, 3, 4, 5, 8})),
                                    folder.write("w.npy", npy_file({2, 2}, {10, 20, 30, 40})), folder / "out",
                                    folder.write("t.npy", touches_file(touches))};
            return refusal([&] { replay(experiment_of(words), files, *cpu_, false, [](const ReplayResult&) {}); });
        };
        QCOMPARE(replayed({3, 1, 0, 1, 0, 1, 3, 0, 0}, sgd), "no error");
        QCOMPARE(read_file(folder / "out/parameters.npy"), npy_file({2, 2}, {7, 15, 27, 36}));
        VERIFY_CONTAINS(read_file(folder / "out/summary.json"), R"("rounds": 3)");
        VERIFY_CONTAINS(replayed({1, 0, 0, 0, 0, 0, 1, 0, 0}, sgd),
                        "t.npy: the touch at index 1 has the round 0, but rounds count from 1");
        VERIFY_CONTAINS(replayed({1, 0, 0, 1, 0, 2, 1, 0, 0}, sgd), "has the row 2, but rows count from 0 to 1");
        VERIFY_CONTAINS(replayed({1, 0, 0, 1, 2, 0, 1, 0, 0}, sgd), "is by worker 2");
        VERIFY_CONTAINS(replayed({1, 0, 0, 1, 0, 0}, sgd, {2, 3}), "g.npy: its shape is [2, 3], but must be [2, 2]");
        VERIFY_CONTAINS(replayed({1, 0, 0, 1, 0, 0, 1, 0, 0}, {}), R"(--touches are for mode = "embedding")");
    }

    static void what_makes_no_sense_is_refused() {
        const auto refused = [](const Words& words) { return refusal([&] { settings_of(words); }); };
        const Words tables{"training.mode=embedding"};
        VERIFY_CONTAINS(refused({"optimizer.name=sparse-adam"}), R"(training.mode = "embedding")");
        VERIFY_CONTAINS(refused({"data.name=wordnet"}), R"(training.mode = "embedding")");
        VERIFY_CONTAINS(refused({"model.name=rgcn", "training.mode=federated"}), "trains tables");
        VERIFY_CONTAINS(refused(tables + Words{"model.name=lenet"}), "has no tables");
        VERIFY_CONTAINS(refused(tables + Words{"compression={compressor='topk', two_way=true}"}), "have none");
        VERIFY_CONTAINS(refused(tables + Words{"optimizer.weight_decay=0.1"}), "every row");
        VERIFY_CONTAINS(refused(tables + Words{"optimizer={name='sgd', momentum=0.9}"}), "keeps no state");
        VERIFY_CONTAINS(refused(tables + Words{"embedding={exchange='all-reduce', values='int8'}"}), "adds float32");
        VERIFY_CONTAINS(refused(tables + Words{"optimizer.name=adam", "embedding.node_placement=host"}), "whole table");
        VERIFY_CONTAINS(refused(tables + Words{"embedding.placement=uva"}), R"(Did you mean "pinned"?)");
    }
};

QTEST_GUILESS_MAIN(SparseTest)
#include "sparse_test.moc"
