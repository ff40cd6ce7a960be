#pragma once

#include <variant>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/text_table.h"
#include "core/runs/choice/trials.h"

namespace gradwire {

/// What a web page holds, ready to be drawn.
struct Report {
    struct Heading {
        int level;
        std::string text;
    };
    struct Markdown {
        std::string text;
    };

    std::string title;
    std::vector<std::variant<Heading, Markdown, TextTable, FigureData>> parts;
};

/// Per experiment: the comparison, the figures that suit its runs, the runs, and what their settings have in common.
Report read_report(const Store& store, const SiftedRuns& sifted);

}  // namespace gradwire
