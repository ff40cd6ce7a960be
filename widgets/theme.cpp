#include "widgets/theme.h"

#include <QApplication>
#include <QPainter>
#include <QProxyStyle>
#include <QStyleOption>
#include <array>

namespace gradwire {
namespace {

QPalette theme_palette(bool is_dark) {
    const QColor window(is_dark ? 0x35383E : 0xF0F0F0);
    const QColor base(is_dark ? 0x1C1D20 : 0xFFFFFF);
    const QColor text(is_dark ? 0xE8E8E8 : 0x1A1A1A);
    QPalette palette(is_dark ? QColor(0x484C53) : window, window);
    palette.setColor(QPalette::Base, base);
    palette.setColor(QPalette::AlternateBase, blend(base, text, 0.04F));
    palette.setColor(QPalette::ToolTipBase, base);
    palette.setColor(QPalette::Highlight, QColor(0x2F6FB5));
    palette.setColor(QPalette::HighlightedText, Qt::white);
    palette.setColor(QPalette::Link, QColor(is_dark ? 0x7DB8F5 : 0x0B57A4));
    palette.setColor(QPalette::PlaceholderText, blend(base, text, is_dark ? 0.75F : 0.6F));
    for (const QPalette::ColorRole role :
         {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        palette.setColor(role, text);
        palette.setColor(QPalette::Disabled, role, blend(window, text, 0.4F));
    }
    return palette;
}

/// Fusion outlines a check box in a darker shade of the window, which a dark theme swallows.
class OutlinedChecks final : public QProxyStyle {
public:
    OutlinedChecks() : QProxyStyle("Fusion") {}

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override {
        QProxyStyle::drawPrimitive(element, option, painter, widget);
        if (element == PE_IndicatorCheckBox) {
            painter->save();
            painter->setPen(option->palette.color(QPalette::PlaceholderText));
            painter->setBrush(Qt::NoBrush);
            painter->drawRect(option->rect.adjusted(0, 0, -1, -1));
            painter->restore();
        }
    }
};

}  // namespace

QColor blend(const QColor& from, const QColor& to, float share) {
    return QColor::fromRgbF(std::lerp(from.redF(), to.redF(), share), std::lerp(from.greenF(), to.greenF(), share),
                            std::lerp(from.blueF(), to.blueF(), share));
}

void apply_theme(const QString& name) {
    auto* style = new OutlinedChecks;
    style->setParent(QApplication::instance());
    QApplication::setStyle(style);
    QApplication::setPalette(theme_palette(name == "dark"));
}

Ink::Ink(const QPalette& palette)
    : paper(palette.color(QPalette::Base)),
      text(palette.color(QPalette::Active, QPalette::Text)),
      muted(blend(paper, text, 0.65F)),
      grid(blend(paper, text, 0.1F)) {}

Ink Ink::on_paper() { return Ink(theme_palette(false)); }

QPen Ink::pen(std::size_t number) const {
    // The Okabe–Ito colours, with the text's in place of black, and grey in place of a yellow that is too pale.
    const std::array<QColor, 8> colours{text,     0xE69F00, paper.lightness() < 128 ? 0x3D95D9 : 0x0072B2,
                                        0xD55E00, 0x009E73, 0xCC79A7,
                                        0x56B4E9, 0x888888};
    const std::array<QList<qreal>, 4> dashes{{{}, {4, 2}, {1, 1.5}, {5, 1.5, 1, 1.5}}};
    QPen pen(chosen.contains(number) ? chosen.at(number) : colours.at(number % colours.size()), 2, Qt::SolidLine,
             Qt::FlatCap, Qt::RoundJoin);
    pen.setDashPattern(dashes.at((number + (number / colours.size())) % dashes.size()));
    return pen;
}

}  // namespace gradwire
