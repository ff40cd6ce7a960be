#pragma once

#include <QWidget>
#include <set>

#include "core/analysis/results/figure_request.h"

class QComboBox;
class QSlider;

namespace gradwire {

/// Chooses what the Compare page draws.
class PlotControls final : public QWidget {
    Q_OBJECT

public:
    PlotControls();

    /// The metrics that the runs have.
    void offer(const std::set<std::string>& metrics);
    [[nodiscard]] FigureRequest request() const;

signals:
    void changed();

private:
    QComboBox* view_;
    QComboBox* metric_;
    QComboBox* against_;
    QComboBox* scales_;
    QSlider* smoothing_;
    std::set<std::string> offered_;
};

}  // namespace gradwire
