#include "app/desktop/data_page.h"

#include <QComboBox>
#include <QFileDialog>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

#include "widgets/plain.h"
#include "widgets/text_table_view.h"

namespace gradwire {

DataPage::DataPage()
    : source_(plain_label("data source", "Drop a table, a text or a folder on the window.")),
      kind_(new QComboBox),
      label_(new QComboBox),
      client_(new QComboBox),
      progress_(named(new QProgressBar, "Reading")),
      summary_(plain_label("data summary")),
      table_(new TextTableView("What was read")),
      reader_([this](const QString& text) { take({}, text); }) {
    auto* top = new QHBoxLayout;
    for (const bool is_folder : {false, true}) {
        auto* button = named(new QPushButton(is_folder ? "Data f&older…" : "Data f&ile…"),
                             is_folder ? "Data folder" : "Data file");
        connect(button, &QPushButton::clicked, this, [this, is_folder] {
            const QString path = is_folder ? QFileDialog::getExistingDirectory(this, "Open a folder of data")
                                           : QFileDialog::getOpenFileName(this, "Open data");
            if (!path.isEmpty()) {
                open(path.toStdString());
            }
        });
        top->addWidget(button);
    }
    top->addWidget(source_, 1);
    kind_->addItems({"a class", "a number", "the next character"});
    auto* choices = new QHBoxLayout;
    add_titled(choices, "&Predict", kind_);
    connect(kind_, &QComboBox::activated, this, [this] { read(false); });
    for (const auto& [title, box, hint] : {std::tuple("&Label column", label_, "the last"),
                                           std::tuple("&Client column", client_, "none: even shares")}) {
        box->setEditable(true);  // A file that is refused has no columns to offer.
        box->lineEdit()->setPlaceholderText(hint);
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        add_titled(choices, title, box, 1);
        connect(box, &QComboBox::activated, this, [this] { read(false); });
    }
    for (const auto& [title, use] : {std::pair("&Train", Use::train), std::pair("Find the &best", Use::search),
                                     std::pair("E&dit first", Use::edit)}) {
        choices->addWidget(uses_.emplace_back(named(new QPushButton(title), QString(title).remove('&'))));
        uses_.back()->setAutoDefault(true);
        connect(uses_.back(), &QPushButton::clicked, this,
                [this, use = use] { emit experiment_wanted(qt(document_), use); });
    }
    progress_->setRange(0, 0);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addLayout(choices);
    layout->addWidget(progress_);
    layout->addWidget(summary_);
    layout->addWidget(table_, 1);
    take({}, "");
}

void DataPage::open(const Path& path) {
    path_ = path;
    source_->setText(qt(one_line(path.string())));
    label_->clear();
    client_->clear();
    read(true);
}

void DataPage::read(bool guesses_kind) {
    take({}, "Reading…");
    progress_->show();
    reader_.replace([this, guesses_kind,
                     given = DataChoice{path_, static_cast<DataChoice::Kind>(kind_->currentIndex()),
                                        label_->currentText().toStdString(),
                                        client_->currentText().toStdString()}](const Worker::Job& job) {
        job.tell([this, preview = guesses_kind ? preview_data(given.path) : preview_data(given)] {
            kind_->setCurrentIndex(static_cast<int>(preview.kind));
            take(preview, qt(one_line(preview.summary) + '\n' + join(preview.table.notes, "\n")).trimmed());
            uses_.front()->setFocus();
        });
    });
}

void DataPage::take(DataPreview preview, const QString& text) {
    document_ = std::move(preview.document);
    progress_->hide();
    summary_->setText(text);
    table_->display(std::move(preview.table));
    kind_->setEnabled(!path_.empty());
    for (QComboBox* box : {label_, client_}) {
        const QString typed = box->currentText();
        for (const std::string& column : box->findText("") < 0 ? preview.columns : std::vector<std::string>{}) {
            box->addItem(qt(column));
        }
        if (!preview.columns.empty() && box->findText("") < 0) {
            box->insertItem(0, "");
        }
        box->setCurrentIndex(box->findText(typed));
        box->setEditText(typed);
        box->setEnabled(!path_.empty() && kind_->currentIndex() != static_cast<int>(DataChoice::Kind::text));
    }
    std::ranges::for_each(uses_, [&](QPushButton* use) { use->setEnabled(!document_.empty()); });
}

}  // namespace gradwire
