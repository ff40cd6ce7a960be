#include <cmath>

#include "widgets/axis.h"
#include "widgets/film_painter.h"
#include "widgets/plain.h"

namespace gradwire {

double FilmPainter::x_of(double time) const {
    return timeline_.left() + (timeline_.width() * (time - film_.start) / (film_.end - film_.start));
}

std::optional<double> FilmPainter::time_at(QPointF point) const {
    if (!timeline_.adjusted(-8, -line_, 8, line_).contains(point)) {
        return std::nullopt;
    }
    return std::lerp(film_.start, film_.end, std::clamp((point.x() - timeline_.left()) / timeline_.width(), 0.0, 1.0));
}

QRectF FilmPainter::bar(std::size_t lane, double start, double end) const {
    const double height = timeline_.height() / static_cast<double>(film_.lanes.size());
    const double filled = height > 5 ? std::min(0.8 * height, 2 * line_) : std::max(height, 1.0);
    return {x_of(start), timeline_.top() + (height * (static_cast<double>(lane) + 0.5)) - (filled / 2),
            std::max(x_of(end) - x_of(start), 1.0), filled};
}

void FilmPainter::paint_timeline(QPainter& painter) const {
    // Short phases come last, so that each keeps its pixel.
    for (const Film::Phase phase :
         {Film::Phase::waiting, Film::Phase::travel, Film::Phase::decode, Film::Phase::encode, Film::Phase::compute}) {
        for (const Film::Span& span : film_.spans) {
            if (span.phase == phase) {
                painter.fillRect(bar(span.lane, span.start, span.end), colour_of(phase));
            }
        }
    }
    for (const Film::Packet& packet : film_.packets) {
        if (packet.overlaps || packet.is_late) {
            QRectF stripe = bar(packet.from == Film::server ? packet.to : packet.from, packet.start, packet.end);
            stripe.setTop(stripe.bottom() - std::max(stripe.height() / 3, 1.0));
            painter.fillRect(stripe, packet.is_late ? QColor(alarm_colour) : ink_.pen(2).color());
        }
    }
    for (const Film::Dropout& dropout : film_.dropouts) {
        const QRectF place = bar(dropout.lane, dropout.start, dropout.start);
        paint_cross(painter, place.center(), std::clamp(place.height() / 3, 1.5, 5.0), ink_.text);
    }
}

void FilmPainter::paint_scales(QPainter& painter) const {
    const std::size_t lanes = film_.lanes.size();
    const auto stride =
        static_cast<std::size_t>(std::ceil(static_cast<double>(lanes) * line_ / std::max(timeline_.height(), line_)));
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        const double middle = bar(lane, 0, 0).center().y();
        if (lane % stride == stride / 2) {
            write(painter, {timeline_.left() - (4 * line_) - 14, middle - (line_ / 2), 4 * line_, line_},
                  Qt::AlignRight, std::to_string(film_.lanes[lane].machine + 1));
        }
        if (film_.lanes[lane].attacks) {
            paint_attacker(painter, {timeline_.left() - 7, middle}, stride == 1 ? 4 : 2);
        }
    }
    write(painter, {timeline_.left() - (5 * line_) - 14, timeline_.top() - line_, 5 * line_, line_}, Qt::AlignRight,
          film_.member);
    double free_from = 0;
    for (const Film::Round& round : film_.rounds) {
        if (const double x = x_of(round.start); x >= free_from && x + (4 * line_) < size_.width()) {
            painter.setPen(ink_.muted);
            painter.drawLine(QPointF(x, timeline_.top() - line_), QPointF(x, timeline_.top()));
            write(painter, {x + 3, timeline_.top() - line_, 6 * line_, line_}, Qt::AlignLeft,
                  "round " + std::to_string(round.number));
            free_from = x + (6 * line_);
        }
    }
    const double rough = (film_.end - film_.start) * 6 * line_ / std::max(timeline_.width(), 1.0);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : (rough > 2 * power ? 5 : 2));
    painter.setPen(ink_.muted);
    painter.drawLine(timeline_.bottomLeft(), timeline_.bottomRight());
    for (auto tick = static_cast<std::int64_t>(std::ceil(film_.start / step));
         static_cast<double>(tick) * step <= film_.end; ++tick) {
        const double time = static_cast<double>(tick) * step;
        painter.setPen(ink_.muted);
        painter.drawLine(QPointF(x_of(time), timeline_.bottom()), QPointF(x_of(time), timeline_.bottom() + 4));
        write(painter, {x_of(time) - (3 * line_), timeline_.bottom() + 5, 6 * line_, line_}, Qt::AlignCenter,
              tick_text(time, Unit::seconds).toStdString());
    }
    write(painter, {timeline_.left(), timeline_.bottom() + 5 + line_, timeline_.width(), line_}, Qt::AlignCenter,
          "modelled time");
}

void FilmPainter::paint_legend(QPainter& painter) const {
    QPointF next(line_, size_.height() - (2.5 * line_));
    const auto add = [&](bool is_shown, const std::string& text, const auto& paint_sample) {
        if (!is_shown) {
            return;
        }
        const double width = QFontMetricsF(font_).horizontalAdvance(qt(text)) + (3.2 * line_);
        next = next.x() + width > size_.width() ? QPointF(line_, next.y() + (1.8 * line_)) : next;
        paint_sample(next + QPointF(line_, 0));
        write(painter, {next + QPointF((2 * line_) + 3, -line_ / 2), QSizeF(width, line_)}, Qt::AlignLeft, text);
        next.rx() += width;
    };
    const auto box = [&](const QColor& colour, double height) {
        return [&painter, colour, size = QSizeF(line_, height * line_)](QPointF at) {
            painter.fillRect(QRectF(at - QPointF(0, size.height() / 2), size), colour);
        };
    };
    const auto disc = [&](const QColor& rim, const QColor& fill, double radius) {
        return [=, &painter](QPointF at) {
            painter.setPen(QPen(rim, 1.5));
            painter.setBrush(fill);
            painter.drawEllipse(at, radius, radius);
        };
    };
    const auto any_packet = [&](const auto& test) { return std::ranges::any_of(film_.packets, test); };
    constexpr std::array phases{"compute", "encode", "travel", "decode", "waiting"};
    for (std::size_t index = 0; index < phases.size(); ++index) {
        const auto phase = static_cast<Film::Phase>(index);
        add(std::ranges::count(film_.spans, phase, &Film::Span::phase) != 0, phases.at(index),
            box(colour_of(phase), 0.8));
    }
    const QColor sent = ink_.pen(2).color();
    add(any_packet(&Film::Packet::overlaps), "travel during compute", box(sent, 0.3));
    add(!film_.packets.empty(), "packet", disc(sent, sent, 4));
    add(any_packet([](const Film::Packet& packet) { return packet.from == Film::server; }), "from the server",
        disc(ink_.muted, ink_.muted, 4));
    add(!film_.packets.empty(), "the area of " + bytes_text(full_bytes_), disc(ink_.muted, ink_.paper, full_radius_));
    add(any_packet(&Film::Packet::is_late), "too late", [&](QPointF at) {
        disc(QColor(alarm_colour), ink_.paper, 4)(at - QPointF(8, 0));
        box(QColor(alarm_colour), 0.3)(at);
    });
    add(!film_.dropouts.empty(), "dropped out", [&](QPointF at) { paint_cross(painter, at, 4, ink_.text); });
    add(std::ranges::any_of(film_.lanes, &Film::Lane::attacks), "attacker",
        [&](QPointF at) { paint_attacker(painter, at, 5); });
}

}  // namespace gradwire
