#include <algorithm>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr double header = 16;

Words codec(const std::string& name, const Words& options = {}) {
    Words words{"compression.compressor=" + name};
    for (const std::string& option : options) {
        words.push_back("compression." + option);
    }
    return words;
}

std::size_t nonzeros(const Floats& values) {
    return values.size() - static_cast<std::size_t>(std::ranges::count(values, 0.0F));
}

double error_of(const Words& words, const Floats& values) {
    return distance(Rig(words, {values.size()}, 1).round(values), values);
}

/// u·vᵀ
Floats rank_one(std::size_t rows, std::size_t columns, std::uint64_t seed) {
    Floats matrix;
    for (const float u : normal_values(rows, seed)) {
        std::ranges::transform(normal_values(columns, seed + 100), std::back_inserter(matrix),
                               [=](float v) { return u * v; });
    }
    return matrix;
}

}  // namespace

class CodecTest : public QObject {
    Q_OBJECT

private slots:
    void payloads_have_their_stated_lengths() {
        const std::vector<std::pair<Words, double>> cases{{codec("none"), 4 * 330},
                                                          {codec("fp16"), 2 * 330},
                                                          {codec("bf16"), 2 * 330},
                                                          {codec("onebit"), (4 * 11) + 4},
                                                          {codec("topk", {"k=7"}), 8 * 7},
                                                          {codec("randomk", {"k=7"}), (4 * 7) + 8},
                                                          {codec("powersgd", {"rank=2"}), (4 * 2 * (10 + 33)) + header},
                                                          {codec("powersgd", {"rank=8"}), 4 * 330},
                                                          {codec("onebit", {"min_bytes=1321"}), 4 * 330},
                                                          {codec("onebit", {"min_bytes=1320"}), (4 * 11) + 4}};
        for (const auto& [words, payload] : cases) {
            Rig rig(words, {10, 33}, 3);
            rig.round(normal_values(990, 1));
            QCOMPARE(rig.metric("bytes_up"), 3 * (header + payload));
        }
    }

    void onebit_sends_signs_and_the_mean_magnitude() {
        const Floats values{3, -1, 0, -0.0F};
        QCOMPARE(Rig(codec("onebit"), {4}, 1).round(values), Floats({1, -1, 1, 1}));
        QCOMPARE(Rig(codec("onebit"), {2}, 1).round({-6, 2}), Floats({-4, 4}));
        QCOMPARE(Rig(codec("onebit", {"scaling=false"}), {2}, 1).round({-6, 2}), Floats({-1, 1}));
    }

    void a_tied_majority_vote_is_positive_in_any_order() {
        Floats votes{-1, -1, -1, 1, 1, 1};
        do {
            QCOMPARE(Rig(codec("onebit", {"scaling=false", "two_way=true"}), {1}, 6).round(votes), Floats{1});
        } while (std::ranges::next_permutation(votes).found);
    }

    void topk_breaks_ties_by_the_lower_index() {
        QCOMPARE(Rig(codec("topk", {"k=3"}), {6}, 1).round({1, -2, 2, 5, -2, 2}), Floats({0, -2, 2, 5, 0, 0}));
    }

    void sparsifiers_send_at_least_one_value_and_at_most_all() {
        for (const char* name : {"topk", "randomk"}) {
            const auto sent = [&](const std::string& k, std::size_t n) {
                return nonzeros(Rig(codec(name, {"k=" + k}), {n}, 1).round(normal_values(n, 2)));
            };
            QCOMPARE(sent("0.01", 10), 1);
            QCOMPARE(sent("50", 10), 10);
            QCOMPARE(sent("1", 10), 1);
            QCOMPARE(sent("1.0", 10), 10);
            QCOMPARE(sent("0.29", 100), 29);
            VERIFY_CONTAINS(refusal([&] { sent("0", 10); }), "compression.k is 0");
        }
    }

    void another_codecs_option_changes_nothing() {
        QCOMPARE(nonzeros(Rig(codec("topk", {"k=0.1", "rank=4"}), {100}, 1).round(normal_values(100, 3))), 10);
        const std::string own = "[[variant]]\ncompression={compressor='topk', k=0.1}";
        const auto resolved = [](const std::string& text) {
            return parse_experiment(text, "e.toml").setups.at(0).settings.nested().toml();
        };
        for (const std::string base : {"compressor='powersgd', rank=4", "compressor='dithering', levels=2",
                                       "compressor='randomk', k=0.5, unbiased=true"}) {
            QCOMPARE(resolved(("compression={" + base + "}\n").append(own)), resolved(own));
        }
    }

    void zeros_decode_to_zeros_through_every_codec() {
        for (const auto& [name, method] : methods_of(compressors)) {
            for (const Words& options : {Words{"error_feedback=none"}, Words{"error_feedback=vanilla", "two_way=true"},
                                         Words{"error_feedback=ef21"}}) {
                Rig rig(codec(name, options), {8, 8}, 2);
                QCOMPARE(rig.round(Floats(128)), Floats(64));
                QCOMPARE(rig.metric("recovery_error"), 0);
                Floats both = rank_one(8, 8, 4);
                both.resize(128);
                QVERIFY2(std::isfinite(norm(rig.round(both))), name.c_str());
            }
        }
    }

