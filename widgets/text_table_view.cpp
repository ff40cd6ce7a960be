#include "widgets/text_table_view.h"

#include <QHeaderView>
#include <QScrollBar>
#include <QStyledItemDelegate>

#include "widgets/plain.h"
#include "widgets/table_model.h"

namespace gradwire {

namespace {

/// Without a grid, a number and the text to its right would read as one.
class SpacedCells final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    [[nodiscard]] QString displayText(const QVariant& value, const QLocale& /*locale*/) const override {
        return spaced(value.toString());
    }
};

}  // namespace

void style_table(QTableView& table) {
    table.setItemDelegate(new SpacedCells(&table));
    table.setSelectionBehavior(QAbstractItemView::SelectRows);
    table.setShowGrid(false);
    table.setWordWrap(false);
    table.setAlternatingRowColors(true);
    table.setTabKeyNavigation(false);
    table.setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    table.horizontalHeader()->setHighlightSections(false);
    table.horizontalHeader()->setResizeContentsPrecision(60);
    table.horizontalHeader()->setMaximumSectionSize(36 * table.fontMetrics().height());
    table.horizontalHeader()->setMinimumSectionSize(1);
    table.verticalHeader()->hide();
    table.verticalHeader()->setMinimumSectionSize(1);
    table.verticalHeader()->setDefaultSectionSize(table.fontMetrics().height() + 6);
}

TextTableView::TextTableView(const QString& name, std::size_t rows_in_view)
    : model_(new TableModel(this)), rows_in_view_(rows_in_view) {
    named(this, name)->setModel(model_);
    style_table(*this);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
}

void TextTableView::display(TextTable table) {
    table_ = std::move(table);
    verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);  // The font may have changed.
    model_->display(table_);
    resizeColumnsToContents();
    updateGeometry();
}

QSize TextTableView::sizeHint() const {
    const auto rows = static_cast<int>(std::min(table_.rows.size(), rows_in_view_));
    return {400,
            horizontalHeader()->sizeHint().height() + (rows * verticalHeader()->defaultSectionSize()) +
                (2 * frameWidth()) + 2 +
                (horizontalHeader()->length() > viewport()->width() ? horizontalScrollBar()->sizeHint().height() : 0)};
}

}  // namespace gradwire
