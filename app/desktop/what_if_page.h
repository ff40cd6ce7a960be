#pragma once

#include "app/desktop/page.h"
#include "core/analysis/results/what_if.h"
#include "widgets/worker.h"

class QDoubleSpinBox;
class QLabel;
class QSlider;

namespace gradwire {

class TextTableView;

/// The compared runs on another network.
class WhatIfPage final : public Page {
public:
    explicit WhatIfPage(std::function<void(double)> on_target);

    void show_runs(const Shown& shown);
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] std::function<FigureData(Band)> figure_maker() const override;
    [[nodiscard]] TextTable table() const override;

private:
    void take(std::shared_ptr<const WhatIf> runs, const std::string& subject, std::optional<double> target);
    void draw();
    void show_table(const TextTable& table);
    [[nodiscard]] double target_unit() const;

    std::shared_ptr<const WhatIf> runs_;
    std::string subject_;  ///< While it stays the same, so do the controls that were moved.
    QSlider* bandwidth_;
    QSlider* latency_;
    QLabel* bandwidth_text_;
    QLabel* latency_text_;
    QDoubleSpinBox* target_;
    Figure* figure_;
    TextTableView* table_;
    QLabel* notes_;
    Worker reader_;
    Worker drawer_;
};

}  // namespace gradwire
