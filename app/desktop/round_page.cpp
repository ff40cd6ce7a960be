#include "app/desktop/round_page.h"

#include <QProgressBar>
#include <QPushButton>
#include <QSlider>
#include <QSpinBox>

#include "app/desktop/run_picker.h"
#include "widgets/film_view.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {
namespace {

constexpr int moments = 1000;
constexpr double seconds_a_film = 10;

}  // namespace

RoundPage::RoundPage(std::size_t threads)
    : threads_(threads),
      run_(new RunPicker),
      first_(new QSpinBox),
      count_(new QSpinBox),
      progress_(named(new QProgressBar, "Rounds filmed")),
      view_(new FilmView),
      transport_(new QWidget),
      play_(named(new QPushButton("&Play"), "Play")),
      time_(named(new QSlider(Qt::Horizontal), "Moment")),
      speed_(new QComboBox),
      packet_box_(new QWidget),
      packet_(plain_label("packet")),
      contents_(new TextTableView("Packet contents", 4)),
      trainer_([this](const QString& text) { take(nullptr, text); }) {
    auto* row = new QHBoxLayout;
    add_titled(row, "R&un", run_, 1);
    add_titled(row, "From r&ound", first_);
    add_titled(row, "Rou&nds", count_);
    for (QSpinBox* box : {first_, count_}) {
        box->setRange(1, 1000);
        box->setKeyboardTracking(false);
        box->setMinimumWidth(5 * fontMetrics().height());
        connect(box, &QSpinBox::valueChanged, this, &RoundPage::record);
    }
    progress_->setFormat("Training again: round %v of %m");
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(row);
    layout->addWidget(progress_);
    layout->addWidget(view_, 1);
    transport_->setLayout(build_transport());
    layout->addWidget(transport_);
    layout->addWidget(build_packet_box());
    connect(run_, &QComboBox::activated, this, &RoundPage::begin_run);
    view_->on_scrubbed = [this](double time) {
        play(false);
        go_to(time);
    };
    view_->on_chosen = [this](const Film::Packet& packet) { open_packet(packet); };
    connect(&frames_, &QTimer::timeout, this, [this] {
        const Film& film = *view_->film();
        const double next = view_->moment() + ((film.end - film.start) * since_frame_.lap() *
                                               speed_->currentData().toDouble() / seconds_a_film);
        go_to(next >= film.end ? film.start : next);
    });
    begin_run();
}

QLayout* RoundPage::build_transport() {
    auto* row = new QHBoxLayout;
    row->setContentsMargins(0, 0, 0, 0);
    row->addWidget(play_);
    connect(play_, &QPushButton::clicked, this, [this] { play(!frames_.isActive()); });
    for (const bool forward : {false, true}) {
        auto* step = named(new QPushButton(forward ? "&Step" : "&Back"), forward ? "Step" : "Back");
        connect(step, &QPushButton::clicked, this,
                [this, forward] { view_->on_scrubbed(view_->film()->next_moment(view_->moment(), forward)); });
        row->addWidget(step);
    }
    time_->setRange(0, moments);
    time_->setSingleStep(5);
    time_->setPageStep(100);
    connect(time_, &QSlider::valueChanged, this, [this](int moment) {
        view_->on_scrubbed(std::lerp(view_->film()->start, view_->film()->end, static_cast<double>(moment) / moments));
    });
    row->addWidget(time_, 1);
    for (const auto& [title, factor] : {std::pair("slow", 0.2), std::pair("usual", 1.0), std::pair("fast", 4.0)}) {
        speed_->addItem(title, factor);
    }
    speed_->setCurrentIndex(1);
    add_titled(row, "Spee&d", speed_);
    auto* save = named(new QPushButton("E&xport picture…"), "Export picture");
    connect(save, &QPushButton::clicked, this, &RoundPage::export_wanted);
    row->addWidget(save);
    return row;
}

