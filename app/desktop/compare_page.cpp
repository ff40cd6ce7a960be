#include "app/desktop/compare_page.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <QCheckBox>
#include <QComboBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QRegularExpression>
#include <QSplitter>
#include <QTabWidget>
#include <QToolBar>
#include <cmath>

#include "app/desktop/plot_controls.h"
#include "core/analysis/results/comparison.h"
#include "core/base/support/stopwatch.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/run_table.h"
#include "widgets/text_table_view.h"

namespace gradwire {
namespace {

constexpr int watch_milliseconds = 200;
constexpr std::size_t most_verdicts = 4;

/// 0 if there is no such file.
std::uint64_t file_number_of(const Path& path) {
    struct stat facts{};
    return stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

ComparePage::ComparePage(const Complaint& complain)
    : complain_(complain),
      experiments_(new QComboBox),
      trials_(named(new QCheckBox("All trials"), "All trials")),
      controls_(new PlotControls),
      figure_(new Figure),
      runs_(new RunTable(this)),
      filter_(new RunFilter(*runs_, this)),
      run_view_(named(new QTableView, "Runs")),
      summary_(new TextTableView("Summary")),
      target_(new QLineEdit),
      columns_(new QLineEdit),
      verdicts_(plain_label("verdicts")),
      tables_(named(new QTabWidget, "Tables")),
      splitter_(new QSplitter(Qt::Vertical)),
      reader_(complain),
      drawer_([this](const QString& text) { figure_->say("Nothing to draw: " + text.toStdString()); }),
      summarizer_([this](const QString& text) {
          summary_->display({});
          verdicts_->setText(text);
      }) {
    experiments_->setMinimumContentsLength(14);
    experiments_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    auto* top = new QHBoxLayout;
    add_titled(top, "E&xperiment", experiments_, 1);
    trials_->setToolTip("Also show the settings that lost in [select].");
    trials_->hide();
    top->addWidget(trials_);
    top->addWidget(controls_, 4);
    splitter_->addWidget(figure_);
    splitter_->addWidget(build_tables());
    splitter_->setChildrenCollapsible(false);
    splitter_->setSizes({6300, 3700});
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(6, 6, 6, 0);
    layout->addLayout(top);
    layout->addWidget(splitter_, 1);

    connect(experiments_, &QComboBox::activated, this, [this] {
        wanted_experiment_ = experiment();
        refresh();
    });
    connect(trials_, &QCheckBox::toggled, this, &ComparePage::refresh);
    connect(controls_, &PlotControls::changed, this, &ComparePage::draw);
    connect(runs_, &RunTable::dataChanged, this,
            [this](const QModelIndex&, const QModelIndex&, const QList<int>& roles) {
                if (roles.contains(Qt::CheckStateRole)) {
                    draw();
                }
            });
    connect(&watch_timer_, &QTimer::timeout, this, &ComparePage::watch);
    watch_timer_.start(watch_milliseconds);
    draw();
}

QWidget* ComparePage::build_tables() {
    run_view_->setModel(filter_);
    style_table(*run_view_);
    run_view_->setIconSize({30, 10});
    run_view_->horizontalHeader()->setSortIndicator(-1, Qt::AscendingOrder);
    run_view_->setSortingEnabled(true);
    auto* summary = new QWidget;
    auto* layout = new QVBoxLayout(summary);
    layout->setContentsMargins(0, 0, 0, 0);
    auto* choices = new QHBoxLayout;
    add_titled(choices, "&Target", target_, 1)->buddy()->setObjectName("Summary target");
    add_titled(choices, "&Columns", columns_, 5);
    target_->setPlaceholderText("such as 85%");
    columns_->setPlaceholderText(
        "metrics and settings, such as test_accuracy, test_auc, compression_ratio, compression.k");
    for (const QLineEdit* field : {target_, columns_}) {
        connect(field, &QLineEdit::editingFinished, this, &ComparePage::draw);
    }
    layout->addLayout(choices);
    layout->addWidget(summary_, 1);
    layout->addWidget(verdicts_);
    tables_->setDocumentMode(true);
    tables_->addTab(run_view_, "Runs");
    tables_->addTab(summary, "Summary");
    tables_->setCornerWidget(build_run_actions());
    return tables_;
}

QWidget* ComparePage::build_run_actions() {
    auto* bar = new QToolBar;
    bar->layout()->setContentsMargins(0, 0, 0, 0);
    auto* words = named(new QLineEdit, "Filter");
    words->setPlaceholderText("Filter: words, tags, seed=1");
    words->setClearButtonEnabled(true);
    words->setMinimumWidth(18 * fontMetrics().height());
    connect(words, &QLineEdit::textChanged, this, [this](const QString& text) {
        filter_->filter_by(text);
        draw();
    });
    addAction("Filter", QKeySequence::Find, words, qOverload<>(&QWidget::setFocus));
    bar->addWidget(words);
    const auto add = [&](const QString& text, const char* keys, const std::function<void()>& act) {
        QAction* action = run_view_->addAction(text, QKeySequence(keys), this, act);
        action->setShortcutContext(Qt::WidgetShortcut);
        action->setToolTip(QString(text).remove("…") + " (" + keys + ')');
        action->setEnabled(false);
        bar->addAction(action);
    };
    add("Rename…", "F2", [this] { rename(); });
    add("Tag…", "Ctrl+T", [this] { tag(); });
    add("Note…", "Ctrl+M", [this] { note(); });
    add("Clone", "Ctrl+D", [this] { emit clone_wanted(selected().front()); });
    add("Inspect", "Ctrl+I", [this] { emit inspection_wanted(selected().front()); });
    add("Watch", "Ctrl+W", [this] { emit film_wanted(selected().front()); });
    add("Resume", "Ctrl+U", [this] { emit resumption_wanted(selected()); });
    add("Delete…", "Del", [this] { remove(); });
    run_view_->setContextMenuPolicy(Qt::ActionsContextMenu);
    const auto enable = [this] {
        std::ranges::for_each(run_view_->actions(), [&](QAction* action) {
            action->setEnabled(run_view_->selectionModel()->hasSelection());
        });
    };
    connect(run_view_->selectionModel(), &QItemSelectionModel::selectionChanged, this, enable);
    connect(filter_, &RunFilter::modelReset, this, enable);
    return bar;
}

QString ComparePage::experiment() const { return experiments_->currentData().toString(); }

TextTable ComparePage::table() const {
    if (tables_->currentWidget() != run_view_) {
        return summary_->content();
    }
    TextTable table{runs_->sheet().table.columns};
    for (const std::size_t row : listed_rows()) {
        table.rows.push_back(runs_->sheet().table.rows[row]);
    }
    return table;
}

TextTable ComparePage::paper_table() const { return tables_->currentWidget() == run_view_ ? table() : paper_summary_; }

std::function<FigureData(Band)> ComparePage::figure_maker() const {
    return [now = shown(), given = controls_->request()](Band band) {
        FigureRequest request = given;
        request.band = band;
        request.target = now.target;
        return figure_of_runs(Store(now.store), {now.runs, now.beaten}, request);
    };
}

void ComparePage::set_target(double target) {
    target_->setText(QString::number(target, 'g', 10));
    summarize(shown());
}

std::string ComparePage::csv() const {
    if (tables_->currentWidget() != run_view_) {
        return summary_csv_;
    }
    const RunSheet& sheet = runs_->sheet();
    std::string text = TextTable{sheet.table.columns}.render(TableFormat::csv);
    for (const std::size_t row : listed_rows()) {
        std::vector<std::string> cells;
        std::ranges::transform(sheet.table.rows[row], sheet.numbers[row], std::back_inserter(cells),
                               [](const std::string& cell, double number) {
                                   return std::isnan(number) ? csv_text(cell == "-" ? "" : cell)
                                                             : fmt::format("{}", number);
                               });
        text += join(cells, ",") + '\n';
    }
    return text;
}

std::vector<std::size_t> ComparePage::listed_rows() const {
    std::vector<std::size_t> rows(static_cast<std::size_t>(filter_->rowCount()));
    for (int row = 0; std::size_t& source : rows) {
        source = static_cast<std::size_t>(filter_->mapToSource(filter_->index(row++, 0)).row());
    }
    return rows;
}

Shown ComparePage::shown() const {
    Shown shown{path_};
    for (int row = 0; const RunRecord& run : runs_->sheet().runs) {
        if (filter_->mapFromSource(runs_->index(row++, 0)).isValid() && runs_->is_ticked(run.id)) {
            shown.runs.push_back(run);
        }
    }
    shown.beaten = beaten_by(shown.runs, beaten_);
    try {
        shown.target = target_among(shown.runs, target_->text().trimmed().toStdString());
    } catch (const InputError&) {  // The summary says why.
        shown.target.reset();
    }
    return shown;
}

std::vector<RunRecord> ComparePage::selected() const {
    std::vector<RunRecord> runs;
    for (const QModelIndex& row : run_view_->selectionModel()->selectedRows()) {
        runs.push_back(runs_->sheet().runs.at(static_cast<std::size_t>(filter_->mapToSource(row).row())));
    }
    return runs;
}

void ComparePage::show_store(const Path& file, const QString& experiment) {
    if (file != path_ || (watched_ && file_number_of(file) != file_number_)) {
        path_ = file;
        watched_.reset();
        runs_->tick_all();
        beaten_.clear();
        trials_->hide();
        show_sheet({}, {}, {});
    }
    wanted_experiment_ = experiment.isEmpty() ? std::nullopt : std::optional(experiment);
    refresh();
}

void ComparePage::watch() {
    if (reader_.is_busy() || drawer_.is_busy() || summarizer_.is_busy()) {
        return;
    }
    try {
        if (watched_ && file_number_of(path_) != file_number_) {
            show_store(Path(path_), experiment());
        } else if (watched_ ? watched_->revision() != revision_ : Store::is_ready(path_)) {
            refresh();
        }
    } catch (const std::exception& error) {
        complain_(error.what());
    }
}

void ComparePage::refresh() {
    if (!watched_ && !Store::is_ready(path_)) {
        return;
    }
    file_number_ = watched_ ? file_number_ : file_number_of(path_);
    revision_ = (watched_ ? *watched_ : watched_.emplace(path_)).revision();
    reader_.replace(
        [this, path = path_, wanted = wanted_experiment_, shows_trials = trials_->isChecked()](const Worker::Job& job) {
            const Stopwatch stopwatch;
            const Store store(path);
            std::vector<RunRecord> runs = runs_with_contests(store);
            QStringList names;
            std::for_each(runs.rbegin(), runs.rend(), [&](const RunRecord& run) { names.append(qt(run.experiment)); });
            names.removeDuplicates();
            const QString name = wanted && (wanted->isEmpty() || names.contains(*wanted)) ? *wanted : names.value(0);
            std::erase_if(runs, [&](const RunRecord& run) { return !name.isEmpty() && qt(run.experiment) != name; });
            SiftedRuns sifted = SiftedRuns::of(std::move(runs));
            const auto sheet = std::make_shared<RunSheet>(store, shows_trials ? sifted.with_trials() : sifted.runs);
            job.tell([this, names, name, sheet, shows_trials, beaten = std::move(sifted.beaten),
                      seconds = stopwatch.seconds()] {
                trials_->setVisible(!beaten.empty());
                beaten_ = shows_trials ? std::vector<RunRecord>{} : beaten;
                // A large store is read less often, which leaves the cores to the runs.
                watch_timer_.start(std::max(watch_milliseconds, static_cast<int>(10'000 * seconds)));
                show_sheet(names, name, std::move(*sheet));
            });
        });
}

void ComparePage::show_sheet(const QStringList& experiments, const QString& experiment, RunSheet sheet) {
    if (experiment != this->experiment()) {
        target_->clear();
    }
    if (experiments_->property("names") != experiments) {
        experiments_->setProperty("names", experiments);
        experiments_->clear();
        for (const QString& name : experiments) {
            experiments_->addItem(qt(one_line(name.toStdString())), name);
        }
        if (experiments.size() > 1) {
            experiments_->addItem("all experiments", QString(""));
        }
    }
    experiments_->setCurrentIndex(experiments_->findData(experiment));
    controls_->offer(sheet.metrics);
    runs_->display(std::move(sheet));
    run_view_->resizeColumnsToContents();
    draw();
}

void ComparePage::draw() {
    const Shown now = shown();
    emit shown_changed();
    if (now.runs.empty()) {
        drawer_.cancel();
        summarizer_.cancel();
        figure_->say(runs_->sheet().runs.empty()
                         ? "There are no runs yet. Run an experiment from the Start page, or open a store."
                         : "No run is both ticked and let through by the filter.");
        summary_->display({});
        verdicts_->clear();
        return;
    }
    drawer_.replace([this, make = figure_maker()](const Worker::Job& job) {
        const auto figure = std::make_shared<FigureData>(make(Band::range));
        job.tell([this, figure] { figure_->display(std::move(*figure)); });
    });
    summarize(now);
}

void ComparePage::summarize(const Shown& now) {
    const auto columns =
        transformed(columns_->text().split(QRegularExpression("[, ]"), Qt::SkipEmptyParts), &QString::toStdString);
    summarizer_.replace([this, now, columns, target = target_->text().trimmed().toStdString()](const Worker::Job& job) {
        const Comparison comparison(Store(now.store), now.runs,
                                    {.target = target_among(now.runs, target), .columns = columns});
        std::vector<std::string> verdicts = comparison.verdicts();
        if (verdicts.size() > most_verdicts) {
            verdicts.resize(most_verdicts);
            verdicts.emplace_back("… An exported table has the rest.");
        }
        job.tell(
            [this, table = comparison.table(), paper = comparison.paper_table(), csv = comparison.csv(), verdicts] {
                summary_csv_ = csv;
                paper_summary_ = paper;
                summary_->display(table);
                verdicts_->setText(qt(one_line(join(verdicts, "   "))));
            });
    });
}

}  // namespace gradwire
