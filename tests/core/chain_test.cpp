#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

struct Sent {
    Floats values;
    double payload_bytes;
};

Sent sent_by(const std::string& codec, const Shape& shape, const Floats& values) {
    Rig rig({"compression={" + codec + '}'}, shape, 1);
    Sent sent{rig.round(values), 0};
    sent.payload_bytes = rig.metric("bytes_up") - 16;
    return sent;
}

}  // namespace

class ChainTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    // The scales are 1 and 0.5, and the last block is zero.
    static void integers_round_half_to_even_in_each_block() {
        const Sent sent =
            sent_by("compressor='int', bits=3, block=4", {9}, {3, 0.5, 1.5, -2.5, -1.5, 0.3F, 0.2F, 0.75, 0});
        QCOMPARE(sent.values, (Floats{3, 0, 2, -2, -1.5, 0.5, 0, 1, 0}));
        QCOMPARE(sent.payload_bytes, (3 * 4) + 4);
    }

    // E4M3 has three bits after the leading one, and steps of 2⁻⁹ at the bottom.
    static void fp8_rounds_to_e4m3() {
        const Sent sent = sent_by("compressor='fp8'", {7}, {448, 17, 19, -300, 0x1.8p-9F, 0x1p-10F, 0x1.fp-7F});
        QCOMPARE(sent.values, (Floats{448, 16, 20, -288, 0x1p-8F, 0, 0x1p-6F}));
        QCOMPARE(sent.payload_bytes, 4 + 8);
    }

    static void packed_indices_take_the_bits_of_the_length() {
        const Floats values = normal_values(1000, 1);
        const Sent plain = sent_by("compressor='topk', k=32", {1000}, values);
        const Sent packed = sent_by("compressor='topk', k=32, indices='packed'", {1000}, values);
        QCOMPARE(packed.values, plain.values);
        QCOMPARE(packed.payload_bytes, 32 * (10 + 32) / 8.0);
    }

    static void the_value_coder_sees_the_chosen_values_in_their_order() {
        const Sent sent = sent_by("compressor='topk', k=4, values={compressor='int', bits=2, block=2}", {6},
                                  {4, 0.1F, -3, 1, 0.2F, 9});
        QCOMPARE(sent.values, (Floats{4, 0, -4, 0, 0, 9}));
        QCOMPARE(sent.payload_bytes, (4 * 4) + (2 * 4) + 4);
    }

    // Up to 3, the sides 2 and 4 have the divisor 2.
    static void each_tile_sends_its_own_largest() {
        const Floats values{1, 2, 50, 60, -4, 3, 80, 70};
        QCOMPARE(sent_by("compressor='topk', k=1, tile=3", {2, 4}, values).values, (Floats{0, 0, 0, 0, -4, 0, 80, 0}));
        QCOMPARE(sent_by("compressor='topk', k=1, tile=3", {2, 2, 2}, values).values,
                 (Floats{0, 0, 0, 0, -4, 0, 80, 0}));
        QCOMPARE(sent_by("compressor='topk', k=9, tile=3", {2, 4}, values).values, values);
    }

    static void one_coefficient_holds_a_product_of_cosines() {
        const auto wave = [](std::size_t frequency, std::size_t i, std::size_t length) {
            return std::cos(std::acos(-1.0) * static_cast<double>(frequency * ((2 * (i % length)) + 1)) /
                            static_cast<double>(2 * length));
        };
        Floats values;
        for (std::size_t i = 0; i < std::size_t{12} * 10; ++i) {
            values.push_back(static_cast<float>(wave(1 + (i / 60), i / 10, 6) * wave(3, i % 10, 5)));
        }
        const Sent sent = sent_by("compressor='topk', k=1, tile=6, transform='dct'", {12, 10}, values);
        VERIFY_NEAR(distance(sent.values, values), 0, 1e-5);
        QCOMPARE(sent.payload_bytes, 4 * 8);
    }

    void tiles_that_are_too_small_for_k_get_a_note() {
        const Plan plan = make_plan(
            experiment_of({"model.hidden=[67]", "training.workers=2", "compression={compressor='topk', tile=8}"}),
            *make_cpu_backend(1));
        VERIFY_CONTAINS(join(plan.notes, " "), "the tiles of 1.weight are only 1 × 8");
    }

    void the_first_rule_that_fits_gives_a_tensor_its_codec() {
        const Words ruled{"model.hidden=[4]", "training={workers=2, batch_size=4, rounds=1}",
                          "compression={compressor='topk', k=5}",
                          "compression.rules=[{match='*.bias', compressor='none'}, {match='3.*', compressor='fp16'}]"};
        constexpr double bytes = (4 * 16) + (8 * 5) + (4 * 4) + (2 * 40) + (4 * 10);
        QCOMPARE(train(ruled).last("bytes_up"), 2 * bytes);
        QCOMPARE(train(ruled + Words{"training.mode=federated"}).last("bytes_up"), 2 * bytes);
        const Plan plan =
            make_plan(experiment_of(ruled + Words{"compression.rules=[{match='bias', compressor='none'}]"}),
                      *make_cpu_backend(1));
        VERIFY_CONTAINS(join(plan.notes, " "), R"(no tensor gets the rule "bias"; their names are like "1.weight")");
    }

    void chains_give_the_same_bits_on_any_number_of_threads_in_both_modes() {
        const auto one = make_cpu_backend(1);
        const auto three = make_cpu_backend(3);
        for (const char* mode : {"training.mode=data-parallel", "training.mode=federated"}) {
            const Words words{mode,
                              "model.hidden=[24]",
                              "training={workers=5, batch_size=8, rounds=3}",
                              "compression={compressor='topk', k=0.1, tile=16, transform='dct', indices='packed'}",
                              "compression={two_way=true, error_feedback='vanilla'}",
                              "compression.values={compressor='int', bits=4}",
                              "compression.rules=[{match='3.weight', compressor='powersgd'}]"};
            QVERIFY(same_bits(train(words, *one).weights, train(words, *three).weights));
        }
    }

    static void what_cannot_be_chained_is_refused() {
        const auto fault = [](const std::string& word) {
            return refusal([&] { settings_of({"compression.compressor=topk", word}); });
        };
        VERIFY_CONTAINS(fault("compression.values.compressor=powersgd"), R"(but must be "bf16")");
        VERIFY_CONTAINS(fault("compression.rules={match='*', compressor='int'}"), "is a list");
        VERIFY_CONTAINS(fault("compression.rules=[{compressor='none'}]"), "a rule needs match");
        VERIFY_CONTAINS(fault("compression.rules=[{match='*', compressor='int', bit=4}]"),
                        "It takes match, bits and block");
        VERIFY_CONTAINS(fault("compression.rules=[{match='*', compressor='int', values={compressor='fp16'}}]"),
                        "has no option values");
    }
};

QTEST_GUILESS_MAIN(ChainTest)
#include "chain_test.moc"
