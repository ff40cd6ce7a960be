#include "widgets/figure.h"

#include <qcustomplot.h>

#include <QBuffer>
#include <QFontDatabase>
#include <QPdfWriter>
#include <QSvgGenerator>
#include <algorithm>

#include "widgets/panel.h"
#include "widgets/plain.h"
#include "widgets/plot_cursor.h"

namespace gradwire {
namespace {

constexpr int most_caption_lines = 6;

int panel_columns(std::size_t panels) { return panels == 4 ? 2 : std::clamp(static_cast<int>(panels), 1, 3); }
int panel_rows(std::size_t panels) {
    return std::max(1, (static_cast<int>(panels) + panel_columns(panels) - 1) / panel_columns(panels));
}

QString label_text(const std::string& label) { return qt(one_line(label)); }

}  // namespace

Figure::Figure(QWidget* parent)
    : QWidget(parent), plot_(named(new QCustomPlot(this), "Plots")), cursor_(new PlotCursor(*plot_, figure_)) {
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(plot_);
    setMinimumSize(200, 140);  // Else the plot's content would set it, and the window could not shrink.
    layout->setSizeConstraint(QLayout::SetNoConstraint);
    plot_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    plot_->setAutoAddPlottableToLegend(false);
    plot_->setPlottingHint(QCP::phCacheLabels, false);  // Cached labels are bitmaps, also in SVG and PDF.
    connect(plot_, &QCustomPlot::afterLayout, this, &Figure::square_pictures);
    arrange_for_screen();
}

void Figure::display(FigureData figure) {
    figure_ = std::move(figure);
    arrange_for_screen();
}

void Figure::redraw() { plot_->replot(QCustomPlot::rpImmediateRefresh); }

void Figure::resizeEvent(QResizeEvent* event) {
    QWidget::resizeEvent(event);
    arrange_for_screen();
}

void Figure::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) {
        plot_->setFont(font());
        arrange_for_screen();
    }
}

std::vector<std::string> Figure::legend_texts() const {
    std::vector<std::string> texts = figure_.labels;
    std::ranges::transform(legend_marks(figure_), std::back_inserter(texts), &LegendMark::label);
    return texts;
}

int Figure::legend_columns(int width) const {
    int widest = 0;
    for (const std::string& label : legend_texts()) {
        widest = std::max(widest, plot_->fontMetrics().horizontalAdvance(label_text(label)));
    }
    return std::clamp((width - 40) / (widest + 70), 1, std::max(1, static_cast<int>(legend_texts().size())));
}

int Figure::legend_rows(int width) const {
    return (static_cast<int>(legend_texts().size()) + legend_columns(width) - 1) / legend_columns(width);
}

QString Figure::caption(int width) const {
    QStringList lines;
    for (const std::string& sentence : figure_.caption) {
        lines.append("");
        for (const QString& word : label_text(sentence).split(' ', Qt::SkipEmptyParts)) {
            if (plot_->fontMetrics().horizontalAdvance(lines.back() + word) > width - 40) {
                lines.append("");
            }
            lines.back() += word + ' ';
        }
    }
    return lines.mid(0, most_caption_lines).join('\n') + (lines.size() > most_caption_lines ? "…" : "");
}

void Figure::arrange_for_screen() {
    // A legend that would take over a quarter of the room is left to the crosshair and the table.
    arrange(size(), Ink(palette()), std::max(2, height() / 4 / (plot_->fontMetrics().height() + 8)));
    plot_->replot(QCustomPlot::rpQueuedReplot);
}

void Figure::arrange(QSize size, Ink ink, int most_legend_rows) {
    for (std::size_t label = 0; label < std::min(figure_.colours.size(), figure_.labels.size()); ++label) {
        ink.chosen[figure_.pen_of(label)] = QColor(qt(figure_.colours[label]));
    }
    cursor_->follow({});
    plot_->clearPlottables();
    plot_->clearItems();
    plot_->setBackground(ink.paper);
    QCPLayoutGrid* page = plot_->plotLayout();
    page->clear();
    const bool has_legend =
        !figure_.panels.empty() && !legend_texts().empty() && legend_rows(size.width()) <= most_legend_rows;
    if (!figure_.panels.empty()) {
        auto* grid = new QCPLayoutGrid;
        page->addElement(0, 0, grid);
        const int columns = panel_columns(figure_.panels.size());
        const auto text_rows =
            static_cast<int>((has_legend ? legend_rows(size.width()) : 0) + caption(size.width()).count('\n') + 1);
        const QSize each(size.width() / columns, (size.height() - (text_rows * plot_->fontMetrics().height())) /
                                                     panel_rows(figure_.panels.size()));
        std::vector<QCPAxisRect*> rects;
        for (int index = 0; const FigureData::Panel& panel : figure_.panels) {
            auto* cell = new QCPLayoutGrid;
            grid->addElement(index / columns, index % columns, cell);
            rects.push_back(&draw_panel(*cell, figure_, panel, ink, each));
            ++index;
        }
        cursor_->follow(rects);
    }
    if (has_legend) {
        add_legend(size.width(), ink);
    }
    if (!figure_.caption.empty()) {
        auto* text = new QCPTextElement(plot_, caption(size.width()), plot_->font());
        page->addElement(page->rowCount(), 0, text);
        text->setTextColor(figure_.panels.empty() ? ink.text : ink.muted);
        text->setTextFlags(figure_.panels.empty() ? int{Qt::AlignCenter} : int{Qt::AlignLeft} + int{Qt::AlignVCenter});
        text->setMargins({30, figure_.panels.empty() ? size.height() / 3 : 0, 10, 6});
    }
    for (int row = 1; row < page->rowCount(); ++row) {
        page->setRowStretchFactor(row, 0.001);
    }
}

