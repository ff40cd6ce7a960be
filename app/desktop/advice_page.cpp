#include "app/desktop/advice_page.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QFontDatabase>
#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTabWidget>

#include "core/base/support/stopwatch.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {
namespace {

constexpr auto advice_invitation =
    "Which codec pays for your model on your network? Open a recording of your PyTorch training loop, a file of "
    "gradients or shapes, or take the runs of the Compare page.";

QPlainTextEdit* read_only_text(const QString& name) {
    auto* text = named(new QPlainTextEdit, name);
    text->setReadOnly(true);
    return text;
}

}  // namespace

AdvicePage::AdvicePage(Path store, std::function<BackendChoice()> open_backend, std::function<Shown()> compared)
    : store_(std::move(store)),
      open_backend_(std::move(open_backend)),
      compared_(std::move(compared)),
      stacked_(named(new QCheckBox("Stacked"), "Stacked")),
      shapes_only_(named(new QCheckBox("Shapes only"), "Shapes only")),
      verdict_(plain_label("advice")),
      table_(new TextTableView("Ranking", 10)),
      details_(named(new QTabWidget, "Details")),
      figure_(new Figure),
      code_(read_only_text("Code")),
      notes_(read_only_text("Assumptions")),
      adviser_([this](const QString& text) { say(text); }) {
    auto* side = new QWidget;
    auto* form = new QFormLayout(side);
    form->setContentsMargins(0, 0, 0, 0);
    add_sources(form);
    std::ranges::for_each(question_options(), [&](const Option& option) { add_question(form, option); });
    side->setFixedWidth(fontMetrics().horizontalAdvance("Workers per machine    parameter-server    "));

    code_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    details_->addTab(figure_, "Figure");
    details_->addTab(code_, "Code");
    details_->addTab(notes_, "Assumptions");
    verdict_->setAlignment(Qt::AlignTop);
    auto* results = new QVBoxLayout;
    results->addWidget(verdict_);
    results->addWidget(table_);
    results->addWidget(details_, 1);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(side);
    layout->addLayout(results, 1);
    say(advice_invitation);
}

void AdvicePage::add_sources(QFormLayout* form) {
    const auto button = [this](const QString& title, const QString& help, const auto& act) {
        auto* made = named(new QPushButton(title), QString(title).remove("…"));
        made->setToolTip(help);
        made->setMinimumWidth(fontMetrics().horizontalAdvance("Workers per machine"));
        connect(made, &QPushButton::clicked, this, act);
        return made;
    };
    const auto open_if_chosen = [this](const QString& path) {
        if (!path.isEmpty()) {
            open(path.toStdString());
        }
    };
    form->addRow(button("Recording…", "The folder that gradwire_record.py wrote.",
                        [=, this] { open_if_chosen(QFileDialog::getExistingDirectory(this, "Open a recording")); }),
                 button("File…", "Gradients, a checkpoint or a list of shapes.", [=, this] {
                     open_if_chosen(QFileDialog::getOpenFileName(
                         this, "Open gradients or shapes", {}, "Arrays and shapes (*.safetensors *.npz *.npy *.json)"));
                 }));
    form->addRow(
        button("Compared runs", "The finished runs of the Compare page.",
               [this] {
                   source_ = {.runs = compared_()};
                   if (source_.runs.runs.empty()) {
                       say("The Compare page shows no runs. Run an experiment, or open a store.");
                   }
                   ask(true);
               }),
        button("Codecs…", "An experiment whose variants are compared. Cancel returns to the usual codecs.", [this] {
            source_.codecs =
                QFileDialog::getOpenFileName(this, "Compare an experiment's variants", {}, "Experiments (*.toml)")
                    .toStdString();
            ask(true);
        }));
    stacked_->setToolTip("Every array of the file is [steps, workers, …].");
    shapes_only_->setToolTip("Read no values, as for a checkpoint in place of gradients.");
    form->addRow(stacked_, shapes_only_);
    for (const QCheckBox* box : {stacked_, shapes_only_}) {
        connect(box, &QCheckBox::toggled, this, [this] { ask(true); });
    }
}

