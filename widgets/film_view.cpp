#include "widgets/film_view.h"

#include <QMouseEvent>

#include "widgets/plain.h"

namespace gradwire {

FilmView::FilmView() : stage_painter_([this](const QString& text) { display(nullptr, text); }) {
    named(this, "The round");
    setAccessibleDescription("Left and right step through the phases. Up and down choose a packet.");
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(480, 280);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
}

void FilmView::display(std::shared_ptr<const Film> film, const QString& text) {
    film_ = std::move(film);
    text_ = text;
    chosen_.reset();
    stage_ = {};
    draw_stage();
    update();
}

void FilmView::show_moment(double time) {
    time_ = time;
    update();
}

void FilmView::draw_stage() {
    stage_painter_.replace([this, film = film_, size = size(), font = font(), ink = Ink(palette()),
                            ratio = devicePixelRatioF(), dots = logicalDpiX()](const Worker::Job& job) {
        if (!film) {
            return;
        }
        QImage image(size * ratio, QImage::Format_RGB32);
        image.setDevicePixelRatio(ratio);
        image.setDotsPerMeterX(qRound(dots / 0.0254));
        image.setDotsPerMeterY(image.dotsPerMeterX());
        QPainter painter(&image);
        FilmPainter(*film, size, font, ink).paint_stage(painter);
        painter.end();
        job.tell([this, image] {
            stage_ = image;
            update();
        });
    });
}

void FilmView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), palette().base());
    if (film_) {
        painter.drawImage(rect(), stage_);
        picture().paint_moment(painter, time_, chosen_);
    } else {
        painter.drawText(rect().adjusted(20, 20, -20, -20), int{Qt::AlignCenter} + int{Qt::TextWordWrap}, text_);
    }
    if (hasFocus()) {
        painter.setPen(palette().highlight().color());
        painter.setBrush(Qt::NoBrush);
        painter.drawRect(rect().adjusted(0, 0, -1, -1));
    }
}

void FilmView::resizeEvent(QResizeEvent* /*event*/) { draw_stage(); }

void FilmView::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::FontChange) {
        draw_stage();
    }
}

void FilmView::choose(std::size_t packet) {
    chosen_ = packet;
    on_chosen(film_->packets.at(packet));
    update();
}

void FilmView::mousePressEvent(QMouseEvent* event) {
    if (const auto packet = film_ ? picture().packet_at(event->position(), time_) : std::nullopt) {
        choose(*packet);
    } else {
        mouseMoveEvent(event);
    }
}

void FilmView::mouseMoveEvent(QMouseEvent* event) {
    if (const auto time = film_ ? picture().time_at(event->position()) : std::nullopt) {
        on_scrubbed(*time);
    }
}

void FilmView::keyPressEvent(QKeyEvent* event) {
    const int key = film_ ? event->key() : 0;
    if (key == Qt::Key_Left || key == Qt::Key_Right) {
        on_scrubbed(film_->next_moment(time_, key == Qt::Key_Right));
    } else if (key != Qt::Key_Up && key != Qt::Key_Down) {
        QWidget::keyPressEvent(event);
    } else if (const std::vector<std::size_t> flying = picture().flying(time_); !flying.empty()) {
        const auto place =
            static_cast<std::size_t>(std::ranges::find(flying, chosen_.value_or(SIZE_MAX)) - flying.begin());
        choose(place == flying.size()
                   ? flying.front()
                   : flying[(place + (key == Qt::Key_Down ? 1 : flying.size() - 1)) % flying.size()]);
    }
}

}  // namespace gradwire
