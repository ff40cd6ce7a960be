#include "core/analysis/film/film.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

const Words small{"model={name='mlp', hidden=[8]}", "training={workers=6, rounds=8, batch_size=4, evaluate_every=1}",
                  "network.bandwidth=10 Mbit/s"};

Film filmed(const Words& words, std::size_t first = 1) {
    Inputs inputs;
    return film_rounds({settings_of(small + words), 1, first, 100}, inputs, *make_cpu_backend(1), false,
                       [](std::size_t) {})
        .value_or(Film{});
}

}  // namespace

class FilmTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void its_bytes_and_its_clock_are_those_of_the_run() {
        for (const Words& words :
             std::vector<Words>{{},
                                {"compression={compressor='dithering', two_way=true}"},
                                {"compression={compressor='powersgd', rank=1}", "network.topology=ring"},
                                {"network.workers_per_node=2"},
                                {"method={name='choco'}", "compression.compressor=topk"},
                                {"method={name='diloco', sync_every=4}"},
                                {"method={name='diloco', sync_every=4, fragments=2, overlap=1}"},
                                {"aggregation.scheme=secure"},
                                {"training.mode=federated", "federated={clients_per_round=4, dropout=0.3}",
                                 "compression.compressor=onebit"}}) {
            const Film film = filmed(words, 3);
            const Trained run = train(small + words);
            const double bytes = run.last("bytes_total") - run.metrics.at(2).at("bytes_total");
            VERIFY_NEAR(sum_of(film.packets, &Film::Packet::bytes), bytes, 1e-9 * bytes);
            if (words.empty() || words[0].find("overlap") == std::string::npos) {
                VERIFY_NEAR(film.start, run.metrics.at(2).at("modelled_seconds"), 1e-9);
            }
        }
    }

    static void an_overlapped_fragment_travels_while_its_sender_computes() {
        const Words words{"method={name='diloco', sync_every=4, fragments=2, overlap=1}", "network.compute_time=5 ms"};
        const Film film = filmed(words);
        const Film::Packet& first = film.packets.at(0);
        QVERIFY(first.overlaps);
        QVERIFY(std::ranges::any_of(film.spans, [&](const Film::Span& span) {
            return span.phase == Film::Phase::compute && span.start >= first.start && span.start < first.end;
        }));
        VERIFY_NEAR(film.end, train(small + words).last("modelled_seconds"), 0.02 * film.end);
    }

    static void gossip_goes_to_neighbours_and_attackers_are_the_last() {
        for (const Film::Packet& packet : filmed({"method={name='gossip', graph='ring'}"}).packets) {
            QVERIFY((packet.from + 1) % 6 == packet.to || (packet.to + 1) % 6 == packet.from);
        }
        QCOMPARE(transformed(filmed({"attack={kind='sign-flip', workers=2}"}).lanes, &Film::Lane::attacks),
                 (std::vector{false, false, false, false, true, true}));
    }

    static void stragglers_and_dropouts_are_those_that_the_run_counts() {
        const Words words{"training.mode=federated", "federated={dropout=0.2, deadline='1 s'}",
                          "network.client_bandwidths=['10 Mbit/s', '100 kbit/s']"};
        const Film film = filmed(words);
        const Trained run = train(small + words);
        QVERIFY(run.last("late_clients") > 0 && run.last("dropouts") > 0);
        QCOMPARE(std::ranges::count(film.packets, true, &Film::Packet::is_late), run.last("late_clients"));
        QCOMPARE(film.dropouts.size(), run.last("dropouts"));
        const Film buffered =
            filmed({"training.mode=federated", "federated={algorithm='fedbuff', concurrency=4, buffer=2}"});
        QCOMPARE(std::ranges::count(buffered.packets, Film::server, &Film::Packet::to), 8 * 2);
    }

    static void a_packet_lists_its_tensors() {
        const Film film = filmed({"compression.compressor=fp16"});
        QCOMPARE(film.contents(film.packets.at(0)).rows.at(0),
                 (Words{"1.weight", "6272", std::to_string(16 + (2 * 6272)), "16"}));
    }

    static void tables_travel_between_all() {
        Inputs inputs;
        const Settings settings = settings_of({"model.name=factorization", "data={users=50, items=50, ratings=1000}",
                                               "training={workers=3, rounds=2}", "embedding.exchange=all-to-all"});
        QCOMPARE(film_rounds({settings, 1, 1, 1}, inputs, *make_cpu_backend(1), false, [](std::size_t) {})
                     .value_or(Film{})
                     .packets.size(),
                 3U * 2);
    }
};

QTEST_GUILESS_MAIN(FilmTest)
#include "film_test.moc"