QWidget* RoundPage::build_packet_box() {
    auto* values = named(new QPushButton("&Inspect this round"), "Inspect this round");
    values->setToolTip("The values that the round's first sender wanted to send, and what its packets decode to.");
    connect(values, &QPushButton::clicked, this, [this] { emit inspection_wanted(filmed_, packet_round_); });
    auto* words = new QVBoxLayout;
    words->addWidget(packet_, 1, Qt::AlignTop);
    words->addWidget(values, 0, Qt::AlignLeft);
    auto* row = new QHBoxLayout(packet_box_);
    row->setContentsMargins(0, 0, 0, 0);
    row->addLayout(words, 1);
    row->addWidget(contents_, 1);
    return packet_box_;
}

void RoundPage::show_runs(const Shown& shown) {
    if (run_->offer(shown.runs) && !run_->has(filmed_)) {
        begin_run();
    }
}

void RoundPage::show_run(const RunRecord& run) {
    run_->choose(run);
    begin_run();
}

void RoundPage::hideEvent(QHideEvent* /*event*/) { play(false); }

void RoundPage::begin_run() {
    const RunRecord* run = run_->chosen();
    for (QSpinBox* box : {first_, count_}) {
        box->setEnabled(run != nullptr);
    }
    filmed_ = run == nullptr ? RunRecord{} : *run;
    if (run == nullptr) {
        trainer_.cancel();
        take(nullptr, "This page shows the rounds of the Compare page's runs. There are none yet.");
        return;
    }
    const QSignalBlocker quiet_first(first_);
    const QSignalBlocker quiet_count(count_);
    first_->setMaximum(static_cast<int>(run->rounds));
    count_->setValue(static_cast<int>(usual_film_rounds(run->settings)));
    record();
}

void RoundPage::record() {
    take(nullptr, "The run is being trained again on the CPU, up to these rounds.");
    progress_->setRange(0, std::min(first_->maximum(), first_->value() + count_->value() - 1));
    progress_->setValue(0);
    progress_->show();
    trainer_.replace([this, request = FilmRequest{
                                filmed_.settings, filmed_.seed, static_cast<std::size_t>(first_->value()),
                                static_cast<std::size_t>(count_->value()), filmed_.inputs}](const Worker::Job& job) {
        Stopwatch since_progress;
        std::optional<Film> film =
            film_rounds(request, inputs_, *make_cpu_backend(threads_), job.stop(), [&](std::size_t reached) {
                if (since_progress.seconds() > 0.1) {
                    since_progress.lap();
                    job.tell([this, reached] { progress_->setValue(static_cast<int>(reached)); });
                }
            });
        if (film) {
            job.tell([this, made = std::make_shared<const Film>(std::move(*film))] { take(made); });
        }
    });
}

void RoundPage::take(std::shared_ptr<const Film> film, const QString& text) {
    play(false);
    progress_->hide();
    packet_box_->hide();
    transport_->setEnabled(film != nullptr);
    view_->display(std::move(film), text);
    if (view_->film()) {
        go_to(view_->film()->first_sending());
    }
}

void RoundPage::play(bool plays) {
    since_frame_.lap();
    plays ? frames_.start(30) : frames_.stop();
    play_->setText(plays ? "&Pause" : "&Play");
}

void RoundPage::go_to(double time) {
    const Film& film = *view_->film();
    view_->show_moment(time);
    const QSignalBlocker quiet(time_);
    time_->setValue(qRound(moments * (time - film.start) / (film.end - film.start)));
}

void RoundPage::open_packet(const Film::Packet& packet) {
    play(false);
    const Film& film = *view_->film();
    packet_round_ = film.rounds.at(packet.round).number;
    contents_->display(film.contents(packet));
    contents_->setVisible(!contents_->content().rows.empty());
    packet_->setText(qt(film.describe(packet) + ". " + join(contents_->content().notes, " ")));
    packet_box_->show();
}

}  // namespace gradwire
