#pragma once

#include <optional>

#include "core/analysis/lessons/lesson.h"
#include "core/backend/backend.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"
#include "core/data/inputs.h"

namespace gradwire {

struct LessonResult {
    FigureData figure;
    TextTable table;
};

/// Computes lessons. It keeps their data and their runs, so that a setting which comes again takes no time.
class LessonRunner {
public:
    /// `store` is made if need be.
    LessonRunner(Path store, std::size_t threads) : store_(std::move(store)), backend_(make_cpu_backend(threads)) {}

    /// `so_far` gets the figure a few times a second. Empty if it was stopped.
    std::optional<LessonResult> run(const Lesson& lesson, const Lesson::Choices& choices, const StopFlag& stop,
                                    FunctionRef<void(const FigureData&)> so_far);

private:
    std::optional<LessonResult> rebuild_inputs(const Experiment& experiment, const StopFlag& stop);

    Path store_;
    std::unique_ptr<Backend> backend_;
    Inputs inputs_;
};

}  // namespace gradwire
