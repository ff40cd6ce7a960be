#pragma once

#include "core/analysis/results/figure_data.h"

namespace gradwire {

/// How a figure is to look in a file. The command, the window and Python all take it as texts, by the same keys.
struct FigureStyle {
    struct Key {
        const char* name;
        const char* help;
    };
    using Texts = std::map<std::string, std::string>;

    FigureStyle() = default;
    /// An empty text leaves its default. Throws an InputError that names the key.
    explicit FigureStyle(const Texts& texts);

    static std::span<const Key> keys();

    /// All but the size, the font and the band. No two of up to 8 labels keep one colour.
    void apply(FigureData& figure) const;

    std::optional<std::array<double, 2>> inches;
    std::string font;
    std::optional<double> font_size;  ///< In points.
    std::optional<std::array<double, 2>> x_limits;
    std::optional<std::array<double, 2>> y_limits;
    std::string x_label;
    std::string y_label;
    std::vector<std::string> labels;
    std::vector<std::string> colours;  ///< As #RRGGBB.
    Band band = Band::range;
    bool has_caption = false;
};

/// A line that belongs to no variant, as the legend shows it.
struct LegendMark {
    enum class Kind : std::uint8_t { guide, upright, level, diverged };

    Kind kind;
    std::string label;

    bool operator==(const LegendMark&) const = default;
};

std::vector<LegendMark> legend_marks(const FigureData& figure);

/// For those who draw it elsewhere. A curve keeps at most `most_points`, at even distances and with its last.
Value figure_value(const FigureData& figure, std::size_t most_points = SIZE_MAX);

/// The inverse, with titles in place of metrics.
FigureData figure_from(const Value& described);

}  // namespace gradwire
