#include "app/desktop/run_picker.h"

#include "core/runs/choice/selection.h"
#include "widgets/plain.h"

namespace gradwire {

RunPicker::RunPicker() {
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
    setMinimumContentsLength(8);
}

bool RunPicker::offer(const std::vector<RunRecord>& runs) {
    if (std::ranges::equal(runs, runs_, [](const RunRecord& a, const RunRecord& b) {
            return a.id == b.id && a.is_same_run(b) && a.annotation.title == b.annotation.title && a.status == b.status;
        })) {
        return false;
    }
    runs_ = runs;
    const QVariant before = currentData();
    const std::map<RunId, std::string> labels = run_labels(runs_);
    clear();
    for (const RunRecord& run : runs_) {
        addItem(qt(std::to_string(run.id) + ": " + one_line(labels.at(run.id)) + ", seed " + std::to_string(run.seed)),
                qint64{run.id});
    }
    setCurrentIndex(std::max(0, findData(before)));
    return true;
}

void RunPicker::choose(const RunRecord& run) {
    if (findData(qint64{run.id}) < 0) {
        std::vector<RunRecord> more = runs_;
        more.push_back(run);
        offer(more);
    }
    setCurrentIndex(findData(qint64{run.id}));
}

const RunRecord* RunPicker::chosen() const {
    return runs_.empty() ? nullptr : &runs_.at(static_cast<std::size_t>(currentIndex()));
}

bool RunPicker::has(const RunRecord& run) const {
    return std::ranges::any_of(runs_, [&](const RunRecord& other) { return other.is_same_run(run); });
}

}  // namespace gradwire
