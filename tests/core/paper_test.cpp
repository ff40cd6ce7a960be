#include <QProcess>
#include <cmath>

#include "core/analysis/results/comparison.h"
#include "core/analysis/results/figure_request.h"
#include "core/analysis/results/figure_style.h"
#include "core/analysis/results/what_if.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

class PaperTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    Folder folder_;
    Store store_{folder_ / "store", Store::Open::or_create};

private slots:
    void initTestCase() {
        run_into(store_, parse_experiment(R"(seeds = [1, 2, 3]
model.name = 'logistic'
training = { workers = 2, rounds = 40, evaluate_every = 10 }
[[variant]]
name = 'plain & 100% [ε_1] \ {#}'
[[variant]]
name = 'half'
compression = { compressor = 'fp16', two_way = true })",
                                          "e.toml"));
    }

    // 7,850 values in two tensors, each with a header of 16 bytes, twice each way a round.
    void a_table_has_the_chosen_columns_in_one_unit_each() {
        const TextTable table = Comparison(store_, store_.runs(),
                                           {.columns = {"compression.compressor", "bytes_total", "compression_ratio"}})
                                    .table();
        QCOMPARE(transformed(table.columns, &TextTable::Column::title),
                 (Words{"variant", "compressor", "bytes in total (MB)", "compression ratio"}));
        QCOMPARE(table.rows.at(0).at(2), "5.03");
        QCOMPARE(table.rows.at(1), (Words{"half", "fp16", "2.52", "2.00"}));
        VERIFY_CONTAINS(refusal([&] { const Comparison wrong(store_, store_.runs(), {.columns = {"auc"}}); }),
                        "Did you mean test_auc?");
    }

    void latex_compiles_it() {
        const std::string table =
            Comparison(store_, store_.runs(),
                       {.extra_metrics = {"suboptimality", "epsilon", "test_f1", "optimizer.learning_rate"}})
                .render(TableFormat::latex);
        VERIFY_CONTAINS(table, "\\midrule");
        folder_.write("paper.tex", "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n" + table +
                                       "\\end{document}\n");
        QProcess latex;
        latex.setWorkingDirectory((folder_ / "").c_str());
        latex.start("pdflatex", {"-halt-on-error", "-interaction=nonstopmode", "paper.tex"});
        QVERIFY2(latex.waitForFinished(120'000) && latex.exitCode() == 0,
                 latex.readAllStandardOutput() + latex.errorString().toUtf8());
        QVERIFY(read_file(folder_ / "paper.pdf").starts_with("%PDF"));
    }

    static void each_band_has_its_formula() {
        const auto reach = [](Band band) {
            Curve curve;
            curve.add({0, 0, 0}, {1, 2, 6}, band);
            return curve.high[0] - curve.mean[0];
        };
        QCOMPARE(reach(Band::range), 3);
        QCOMPARE(reach(Band::deviation), std::sqrt(7));
        QCOMPARE(reach(Band::error), std::sqrt(7.0 / 3));
        QCOMPARE(reach(Band::none), 0);
    }

    void a_style_is_applied_and_survives_the_way_to_another_process() {
        FigureData figure = make_figure(store_, group_runs(store_.runs()), {"what-if"});
        figure.pens = {1, 9};  // One colour.
        FigureStyle({{"ylim", "10%, 0.9"}, {"labels", "a; b, c"}, {"xlabel", "t"}}).apply(figure);
        const FigureData copy = figure_from(parse_json(to_json(figure_value(figure), false), {}));
        QVERIFY(copy.caption.empty());
        QCOMPARE(copy.labels, (Words{"a", "b, c"}));
        QCOMPARE(copy.pens, (std::vector<std::size_t>{0, 1}));
        QCOMPARE(copy.panels[0].y.limits, (std::array{0.1, 0.9}));
        QCOMPARE(copy.panels[0].curves[1].high, figure.panels[0].curves[1].high);
        QCOMPARE(transformed(legend_marks(copy), &LegendMark::label), (Words{"the target", "this bandwidth"}));
        const std::map<std::string, std::string> wrong{
            {"size", "3"}, {"xlim", "2,1"}, {"colours", "blue"}, {"band", "wide"}, {"font-size", "nan"}};
        for (const auto& entry : wrong) {
            VERIFY_CONTAINS(refusal([&] { const FigureStyle style(FigureStyle::Texts{entry}); }), entry.first + " is ");
        }
    }

    void the_summary_and_what_if_share_a_target_and_the_map_names_the_first_there() {
        const WhatIf what_if(store_, group_runs(store_.runs()));
        QCOMPARE(std::optional(what_if.usual_target()), Comparison(store_, store_.runs()).target());
        const FigureData map = what_if.winner_map(0);
        const FigureData::Field field = map.panels.at(0).field.value_or(FigureData::Field{});
        const auto winner = [&](std::size_t cell) {
            return map.labels.at(static_cast<std::size_t>(field.values.at(cell)));
        };
        VERIFY_CONTAINS(winner(0), "half");
        VERIFY_CONTAINS(winner(field.values.size() - 1), "plain");
    }
};

QTEST_GUILESS_MAIN(PaperTest)
#include "paper_test.moc"
