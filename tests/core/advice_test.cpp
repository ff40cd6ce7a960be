#include "core/analysis/advice/advice.h"

#include "core/analysis/advice/question.h"
#include "core/base/support/text.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

using Typed = std::map<std::string, std::string>;

/// Unless `typed` says otherwise: 4 machines in a ring, 100 MB/s, no latency, and the times of the evidence.
Question question_of(Typed typed = {}) {
    typed.insert({{"machines", "4"}, {"bandwidth", "800 Mbit/s"}, {"latency", "0 ms"}, {"device", "measured"}});
    return Question(read_answers(typed));
}

/// Two tensors of 2 MB. In a pass of 100 ms the second is ready 50 ms early, and the update takes 10 ms.
Evidence two_tensors() {
    Evidence evidence{{.name = "two", .steps = 1, .workers = 1, .times = StepTimes{0.1, 0.01, 1, {0, 0.05}}}};
    for (const char* name : {"first", "second"}) {
        add_tensor(evidence.model, name, {500'000}, {});
    }
    Candidate plain{.label = "plain", .settings = settings_of({}), .is_baseline = true, .accumulated_error = 0};
    for (const Tensor& tensor : evidence.model.tensors) {
        plain.parts.push_back({{tensor, 2e6, 2e6}, {.summable = true, .linear = CodecTraits::Linear{}}});
    }
    evidence.candidates.push_back(plain);
    return evidence;
}

/// Packets that must be gathered. Per tensor they have `bytes`, and take `encode` to make and 1 ms each to read.
void add_codec(Evidence& evidence, const std::string& label, double bytes, double encode, double error = 0.5) {
    Candidate codec{label, settings_of({"compression.compressor=onebit"})};
    codec.accumulated_error = error;
    for (const Tensor& tensor : evidence.model.tensors) {
        codec.parts.push_back({{tensor, bytes, 2e6, encode, 1e-3, 1e-3}, {}, {}, true, 2e6});
    }
    evidence.candidates.push_back(codec);
}

Evidence with_small_packets() {
    Evidence evidence = two_tensors();
    add_codec(evidence, "small", 1e5, 5e-3);
    return evidence;
}

Advice::Row row_of(const Evidence& evidence, const Typed& typed, const std::string& label) {
    const Advice advice(evidence, question_of(typed));
    return *std::ranges::find(advice.rows(), label, [](const Advice::Row& row) { return row.candidate->label; });
}

double step_seconds(const Typed& typed, const std::string& label) {
    return row_of(with_small_packets(), typed, label).seconds;
}

std::string python_for(const Words& assignments, const Typed& typed = {}) {
    const Settings settings = settings_of(assignments);
    return code_for(&settings, question_of(typed)).python;
}

}  // namespace

class AdviceTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;
    std::unique_ptr<Backend> backend_ = make_cpu_backend(2);
    StopFlag stop_ = false;

    Evidence of_shapes(const std::string& json, const Question& question) {
        return gather_evidence({{folder_.write("shapes.json", json)}}, {}, question, folder_ / "unused.sqlite",
                               {*backend_, nullptr, false, stop_})
            .value_or(Evidence());
    }

private slots:
    // One machine of a ring of 4 sends 2·(3/4) of a packet that can be added, and 3 of one that cannot.
    void a_large_shape_has_the_bytes_of_all_its_rows() {
        const Evidence evidence = of_shapes(R"({"w": [100000, 512]})", question_of({{"compute-time", "1 s"}}));
        const auto sent = [&](const char* label) {
            return row_of(evidence, {{"compute-time", "1 s"}}, label).step.sent_bytes();
        };
        QCOMPARE(sent("no compression"), 1.5 * (16 + (4 * 51'200'000)));
        QCOMPARE(sent("PowerSGD rank 4"), 1.5 * (32 + (4 * 4 * 100'512)));
        QCOMPARE(sent("DeMo"), 3 * (16 + (2000 * 8 * 32 * 5.5)));  // Tiles of 50 × 64, with 12 bits an index.
    }

    // An exchange of 4 MB round a ring of 4 takes 2·(3/4)·4 MB / 100 MB/s = 60 ms, and a step computes for 110 ms.
    static void local_steps_share_out_one_exchange_and_overlap_hides_it() {
        Evidence evidence = two_tensors();
        for (const std::string method : {"sync_every=10", "sync_every=10, fragments=2, overlap=1"}) {
            evidence.candidates.push_back(
                {method, settings_of({"method={name='diloco', " + method + '}'}), evidence.candidates[0].parts});
        }
        const Advice::Row blocking = row_of(evidence, {}, "sync_every=10");
        VERIFY_NEAR(blocking.seconds, 0.11 + 0.006, 1e-12);
        QCOMPARE(blocking.step.sent_bytes(), 6e5);
        const Advice advice(evidence, question_of());
        VERIFY_NEAR(advice.winner().seconds, 0.11, 1e-12);
        VERIFY_CONTAINS(join(advice.verdicts(), " "), "only a training run shows its cost in loss");
        QCOMPARE(Advice(evidence, question_of({{"max-error", "9"}})).winner().candidate->label, "plain");
    }

    // An all-reduce sends 2·3/4 of 4 MB in 60 ms, and an all-gather 3 × 200 kB in 6 ms.
    void without_overlap_a_step_is_the_sum_of_its_parts() {
        const Typed serial{{"overlap", "no"}, {"latency", "1 ms"}};
        VERIFY_NEAR(step_seconds(serial, "plain"), 0.1 + 0.006 + 0.06 + 0.01, 1e-12);
        VERIFY_NEAR(step_seconds(serial, "small"), 0.1 + 0.01 + 0.003 + 0.006 + 0.008 + 0.01, 1e-12);
        const Advice::Row small = row_of(with_small_packets(), serial, "small");
        QCOMPARE(small.step.sent_bytes(), 6e5);
        QCOMPARE(small.step.extra_memory(), 4e6 + 2e5 + 6e5);
    }

    void an_early_bucket_travels_during_the_backward_pass() {
        VERIFY_NEAR(step_seconds({}, "plain"), 0.1 + 0.03 + 0.01, 1e-12);
        // At a tenth of the bandwidth the link is never idle from the first bucket on.
        VERIFY_NEAR(step_seconds({{"bandwidth", "80 Mbit/s"}}, "plain"), 0.05 + 0.6 + 0.01, 1e-12);
        // Both encodings delay the pass. The first decoding, 4 ms, hides the second bucket's 3 ms on the wire.
        VERIFY_NEAR(step_seconds({}, "small"), 0.1 + 0.01 + 0.008 + 0.01, 1e-12);
    }

    void only_the_last_of_several_passes_overlaps() {
        VERIFY_NEAR(step_seconds({{"accumulation", "3"}, {"bandwidth", "80 Mbit/s"}}, "plain"), 0.25 + 0.6 + 0.01,
                    1e-12);
    }

    void a_given_compute_time_scales_the_recorded_ones() {
        VERIFY_NEAR(step_seconds({{"compute-time", "10 ms"}}, "plain"), 0.005 + 0.06 + 0.001, 1e-12);
    }

    void buckets_fill_as_in_ddp() {
        Evidence evidence = of_shapes(R"({"a": [300000], "b": [300000], "c": [300000], "d": [300000], "e": [9]})",
                                      question_of({{"compute-time", "1 s"}}));
        const auto buckets = [&](const char* size) {
            return row_of(evidence, {{"compute-time", "1 s"}, {"bucket-mb", size}}, "no compression")
                .step.bucket_count();
        };
        QCOMPARE(buckets("25"), 2U);  // e and d fill the first, of 1 MiB.
        QCOMPARE(buckets("24"), 1U);  // A size that is named holds for the first too.
        QCOMPARE(buckets("1"), 4U);
        QCOMPARE(buckets("0.00001"), 5U);
    }

    // One server takes 4 × 200 kB in 8 ms, decodes for 8 ms, and returns 4 × 4 MB in 160 ms.
    void servers_share_the_bytes_and_the_decoding() {
        Typed typed{{"overlap", "no"}, {"topology", "byteps"}, {"servers", "1"}};
        VERIFY_CONTAINS(refusal([&] { question_of(typed); }), "parameter-server");
        typed["topology"] = "parameter-server";
        VERIFY_NEAR(step_seconds(typed, "small"), 0.11 + 0.01 + 0.008 + 0.008 + 0.16, 1e-12);
        typed.erase("servers");
        VERIFY_NEAR(step_seconds(typed, "small"), 0.11 + 0.01 + ((0.008 + 0.008 + 0.16) / 4), 1e-12);
    }

    // Half of 4 MB goes to the other worker, and half comes back.
    void workers_of_one_machine_average_first() {
        VERIFY_NEAR(
            step_seconds({{"overlap", "no"}, {"workers-per-machine", "2"}, {"intra-bandwidth", "1 GB/s"}}, "plain"),
            0.11 + 0.06 + 0.004, 1e-12);
    }

    // Of 6 MB, 15% are the model's error. The codec sends 0.6 MB, and costs 18 ms.
    void the_break_even_bandwidth_and_the_turning_time_follow() {
        const Advice::Row small = row_of(with_small_packets(), {{"overlap", "no"}}, "small");
        QCOMPARE(small.pays.size(), 1U);
        QCOMPARE(small.pays[0].low, 0.0);
        VERIFY_NEAR(small.pays[0].high, 8 * ((0.85 * 6e6) - 6e5) / 0.018, 1);
        VERIFY_NEAR(small.wins_below.value_or(0), (0.85 * 0.06) - 0.006, 1e-12);
    }

    void the_winner_changes_where_a_more_accurate_rival_ties() {
        Evidence evidence = with_small_packets();
        add_codec(evidence, "quick", 4e5, 1e-3, 0.01);  // 24 ms on the wire, and 10 ms of work.
        const Advice advice(evidence, question_of({{"overlap", "no"}}));
        QCOMPARE(advice.winner().candidate->label, "small");
        VERIFY_NEAR(advice.winner().wins_below.value_or(0), (0.85 * 0.034) - 0.006, 1e-12);
        VERIFY_CONTAINS(join(advice.verdicts(), " "),
                        "If its codec time were 22.9 ms and not 18.0 ms, quick would win.");
        VERIFY_CONTAINS(advice.code(), "PyTorch DDP lacks small. The fastest that it has is plain");
        const Advice strict(evidence, question_of({{"overlap", "no"}, {"max-error", "0.1"}}));
        QCOMPARE(strict.winner().candidate->label, "quick");
        QCOMPARE(strict.verdicts().back(), "Left out, as its error is above --max-error: small.");
    }

    // Without compression the step takes 170 ms, give or take 9. With a codec it takes 124 ms and both encodings.
    void a_gain_within_the_models_error_is_a_tie_that_the_more_accurate_wins() {
        Evidence evidence = two_tensors();
        const auto verdicts = [&] { return join(Advice(evidence, question_of({{"overlap", "no"}})).verdicts(), " "); };
        add_codec(evidence, "fine", 1e5, 0.019, 0.1);
        VERIFY_CONTAINS(verdicts(), "No compression is best here");
        VERIFY_CONTAINS(verdicts(), "fine takes 162 ms, but that gain lies within the model's error of 9.00 ms: a tie");
        add_codec(evidence, "coarse", 1e5, 0.018, 0.9);
        VERIFY_CONTAINS(verdicts(), "Best here is fine");
        VERIFY_CONTAINS(verdicts(), "it ties with coarse. It is the most accurate of these.");
    }

    // An all-gather waits for 3 latencies, and an all-reduce for 6.
    void a_gain_from_latency_is_named_and_wins_nothing() {
        const Evidence evidence = with_small_packets();
        const Typed typed{{"overlap", "no"}, {"latency", "20 ms"}, {"bandwidth", "10000 Gbit/s"}};
        const Advice advice(evidence, question_of(typed));
        QCOMPARE(advice.winner().candidate->label, "plain");
        VERIFY_CONTAINS(join(advice.verdicts(), " "),
                        "small takes 188 ms, but that gain comes from waiting for fewer latencies");
        const Advice::Row small = row_of(evidence, typed, "small");
        VERIFY_NEAR(small.pays.at(0).high, 8 * ((0.85 * 6e6) - 6e5) / (0.018 + (0.15 * 0.12)), 1);
        QVERIFY(!small.wins_below);
    }

    void it_says_when_no_compression_is_best_and_what_it_cannot_prove() {
        const Evidence evidence = with_small_packets();
        const Advice advice(evidence, question_of({{"bandwidth", "100 Gbit/s"}}));
        for (const TableFormat format : {TableFormat::text, TableFormat::markdown, TableFormat::latex}) {
            VERIFY_CONTAINS(advice.render(format), "No compression is best here");
            VERIFY_CONTAINS(advice.render(format), "does not prove final accuracy");
        }
        QCOMPARE(advice.json().find("winner")->text(), "plain");
        VERIFY_CONTAINS(advice.csv(), "codec,modelled_step_seconds,bytes_sent,");
    }

    // Gathered packets that are 20 times smaller lose to an all-reduce from 40 machines on.
    void large_clusters_are_modelled_up_to_the_limit() {
        const Evidence evidence = with_small_packets();
        const Advice::Row small = row_of(evidence, {{"machines", "4096"}, {"overlap", "no"}}, "small");
        VERIFY_NEAR(small.seconds, 0.11 + 0.01 + (4095 * 0.002) + (4096 * 0.002), 1e-9);
        QVERIFY(small.pays.empty() && !small.wins_below);
        VERIFY_CONTAINS(refusal([] { question_of({{"machines", "1024"}, {"workers-per-machine", "8"}}); }),
                        "8192 workers, but the limit is 4096");
        VERIFY_CONTAINS(refusal([] { question_of({{"servers", "2"}}); }), "a ring has none");
    }

    void shapes_alone_give_real_packets_but_no_error() {
        const std::string shapes = R"({"w": [64, 32], "b": [64]})";
        VERIFY_CONTAINS(refusal([&] { of_shapes(shapes, question_of()); }), "--compute-time");
        const Typed typed{{"compute-time", "1 ms"}, {"machines", "2"}};
        const Evidence evidence = of_shapes(shapes, question_of(typed));
        const auto sent = [&](const char* label) { return row_of(evidence, typed, label).step.sent_bytes(); };
        constexpr double values = (64 * 32) + 64;
        QCOMPARE(sent("no compression"), (4 * values) + (2 * 16));
        QCOMPARE(sent("fp16"), (2 * values) + (2 * 16));
        QCOMPARE(sent("1-bit"), (values / 8) + (2 * (16 + 4)));
        QVERIFY(!row_of(evidence, typed, "1-bit").candidate->accumulated_error);
        VERIFY_CONTAINS(Advice(evidence, question_of(typed)).table().notes.at(0), "nothing is known of error");
        QVERIFY(!exists(folder_ / "unused.sqlite"));
    }

    void the_shape_of_a_tensor_beyond_the_limit_is_cut_into_rows() {
        const RecordedModel model =
            open_recorded_model({{folder_.write("llama.json", R"({"e": [128257, 4096], "b": [3]})")}});
        QCOMPARE(model.tensors.size(), 3U);
        QCOMPARE(model.tensors[0].shape, Shape({64129, 4096}));
        QCOMPARE(model.tensors[1].shape, Shape({64128, 4096}));
        QCOMPARE(model.tensors[2].offset, 128257U * 4096);
    }

    void gradients_of_16_bits_take_two_bytes_without_compression() {
        const Typed typed{{"compute-time", "1 ms"}, {"machines", "2"}, {"dtype", "bfloat16"}};
        const Evidence evidence = of_shapes(R"({"w": [1000]})", question_of(typed));
        QCOMPARE(row_of(evidence, typed, "no compression").step.sent_bytes(), 2000.0 + 16);
        QCOMPARE(std::ranges::count(evidence.candidates, "fp16", &Candidate::label), 0);
    }

    // 1-bit takes a pass over 4 MB for each of 4 packets. Their mean goes back as it is.
    void servers_have_a_profile_of_their_own() {
        Evidence evidence = with_small_packets();
        for (Candidate::Part& part : evidence.candidates.back().parts) {
            part.work.decode = part.work.add = {0, 2e6};
        }
        Typed typed{{"topology", "parameter-server"}, {"servers", "1"}, {"device", "gpu"}};
        VERIFY_NEAR(row_of(evidence, typed, "small").step.codec_seconds(), 16e6 / 10e9, 1e-12);
        typed["server-device"] = "gpu";
        VERIFY_NEAR(row_of(evidence, typed, "small").step.codec_seconds(), 16e6 / 400e9, 1e-12);
    }

    void a_given_compute_time_is_not_taken_for_the_recording_device_s() {
        Evidence evidence = with_small_packets();
        evidence.model.device = "cpu";
        const auto notes = [&](const Typed& typed) {
            return join(Advice(evidence, question_of(typed)).table().notes, " ");
        };
        VERIFY_CONTAINS(notes({{"device", "auto"}}), "Codec times were measured");
        VERIFY_CONTAINS(notes({{"device", "auto"}, {"compute-time", "1 ms"}}), R"(the "gpu" profile)");
    }

    void a_stored_experiment_without_overlap_gets_the_time_of_its_own_rounds() {
        for (const std::string topology : {"ring", "parameter-server"}) {
            Store store(folder_ / (topology + ".sqlite"), Store::Open::or_create);
            run_into(store, parse_experiment(R"(
                model.name = "logistic"
                training = { workers = 4, batch_size = 8, rounds = 5 }
                variant = [
                  { name = "whole" },
                  { name = "signs", compression = { compressor = "onebit", error_feedback = "vanilla" } },
                  { name = "low rank", compression = { compressor = "powersgd" } },
                  { name = "levels", compression = { compressor = "dithering" } },
                ])",
                                             "stored", {"network.topology=" + topology}));
            const Evidence evidence =
                gather_evidence(store, store.runs(), {*backend_, nullptr, false, stop_}).value_or(Evidence());
            const Typed typed{{"overlap", "no"}};
            const Advice advice(evidence, Question(read_answers(typed), evidence.known));
            QCOMPARE(advice.rows().size(), 4U);
            for (const RunRecord& run : store.runs()) {
                const Metrics last = store.last_metrics(run.id);
                const Advice::Row& row = *std::ranges::find(
                    advice.rows(), run.variant, [](const Advice::Row& one) { return one.candidate->label; });
                VERIFY_NEAR(5 * row.seconds / last.at("modelled_seconds"), 1, 1e-3);
                QCOMPARE(row.candidate->quality, last.at("test_accuracy"));
            }
        }
    }

    void frameworks_get_the_settings_that_match_and_no_others() {
        VERIFY_CONTAINS(python_for({"compression.compressor=bf16"}), "default_hooks.bf16_compress_hook");
        VERIFY_CONTAINS(python_for({"compression.compressor=powersgd", "compression.rank=3"}, {{"bucket-mb", "50"}}),
                        "matrix_approximation_rank=3, min_compression_rate=1, use_error_feedback=True");
        QCOMPARE(python_for({"compression.compressor=onebit"}), "");
        QCOMPARE(python_for({"compression.compressor=powersgd", "method.name=diana"}), "");
        QCOMPARE(python_for({"compression.rules=[{match='*', compressor='int'}]"}), "");
        QCOMPARE(python_for({"compression.compressor=fp16", "compression.error_feedback=vanilla"}), "");

        const Typed servers{{"topology", "parameter-server"}};
        const Words top_k{"compression.compressor=topk", "compression.k=0.01", "compression.error_feedback=vanilla"};
        VERIFY_CONTAINS(python_for(top_k + Words{"compression.two_way=true"}, servers),
                        R"({"compressor": "topk", "k": 0.01, "ef": "vanilla"})");
        QCOMPARE(python_for(top_k, servers), "");
        QCOMPARE(python_for({"compression.compressor=powersgd"}, servers), "");
    }
};

QTEST_GUILESS_MAIN(AdviceTest)
#include "advice_test.moc"
