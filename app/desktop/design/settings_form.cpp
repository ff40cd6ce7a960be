#include "app/desktop/design/settings_form.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QScrollArea>
#include <QVBoxLayout>
#include <utility>

#include "app/desktop/design/setting_row.h"
#include "app/desktop/design/tones.h"

namespace gradwire {

SettingsForm::SettingsForm(QWidget* parent)
    : QWidget(parent),
      filter_(new QLineEdit(this)),
      scroller_(new QScrollArea(this)),
      sheet_(new QWidget),
      column_(new QVBoxLayout(sheet_)),
      tuned_(new QCheckBox("Tune fairly", sheet_)),
      no_match_(form_label("no match", sheet_)),
      help_(form_label("help", this)) {
    setObjectName("form");
    filter_->setObjectName("filter");
    filter_->setAccessibleName("Find a setting");
    filter_->setPlaceholderText("Find a setting");
    filter_->setClearButtonEnabled(true);
    scroller_->setWidget(sheet_);
    scroller_->setWidgetResizable(true);
    scroller_->setFocusPolicy(Qt::NoFocus);
    column_->setSpacing(3);
    tuned_->setObjectName(tuning_table);
    tuned_->setToolTip("Try the swept rates and momenta on the first seeds, and run only the best on the others.");
    tuned_->hide();
    no_match_->setText("No setting of that name applies here.");
    no_match_->hide();
    help_->setAlignment(Qt::AlignTop);
    help_->setFixedHeight(3 * fontMetrics().lineSpacing() + 2);  // A changing height would move the rows.
    help_->setText("Settings in bold are set here. The others show their default, or what all variants share.");

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(filter_);
    layout->addWidget(scroller_, 1);
    layout->addWidget(help_);

    connect(filter_, &QLineEdit::textChanged, this, &SettingsForm::arrange);
    connect(tuned_, &QCheckBox::clicked, this,
            [this](bool tuned) { emit edited("Tune fairly", [tuned](Draft& draft) { draft.set_tuned(tuned); }); });
}

void SettingsForm::show_layer(const Draft& draft, std::size_t layer) {
    layer_ = layer;
    current_.clear();
    for (const Field& field : fields_of(draft, layer)) {
        SettingRow* row = current_.emplace_back(&row_for(field.option.key));
        row->show_field(field, draft.file().parent_path());
        if (row->isAncestorOf(window()->focusWidget())) {
            help_->setText(row->help());
        }
    }
    tuned_->setChecked(draft.is_tuned());
    arrange();
}

bool SettingsForm::show_error(const Remark& error) {
    const bool concerns_layer = !error.layer || error.layer == layer_ || (error.stands_in_base && layer_ == base_layer);
    bool is_shown = false;
    for (SettingRow* row : current_) {
        const bool takes_it = concerns_layer && row->field().option.key == error.key;
        row->show_error(takes_it ? error.text : "");
        is_shown = is_shown || takes_it;
    }
    return is_shown;
}

SettingRow& SettingsForm::row_for(const std::string& key) {
    SettingRow*& row = rows_[key];
    if (row != nullptr) {
        return *row;
    }
    row = new SettingRow(sheet_);
    row->hide();
    const QString name = QString::fromStdString(key);
    const auto setting = [this, row](const Value& value) -> Edit {
        return [layer = layer_, field = row->field(), value](Draft& draft) { set_field(draft, layer, field, value); };
    };
    connect(row, &SettingRow::typed, this,
            [this, name, setting](const Value& value) { emit typed(name, setting(value), value.empty()); });
    connect(row, &SettingRow::typing_ended, this, &SettingsForm::typing_ended);
    connect(row, &SettingRow::chosen, this, [this, name, setting](const Value& value) {
        emit edited((value.empty() ? "Reset " : "Set ") + name, setting(value));
    });
    connect(row, &SettingRow::sweep_switched, this, [this, name, row] {
        emit edited("Sweep " + name, [this, row](Draft& draft) { switch_sweep(draft, layer_, row->field()); });
    });
    connect(row, &SettingRow::focused, this, [this, row] { help_->setText(row->help()); });
    emit editor_added(row->tab_stops().front());
    return *row;
}

QLabel& SettingsForm::heading_for(const std::string& group) {
    QLabel*& heading = headings_[group];
    if (heading == nullptr) {
        heading = form_label("", sheet_);
        const QString name = QString::fromStdString(group);
        heading->setText(name.left(1).toUpper() + name.mid(1));
        QFont large = font();
        large.setBold(true);
        large.setPointSizeF(large.pointSizeF() * 1.2);
        heading->setFont(large);
        heading->setContentsMargins(0, group == "experiment" ? 0 : 10, 0, 2);
    }
    return *heading;
}

void SettingsForm::arrange() {
    const QString sought = filter_->text().trimmed().replace(' ', '_');
    QList<QWidget*> wanted;
    QList<QWidget*> stops{filter_};
    std::string group;
    for (SettingRow* row : current_) {
        const Field& field = row->field();
        if (QString::fromStdString(field.option.key).contains(sought, Qt::CaseInsensitive)) {
            if (std::exchange(group, field.group) != field.group && group != tuning_table) {
                wanted << &heading_for(group);
            }
            wanted << row;
            stops << row->tab_stops();
        }
        if (layer_ == base_layer && field.option.key == "seeds" &&
            QString("select tune_fairly").contains(sought, Qt::CaseInsensitive)) {
            wanted << tuned_;
            stops << tuned_;
        }
    }
    if (wanted.empty()) {
        wanted << no_match_;
    }
    if (wanted == shown_) {
        return;
    }
    while (const QLayoutItem* item = column_->takeAt(0)) {
        delete item;
    }
    for (QWidget* widget : wanted) {
        column_->addWidget(widget);
        widget->show();
    }
    column_->addStretch();
    // Hiding a focused row passes the focus on along the old order, to its neighbour.
    for (QWidget* widget : std::exchange(shown_, wanted)) {
        widget->setVisible(wanted.contains(widget));
    }
    for (qsizetype index = 1; index < stops.size(); ++index) {
        setTabOrder(stops[index - 1], stops[index]);
    }
}

}  // namespace gradwire
