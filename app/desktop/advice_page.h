#pragma once

#include "app/desktop/page.h"
#include "core/analysis/advice/advice.h"
#include "core/backend/choice.h"
#include "widgets/worker.h"

class QCheckBox;
class QFormLayout;
class QLabel;
class QPlainTextEdit;
class QTabWidget;

namespace gradwire {

class TextTableView;

/// `gradwire advise` with a form: which codec pays for a recorded model, or for the compared runs, on a cluster.
class AdvicePage final : public Page {
public:
    /// Replays are kept in `store`. `compared` gives the runs of the Compare page.
    AdvicePage(Path store, std::function<BackendChoice()> open_backend, std::function<Shown()> compared);

    /// A recording's folder, a file of gradients or a list of shapes.
    void open(const Path& path);
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;
    [[nodiscard]] std::string csv() const override { return csv_; }

private:
    /// What the evidence depends on.
    struct Source {
        GradientFiles files;  ///< Without paths for `runs`.
        Shown runs;
        Path codecs;
        std::string gathered_for;  ///< The answers that the evidence depends on.
    };
    struct Answer {
        std::shared_ptr<const Evidence> evidence;
        std::string verdict;
        TextTable table;
        std::string csv;
        std::string code;
        FigureData figure;
    };

    void add_sources(QFormLayout* form);
    void add_question(QFormLayout* form, const Option& option);
    [[nodiscard]] std::map<std::string, std::string> typed() const;
    /// On the worker's thread. Null if it was stopped.
    [[nodiscard]] std::shared_ptr<const Evidence> gather(const Source& source, const Settings::Map& answers,
                                                         const Worker::Job& job);
    void ask(bool source_changed);
    void show_answer(const Answer& answer);
    void say(const QString& text);

    Path store_;
    std::function<BackendChoice()> open_backend_;
    std::function<Shown()> compared_;
    Source source_;
    std::shared_ptr<const Evidence> evidence_;
    std::string csv_;
    std::map<std::string, QWidget*> fields_;
    QCheckBox* stacked_;
    QCheckBox* shapes_only_;
    QLabel* verdict_;
    TextTableView* table_;
    QTabWidget* details_;
    Figure* figure_;
    QPlainTextEdit* code_;
    QPlainTextEdit* notes_;
    Worker adviser_;
};

}  // namespace gradwire
