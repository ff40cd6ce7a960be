#include <cmath>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

/// Five workers of two values; the last is far off.
const Floats five{0, 0, 1, 4, 2, 1, 4, 2, 100, -100};

Floats reduced(const Words& words, const Floats& updates = five) {
    return Rig(words, {2}, updates.size() / 2).round(updates);
}

}  // namespace

class RobustTest : public QObject {
    Q_OBJECT

    Folder folder_;

private slots:
    static void each_rule_gives_its_known_answer() {
        QCOMPARE(reduced({"aggregation.rule=median"}), (Floats{2, 1}));
        QCOMPARE(reduced({"aggregation.rule=median"}, {0, 0, 1, 4, 2, 1, 4, 2}), (Floats{1.5F, 1.5F}));
        QVERIFY(distance(reduced({"aggregation.rule=trimmed-mean"}), {7.0F / 3, 1}) < 1e-6);
        QCOMPARE(reduced({"aggregation.rule=krum"}), (Floats{2, 1}));  // 5 + 5 + 10, and the next has 38.
        QCOMPARE(reduced({"aggregation.rule=multi-krum"}), (Floats{1.75F, 1.75F}));
        // The four near ones become their mean, which is then the median.
        QCOMPARE(reduced({"aggregation={rule='median', mix_neighbours=true}"}), (Floats{1.75F, 1.75F}));
        // The diagonals of a convex quadrilateral cross at its geometric median.
        const Floats crossing =
            reduced({"aggregation={rule='geometric-median', iterations=300}"}, {1, 1, 9, 9, 1, 5, 5, 1});
        QVERIFY(distance(crossing, {3, 3}) < 1e-4);
    }

    static void centered_clipping_starts_at_its_last_result() {
        Rig rig({"aggregation={rule='centered-clipping', radius=5}"}, {2}, 2);
        QVERIFY(distance(rig.round({1, 0, 30, 40}), {2, 2}) < 1e-6);
        QVERIFY(distance(rig.round({2, 2, 2, 102}), {2, 4.5F}) < 1e-6);
    }

    // The honest ones have the mean (2, 3) and the deviation (1, 3).
    static void each_attack_sends_its_known_vector() {
        const Floats updates{1, 0, 2, 3, 3, 6, 50, 50};
        const auto forged = [&](const std::string& attack) {
            const Floats mean =
                reduced({"attack={" + attack + '}', "optimizer={momentum=0.9, momentum_at='worker'}"}, updates);
            return Floats{(4 * mean[0]) - 6, (4 * mean[1]) - 9};
        };
        QCOMPARE(forged("kind='sign-flip'"), (Floats{-2, -3}));
        QCOMPARE(forged("kind='inner-product', strength=3"), (Floats{-6, -9}));
        QCOMPARE(forged("kind='little-is-enough'"), (Floats{3.5F, 7.5F}));
        QCOMPARE(forged("kind='sign-flip', workers=0"), (Floats{50, 50}));
    }

    static void rules_see_what_packets_decode_to() {
        QCOMPARE(reduced({"aggregation.rule=median", "compression={compressor='onebit', scaling=false}"},
                         {5, -1, 3, -7, -2, 9}),
                 (Floats{1, -1}));
    }

    static void updates_that_are_not_finite_are_left_out_unless_they_are_half() {
        for (const char* rule :
             {"median", "trimmed-mean", "krum", "multi-krum", "geometric-median", "centered-clipping"}) {
            const Words words{std::string("aggregation.rule=") + rule, "aggregation.mix_neighbours=true"};
            QVERIFY2(distance(reduced(words, {NAN, 0, 1, 2, 1, 2, 0, INFINITY, 1, 2}), {1, 2}) < 1e-6, rule);
            QVERIFY(std::isnan(reduced(words, {NAN, 0, 1, 2}).front()));
        }
    }

    static void those_that_are_left_out_change_nothing() {
        const Floats with_bad{NAN, 0, 0, 0, 1, 4, 7, -INFINITY, 2, 1, 4, 2, 100, -100, NAN, NAN};
        for (const char* rule :
             {"median", "trimmed-mean", "krum", "multi-krum", "geometric-median", "centered-clipping"}) {
            for (const char* mixing : {"aggregation.mix_neighbours=false", "aggregation.mix_neighbours=true"}) {
                const Words words{std::string("aggregation.rule=") + rule, mixing};
                QCOMPARE(reduced(words, with_bad), reduced(words));
            }
        }
    }

