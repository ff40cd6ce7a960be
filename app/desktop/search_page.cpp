#include "app/desktop/search_page.h"

#include <fmt/core.h>

#include <QComboBox>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

#include "app/desktop/design/design_page.h"
#include "core/analysis/results/figure_request.h"
#include "core/base/support/stopwatch.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

class SearchPage::Listener final : public RunListener {
public:
    Listener(SearchPage& page, const Worker::Job& job) : page_(page), job_(job) {}

    void on_event(const std::string& text) override {
        job_.tell([&page = page_, text] { page.verdict_->setText(qt(text)); });
    }
    void on_warning(const std::string& text) override {
        job_.tell([&page = page_, text] { page.complain_(qt(text)); });
    }
    void on_progress(const Progress& progress) override {
        if (since_progress_.seconds() > 0.1) {
            since_progress_.lap();
            job_.tell([&bar = *page_.progress_, fraction = progress.fraction] {
                bar.setRange(0, 100);
                bar.setValue(static_cast<int>(100 * fraction));
            });
        }
    }

private:
    SearchPage& page_;
    const Worker::Job& job_;
    Stopwatch since_progress_;
};

SearchPage::SearchPage(Path store, const DesignPage& design, std::function<BackendChoice()> open_backend,
                       Complaint complain)
    : store_(std::move(store)),
      design_(design),
      open_backend_(std::move(open_backend)),
      complain_(std::move(complain)),
      subject_(plain_label("search subject")),
      target_(new QLineEdit),
      budget_(new QLineEdit),
      search_(named(new QPushButton, "Search")),
      view_(new QComboBox),
      winner_(named(new QPushButton("&Open the winner"), "Open the winner")),
      progress_(named(new QProgressBar, "Search progress")),
      verdict_(plain_label("search verdict")),
      figure_(new Figure),
      table_(new TextTableView("Finalists", 5)),
      searcher_([this](const QString& text) { end(text); }) {
    target_->setPlaceholderText("none: the best at the end");
    target_->setToolTip("An accuracy such as 85%, or a loss, on validation data. The winner is then the first there.");
    budget_->setPlaceholderText("none, or such as 5 min");
    view_->addItems({"frontiers", "winner by network"});
    winner_->setToolTip("On the Design page, from where Ctrl+S saves it.");
    auto* row = new QHBoxLayout;
    add_titled(row, "Tar&get", target_, 1)->buddy()->setObjectName("Search target");
    add_titled(row, "Time &budget", budget_, 1);
    row->addWidget(search_);
    add_titled(row, "Sho&w", view_)->buddy()->setObjectName("Search view");
    row->addWidget(winner_);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(subject_);
    layout->addLayout(row);
    layout->addWidget(progress_);
    layout->addWidget(verdict_);
    layout->addWidget(figure_, 1);
    layout->addWidget(table_);
    connect(search_, &QPushButton::clicked, this, [this] {
        if (is_searching_) {
            searcher_.cancel();
            end("Stopped. Search goes on from here.");
        } else {
            start();
        }
    });
    connect(view_, &QComboBox::activated, this, &SearchPage::draw);
    connect(winner_, &QPushButton::clicked, this, [this] { emit winner_wanted(qt(answer_->result.winner)); });
    end("");
}

TextTable SearchPage::table() const { return table_->content(); }

void SearchPage::showEvent(QShowEvent* /*event*/) {
    if (!answer_ && !is_searching_) {
        name_subject();
    }
}

void SearchPage::name_subject() {
    try {
        const Experiment experiment = design_.experiment();
        const Settings& settings = experiment.setups.front().settings;
        subject_->setText(qt(one_line(fmt::format("The design {}, with the model {} on {}.", experiment.name,
                                                  settings.text("model.name"), NetworkModel::describe(settings)))));
    } catch (const InputError& error) {
        subject_->setText(error.what());
    }
}

void SearchPage::start() {
    answer_.reset();
    name_subject();
    end("Reading the data…");
    is_searching_ = true;
    search_->setText("&Stop");
    progress_->setRange(0, 0);
    progress_->show();
    searcher_.replace([this, document = design_.document(), file = design_.file(),
                       target = target_->text().trimmed().toStdString(),
                       budget = budget_->text().trimmed().toStdString()](const Worker::Job& job) {
        const SearchRequest request{parse_toml(document, file.string()), file, {}, target, budget};
        Store store(store_, Store::Open::or_create);
        Listener listener(*this, job);
        std::optional<SearchResult> result = search(request, store, *open_backend_().backend, listener, job.stop());
        if (!result) {
            return;
        }
        const auto answer = std::make_shared<Answer>(std::move(*result));
        if (!answer->result.winner.empty()) {
            answer->frontier = search_figure(store, answer->result);
            answer->map = make_figure(store, group_runs(answer->result.runs),
                                      {.kind = "winners", .target = answer->result.target});
        }
        job.tell([this, answer] {
            answer_ = answer;
            end(qt(one_line(join(answer->result.verdict, " "))));
        });
    });
}

void SearchPage::end(const QString& text) {
    is_searching_ = false;
    search_->setText("&Search");
    progress_->hide();
    verdict_->setText(text);
    draw();
}

void SearchPage::draw() {
    const bool has_winner = answer_ && !answer_->result.winner.empty();
    winner_->setEnabled(has_winner);
    view_->setEnabled(has_winner);
    table_->setVisible(has_winner);
    table_->display(has_winner ? answer_->result.table : TextTable{});
    if (has_winner) {
        figure_->display(view_->currentIndex() == 0 ? answer_->frontier : answer_->map);
    } else {
        figure_->say(
            "Search tries each variant of the design at seven rates, in short runs first. A design without variants "
            "gets the usual methods.");
    }
}

}  // namespace gradwire
