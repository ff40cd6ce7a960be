#pragma once

#include "app/desktop/page.h"
#include "core/data/inputs.h"
#include "core/methods/inspection.h"
#include "widgets/worker.h"

class QComboBox;
class QProgressBar;
class QPushButton;
class QSpinBox;

namespace gradwire {

class RunPicker;
class TextTableView;

/// The parts and the inside of one round of one of the compared runs.
class InspectPage final : public Page {
public:
    explicit InspectPage(std::size_t threads);

    void show_runs(const Shown& shown);
    /// Looks at this run, whether or not it is among those.
    void inspect(const RunRecord& run, std::optional<std::size_t> round = {});
    [[nodiscard]] Figure& figure() const override { return *figure_; }

private:
    void look();
    void take(std::shared_ptr<const Inspection> inspection);
    void draw();
    void update_controls();

    std::size_t threads_;
    std::shared_ptr<const Inspection> inspection_;
    RunRecord inspected_;
    std::string subject_;
    Inputs inputs_;  ///< Only the worker's.
    RunPicker* run_;
    QSpinBox* round_;
    QPushButton* look_;
    QComboBox* topic_;
    QComboBox* tensor_;
    QProgressBar* progress_;
    TextTableView* parts_;
    Figure* figure_;
    Worker trainer_;
};

}  // namespace gradwire
