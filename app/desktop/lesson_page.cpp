#include "app/desktop/lesson_page.h"

#include <QApplication>
#include <QComboBox>
#include <QPushButton>
#include <QScreen>
#include <QSlider>
#include <QSplitter>
#include <QTextBrowser>

#include "core/analysis/lessons/lesson.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

LessonPage::LessonPage(std::size_t threads)
    : threads_(threads),
      lessons_(new QComboBox),
      text_(named(new QTextBrowser, "Lesson text")),
      controls_(new QGridLayout),
      state_(plain_label("lesson state")),
      quiz_(new QWidget),
      question_(plain_label("lesson question")),
      reveal_(named(new QPushButton("Show the &answer"), "Show the answer")),
      answer_(plain_label("lesson answer")),
      figure_(new Figure),
      table_(new TextTableView("Lesson results")),
      worker_([this](const QString& text) { fail(text); }) {
    auto* present = named(new QPushButton("&Present"), "Present");
    auto* save = named(new QPushButton("E&xport page…"), "Export page");
    present->setToolTip("Full screen in large type (F11)");
    lessons_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    text_->setOpenLinks(false);
    text_->document()->setDocumentMargin(10);
    auto* top = new QHBoxLayout;
    add_titled(top, "&Lesson", lessons_);
    top->addWidget(state_, 1);
    top->addWidget(present);
    top->addWidget(save);
    auto* live = new QWidget;
    auto* beside = new QVBoxLayout(live);
    beside->setContentsMargins(0, 0, 0, 0);
    beside->addLayout(controls_);
    beside->addWidget(figure_, 1);
    beside->addWidget(table_);
    auto* quiz = new QGridLayout(quiz_);
    quiz->setContentsMargins(0, 0, 0, 0);
    quiz->addWidget(question_, 0, 0);
    quiz->addWidget(reveal_, 0, 1);
    quiz->addWidget(answer_, 1, 0, 1, 2);
    quiz->setColumnStretch(0, 1);
    reveal_->setCheckable(true);
    connect(reveal_, &QPushButton::toggled, this, [this](bool shows) {
        answer_->setVisible(shows);
        table_->setVisible(shows || quiz_->isHidden());
    });
    beside->addWidget(quiz_);
    auto* halves = new QSplitter;
    halves->addWidget(text_);
    halves->addWidget(live);
    halves->setSizes({3200, 6800});
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addWidget(halves, 1);

    std::ranges::for_each(lesson_files(), [&](const Path& file) { offer(file); });
    connect(lessons_, &QComboBox::activated, this, &LessonPage::choose);
    connect(present, &QPushButton::clicked, this, &LessonPage::presentation_wanted);
    connect(save, &QPushButton::clicked, this, &LessonPage::export_wanted);
    fail(qt("There are no lessons. Put your own into " + own_lesson_folder().string() + '.'));
}

void LessonPage::offer(const Path& file) {
    std::string title;
    try {
        title = Lesson(file).title;
    } catch (const InputError&) {  // Choosing it shows why.
        title = file.filename().string();
    }
    lessons_->addItem(QString("%1. ").arg(lessons_->count() + 1) + qt(one_line(title)).left(80), qt(file.string()));
}

void LessonPage::open(const Path& file) {
    int index = 0;
    for (std::error_code ignored;
         index < lessons_->count() && !equivalent(file, lessons_->itemData(index).toString().toStdString(), ignored);) {
        ++index;
    }
    if (index == lessons_->count()) {
        offer(file);
    }
    lessons_->setCurrentIndex(index);
    choose();
}

void LessonPage::showEvent(QShowEvent* /*event*/) {
    if (!lesson_ && lessons_->count() != 0) {
        choose();
    }
}

void LessonPage::use_large_type(bool large) {
    QFont font = QApplication::font();
    font.setPointSizeF(font.pointSizeF() * (large ? std::clamp(screen()->size().height() / 500.0, 1.4, 2.2) : 1));
    setFont(font);
    table_->display(table_->content());
}

