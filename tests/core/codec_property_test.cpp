#include <algorithm>

#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using Limits = std::numeric_limits<float>;

struct CodecCase {
    std::string options;
    bool contracts = false;  ///< ‖x − C(x)‖ ≤ ‖x‖
    bool sees_every_value = true;
};

std::vector<CodecCase> codec_cases() {
    return {{"compressor='none'", true},
            {"compressor='fp16'", true},
            {"compressor='bf16'", true},
            {"compressor='onebit'", true},
            {"compressor='topk', k=0.1", true},
            {"compressor='powersgd', rank=1", true},
            {"compressor='randomk', k=0.1", false, false},
            {"compressor='warming-topk', share=0.1, warmup_epochs=2", true},
            {"compressor='rms-signs'"},
            {"compressor='int'", true},
            {"compressor='int', bits=3, block=7", true},
            {"compressor='fp8'", true},
            {"compressor='bins'", true},
            {"compressor='topk', k=20, tile=8, proportional=true, values={compressor='bins', bits=3}", true},
            {"compressor='topk', k=0.1, indices='packed', values={compressor='int', bits=4}", true},
            {"compressor='topk', k=2, tile=8, values.compressor='dithering'"},
            {"compressor='topk', k=0.25, tile=16, transform='dct'"},
            {"compressor='randomk', k=0.1, values.compressor='fp16'", false, false},
            {"compressor='dithering'"},
            {"compressor='dithering', norm='l2'"},
            {"compressor='dithering', spacing='natural', levels=31"}};
}

/// What arrives of one sender's tensors.
Floats through_all(const CodecCase& codec, const std::vector<Tensor>& tensors, const Floats& values, Backend& backend) {
    RunMemory memory(backend);
    Round round(settings_of({"compression={" + codec.options + '}'}), Workload::recorded(tensors, 1, 1), 1, memory);
    backend.upload(values, round.gradients());
    round.run(1, true);
    return backend.download(round.flow().aggregate());
}

Floats through(const CodecCase& codec, const Shape& shape, const Floats& values, Backend& backend) {
    return through_all(codec, {{"tensor", shape, 0}}, values, backend);
}

/// Calls check(codec, shape, values) with values drawn from `pool`, so that most are tied.
void for_tensors_from(const Floats& pool,
                      const std::function<void(const CodecCase&, const Shape&, const Floats&)>& check) {
    RandomStream random{.seed = 9};
    for (const CodecCase& codec : codec_cases()) {
        for (const Shape& shape : std::vector<Shape>{{1}, {2}, {31}, {32}, {33}, {9, 7}, {17, 241}}) {
            ++random.round;
            Floats values(element_count(shape));
            for (std::size_t i = 0; i < values.size(); ++i) {
                values[i] = pool[random.bits(i) % pool.size()];
            }
            check(codec, shape, values);
            if (QTest::currentTestFailed()) {
                qWarning("with %s on %zu values", codec.options.c_str(), values.size());
                return;
            }
        }
    }
}

}  // namespace

class CodecPropertyTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Backend> cpu_ = make_cpu_backend(2);
    std::unique_ptr<Backend> reference_ = make_reference_backend();

private slots:
    void every_compressor_has_a_case() {
        for (const auto& method : methods_of(compressors)) {
            QVERIFY(std::ranges::any_of(codec_cases(), [&](const CodecCase& codec) {
                return codec.options.starts_with("compressor='" + method.first + '\'');
            }));
        }
    }

    void zeros_of_either_sign_arrive_as_zeros() {
        for_tensors_from({0.0F, -0.0F}, [&](const CodecCase& codec, const Shape& shape, const Floats& values) {
            QCOMPARE(norm(through(codec, shape, values, *cpu_)), 0);
            QCOMPARE(norm(through(codec, shape, values, *reference_)), 0);
        });
    }

    void ties_among_denormals_arrive_alike_on_both_backends() {
        for_tensors_from({0.0F, 1.0F, -1.0F, 1.0F, 0.5F, Limits::denorm_min(), -Limits::min() / 2},
                         [&](const CodecCase& codec, const Shape& shape, const Floats& values) {
                             const Floats arrived = through(codec, shape, values, *cpu_);
                             VERIFY_NEAR(distance(arrived, through(codec, shape, values, *reference_)), 0,
                                         1e-5 * std::max(norm(values), 1.0));
                             QVERIFY(!codec.contracts || distance(arrived, values) <= norm(values) * (1 + 1e-6));
                         });
    }

    void denormals_alone_stay_tiny() {
        for_tensors_from({Limits::denorm_min(), -Limits::denorm_min(), Limits::min() / 2, 0.0F},
                         [&](const CodecCase& codec, const Shape& shape, const Floats& values) {
                             QVERIFY(norm(through(codec, shape, values, *cpu_)) < 1e-33);
                             QVERIFY(norm(through(codec, shape, values, *reference_)) < 1e-33);
                         });
    }

    void a_value_that_is_not_finite_is_never_hidden() {
        for (const float bad : {Limits::quiet_NaN(), -Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity()}) {
            for_tensors_from({0.0F, 1.0F, -3.0F}, [&](const CodecCase& codec, const Shape& shape, Floats values) {
                values[values.size() * 2 / 3] = bad;
                for (Backend* backend : {cpu_.get(), reference_.get()}) {
                    const double arrived = norm(through(codec, shape, values, *backend));
                    QVERIFY(!codec.sees_every_value || !std::isfinite(arrived));
                }
            });
        }
    }

    void an_empty_tensor_takes_nothing_from_its_neighbour() {
        const Floats values(64, 1.0F);
        for (const CodecCase& codec : codec_cases()) {
            for (Backend* backend : {cpu_.get(), reference_.get()}) {
                const std::vector<Tensor> tensors{{"tensor", {8, 8}, 0}, {"empty", {0}, 64}, {"no rows", {0, 3}, 64}};
                QCOMPARE(through_all(codec, tensors, values, *backend), through(codec, {8, 8}, values, *backend));
            }
        }
    }
};

QTEST_GUILESS_MAIN(CodecPropertyTest)
#include "codec_property_test.moc"
