#include "widgets/film_painter.h"

#include <fmt/core.h>

#include <QBuffer>
#include <QSvgGenerator>
#include <QtMath>
#include <set>

#include "widgets/plain.h"

namespace gradwire {

void paint_cross(QPainter& painter, QPointF centre, double reach, const QColor& colour) {
    painter.setPen(QPen(colour, reach > 3 ? 2 : 1));
    painter.drawLine(centre - QPointF(reach, reach), centre + QPointF(reach, reach));
    painter.drawLine(centre - QPointF(reach, -reach), centre + QPointF(reach, -reach));
}

void paint_attacker(QPainter& painter, QPointF centre, double reach) {
    painter.setPen(Qt::NoPen);
    painter.setBrush(QColor(alarm_colour));
    painter.drawPolygon(
        QPolygonF({centre + QPointF(0, -reach), centre + QPointF(reach, reach), centre + QPointF(-reach, reach)}));
}

FilmPainter::FilmPainter(const Film& film, QSizeF size, const QFont& font, Ink ink)
    : film_(film), size_(size), font_(font), ink_(std::move(ink)), line_(QFontMetricsF(font).height()) {
    const double height = size.height() - (5.5 * line_);
    const double side = std::min(height, 0.42 * size.width());
    centre_ = {line_ + (side / 2), (2 * line_) + (height / 2)};
    ring_ = std::max((side / 2) - (2 * line_), 10.0);
    timeline_ = {QPointF(side + (5 * line_), 3 * line_), QPointF(size.width() - (2 * line_), height)};
    node_radius_ =
        std::clamp(2.6 * ring_ / static_cast<double>(std::max<std::size_t>(film.lanes.size(), 1)), 1.5, line_);
    full_radius_ = std::clamp(node_radius_, 3.5, line_);
    for (const Film::Packet& packet : film.packets) {
        full_bytes_ = std::max(full_bytes_, packet.bytes);
    }
    for (const Film::Round& round : film.rounds) {
        full_bytes_ = std::max(full_bytes_, 4 * static_cast<double>(sum_of(round.loads, &RoundSketch::Load::values)));
    }
}

QPointF FilmPainter::node(std::size_t lane) const {
    if (lane == Film::server) {
        return centre_;
    }
    const double angle = 2 * M_PI * static_cast<double>(lane) / static_cast<double>(film_.lanes.size());
    return centre_ + (ring_ * QPointF(std::sin(angle), -std::cos(angle)));
}

double FilmPainter::radius_of(double bytes) const {
    return std::max(full_radius_ * std::sqrt(bytes / full_bytes_), film_.lanes.size() > 100 ? 1.0 : 2.0);
}

QColor FilmPainter::colour_of(Film::Phase phase) const {
    const std::array colours{QColor(0x009E73), QColor(0xE69F00), QColor(0x56B4E9), QColor(0xCC79A7),
                             blend(ink_.paper, ink_.text, 0.18F)};
    return colours.at(static_cast<std::size_t>(phase));
}

QColor FilmPainter::colour_of(const Film::Packet& packet) const {
    if (packet.from == Film::server) {
        return ink_.muted;
    }
    return packet.is_late || film_.lanes[packet.from].attacks ? QColor(alarm_colour) : ink_.pen(2).color();
}

void FilmPainter::write(QPainter& painter, const QRectF& box, int flags, const std::string& text) const {
    painter.setPen(ink_.text);
    painter.drawText(box, flags, QFontMetricsF(font_).elidedText(qt(text), Qt::ElideRight, box.width()));
}

std::vector<std::size_t> FilmPainter::flying(double time) const {
    return filtered(indices_below(film_.packets.size()), [&](std::size_t index) {
        return film_.packets[index].start <= time && time < film_.packets[index].end;
    });
}

QPointF FilmPainter::place_of(const Film::Packet& packet, double time) const {
    const QLineF link(node(packet.from), node(packet.to));
    const double margin = link.length() > 0 ? std::min(0.3, 1.5 * node_radius_ / link.length()) : 0;
    const QPointF along =
        link.pointAt(std::lerp(margin, 1 - margin, (time - packet.start) / (packet.end - packet.start)));
    // Between peers, the two directions keep to their own sides.
    const double aside =
        film_.shape == Film::Shape::peers && link.length() > 0 ? 0.5 * full_radius_ / link.length() : 0;
    return along + (aside * QPointF(-link.dy(), link.dx()));
}

std::optional<std::size_t> FilmPainter::packet_at(QPointF point, double time) const {
    const auto gap = [&](std::size_t index) { return QLineF(point, place_of(film_.packets[index], time)).length(); };
    const std::vector<std::size_t> near = filtered(
        flying(time), [&](std::size_t index) { return gap(index) < radius_of(film_.packets[index].bytes) + 8; });
    return near.empty() ? std::nullopt : std::optional(std::ranges::min(near, {}, gap));
}

void FilmPainter::paint_stage(QPainter& painter) const {
    painter.fillRect(QRectF({}, size_), ink_.paper);
    painter.setFont(font_);
    paint_timeline(painter);
    paint_scales(painter);
    painter.setRenderHint(QPainter::Antialiasing);
    paint_links(painter);
    paint_legend(painter);
}

void FilmPainter::paint_links(QPainter& painter) const {
    std::set<std::pair<std::size_t, std::size_t>> links;
    for (const Film::Packet& packet : film_.packets) {
        links.insert(std::minmax(packet.from, packet.to));
    }
    painter.setPen(blend(ink_.paper, ink_.text, links.size() > 100 ? 0.08F : 0.25F));
    const std::size_t stride = 1 + (links.size() / 400);  // More would only fill the disc.
    for (std::size_t count = 0; const auto& [from, to] : links) {
        if (count++ % stride == 0) {
            painter.drawLine(node(from), node(to));
        }
    }
}

void FilmPainter::paint_moment(QPainter& painter, double time, std::optional<std::size_t> chosen) const {
    painter.setFont(font_);
    painter.setRenderHint(QPainter::Antialiasing);
    const std::string some = film_.lanes.size() == film_.machines ? "" : fmt::format("{} of ", film_.lanes.size());
    write(painter, {line_, line_ / 2, size_.width() - (2 * line_), line_}, Qt::AlignLeft,
          fmt::format("Round {} at {} of modelled time. {}{}{}; {}.", film_.round_at(time).number, seconds_text(time),
                      some, counted(film_.machines, film_.member), some.empty() ? "" : " are in these rounds",
                      film_.network));
    painter.setPen(QPen(ink_.text, 1.5));
    painter.drawLine(QPointF(x_of(time), timeline_.top() - 3), QPointF(x_of(time), timeline_.bottom() + 3));
    paint_packets(painter, time, chosen);
    paint_nodes(painter, time);
}

void FilmPainter::paint_nodes(QPainter& painter, double time) const {
    std::vector<QColor> fills(film_.lanes.size(), ink_.paper);
    for (const Film::Span& span : film_.spans) {
        if (span.start <= time && time < span.end) {
            fills[span.lane] = colour_of(span.phase);
        }
    }
    const bool are_large = node_radius_ > 0.7 * line_;
    for (std::size_t lane = 0; lane < fills.size(); ++lane) {
        painter.setPen(node_radius_ > 3 ? QPen(ink_.muted) : QPen(Qt::NoPen));
        painter.setBrush(node_radius_ <= 3 && fills[lane] == ink_.paper ? ink_.grid : fills[lane]);
        painter.drawEllipse(node(lane), node_radius_, node_radius_);
        if (are_large) {
            painter.setPen(fills[lane].lightness() < 75 ? Qt::white : Qt::black);
            painter.drawText(QRectF(node(lane) - QPointF(2 * line_, line_), QSizeF(4 * line_, 2 * line_)),
                             Qt::AlignCenter, QString::number(film_.lanes[lane].machine + 1));
        }
        if (film_.lanes[lane].attacks) {
            paint_attacker(painter, centre_ + ((node(lane) - centre_) * (1 + ((node_radius_ + 8) / ring_))),
                           std::clamp(node_radius_, 2.0, 5.0));
        }
    }
    for (const Film::Dropout& dropout : film_.dropouts) {
        if (dropout.start <= time && time <= dropout.end) {
            paint_cross(painter, centre_ + ((node(dropout.lane) - centre_) * (1 + ((node_radius_ + 8) / ring_))),
                        std::clamp(node_radius_, 2.0, 5.0), ink_.text);
        }
    }
    if (film_.shape == Film::Shape::star) {
        const QRectF box(centre_ - QPointF(1.8 * line_, 0.8 * line_), QSizeF(3.6 * line_, 1.6 * line_));
        painter.setPen(ink_.muted);
        painter.setBrush(ink_.paper);
        painter.drawRoundedRect(box, 4, 4);
        write(painter, box, Qt::AlignCenter, "server");
    }
}

void FilmPainter::paint_packets(QPainter& painter, double time, std::optional<std::size_t> chosen) const {
    const std::vector<std::size_t> shown = flying(time);
    for (const std::size_t index : shown) {
        const Film::Packet& packet = film_.packets[index];
        const QPointF place = place_of(packet, time);
        const double radius = radius_of(packet.bytes);
        painter.setPen(packet.is_late ? QPen(colour_of(packet), std::min(radius, 2.0)) : QPen(Qt::NoPen));
        painter.setBrush(packet.is_late ? QBrush(ink_.paper) : QBrush(colour_of(packet)));
        painter.drawEllipse(place, radius, radius);
        if (index == chosen) {
            painter.setPen(QPen(ink_.text, 2));
            painter.setBrush(Qt::NoBrush);
            painter.drawEllipse(place, radius + 4, radius + 4);
        }
        if (shown.size() <= 12 || index == chosen) {
            write(painter, {place + QPointF(-3 * line_, radius + 2), QSizeF(6 * line_, line_)}, Qt::AlignCenter,
                  bytes_text(packet.bytes));
        }
    }
}

QByteArray FilmPainter::rendered(const Film& film, double time, const QFont& font, const std::string& format) {
    const QSize size(1200, 560);
    QFont fixed = font;
    fixed.setPixelSize(13);  // The same on every device.
    const auto paint_on = [&](QPaintDevice& device) {
        const FilmPainter picture(film, size, fixed, Ink::on_paper());
        QPainter painter(&device);
        picture.paint_stage(painter);
        picture.paint_moment(painter, time);
    };
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    if (format == "png") {
        QImage image(2 * size, QImage::Format_RGB32);
        image.setDevicePixelRatio(2);
        paint_on(image);
        image.save(&bytes, "PNG");
    } else {
        QSvgGenerator svg;
        svg.setOutputDevice(&bytes);
        svg.setSize(size);
        svg.setViewBox(QRect({}, size));
        svg.setTitle("A round of gradwire");
        fixed.setFamily(QFontInfo(font).family());
        paint_on(svg);
    }
    return bytes.data();
}

}  // namespace gradwire