void Figure::add_legend(int width, const Ink& ink) {
    auto* legend = new QCPLegend;
    plot_->plotLayout()->addElement(1, 0, legend);
    legend->setLayer("legend");
    legend->setBorderPen(Qt::NoPen);
    legend->setBrush(Qt::NoBrush);
    legend->setFont(plot_->font());
    legend->setTextColor(ink.text);
    legend->setIconSize(36, plot_->fontMetrics().height() + 4);  // Its height also clips the text.
    legend->setMargins({30, 0, 10, 0});
    legend->setRowSpacing(0);
    legend->setWrap(legend_columns(width));
    legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
    const QCPAxisRect* any = plot_->axisRect();
    const auto add_sample = [&](const std::string& label, const QPen& pen) {
        auto* sample = new QCPCurve(any->axis(QCPAxis::atBottom), any->axis(QCPAxis::atLeft));
        sample->setPen(pen);
        sample->setName(plot_->fontMetrics().elidedText(label_text(label), Qt::ElideMiddle, width - 110));
        sample->addToLegend(legend);
        return sample;
    };
    const FigureData::Panel& first = figure_.panels.front();
    const bool are_cells = first.field && first.field->shades == FigureData::Field::Shades::labels;
    for (std::size_t index = 0; index < figure_.labels.size(); ++index) {
        const std::size_t pen = figure_.pen_of(index);
        QCPCurve* sample = add_sample(figure_.labels[index], are_cells ? QPen(ink.tint(pen), 12) : ink.pen(pen));
        if (first.style == FigureData::Panel::Style::points) {
            sample->setLineStyle(QCPCurve::lsNone);
            sample->setScatterStyle(point_style(figure_.pen_of(index), ink));
        }
    }
    for (const LegendMark& mark : legend_marks(figure_)) {
        QCPCurve* sample = add_sample(mark.label, mark_pen(mark.kind, ink));
        if (mark.kind == LegendMark::Kind::diverged) {
            sample->setScatterStyle(diverged_style(ink.text));
        }
    }
}

void Figure::square_pictures() {
    for (QCPAxisRect* rect : plot_->axisRects()) {
        QCPAxis* x = rect->axis(QCPAxis::atBottom);
        QCPAxis* y = rect->axis(QCPAxis::atLeft);
        if (x != nullptr && !x->visible() && !rect->plottables().isEmpty() && rect->width() > 0 &&
            rect->height() > 0) {  // Only pictures hide their axes.
            rect->plottables().front()->rescaleAxes();
            const double top = y->range().lower;
            rect->width() > rect->height() ? x->setScaleRatio(y) : y->setScaleRatio(x);
            y->setRange(top, y->range().size(), Qt::AlignLeft);  // Right under its title.
        }
    }
}

QSize Figure::natural_size() const {
    const int width = 400 + (270 * panel_columns(figure_.panels.size()));
    const int text_rows = legend_rows(width) + static_cast<int>(caption(width).count('\n')) + 1;
    const auto named_rows = static_cast<int>(
        figure_.panels.empty() ? 0 : std::min<std::size_t>(figure_.panels.front().y.categories.size(), 40));
    return {width, 110 + std::max(240 * panel_rows(figure_.panels.size()), 24 * named_rows) +
                       (text_rows * (plot_->fontMetrics().height() + 8))};
}

QByteArray Figure::rendered(FigureData content, const FigureStyle& style, const std::string& format) {
    Figure figure;
    QFont font = figure.font();
    if (!style.font.empty()) {
        if (!QFontDatabase::hasFamily(qt(style.font))) {
            throw InputError("the font " + one_line(style.font) + " is not installed. There are: " +
                             QFontDatabase::families().mid(0, 20).join(", ").toStdString() + '.');
        }
        font.setFamily(qt(style.font));
    }
    font.setPointSizeF(style.font_size.value_or(style.inches ? 8 : font.pointSizeF()));
    figure.setFont(font);
    style.apply(content);
    figure.display(std::move(content));
    const double dots = figure.logicalDpiX();
    return style.inches ? figure.painted(format, (QSizeF(style.inches->front(), style.inches->back()) * dots).toSize(),
                                         300 / dots)
                        : figure.painted(format, figure.natural_size(), 2);
}

QByteArray Figure::painted(const std::string& format, QSize size, double png_scale) {
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    const auto paint_on = [&](QPaintDevice& device) {
        QCPPainter painter(&device);
        painter.setModes(QCPPainter::pmVectorized | QCPPainter::pmNoCaching | QCPPainter::pmNonCosmetic);
        plot_->toPainter(&painter, size.width(), size.height());
    };
    arrange(size, Ink::on_paper(), 2 * static_cast<int>(most_curves));
    if (format == "png") {
        plot_->toPixmap(size.width(), size.height(), png_scale).save(&bytes, "PNG");
    } else if (format == "svg") {
        QSvgGenerator svg;
        svg.setOutputDevice(&bytes);
        svg.setResolution(logicalDpiX());
        svg.setSize(size);
        svg.setViewBox(QRect({}, size));
        svg.setTitle("gradwire figure");
        paint_on(svg);
        // Qt writes its own alias for the font, which other programs do not know.
        const auto attribute = [](const QString& family) { return ("font-family=\"" + family + '"').toUtf8(); };
        bytes.buffer().replace(attribute(plot_->font().family()),
                               attribute(plot_->fontInfo().family() + ", sans-serif"));
    } else {
        QPdfWriter pdf(&bytes);
        pdf.setResolution(logicalDpiX());
        pdf.setPageSize(QPageSize(QSizeF(size) / logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
        pdf.setPageMargins({});
        paint_on(pdf);
    }
    return bytes.data();
}

}  // namespace gradwire
