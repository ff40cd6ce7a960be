#pragma once

#include "core/analysis/results/figure_data.h"
#include "core/backend/backend.h"
#include "core/base/support/files.h"
#include "core/base/support/stop.h"
#include "core/base/support/text_table.h"
#include "core/data/inputs.h"
#include "core/runs/experiment/experiment.h"

namespace gradwire {

/// A Markdown text with a TOML head. Its experiment is in the head, or in a file of the same name. docs/lessons.md has
/// the format.
struct Lesson {
    struct Control {
        std::string label;
        std::string key;
        Value::List values;
        std::size_t start = 0;
    };
    /// It is answered by the variant that ends with the best value of a metric.
    struct Question {
        std::string text;
        std::string metric;
    };
    /// One index into each control's values.
    using Choices = std::vector<std::size_t>;

    explicit Lesson(const Path& path);

    [[nodiscard]] Experiment experiment(const Choices& choices) const;

    Path file;
    Value own_experiment;  ///< Empty if that is a file.
    std::optional<Question> question;
    std::string title;
    std::string figure;  ///< "curves", "paths", "what-if" or "inputs".
    std::string xs;      ///< For curves, as in chosen_panels().
    std::string ys;
    std::vector<Control> controls;
    std::string text;
};

// resources.cpp
/// An experiment file with what its leading comment says.
struct GalleryEntry {
    Path file;
    std::string question;
    std::string duration;  ///< From a line such as "# About 40 s on 2 cores."
};

/// Those in ../share/gradwire/experiments beside the program's folder, by name.
std::vector<GalleryEntry> bundled_experiments();

/// $XDG_DATA_HOME/gradwire/lessons
Path own_lesson_folder();

/// The bundled lessons' texts by name, and then those in own_lesson_folder().
std::vector<Path> lesson_files();

// lesson_run.cpp
struct LessonResult {
    FigureData figure;
    TextTable table;
    std::string answer;  ///< To its question, as measured.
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