/// An empty field, like a flag that is left out, stands for the default.
void AdvicePage::add_question(QFormLayout* form, const Option& option) {
    QWidget* field = nullptr;
    if (option.choices.empty()) {
        auto* line = new QLineEdit;
        connect(line, &QLineEdit::editingFinished, this, [this, line] {
            if (line->isModified()) {
                line->setModified(false);
                ask(false);
            }
        });
        line->setPlaceholderText(option.preset.empty() ? "" : qt(option.preset.text()));
        field = line;
    } else {
        auto* choice = new QComboBox;
        choice->setPlaceholderText(qt(option.preset.text()));
        std::ranges::for_each(option.choices, [&](const std::string& word) { choice->addItem(qt(word)); });
        connect(choice, &QComboBox::currentIndexChanged, this, [this] { ask(false); });
        field = choice;
    }
    QString title = qt(option.key).replace("-mb", " MiB").replace('-', ' ');
    title[0] = title[0].toUpper();
    field->setToolTip(qt(option.help));
    form->addRow(title, fields_[option.key] = named(field, title));
}

std::map<std::string, std::string> AdvicePage::typed() const {
    std::map<std::string, std::string> texts;
    for (const auto& [key, field] : fields_) {
        const auto* choice = qobject_cast<const QComboBox*>(field);
        const QString text =
            choice == nullptr ? field->property("text").toString().trimmed() : choice->itemText(choice->currentIndex());
        if (!text.isEmpty()) {
            texts[key] = text.toStdString();
        }
    }
    return texts;
}

TextTable AdvicePage::table() const { return table_->content(); }

void AdvicePage::open(const Path& path) {
    source_ = {.files = {{path}}, .codecs = source_.codecs};
    ask(true);
}

std::shared_ptr<const Evidence> AdvicePage::gather(const Source& source, const Settings::Map& answers,
                                                   const Worker::Job& job) {
    const std::unique_ptr<Backend> backend = open_backend_().backend;
    const ReplayJob replay{*backend, nullptr, false, job.stop(),
                           [&, since = Stopwatch()](const std::string& text) mutable {
                               if (since.seconds() > 0.1) {
                                   since.lap();
                                   job.tell([this, text] { say("Please wait: " + qt(text)); });
                               }
                           }};
    std::optional<Evidence> evidence;
    if (source.files.paths.empty()) {
        evidence = gather_evidence(Store(source.runs.store), source.runs.runs, replay);
    } else {
        evidence = gather_evidence(source.files,
                                   source.codecs.empty() ? std::nullopt : std::optional(load_experiment(source.codecs)),
                                   Question(answers), store_, replay);
    }
    return evidence ? std::make_shared<const Evidence>(std::move(*evidence)) : nullptr;
}

void AdvicePage::ask(bool source_changed) {
    const std::map<std::string, std::string> texts = typed();
    const auto text_of = [&](const char* key) { return texts.contains(key) ? texts.at(key) : ""; };
    const std::string gathered_for = text_of("topology") + ' ' + text_of("dtype");
    if (std::exchange(source_.gathered_for, gathered_for) != gathered_for || source_changed) {
        evidence_.reset();
    }
    source_.files.stacked = stacked_->isChecked();
    source_.files.shapes_only = shapes_only_->isChecked();
    if (source_.files.paths.empty() && source_.runs.runs.empty()) {
        adviser_.replace([](const Worker::Job& /*job*/) {});
        return;
    }
    adviser_.replace([this, texts, source = source_, known = evidence_](const Worker::Job& job) {
        const Settings::Map answers = read_answers(texts);
        const std::shared_ptr<const Evidence> evidence = known ? known : gather(source, answers, job);
        if (evidence) {
            const Advice advice(*evidence, Question(answers, evidence->known));
            const TextTable table = advice.table();
            const std::string verdict =
                advice.subject() + '\n' + join(advice.verdicts(), " ") + '\n' + table.notes.front();
            job.tell([this, answer = Answer{evidence, verdict, table, advice.csv(), advice.code(), advice.figure()}] {
                show_answer(answer);
            });
        }
    });
}

void AdvicePage::show_answer(const Answer& answer) {
    evidence_ = answer.evidence;
    for (const Option& option : question_options()) {
        const Value& preset = evidence_->known.contains(option.key) ? evidence_->known.at(option.key) : option.preset;
        fields_.at(option.key)->setProperty("placeholderText", preset.empty() ? "" : qt(preset.text()));
    }
    verdict_->setText(qt(answer.verdict));
    table_->display(answer.table);
    table_->show();
    csv_ = answer.csv;
    code_->setPlainText(qt(answer.code));
    notes_->setPlainText(qt(join(answer.table.notes, "\n\n")));
    figure_->display(answer.figure);
    details_->show();
}

void AdvicePage::say(const QString& text) {
    verdict_->setText(text);
    table_->display({});
    figure_->display({});
    csv_.clear();
    table_->hide();
    details_->hide();
}

}  // namespace gradwire