    static void many_senders_give_what_sorting_gives() {
        constexpr std::size_t senders = 301;
        const Floats updates = normal_values(senders * 2, 4);
        Floats firsts = transformed(indices_below(senders), [&](std::size_t row) { return updates[2 * row]; });
        const auto score = [&](std::size_t row) {
            std::vector<double> squares = transformed(indices_below(senders), [&](std::size_t other) {
                return std::pow(updates[2 * row] - updates[2 * other], 2) +
                       std::pow(updates[(2 * row) + 1] - updates[(2 * other) + 1], 2);
            });
            std::ranges::sort(squares);
            return sum_of(std::span(squares).first(senders - 100), std::identity{});
        };
        const std::size_t best = std::ranges::min(indices_below(senders), {}, score);
        QCOMPARE(reduced({"aggregation={rule='krum', tolerate=100}"}, updates).front(), firsts[best]);
        std::ranges::sort(firsts);
        QCOMPARE(reduced({"aggregation.rule=median"}, updates).front(), firsts[150]);
    }

    void a_rule_withstands_what_ruins_the_mean_under_every_cadence() {
        const Words words{two_class_table(folder_, 500, 4), "model.name=logistic",
                          "training={workers=9, batch_size=8, rounds=60}",
                          "attack={kind='inner-product', workers=2, strength=20}", "compression.compressor=int"};
        for (const Words& cadence :
             {Words{}, Words{"method={name='local-sgd', sync_every=3}"},
              Words{"training.mode=federated", "federated.clients_per_round=7"},
              Words{"training.mode=federated", "federated={algorithm='fedbuff', concurrency=9, buffer=7}"}}) {
            QVERIFY(train(words + cadence).last("test_accuracy") < 0.5);
            QVERIFY(train(words + cadence + Words{"aggregation.rule=multi-krum"}).last("test_accuracy") > 0.7);
        }
    }

    // Three of four workers learn the opposite.
    void flipped_labels_are_the_attackers_alone() {
        const Words words{two_class_table(folder_, 500, 4), "model.name=logistic", "training={workers=4, rounds=100}",
                          "attack.kind=label-flip"};
        QVERIFY(train(words + Words{"attack.workers=1"}).last("test_accuracy") > 0.7);
        QVERIFY(train(words + Words{"attack.workers=3"}).last("test_accuracy") < 0.3);
    }

    // Clipping at an endless radius is the mean.
    static void a_rule_does_not_change_what_the_reply_carries() {
        for (const char* codec :
             {"compressor='randomk', k=4, unbiased=true", "compressor='topk', k=4", "compressor='onebit'"}) {
            const Words words{std::string("compression={two_way=true, ") + codec + '}'};
            const Floats updates = normal_values(120, 1);
            const Floats mean = Rig(words, {40}, 3).round(updates);
            QVERIFY(
                distance(
                    Rig(words + Words{"aggregation={rule='centered-clipping', radius=1e20}"}, {40}, 3).round(updates),
                    mean) < 1e-5 * norm(mean));
        }
    }

    void a_rule_that_cannot_protect_the_run_says_so() {
        const auto said = [&](const std::string& rule) {
            Store store(folder_ / "warned", Store::Open::or_create);
            Recorder recorder;
            run_into(store,
                     experiment_of({"model.name=quadratic", "training={workers=7, rounds=3}",
                                    "attack={kind='sign-flip', workers=2}", "aggregation={" + rule + '}'}),
                     recorder);
            return recorder.said;
        };
        QVERIFY(said("rule='krum'").find("withstand") == std::string::npos);
        VERIFY_CONTAINS(said("rule='krum', tolerate=1"),
                        "3 of 3 rounds had more attackers than the rule could withstand");
        VERIFY_CONTAINS(said("rule='centered-clipping', radius=1e9"), "so the rule was the mean");
    }

    static void what_a_rule_or_an_attack_cannot_do_is_refused() {
        const std::map<Words, std::string> cases{
            {{"aggregation={rule='krum', scheme='secure'}"},
             "takes each sender's update, and masked packets can only be added"},
            {{"aggregation={rule='krum', tolerate=2}"}, "half of a round's 4 updates. Give at most 1"},
            {{"aggregation.rule=median", "method.name=gossip"}, "only its neighbours"},
            {{"aggregation.rule=median", "compression={compressor='powersgd', rank=1}"}, "agree on a plain mean"},
            {{"attack={kind='sign-flip', workers=4}"}, "one must be honest"}};
        for (const auto& one : cases) {
            VERIFY_CONTAINS(refusal([&] { const Rig rig(one.first, {8, 8}, 4); }), one.second);
        }
    }
};

QTEST_GUILESS_MAIN(RobustTest)
#include "robust_test.moc"
