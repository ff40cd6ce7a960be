#include "app/desktop/design/setting_row.h"

#include <QComboBox>
#include <QEvent>
#include <QFileDialog>
#include <QGridLayout>
#include <QLineEdit>
#include <QToolButton>

#include "app/desktop/design/tones.h"

namespace gradwire {
namespace {

QToolButton* row_button(const QString& text, const QString& tip, QWidget* parent) {
    auto* button = new QToolButton(parent);
    button->setText(text);
    button->setToolTip(tip);
    button->setAutoRaise(true);
    return button;
}

void keep_room(QWidget& widget) {
    QSizePolicy policy = widget.sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    widget.setSizePolicy(policy);
}

}  // namespace

SettingRow::SettingRow(QWidget* parent)
    : QWidget(parent),
      label_(form_label("", this)),
      line_(new QLineEdit(this)),
      choices_(new QComboBox(this)),
      browse_(row_button("Browse…", "Choose a file", this)),
      sweep_(row_button("Sweep", "Try several values, separated by commas", this)),
      reset_(row_button("Reset", "Go back to the inherited or default value", this)),
      remark_(form_label("", this)) {
    label_->setFixedWidth(fontMetrics().horizontalAdvance('n') * 23);
    line_->setMaxLength(1'000'000);
    choices_->setFocusPolicy(Qt::StrongFocus);
    choices_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    sweep_->setCheckable(true);
    keep_room(*sweep_);
    keep_room(*reset_);

    auto* editors = new QHBoxLayout;
    editors->addWidget(line_, 1);
    editors->addWidget(choices_, 1);
    editors->addWidget(browse_);
    auto* grid = new QGridLayout(this);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setSpacing(2);
    grid->addWidget(label_, 0, 0);
    grid->addLayout(editors, 0, 1);
    grid->addWidget(sweep_, 0, 2);
    grid->addWidget(reset_, 0, 3);
    grid->addWidget(remark_, 1, 1, 1, 3);
    grid->setColumnStretch(1, 1);

    for (QWidget* stop : tab_stops()) {
        stop->installEventFilter(this);
    }
    connect(line_, &QLineEdit::textEdited, this,
            [this](const QString& text) { emit typed(typed_value(field_, text.toStdString())); });
    connect(line_, &QLineEdit::editingFinished, this, [this] {
        line_->setModified(false);
        emit typing_ended();
    });
    connect(choices_, &QComboBox::activated, this,
            [this] { emit chosen(typed_value(field_, choices_->currentData().toString().toStdString())); });
    connect(browse_, &QToolButton::clicked, this, &SettingRow::browse);
    connect(sweep_, &QToolButton::clicked, this, [this] {
        line_->setModified(false);
        emit sweep_switched();
        editor()->setFocus();
    });
    connect(reset_, &QToolButton::clicked, this, [this] {
        editor()->setFocus();
        line_->setModified(false);
        emit chosen({});
    });
}

void SettingRow::show_field(const Field& field, const Path& folder) {
    const bool had_focus = line_->hasFocus() || choices_->hasFocus();
    field_ = field;
    folder_ = folder;
    const QString key = QString::fromStdString(field.option.key);
    label_->setText(field.group == "other" || field.group == tuning_table ? key : key.mid(key.indexOf('.') + 1));
    QFont weight;
    weight.setBold(field.is_set);
    label_->setFont(weight);
    setToolTip("<p>" + help().toHtmlEscaped() + "</p>");

    QWidget* unused = editor() == line_ ? static_cast<QWidget*>(choices_) : line_;
    editor()->setObjectName(key);
    editor()->setAccessibleName(key);
    editor()->show();
    if (had_focus) {
        editor()->setFocus();
    }
    unused->setObjectName("");
    unused->hide();
    if (editor() == choices_) {
        show_choices();
    } else if (const auto text = QString::fromStdString(input_text(field, field.own));
               text != line_->text() && !(line_->hasFocus() && line_->isModified())) {
        line_->setText(text);
        line_->setCursorPosition(line_->hasFocus() ? static_cast<int>(text.size()) : 0);
    }
    line_->setPlaceholderText(inherited_text());

    for (const auto& [button, verb] : {std::pair{browse_, "browse "}, {sweep_, "sweep "}, {reset_, "reset "}}) {
        button->setObjectName(verb + key);
        button->setAccessibleName(verb + key);
    }
    remark_->setObjectName("error " + key);
    browse_->setVisible(field.option.kind == Option::Kind::path);
    sweep_->setVisible(field.can_switch_sweep || field.is_sweep);
    sweep_->setEnabled(field.can_switch_sweep);
    sweep_->setChecked(field.is_sweep);
    reset_->setVisible(field.is_set);
}

void SettingRow::show_error(const std::string& error) {
    QString text = QString::fromStdString(field_.error.empty() ? error : field_.error);
    has_error_ = !text.isEmpty();
    if (!has_error_ && !field_.applies) {
        text = "Does not apply with the other settings.";
    }
    remark_->setText(text);
    remark_->setVisible(!text.isEmpty());
    editor()->setAccessibleDescription(text + ' ' + help());
    recolor();
}

QString SettingRow::help() const {
    const Option& option = field_.option;
    if (option.key == "name" || option.help.empty()) {
        return QString::fromStdString(option.key + ": " + (option.help.empty() ? "A value in TOML." : option.help));
    }
    QString accepted = QString::fromStdString(option.accepted());
    accepted.remove(" in quotes").replace("a list in [ ]", "a list with commas");  // The form needs neither.
    const bool sweeps_lists = field_.is_sweep && (option.is_list || option.holds_tables());
    return QString::fromStdString(option.key + ": " + option.help) + " Takes " + accepted + '.' +
           (sweeps_lists ? " In a sweep, each list stands in [ ]." : "");
}

QWidget* SettingRow::editor() const {
    const Option& option = field_.option;
    const bool is_closed = option.kind == Option::Kind::choice || option.kind == Option::Kind::flag;
    return is_closed && !option.is_list && !field_.is_sweep ? static_cast<QWidget*>(choices_) : line_;
}

QList<QWidget*> SettingRow::tab_stops() const { return {line_, choices_, browse_, sweep_, reset_}; }

bool SettingRow::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::FocusIn) {
        emit focused();
    }
    if (event->type() == QEvent::Wheel && watched == choices_) {
        event->ignore();  // It then goes on to scroll the form.
        return true;
    }
    return false;
}

