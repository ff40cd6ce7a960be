
#include "core/base/settings/settings.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// One round of `workers` on 996 values, whose float32 packet has 4,000 bytes; links carry 1,000 bytes a second.
std::unique_ptr<Rig> one_round(const Words& words, std::size_t workers, const Shape& shape = {996}) {
    auto rig =
        std::make_unique<Rig>(Words{"network.bandwidth=8 kbit/s", "network.latency=10 ms"} + words, shape, workers);
    rig->round(normal_values(996 * workers, 1));
    return rig;
}

constexpr double signs = 16 + 4 + (4 * 32);

}  // namespace

class NetworkTest : public QObject {
    Q_OBJECT

private slots:
    void servers_share_the_traffic() {
        const auto one = one_round({}, 4);
        QCOMPARE(one->metric("bytes_up"), 16'000);
        QCOMPARE(one->metric("bytes_down"), 16'000);
        QCOMPARE(one->metric("bytes_total"), 32'000);
        QCOMPARE(one->metric("modelled_wire_seconds"), 0.02 + 32);
        QCOMPARE(one_round({"network.servers=2"}, 4)->metric("modelled_wire_seconds"), 0.02 + 16);
        QCOMPARE(one_round({"network.servers=9"}, 4)->metric("modelled_wire_seconds"), 0.02 + 8);
    }

    void the_reply_is_dense_unless_it_is_compressed_or_linear() {
        QCOMPARE(one_round({"compression.compressor=onebit"}, 4)->metric("bytes_down"), 16'000);
        QCOMPARE(one_round({"compression={compressor='onebit', two_way=true}"}, 4)->metric("bytes_down"), 4 * signs);
        QCOMPARE(one_round({"compression={compressor='randomk', k=5}"}, 4)->metric("bytes_down"), 4 * (16 + 8 + 20));
    }

    void a_ring_reduces_summable_packets() {
        const auto rig = one_round({"network.topology=ring"}, 5);
        QCOMPARE(rig->metric("bytes_up"), 2 * 4 * 4000);
        QCOMPARE(rig->metric("bytes_total"), 2 * 4 * 4000);
        QCOMPARE(rig->metric("modelled_wire_seconds"), (8 * 0.01) + (2 * 0.8 * 4));
        QCOMPARE(one_round({"network.topology=ring"}, 1)->metric("modelled_wire_seconds"), 0);
    }

    void a_ring_gathers_the_others_so_that_they_stop_paying() {
        const Words onebit{"network.topology=ring", "compression.compressor=onebit"};
        QCOMPARE(one_round(onebit, 5)->metric("bytes_total"), 5 * 4 * signs);
        QCOMPARE(one_round(onebit, 5)->metric("modelled_wire_seconds"), (4 * 0.01) + (4 * signs / 1000));
        QVERIFY(one_round(onebit, 100)->metric("bytes_total") >
                one_round({"network.topology=ring"}, 100)->metric("bytes_total"));
    }

    void powersgd_pays_for_two_exchanges() {
        const double packets = (2 * 16) + (4 * (12 + 83));
        QCOMPARE(one_round({"compression.compressor=powersgd"}, 2, {12, 83})->metric("modelled_wire_seconds"),
                 0.04 + (4 * packets / 1000));
        QCOMPARE(one_round({"compression.compressor=powersgd", "network.topology=ring"}, 2, {12, 83})
                     ->metric("modelled_wire_seconds"),
                 0.04 + (packets / 1000));
    }

    void links_inside_machines_add_their_time() {
        const auto rig = one_round({"network.workers_per_node=4", "network.intra_bandwidth=80 kbit/s"}, 8);
        QCOMPARE(rig->metric("modelled_wire_seconds"), 0.02 + 16 + (0.75 * (4000 + 3984) / 10'000));
    }

    void compute_and_codec_time_come_from_the_profile() {
        const Words words{"compression={compressor='onebit', two_way=true, error_feedback='vanilla'}",
                          "network.device=edge"};
        const auto rig = one_round(words, 4);
        const double pass = 3984 / 2e9;
        QCOMPARE(rig->metric("modelled_compute_seconds", 1e10), 2);
        QCOMPARE(rig->metric("modelled_encode_seconds"), 3 * pass);
        QCOMPARE(rig->metric("modelled_decode_seconds"), (4 + 3 + 1) * pass);
        QCOMPARE(rig->metric("modelled_seconds"), (11 * pass) + 0.02 + (8 * signs / 1000));
        QCOMPARE(one_round(words + Words{"network.compute_time=7 ms"}, 4)->metric("modelled_compute_seconds", 1e10),
                 0.007);
    }

    void compute_counts_the_products_of_a_step() {
        const SyntheticData data;
        const Trained run = train({"model.hidden=[20]", "training={workers=2, batch_size=5, rounds=3}"});
        QCOMPARE(run.last("modelled_compute_seconds"), 3 * 5 * ((4.0 * 784 * 20) + (6.0 * 20 * 10)) / 50e9);
    }

    void measured_time_is_labelled_and_lies_within_the_wall_time() {
        const SyntheticData data;
        const Words words{"network.device=measured", "compression.compressor=topk", "training={workers=2, rounds=3}"};
        const Trained run = train(words);
        for (const char* part : {"modelled_compute_seconds", "modelled_encode_seconds", "modelled_decode_seconds"}) {
            QVERIFY(run.last(part) > 0 && run.last(part) < run.last("wall_seconds"));
        }
        VERIFY_CONTAINS(NetworkModel::describe(settings_of(words)), "measured");
        VERIFY_CONTAINS(NetworkModel::describe(settings_of({})), "\"cpu\" profile");
    }

    void units_are_read_as_people_write_them() {
        for (const char* text :
             {"100 Mbit/s", "100Mbps", "100 mbit/s", " 0.1 Gb/s ", "12.5 MB/s", "1e5 kbps", "100 MBit/s"}) {
            QCOMPARE(parse_quantity(text, Dimension::bandwidth).value_or(0), 1e8);
        }
        for (const char* text : {"100", "100 mb/s", "100 MBPS", "0,1 Gbit/s", "fast", "nan Mbit/s", "1 ms"}) {
            QVERIFY2(!parse_quantity(text, Dimension::bandwidth), text);
        }
        QCOMPARE(parse_quantity("50 µs", Dimension::time).value_or(0), 5e-5);
        QCOMPARE(quantity_text(1000e6, Dimension::bandwidth), "1 Gbit/s");
    }
};

QTEST_GUILESS_MAIN(NetworkTest)
#include "network_test.moc"
