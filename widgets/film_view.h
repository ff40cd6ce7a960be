#pragma once

#include <QImage>
#include <QWidget>
#include <functional>

#include "widgets/film_painter.h"
#include "widgets/worker.h"

namespace gradwire {

/// Shows a film at one moment. A click chooses a packet, as do ↑ and ↓; a click on the timeline asks for its moment.
class FilmView final : public QWidget {
public:
    FilmView();

    /// Without a film it shows `text`.
    void display(std::shared_ptr<const Film> film, const QString& text = {});
    void show_moment(double time);

    [[nodiscard]] const std::shared_ptr<const Film>& film() const { return film_; }
    [[nodiscard]] double moment() const { return time_; }
    /// Only with a film.
    [[nodiscard]] FilmPainter picture() const { return {*film_, size(), font(), Ink(palette())}; }

    std::function<void(double)> on_scrubbed;
    std::function<void(const Film::Packet&)> on_chosen;

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void draw_stage();
    void choose(std::size_t packet);

    std::shared_ptr<const Film> film_;
    QString text_;
    double time_ = 0;
    std::optional<std::size_t> chosen_;
    QImage stage_;
    Worker stage_painter_;  ///< A timeline may have 100,000 bars.
};

}  // namespace gradwire
