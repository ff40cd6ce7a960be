#pragma once

#include <QBoxLayout>
#include <QLabel>

#include "core/base/support/text.h"

/// Small parts that every page is made of.
namespace gradwire {

inline QString qt(std::string_view text) { return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size())); }

/// Users' names appear in labels, and must not be taken for markup.
inline QLabel* plain_label(const char* name, const QString& text = {}) {
    auto* label = new QLabel(text);
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    return label;
}

/// Gives a widget the name by which screen readers and tests know it.
template <class Widget>
Widget* named(Widget* widget, const QString& name) {
    widget->setObjectName(name);
    widget->setAccessibleName(name);
    return widget;
}

/// Adds a control after its title, in which & marks the key that reaches it.
inline QLabel* add_titled(QBoxLayout* row, const QString& title, QWidget* control, int stretch = 0) {
    auto* label = new QLabel(title);
    label->setBuddy(named(control, QString(title).remove('&')));
    row->addWidget(label);
    row->addWidget(control, stretch);
    return label;
}

}  // namespace gradwire
