#pragma once

#include <QWidget>

#include "core/analysis/results/figure_style.h"
#include "widgets/theme.h"

class QCustomPlot;

namespace gradwire {

class PlotCursor;

/// Panels with one legend and a caption: the window's plots, and the figures that are written to files.
class Figure final : public QWidget {
public:
    explicit Figure(QWidget* parent = nullptr);

    void display(FigureData figure);
    /// Shows only this text.
    void say(const std::string& text) { display({.caption = {text}}); }
    [[nodiscard]] const FigureData& content() const { return figure_; }
    [[nodiscard]] const PlotCursor& crosshair() const { return *cursor_; }
    /// Draws now what display() would leave to the event loop.
    void redraw();

    /// A size at which the panels read well.
    [[nodiscard]] QSize natural_size() const;
    /// Dark on white, whatever the theme. `format` is "png", "svg" or "pdf".
    static QByteArray rendered(FigureData content, const FigureStyle& style, const std::string& format);

protected:
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;

private:
    QByteArray painted(const std::string& format, QSize size, double png_scale);
    [[nodiscard]] std::vector<std::string> legend_texts() const;
    void arrange_for_screen();
    void arrange(QSize size, Ink ink, int most_legend_rows);
    void add_legend(int width, const Ink& ink);
    void square_pictures();
    [[nodiscard]] int legend_columns(int width) const;
    [[nodiscard]] int legend_rows(int width) const;
    [[nodiscard]] QString caption(int width) const;

    FigureData figure_;
    QCustomPlot* plot_;
    PlotCursor* cursor_;
};

}  // namespace gradwire