    void powersgd_recovers_rank_one_after_a_zero_gradient() {
        for (const char* rank : {"rank=1", "rank=2", "rank=3"}) {
            for (const float scale : {1.0F, 1e-20F}) {
                Rig rig(codec("powersgd", {rank}), {8, 8}, 1);
                rig.round(Floats(64));
                Floats matrix = rank_one(8, 8, 5);
                std::ranges::for_each(matrix, [=](float& value) { value *= scale; });
                VERIFY_NEAR(distance(rig.round(matrix), matrix) / norm(matrix), 0, 1e-5);
            }
        }
    }

    void powersgd_warm_starts_toward_the_best_approximation() {
        Floats diagonal(400);
        for (std::size_t i = 0; i < 20; ++i) {
            diagonal[21 * i] = std::ldexp(1.0F, -static_cast<int>(i));
        }
        Rig rig(codec("powersgd", {"rank=2", "error_feedback=none"}), {20, 20}, 1);
        for (int round = 0; round < 15; ++round) {
            rig.round(diagonal);
        }
        VERIFY_NEAR(distance(rig.round(diagonal), diagonal), std::sqrt(1.0 / 12), 1e-5);  // Σ 4⁻ⁱ from i = 2
    }

    void fp16_reports_overflow() {
        Rig rig(codec("fp16"), {3}, 1);
        QCOMPARE(rig.round({70'000, 65'504, 1}), Floats({INFINITY, 65'504, 1}));
        QCOMPARE(rig.metric("overflows"), 1);
        QCOMPARE(rig.round({-70'000, -65'504, 1}), Floats({-INFINITY, -65'504, 1}));
        QCOMPARE(rig.metric("overflows"), 2);
    }

    void unbiased_codecs_are_right_on_average() {
        const Floats values = normal_values(24, 6);
        for (const Words& words :
             {codec("randomk", {"k=12", "unbiased=true"}), codec("dithering", {"levels=1"}),
              codec("dithering", {"norm=l2"}), codec("dithering", {"spacing=natural", "levels=3"})}) {
            Rig rig(words + Words{"optimizer.learning_rate=0.00025"}, {24}, 1);
            for (int round = 0; round < 4000; ++round) {
                rig.round(values);
            }
            Floats mean = rig.weights();
            std::ranges::for_each(mean, [](float& value) { value = -value; });
            // One round's relative error is at most about 1, and falls with the root of the rounds.
            VERIFY_NEAR(distance(mean, values) / norm(values), 0, 2 / std::sqrt(4000.0));
        }
    }

    void dithering_lands_on_neighbouring_levels() {
        const Floats values{8, 3, -5, 0.5F, 0};
        const Floats linear = Rig(codec("dithering", {"levels=4"}), {5}, 1).round(values);
        const Floats natural = Rig(codec("dithering", {"levels=4", "spacing=natural"}), {5}, 1).round(values);
        const auto one_of = [](float value, float a, float b) { return value == a || value == b; };
        QVERIFY(linear[0] == 8 && one_of(linear[1], 2, 4) && one_of(linear[2], -4, -6) && one_of(linear[3], 0, 2) &&
                linear[4] == 0);
        QVERIFY(natural[0] == 8 && one_of(natural[1], 2, 4) && one_of(natural[2], -4, -8) && one_of(natural[3], 0, 1));
    }

    void dithering_codes_sparse_blocks_by_their_gaps() {
        Floats values(4096);
        values[0] = values[4095] = 1;
        Rig rig(codec("dithering", {"levels=1"}), {4096}, 1);
        QCOMPARE(rig.round(values), values);
        // Scale, one block's end, and one word for gaps of 1 and 4,095 (1 and 18 bits) with 2 bits of sign and level
        // each.
        QCOMPARE(rig.metric("bytes_up"), header + 4 + 4 + 4);
    }

    void more_bits_give_less_error() {
        const Floats values = normal_values(5000, 7);
        QVERIFY(error_of(codec("fp16"), values) < error_of(codec("bf16"), values));
        QVERIFY(error_of(codec("dithering", {"levels=64"}), values) <
                error_of(codec("dithering", {"levels=4"}), values) / 8);
        QVERIFY(error_of(codec("topk", {"k=0.2"}), values) < error_of(codec("topk", {"k=0.1"}), values));
        QVERIFY(error_of(codec("topk", {"k=0.1"}), values) < error_of(codec("randomk", {"k=0.1"}), values));
        VERIFY_NEAR(error_of(codec("onebit"), values) / norm(values), std::sqrt(1 - (2 / std::numbers::pi)), 0.02);
    }

    void randomk_shares_its_coordinates_unless_told_not_to() {
        const Floats ones(4000, 1);
        QCOMPARE(nonzeros(Rig(codec("randomk", {"k=10", "two_way=true"}), {1000}, 4).round(ones)), 10);
        QVERIFY(nonzeros(Rig(codec("randomk", {"k=10", "shared_seed=false"}), {1000}, 4).round(ones)) > 30);
        Rig rig(codec("randomk", {"k=10"}), {1000}, 4);
        const Floats first = rig.round(ones);
        QVERIFY(first != rig.round(ones));
    }
};

QTEST_GUILESS_MAIN(CodecTest)
#include "codec_test.moc"
