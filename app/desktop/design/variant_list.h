#pragma once

#include <QWidget>

#include "core/runs/experiment/draft.h"

class QListWidget;
class QPushButton;

namespace gradwire {

/// "All variants" and then each variant, so that its rows are the draft's layers.
class VariantList final : public QWidget {
    Q_OBJECT

public:
    explicit VariantList(QWidget* parent);

    void show_variants(const Draft& draft, std::size_t layer);

signals:
    void picked(std::size_t layer);
    void renamed(std::size_t layer, const std::string& name);
    void add_asked();
    void duplicate_asked();
    void remove_asked();

private:
    QListWidget* list_;
    QList<QPushButton*> variant_buttons_;
};

}  // namespace gradwire
