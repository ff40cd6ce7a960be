#pragma once

#include <QPalette>
#include <QPen>
#include <map>

namespace gradwire {

/// The colour `share` of the way from one to the other.
QColor blend(const QColor& from, const QColor& to, float share);

/// Sets the whole application's look. `name` is "light" or "dark".
void apply_theme(const QString& name);

/// The colours of a plot.
struct Ink {
    explicit Ink(const QPalette& palette);
    /// For files, whatever the window's theme.
    static Ink on_paper();

    /// The pen with this number, the same in every panel: a colour that is safe for colour-blind readers, and a dash
    /// that tells it apart in grey.
    [[nodiscard]] QPen pen(std::size_t number) const;
    static constexpr std::size_t distinct_pens = 32;

    /// Of a cell that has that pen's label, and text on it.
    [[nodiscard]] QColor tint(std::size_t number) const {
        return blend(paper, pen(number).color(), number % 8 == 0 ? 0.2F : 0.55F);
    }

    std::map<std::size_t, QColor> chosen;  ///< In place of those pens' colours.
    QColor paper;
    QColor text;
    QColor muted;
    QColor grid;
};

}  // namespace gradwire
