#pragma once

#include <QWidget>
#include <functional>

#include "core/analysis/results/figure_data.h"
#include "core/base/support/files.h"
#include "core/base/support/text_table.h"
#include "core/runs/choice/trials.h"

namespace gradwire {

class Figure;

using Complaint = std::function<void(const QString&)>;

/// The runs that the Compare page draws.
struct Shown {
    Path store;
    std::vector<RunRecord> runs;
    std::vector<RunRecord> beaten;  ///< The trials that lost to them, unless those are among the runs.
    std::optional<double> target;   ///< If the user has chosen one.
};

/// A page with results that can be exported.
class Page : public QWidget {
public:
    [[nodiscard]] virtual Figure& figure() const = 0;
    /// Without rows if it has none.
    [[nodiscard]] virtual TextTable table() const { return {}; }
    /// The figure's content with that band, on any thread.
    [[nodiscard]] virtual std::function<FigureData(Band)> figure_maker() const;
    /// With one unit a column where it has that.
    [[nodiscard]] virtual TextTable paper_table() const { return table(); }
    /// With plain numbers where it has them.
    [[nodiscard]] virtual std::string csv() const { return table().render(TableFormat::csv); }
};

}  // namespace gradwire