void LessonPage::fail(const QString& text) {
    is_computed_ = false;
    state_->clear();
    figure_->say(text.toStdString());
    table_->display({});
}

void LessonPage::choose() {
    lesson_.reset();
    sliders_.clear();
    while (const QLayoutItem* item = controls_->takeAt(0)) {
        delete item->widget();
        delete item;
    }
    text_->clear();
    quiz_->hide();
    try {
        const Lesson& lesson = lesson_.emplace(lessons_->currentData().toString().toStdString());
        text_->document()->setMarkdown(
            qt(lesson.text),
            QTextDocument::MarkdownFeatures(QTextDocument::MarkdownDialectGitHub) | QTextDocument::MarkdownNoHTML);
        build_controls(lesson);
        quiz_->setVisible(lesson.question.has_value());
        question_->setText(lesson.question ? qt(lesson.question->text) : "");
        reveal_->setChecked(false);
        answer_->hide();
        table_->setVisible(!lesson.question);
        figure_->say("Computing…");
        table_->display({});
        compute();
    } catch (const InputError& error) {
        worker_.cancel();
        fail(error.what());
    }
}

void LessonPage::build_controls(const Lesson& lesson) {
    for (int column = 0; const Lesson::Control& control : lesson.controls) {
        auto* slider = named(new QSlider(Qt::Horizontal), qt(control.label));
        slider->setRange(0, static_cast<int>(control.values.size()) - 1);
        slider->setValue(static_cast<int>(control.start));
        slider->setPageStep(1);
        slider->setTickPosition(QSlider::TicksBelow);
        QLabel* label = plain_label("control");
        label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        controls_->addWidget(label, 0, column);
        controls_->addWidget(slider, 1, column++);
        sliders_.emplace_back(slider, label);
        connect(slider, &QSlider::valueChanged, this, &LessonPage::compute);
    }
    controls_->setHorizontalSpacing(24);
}

void LessonPage::compute() {
    if (!lesson_) {
        return;
    }
    Lesson::Choices choices;
    for (const auto& [slider, label] : sliders_) {
        const Lesson::Control& control = lesson_->controls[choices.size()];
        choices.push_back(static_cast<std::size_t>(slider->value()));
        label->setText(qt(control.label + ": " + control.values[choices.back()].text()));
        slider->setAccessibleDescription(label->text());
    }
    is_computed_ = false;
    state_->setText("Computing…");
    answer_->setText("It is being measured…");
    worker_.replace([this, lesson = *lesson_, choices,
                     store = folder_.filePath("lessons.sqlite").toStdString()](const Worker::Job& job) {
        runner_ = runner_ ? std::move(runner_) : std::make_unique<LessonRunner>(store, threads_);
        const auto result = runner_->run(lesson, choices, job.stop(), [&](const FigureData& so_far) {
            job.tell([this, so_far] { figure_->display(so_far); });
        });
        if (result) {
            job.tell([this, result = *result] {
                figure_->display(result.figure);
                table_->display(result.table);
                answer_->setText(qt(result.answer));
                state_->clear();
                is_computed_ = true;
            });
        }
    });
}

TextTable LessonPage::table() const { return table_->content(); }

std::optional<Report> LessonPage::report() const {
    if (!is_computed_ || !lesson_) {
        return std::nullopt;
    }
    TextTable results = table();
    for (const auto& [slider, label] : sliders_) {
        results.notes.push_back(label->text().toStdString());
    }
    if (lesson_->question) {
        results.notes.push_back(lesson_->question->text + ' ' + answer_->text().toStdString());
    }
    // The last section, which has the questions, follows the results.
    const std::size_t last = std::min(lesson_->text.rfind("\n## "), lesson_->text.size());
    return Report{lesson_->title,
                  {Report::Markdown{lesson_->text.substr(0, last)}, figure_->content(), results,
                   Report::Markdown{lesson_->text.substr(last)}}};
}

}  // namespace gradwire
