#include <numeric>
#include <set>

#include "core/data/dataset.h"
#include "core/data/numbering.h"
#include "core/data/split.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

Dataset ten_classes(std::size_t examples) {
    Dataset data{.classes = 10, .train_count = examples};
    for (std::size_t i = 0; i < examples; ++i) {
        data.labels.push_back(static_cast<std::int32_t>(i % 10));
    }
    return data;
}

Shares dealt(const Dataset& data, const Words& words, std::uint64_t seed = 1) {
    std::vector<std::uint32_t> examples(data.train_count);
    std::iota(examples.begin(), examples.end(), 0);
    return deal_shares(settings_of(words), data, examples, seed);
}

}  // namespace

class PartitionTest : public QObject {
    Q_OBJECT

private slots:
    void every_example_is_given_out_once() {
        for (const std::size_t examples : {50U, 6000U}) {
            for (const char* partition : {"data.partition=iid", "data={partition='dirichlet', alpha=0.1}",
                                          "data={partition='dirichlet', alpha=0.001}",
                                          "data={partition='dirichlet', alpha=1e-6, cap_shares=true}",
                                          "data={partition='quantity', alpha=0.001}", "data.partition=shards"}) {
                const Shares shares = dealt(ten_classes(examples), {partition, "training.workers=100"});
                std::multiset<std::uint32_t> all;
                std::ranges::for_each(shares, [&](const auto& share) { all.insert(share.begin(), share.end()); });
                QCOMPARE(shares.size(), 100);
                QCOMPARE(all.size(), examples);
                QVERIFY(std::ranges::adjacent_find(all) == all.end() && *all.rbegin() == examples - 1);
            }
        }
    }

    void dirichlet_proportions_have_their_variance() {
        // A proportion among K is Beta(α, (K − 1)α), with the variance (1/K)(1 − 1/K)/(Kα + 1).
        const Dataset data = ten_classes(10'000);
        for (const double alpha : {0.01, 0.5, 5.0}) {
            double squares = 0;
            for (std::uint64_t seed = 0; seed < 100; ++seed) {
                for (const auto& share :
                     dealt(data,
                           {"data.partition=dirichlet", "data.alpha=" + std::to_string(alpha), "training.workers=4"},
                           seed)) {
                    std::array<double, 10> counts{};
                    std::ranges::for_each(share, [&](std::uint32_t example) { ++counts.at(example % 10); });
                    std::ranges::for_each(counts, [&](double count) { squares += std::pow((count / 1000) - 0.25, 2); });
                }
            }
            const double variance = 0.1875 / ((4 * alpha) + 1);
            VERIFY_NEAR(squares / 4000, variance, 0.08 * variance);
        }
    }

    void a_capped_share_gets_no_further_class() {
        for (const auto& share : dealt(ten_classes(1000), {"data={partition='dirichlet', alpha=0.1, cap_shares=true}",
                                                           "training.workers=10"})) {
            const auto before_its_last_class =
                std::ranges::count_if(share, [&](std::uint32_t example) { return example % 10 != share.back() % 10; });
            QVERIFY(before_its_last_class < 100);
        }
    }

    void shards_give_each_client_exactly_its_classes() {
        std::set<std::set<std::uint32_t>> combinations;
        for (const auto& share :
             dealt(ten_classes(6000), {"data={partition='shards', classes_per_client=3}", "training.workers=20"})) {
            std::set<std::uint32_t> classes;
            std::ranges::for_each(share, [&](std::uint32_t example) { classes.insert(example % 10); });
            QCOMPARE(classes.size(), 3);
            QCOMPARE(share.size(), 300);
            combinations.insert(classes);
        }
        QVERIFY(combinations.size() > 10);
        VERIFY_CONTAINS(refusal([] { dealt(ten_classes(100), {"data.partition=shards", "training.workers=4"}); }),
                        "Give at least 3");
    }

    void labels_are_numbered_numerically_only_if_all_are_numbers() {
        QCOMPARE(Numbering(Words{"10", "-1", "+2", "2.0"}).numbers, (std::vector{2, 0, 1, 1}));
        QCOMPARE(Numbering(Words{"10", "9", "x"}).numbers, (std::vector{0, 1, 2}));
    }

    void columns_are_standardized_by_the_training_rows() {
        Dataset data{.extent = {1, 1, 2}, .train_count = 2, .features = {1, 1e9F, 5, 1e9F, 100, 0}};
        label_examples(data, {"a", "b", "a"}, {});
        QCOMPARE(scaling_of(Split(settings_of({"training.workers=1"}), data, 1).standardization()),
                 (Floats{0.5F, 1, -1.5F, -1e9F}));
    }
};

QTEST_GUILESS_MAIN(PartitionTest)
#include "partition_test.moc"
