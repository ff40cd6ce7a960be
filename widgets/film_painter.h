#pragma once

#include <QPainter>

#include "core/analysis/film/film.h"
#include "widgets/theme.h"

namespace gradwire {

/// Draws a film: machines, links and packets on the left, and a timeline on the right. Any thread may use one.
class FilmPainter {
public:
    FilmPainter(const Film& film, QSizeF size, const QFont& font, Ink ink);

    /// All that does not move.
    void paint_stage(QPainter& painter) const;
    void paint_moment(QPainter& painter, double time, std::optional<std::size_t> chosen = {}) const;

    [[nodiscard]] std::vector<std::size_t> flying(double time) const;
    [[nodiscard]] QPointF place_of(const Film::Packet& packet, double time) const;
    [[nodiscard]] std::optional<std::size_t> packet_at(QPointF point, double time) const;
    /// Empty outside the timeline.
    [[nodiscard]] std::optional<double> time_at(QPointF point) const;

    /// Dark on white, as "png" or "svg".
    static QByteArray rendered(const Film& film, double time, const QFont& font, const std::string& format);

private:
    [[nodiscard]] QPointF node(std::size_t lane) const;
    [[nodiscard]] double radius_of(double bytes) const;
    [[nodiscard]] double x_of(double time) const;
    [[nodiscard]] QRectF bar(std::size_t lane, double start, double end) const;
    [[nodiscard]] QColor colour_of(Film::Phase phase) const;
    [[nodiscard]] QColor colour_of(const Film::Packet& packet) const;
    void write(QPainter& painter, const QRectF& box, int flags, const std::string& text) const;

    void paint_links(QPainter& painter) const;
    void paint_nodes(QPainter& painter, double time) const;
    void paint_packets(QPainter& painter, double time, std::optional<std::size_t> chosen) const;
    // film_timeline.cpp
    void paint_timeline(QPainter& painter) const;
    void paint_scales(QPainter& painter) const;
    void paint_legend(QPainter& painter) const;

    const Film& film_;
    QSizeF size_;
    QFont font_;
    Ink ink_;
    double line_;  ///< The height of text.
    QRectF timeline_;
    QPointF centre_;
    double ring_;
    double node_radius_;
    double full_bytes_ = 1;  ///< Those of the largest packet, or of the float32 values if that is more.
    double full_radius_;
};

void paint_cross(QPainter& painter, QPointF centre, double reach, const QColor& colour);
void paint_attacker(QPainter& painter, QPointF centre, double reach);

/// Of attackers, and of packets that come too late.
inline constexpr QRgb alarm_colour = 0xD55E00;

}  // namespace gradwire
