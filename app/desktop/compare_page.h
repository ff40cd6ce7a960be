#pragma once

#include <QTimer>
#include <optional>

#include "app/desktop/page.h"
#include "core/analysis/results/run_sheet.h"
#include "widgets/worker.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QSplitter;
class QTableView;
class QTabWidget;

namespace gradwire {

class PlotControls;
class RunFilter;
class RunTable;
class TextTableView;

/// A store's runs as a table and as plots. It follows whoever writes to the store, and reads it on other threads.
class ComparePage final : public Page {
    Q_OBJECT

public:
    explicit ComparePage(const Complaint& complain);

    /// The file need not exist yet. Without an experiment, the newest is shown.
    void show_store(const Path& file, const QString& experiment = {});
    /// Reads the store again now.
    void refresh();
    /// For the summary and for What if alike, until another experiment is shown.
    void set_target(double target);

    [[nodiscard]] const Path& store() const { return path_; }
    [[nodiscard]] QString experiment() const;
    /// The ticked runs that pass the filter.
    [[nodiscard]] Shown shown() const;
    [[nodiscard]] Figure& figure() const override { return *figure_; }
    [[nodiscard]] TextTable table() const override;
    [[nodiscard]] TextTable paper_table() const override;
    [[nodiscard]] std::function<FigureData(Band)> figure_maker() const override;
    [[nodiscard]] std::string csv() const override;
    [[nodiscard]] QSplitter& splitter() const { return *splitter_; }

signals:
    void shown_changed();
    void clone_wanted(const RunRecord& run);
    void inspection_wanted(const RunRecord& run);
    void film_wanted(const RunRecord& run);
    void resumption_wanted(const std::vector<RunRecord>& runs);

private:
    QWidget* build_tables();
    QWidget* build_run_actions();
    void watch();
    void show_sheet(const QStringList& experiments, const QString& experiment, RunSheet sheet);
    void draw();
    void summarize(const Shown& now);
    [[nodiscard]] std::vector<RunRecord> selected() const;
    /// Into the sheet, as the table has them now.
    [[nodiscard]] std::vector<std::size_t> listed_rows() const;

    void rename();
    void tag();
    void note();
    void remove();
    /// `store` is as it was before any dialog, during which another may have come to be shown.
    void annotate(const Path& store, std::vector<RunId> ids, std::function<void(Annotation&)> change);

    Path path_;
    std::optional<QString> wanted_experiment_;  ///< Empty text for all; nothing for the newest.
    std::optional<Store> watched_;
    std::int64_t revision_ = 0;
    std::uint64_t file_number_ = 0;  ///< Another one means that the store was replaced.
    std::vector<RunRecord> beaten_;  ///< Not in the table.
    std::string summary_csv_;
    TextTable paper_summary_;
    QTimer watch_timer_;
    Complaint complain_;

    QComboBox* experiments_;
    QCheckBox* trials_;
    PlotControls* controls_;
    Figure* figure_;
    RunTable* runs_;
    RunFilter* filter_;
    QTableView* run_view_;
    TextTableView* summary_;
    QLineEdit* target_;
    QLineEdit* columns_;
    QLabel* verdicts_;
    QTabWidget* tables_;
    QSplitter* splitter_;

    Worker reader_;
    Worker drawer_;
    Worker summarizer_;
};

}  // namespace gradwire
