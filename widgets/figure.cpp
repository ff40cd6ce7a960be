#include "widgets/figure.h"

#include <qcustomplot.h>

#include <QBuffer>
#include <QPdfWriter>
#include <QSvgGenerator>
#include <QVBoxLayout>
#include <algorithm>

#include "core/support/text.h"
#include "widgets/panel.h"

namespace gradwire {
namespace {

constexpr int most_caption_lines = 6;

int panel_columns(std::size_t panels) { return panels == 4 ? 2 : std::clamp(static_cast<int>(panels), 1, 3); }

QString label_text(const std::string& label) { return QString::fromStdString(one_line(label)); }

}  // namespace

Figure::Figure(QWidget* parent) : QWidget(parent), plot_(new QCustomPlot(this)) {
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(plot_);
    plot_->setAutoAddPlottableToLegend(false);
    plot_->setPlottingHint(QCP::phCacheLabels, false);  // Cached labels are bitmaps, also in SVG and PDF.
    setAccessibleName("Plots");
    arrange(width());
}

void Figure::display(FigureData figure) {
    figure_ = std::move(figure);
    arrange(width());
}

void Figure::resizeEvent(QResizeEvent* event) {
    QWidget::resizeEvent(event);
    arrange(width());
}

int Figure::legend_columns(int width) const {
    int widest = 0;
    for (const std::string& label : figure_.labels) {
        widest = std::max(widest, plot_->fontMetrics().horizontalAdvance(label_text(label)));
    }
    return std::clamp((width - 40) / (widest + 70), 1, std::max(1, static_cast<int>(figure_.labels.size())));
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

void Figure::arrange(int width) {
    plot_->clearPlottables();
    QCPLayoutGrid* page = plot_->plotLayout();
    page->clear();
    auto* grid = new QCPLayoutGrid;
    page->addElement(0, 0, grid);
    const int columns = panel_columns(figure_.panels.size());
    QCPAxisRect* last = nullptr;
    for (int index = 0; const FigureData::Panel& panel : figure_.panels) {
        last = new QCPAxisRect(plot_);
        grid->addElement(index / columns, index % columns, last);
        draw_panel(*plot_, *last, panel);
        ++index;
    }
    const auto add_below = [&](QCPLayoutElement* element) {
        page->addElement(page->rowCount(), 0, element);
        page->setRowStretchFactor(page->rowCount() - 1, 0.001);
    };
    if (last != nullptr && !figure_.labels.empty()) {
        auto* legend = new QCPLegend;
        add_below(legend);
        legend->setLayer("legend");
        legend->setBorderPen(Qt::NoPen);
        legend->setIconSize(36, plot_->fontMetrics().height() + 4);  // Its height also clips the text.
        legend->setMargins({30, 2, 10, 2});
        legend->setWrap(legend_columns(width));
        legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
        for (std::size_t index = 0; index < figure_.labels.size(); ++index) {
            auto* sample = new QCPCurve(last->axis(QCPAxis::atBottom), last->axis(QCPAxis::atLeft));
            sample->setPen(curve_pen(index));
            sample->setName(
                plot_->fontMetrics().elidedText(label_text(figure_.labels[index]), Qt::ElideMiddle, width - 110));
            sample->addToLegend(legend);
        }
    }
    if (!figure_.caption.empty()) {
        auto* text = new QCPTextElement(plot_, caption(width), plot_->font());
        text->setTextColor(QColor(0x66, 0x66, 0x66));
        text->setTextFlags(Qt::AlignLeft | Qt::AlignVCenter);
        text->setMargins({30, 0, 10, 6});
        add_below(text);
    }
    plot_->replot(QCustomPlot::rpQueuedReplot);
}

QSize Figure::natural_size() const {
    const int columns = panel_columns(figure_.panels.size());
    const int rows = (static_cast<int>(figure_.panels.size()) + columns - 1) / columns;
    const int width = 400 + (270 * columns);
    const int legend_rows =
        (static_cast<int>(figure_.labels.size()) + legend_columns(width) - 1) / legend_columns(width);
    const int text_rows = legend_rows + static_cast<int>(caption(width).count('\n')) + 1;
    return {width, 110 + (240 * rows) + (text_rows * (plot_->fontMetrics().height() + 8))};
}

void Figure::save(const Path& file, QSize size) {
    const std::string ending = lower_case(file.extension().string());
    if (ending != ".png" && ending != ".svg" && ending != ".pdf") {
        throw InputError(Place{file.string()}, "a figure's name must end in .png, .svg or .pdf.");
    }
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    const auto paint_on = [&](QPaintDevice& device) {
        QCPPainter painter(&device);
        painter.setModes(QCPPainter::pmVectorized | QCPPainter::pmNoCaching | QCPPainter::pmNonCosmetic);
        plot_->toPainter(&painter, size.width(), size.height());
    };
    arrange(size.width());
    if (ending == ".png") {
        plot_->toPixmap(size.width(), size.height(), 2).save(&bytes, "PNG");
    } else if (ending == ".svg") {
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
    arrange(width());
    write_file(file, bytes.data().toStdString());
}

}  // namespace gradwire
