#include "app/desktop/start_page.h"

#include <QFileInfo>
#include <QListWidget>
#include <QPushButton>
#include <QScrollArea>

#include "core/analysis/lessons/lesson.h"
#include "widgets/plain.h"

namespace gradwire {
namespace {

constexpr int gallery_columns = 3;

QLabel* bold_label(const QString& text) {
    QLabel* label = plain_label("heading", text);
    QFont font;
    font.setBold(true);
    label->setFont(font);
    return label;
}

QWidget* gallery_card(const GalleryEntry& entry, StartPage& page) {
    const QString name = qt(entry.file.stem().string());
    auto* card = new QFrame;
    card->setFrameShape(QFrame::StyledPanel);
    card->setAutoFillBackground(true);
    card->setBackgroundRole(QPalette::Base);
    auto* bottom = new QHBoxLayout;
    QLabel* duration = plain_label("duration", qt(entry.duration));
    duration->setForegroundRole(QPalette::PlaceholderText);
    bottom->addStretch();
    for (const bool runs : {false, true}) {
        const QString verb = runs ? "Run" : "Edit";
        auto* button = named(new QPushButton(verb), verb + ' ' + name);
        button->setAutoDefault(true);
        button->setAccessibleDescription(qt(entry.question));
        QObject::connect(button, &QPushButton::clicked, &page,
                         [&page, runs, file = qt(entry.file.string())] { emit page.chosen(file, runs); });
        bottom->addWidget(button);
    }
    auto* layout = new QVBoxLayout(card);
    layout->addWidget(bold_label(name));
    layout->addWidget(plain_label("question", qt(entry.question)), 1, Qt::AlignTop);
    layout->addWidget(duration);
    layout->addLayout(bottom);
    return card;
}

}  // namespace

StartPage::StartPage() : recent_(named(new QListWidget, "Recent files")) {
    auto* cards = new QWidget;
    auto* grid = new QGridLayout(cards);
    grid->setContentsMargins(0, 0, 6, 0);
    int count = 0;
    for (const GalleryEntry& entry : bundled_experiments()) {
        grid->addWidget(gallery_card(entry, *this), count / gallery_columns, count % gallery_columns);
        grid->setColumnStretch(count++ % gallery_columns, 1);
    }
    if (count == 0) {
        grid->addWidget(
            plain_label("hint", "No experiments were found in share/gradwire beside the program's folder."));
    }
    grid->setRowStretch(grid->rowCount(), 1);
    auto* gallery = named(new QScrollArea, "Gallery");
    gallery->setWidget(cards);
    gallery->setWidgetResizable(true);
    gallery->setFrameShape(QFrame::NoFrame);
    recent_->setFixedWidth(16 * fontMetrics().height());
    recent_->setTextElideMode(Qt::ElideMiddle);
    recent_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    for (const auto signal : {&QListWidget::itemActivated, &QListWidget::itemClicked}) {
        connect(recent_, signal, this, [this](const QListWidgetItem* item) {
            emit recent_chosen(item->data(Qt::UserRole).toString(), false, QPrivateSignal());
        });
    }
    connect(this, &StartPage::recent_chosen, this, &StartPage::chosen, Qt::QueuedConnection);

    auto* layout = new QGridLayout(this);
    layout->addWidget(bold_label("What does training gain and lose when workers send less?"), 0, 0);
    layout->addWidget(gallery, 1, 0, 2, 1);
    layout->addWidget(bold_label("Recent files"), 0, 1);
    layout->addWidget(recent_, 1, 1);
    layout->addWidget(plain_label("drop hint",
                                  "Drop your own table, text or folder on the window to train on it. An experiment, a "
                                  "store or a lesson opens too."),
                      2, 1);
    layout->setColumnStretch(0, 1);
    layout->setRowStretch(1, 1);
}

void StartPage::show_recent(const QStringList& files) {
    recent_->clear();
    for (const QString& file : files) {
        auto* item = new QListWidgetItem(QFileInfo(file).fileName(), recent_);
        item->setData(Qt::UserRole, file);
        item->setToolTip("<p>" + file.toHtmlEscaped());
    }
    if (files.isEmpty()) {
        (new QListWidgetItem("None yet", recent_))->setFlags(Qt::NoItemFlags);
    }
}

}  // namespace gradwire
