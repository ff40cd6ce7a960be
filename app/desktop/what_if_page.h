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
    WhatIfPage();

    void show_runs(const Shown& shown);
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;

private:
    void take(std::shared_ptr<const WhatIf> runs, const std::string& subject);
    void draw();
    [[nodiscard]] double target_unit() const;

    std::shared_ptr<const WhatIf> runs_;
    std::string subject_;  ///< While it stays the same, so do the controls that were moved.
    bool has_own_target_ = false;
    QSlider* bandwidth_;
    QSlider* latency_;
    QLabel* bandwidth_text_;
    QLabel* latency_text_;
    QDoubleSpinBox* target_;
    Figure* figure_;
    TextTableView* table_;
    QLabel* notes_;
    Worker reader_;
};

}  // namespace gradwire