void SettingRow::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) {
        recolor();
    }
}

void SettingRow::show_choices() {
    QStringList words{""};  // Stands for the inherited value.
    const bool is_flag = field_.option.kind == Option::Kind::flag;
    for (const std::string& word : is_flag ? std::vector<std::string>{"true", "false"} : field_.option.choices) {
        words << QString::fromStdString(word);
    }
    const QString own = QString::fromStdString(input_text(field_, field_.own));
    if (!words.contains(own)) {
        words << own;
    }
    // In place, because the list may be open.
    for (int index = 0; index < words.size(); ++index) {
        if (index == choices_->count()) {
            choices_->addItem("");
        }
        choices_->setItemText(index, index == 0 ? inherited_text() : words[index]);
        choices_->setItemData(index, words[index]);
    }
    while (choices_->count() > words.size()) {
        choices_->removeItem(choices_->count() - 1);
    }
    choices_->setCurrentIndex(static_cast<int>(words.indexOf(own)));
}

void SettingRow::browse() {
    const Path folder = std::filesystem::absolute(folder_ / ".").lexically_normal();
    const Path file = QFileDialog::getOpenFileName(this, line_->objectName(), folder.c_str()).toStdString();
    if (file.empty()) {
        return;
    }
    const Path relative = file.lexically_proximate(folder);
    const Value path{(*relative.begin() == ".." ? file : relative).string()};
    Value::List list = field_.own.as<Value::List>() != nullptr ? *field_.own.as<Value::List>() : Value::List{};
    list.push_back(path);
    line_->setModified(false);
    emit chosen(field_.is_sweep ? Value{list} : path);
}

void SettingRow::recolor() {
    const QColor muted = muted_color(palette());
    tint(*line_, {QPalette::PlaceholderText}, muted);
    tint(*choices_, {QPalette::ButtonText}, field_.own.empty() ? muted : QColor());
    tint(*sweep_, {QPalette::ButtonText}, field_.is_sweep ? QColor() : muted);
    tint(*remark_, {QPalette::WindowText}, has_error_ ? error_color(palette()) : muted);
}

QString SettingRow::inherited_text() const {
    if (field_.inherited.empty()) {
        return field_.option.is_required ? "required" : "not set";
    }
    Field single = field_;
    single.is_sweep = field_.is_sweep && !field_.can_switch_sweep;
    return QString::fromStdString(input_text(single, field_.inherited)) +
           (field_.inherits_base ? "  (all variants)" : "  (default)");
}

}  // namespace gradwire
