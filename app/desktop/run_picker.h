#pragma once

#include <QComboBox>

#include "core/runs/store/run_record.h"

namespace gradwire {

/// Chooses one of the compared runs.
class RunPicker final : public QComboBox {
public:
    RunPicker();

    /// The choice stays if it is among them. False if they are the same as before.
    bool offer(const std::vector<RunRecord>& runs);
    /// Adds it if need be.
    void choose(const RunRecord& run);
    /// Null without runs.
    [[nodiscard]] const RunRecord* chosen() const;
    [[nodiscard]] bool has(const RunRecord& run) const;

private:
    std::vector<RunRecord> runs_;
};

}  // namespace gradwire
