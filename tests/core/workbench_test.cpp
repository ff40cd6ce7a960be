#include <cmath>
#include <numeric>

#include "core/analysis/inspection/inspection.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/run_sheet.h"
#include "core/analysis/results/what_if.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::string_view tuned_experiment = R"(
seeds = [1, 2, 3]
data.validation = 0.25
model.name = "logistic"
training = { workers = 2, rounds = 4 }
optimizer.weight_decay = 1
select.metric = "validation_loss"
variant = [
    { name = "inside", sweep."optimizer.learning_rate" = [1e-6, 0.02, 1e6] },
    { name = "edge", optimizer.momentum = 0.5, sweep."optimizer.learning_rate" = [1e-6, 1e-3] },
]
)";

Inspection inspected(const Words& words, std::size_t round) {
    Inputs inputs;
    return inspect_round(settings_of(words), 1, round, inputs, *make_cpu_backend(1), false, [](std::size_t) {})
        .value_or(Inspection{});
}

}  // namespace

class WorkbenchTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    void select_tries_one_seed_and_reruns_the_winners() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        const RunOutcome outcome = run_into(store, parse_experiment(tuned_experiment, "t.toml"), recorder);
        QCOMPARE(store.runs().size(), 5 + (2 * 2));
        QCOMPARE(
            run_count(parse_experiment(tuned_experiment, "t.toml"), {"inside", "inside", "inside", "edge", "edge"}),
            store.runs().size());
        QCOMPARE(outcome.runs.size(), 6);
        const std::vector<RunRecord> winners = select_runs(store, {"tag=selected"});
        QCOMPARE(winners.size(), 6);
        for (const RunRecord& run : winners) {
            QCOMPARE(run.settings.real("optimizer.learning_rate"), run.variant == "edge" ? 1e-3 : 0.02);
        }
        VERIFY_CONTAINS(recorder.said, R"(The best optimizer.learning_rate of "edge" is 0.001, the largest tried.)");
        QVERIFY(recorder.said.find(R"(of "inside")") == std::string::npos);

        Recorder again;
        QCOMPARE(run_into(store, parse_experiment(tuned_experiment, "t.toml"), again).runs, outcome.runs);
        QCOMPARE(again.rounds, 0);
        QCOMPARE(store.run(outcome.runs.front()).annotation.tags, Words{"selected"});
    }

    static void select_needs_validation_data_and_a_metric_that_the_model_has() {
        const auto refused = [](const Words& words) {
            return refusal([&] { identify_runs(parse_experiment(tuned_experiment, "t.toml", words)); });
        };
        VERIFY_CONTAINS(refused({"data.validation=0"}), "data.validation = 0.1");
        VERIFY_CONTAINS(refused({"select.metric=validation_mrr"}), "has validation_accuracy and validation_loss");
        VERIFY_CONTAINS(refused({"select.metric=test_accuracy"}), "must be");
        VERIFY_CONTAINS(refused({"select.seeds=4"}), "only 3 seeds");
        VERIFY_CONTAINS(refused({"select.best=1"}), "takes metric, seeds and tune");
        VERIFY_CONTAINS(refused({"select.tune=['lr']"}), "Did you mean optimizer.learning_rate?");
        VERIFY_CONTAINS(refused({"select.tune=optimizer"}), "must be a list of keys");
    }

    void annotations_outlast_a_rerun_and_deleting_takes_all_of_a_run() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Experiment experiment = experiment_of({"model.name=quadratic", "training.rounds=2", "seeds=[1, 2]"});
        run_into(store, experiment);
        store.annotate(
            {1}, [](Annotation& written) { written = {"'); DROP", Annotation::tags_in(" a b,, c ,a b"), "<b>"}; });
        run_into(store, experiment);
        QCOMPARE(store.run(1).annotation.tags, (Words{"a b", "c"}));
        QCOMPARE(group_runs(store.runs()).front().label, "'); DROP");
        QCOMPARE(select_runs(store, {"tag=A B"}).size(), 1);
        VERIFY_CONTAINS(RunSheet(store, store.runs()).table.render(TableFormat::html), "<td>&#60;b&#62;</td>");
        store.remove({1});
        const Database database(store.path(), false);
        QCOMPARE(
            database.integer(
                "SELECT (SELECT count(*) FROM metric WHERE run = 1) + (SELECT count(*) FROM tensor WHERE run = 1) + "
                "(SELECT count(*) FROM annotations)"),
            0);
        const std::vector<RunRecord> rest = store.runs();
        store.requeue(rest);
        store.claim(2, "cpu");
        VERIFY_CONTAINS(refusal([&] { store.remove({2}); }), "is running");
    }

    void a_run_deleted_while_it_waits_is_skipped_and_its_id_is_not_used_again() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        Recorder recorder;
        recorder.watch = [&](const Progress&) {
            if (store.has(5)) {
                store.remove({5});
            }
        };
        const RunOutcome outcome = run_into(store, parse_experiment(tuned_experiment, "t.toml"), recorder);
        QCOMPARE(outcome.runs, (std::vector<RunId>{1, 2, 3, 4}));
        VERIFY_CONTAINS(recorder.said, "deleted while it waited");
        VERIFY_CONTAINS(recorder.said, "Nothing was selected");
        QCOMPARE(run_into(store, experiment_of({"model.name=quadratic", "training.rounds=1"})).runs,
                 std::vector<RunId>{6});
        store.remove({1});
        QCOMPARE(pen_numbers(store, group_runs({store.run(2)})), std::vector<std::size_t>{1});
    }

    void runs_that_get_worse_set_no_target_and_the_fastest_baseline_counts() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        run_into(store, parse_experiment(R"(model = { name = "quadratic", condition = 1 }
            training = { workers = 1, rounds = 8, evaluate_every = 1 }
            sweep."optimizer.learning_rate" = [0.1, 0.5, 2.5, 1e6])",
                                         "s.toml"));
        const WhatIf what_if(store, group_runs(store.runs()));
        QCOMPARE(what_if.common_target(), store.last_metrics(1).at("distance_to_optimum"));
        const TextTable table = what_if.table(what_if.common_target(), what_if.stored_wire());
        QCOMPARE((Words{table.rows[0][3], table.rows[1][3], table.rows[2][1], table.rows[3][1]}),
                 (Words{"-", "the baseline", "not reached", "diverged"}));
    }

    void another_network_gives_the_time_of_a_run_on_it() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Words few{"training={workers=4, batch_size=4, rounds=3}"};
        for (const Words& mode : {Words{"compression.compressor=powersgd", "model.name=logistic",
                                        "network={topology='ring', workers_per_node=2}"},
                                  Words{"training.mode=federated", "model.name=logistic", "aggregation.scheme=secure",
                                        "federated.local_steps=1"},
                                  Words{"model.name=factorization", "data.ratings=50",
                                        "embedding={exchange='all-to-all', placement='pinned'}"}}) {
            const RunRecord run = store.run(run_into(store, experiment_of(few + mode)).runs.front());
            const FigureData figure = WhatIf(store, group_runs({run})).figure(0, {3e6, 0.04});
            const double direct =
                train(few + mode + Words{"network={bandwidth='3 Mbit/s', latency='40 ms'}"}).last("modelled_seconds");
            VERIFY_NEAR(figure.panels[0].curves[0].x.back(), direct, 1e-9 * direct);
        }
        const RunId late = run_into(store, experiment_of(few + Words{"training.mode=federated", "model.name=logistic",
                                                                     "federated.deadline='1 s'"}))
                               .runs.front();
        const WhatIf none(store, group_runs({store.run(late)}));
        QVERIFY(none.empty());
        VERIFY_CONTAINS(none.notes().front(), "no deadline");
    }

    void a_compressor_and_the_baseline_tie_at_its_break_even_bandwidth() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Words words{"model.name=logistic", "training={workers=2, rounds=1}"};
        run_into(store, experiment_of(words));
        run_into(store, experiment_of(words + Words{"compression.compressor=onebit"}));
        const WhatIf what_if(store, group_runs(store.runs()));
        const double limit = what_if.break_even(1, 0, 1e-3).value_or(0);
        const Words there = words + Words{"network.bandwidth='" + std::to_string(limit) + " bit/s'"};
        const double plain = train(there).last("modelled_seconds");
        VERIFY_NEAR(train(there + Words{"compression.compressor=onebit"}).last("modelled_seconds"), plain,
                    1e-8 * plain);
        VERIFY_CONTAINS(what_if.table(0, {1e6, 1e-3}).rows[1].back(), "below " + bandwidth_text(limit));
        QCOMPARE(what_if.table(2, {1e6, 1e-3}).rows[1][1], "not reached");
    }

    // On a ring, gathered packets wait for half of the latencies.
    void fewer_latencies_do_not_make_a_compressor_pay() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        const Words words{"model.name=logistic", "training={workers=4, rounds=1}", "network.topology=ring"};
        run_into(store, experiment_of(words));
        run_into(store, experiment_of(words + Words{"compression.compressor=onebit"}));
        const WhatIf what_if(store, group_runs(store.runs()));
        QCOMPARE(what_if.break_even(1, 0, 0.1), what_if.break_even(1, 0, 0));
        VERIFY_CONTAINS(what_if.table(0, {1e13, 0.1}).rows[1].back(), "above, only by fewer latencies");
    }

    static void an_inspected_round_shows_what_was_sent() {
        // At (1, 1) the slopes count as +1, so the gradient is (1.5, −0.5). Its mean magnitude is 1.
        const Inspection signs =
            inspected({"model.name=sign-stalls", "compression={compressor='onebit', error_feedback='vanilla'}"}, 1);
        QCOMPARE(signs.wanted, (Floats{1.5F, -0.5F}));
        QCOMPARE(signs.decoded, (Floats{1, -1}));
        QCOMPARE(signs.residual, (Floats{0.5F, 0.5F}));
        const FigureData layers = inspection_figure(signs, Topic::layers);
        QCOMPARE(layers.panels[0].curves[0].mean, std::vector<double>{16 + 8});
        VERIFY_NEAR(layers.panels[1].curves[0].mean[0], std::sqrt(0.5 / 2.5), 1e-7);

        const Words masked{"model.name=logistic", "training={mode='federated', workers=3, rounds=3}",
                           "aggregation={scheme='matrix-mask', matrix_size=4}"};
        const Inspection federated = inspected(masked, 3);
        QCOMPARE(topics_of(federated), (std::vector{Topic::gradient, Topic::layers, Topic::clients, Topic::masks}));
        QCOMPARE(federated.mask.singular_values.front() / federated.mask.singular_values.back(),
                 train(masked).last("mask_condition"));
        const auto squares = [](const std::vector<double>& values) {
            return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
        };
        VERIFY_NEAR(squares(federated.mask.mixing) / squares(federated.mask.singular_values), 1, 1e-12);
        const std::vector<double> held =
            inspection_figure(federated, Topic::clients).panels[0].field.value_or(FigureData::Field{}).values;
        QCOMPARE(std::reduce(held.begin(), held.end()), 200);

        const Inspection rows =
            inspected({"model.name=factorization", "data.ratings=500", "training={workers=2, batch_size=10}"}, 2);
        QCOMPARE(topics_of(rows), std::vector{Topic::rows});
        QCOMPARE(std::reduce(rows.popularity[1].touches.begin(), rows.popularity[1].touches.end()), 20);
    }

    void a_sweep_has_its_sheet_its_frontier_and_its_heat_map() {
        const Folder folder;
        Store store(folder / "s", Store::Open::or_create);
        // With unit curvature, a step of η leaves |1 − η| of the distance.
        run_into(store, parse_experiment(R"(model = { name = "quadratic", condition = 1 }
            training = { workers = 1, evaluate_every = 1 }
            sweep = { "training.rounds" = [1, 40], "optimizer.learning_rate" = [0.5, 0.1, 1e6] })",
                                         "s.toml"));
        const std::vector<RunGroup> groups = group_runs(store.runs());
        QCOMPARE(differing_settings(store.runs()), (Words{"optimizer.learning_rate", "training.rounds"}));
        QCOMPARE(pen_numbers(store, {groups[4], groups[1]}), (std::vector<std::size_t>{4, 1}));

        const FigureData::Panel map = make_figure(store, groups, {"heat-map"}).panels[0];
        const FigureData::Field field = map.field.value_or(FigureData::Field{});
        QCOMPARE(map.x.categories.front(), "0.1");
        QCOMPARE(map.y.categories, (Words{"base, rounds = 1", "base, rounds = 40"}));
        VERIFY_NEAR(field.values.at(0) / field.values.at(1), 0.9 / 0.5, 1e-5);
        QCOMPARE(field.texts.back(), "diverged");
        VERIFY_CONTAINS(refusal([&] { make_figure(store, {groups[0]}, {"heat-map"}); }), "needs a sweep");

        QCOMPARE(make_figure(store, groups, {"frontier"}).panels[0].guide.mean,
                 (std::vector{field.values[1], field.values[4]}));
    }

    static void smoothing_weighs_earlier_points_less_and_leaves_totals_alone() {
        const Curve curve = Curve::through({1, 2, 3}, {4, 1, 8});
        FigureData figure{
            .panels = {{{}, {metric_info("train_loss")}, {curve}}, {{}, {metric_info("bytes_up")}, {curve}}}};
        smooth(figure, 0.5);
        QCOMPARE(figure.panels[0].curves[0].mean, (std::vector{4.0, 2.0, 9.5 / 1.75}));
        QCOMPARE(figure.panels[1].curves[0].mean, curve.mean);
    }
};

QTEST_GUILESS_MAIN(WorkbenchTest)
#include "workbench_test.moc"
