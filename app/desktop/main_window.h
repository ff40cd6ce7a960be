#pragma once

#include <QMainWindow>
#include <QTimer>
#include <memory>
#include <optional>

#include "core/store/store.h"

class QComboBox;
class QLabel;
class QProgressBar;
class QStackedWidget;

namespace gradwire {

class BackendPicker;
class ExperimentThread;
class ResultsView;

/// Starts and stops an experiment, and shows a store as it fills. It computes nothing itself.
class MainWindow final : public QMainWindow {
public:
    /// Experiments that are started here go into `working_store`. `threads` = 0 uses every core.
    explicit MainWindow(Path working_store, std::size_t threads = 0, const std::string& backend = "auto");
    MainWindow(const MainWindow&) = delete;
    MainWindow& operator=(const MainWindow&) = delete;
    ~MainWindow() override;

    /// An experiment if the name ends in .toml, else a store. A file that cannot be opened changes nothing.
    void open(const Path& file);
    void start();

private:
    void build_actions();
    void build_body();
    QWidget* build_backend_row();
    void choose_file(const QString& title, const QString& filter);
    void save_figure();
    void open_experiment(const Path& file);
    void open_store(const Path& file);
    void end_run(const QString& text);
    void update_controls();

    /// Reads the store again if it has changed, or if `always`.
    void refresh(bool always);
    void offer_experiments(const std::vector<RunRecord>& runs);
    /// Runs `work`, and shows what it throws.
    void attempt(FunctionRef<void()> work);
    void warn(const QString& text);

    Path working_store_;
    Path shown_store_;
    Path experiment_file_;  // Empty while only a store is open.
    QString experiment_name_;
    QList<qint64> started_runs_;  // Once known, only these are shown.
    std::optional<Store> store_;
    std::int64_t shown_revision_ = 0;
    std::unique_ptr<ExperimentThread> thread_;
    QTimer refresh_timer_;

    QList<QAction*> open_actions_;
    QAction* start_ = nullptr;
    QAction* stop_ = nullptr;
    QAction* save_ = nullptr;
    QComboBox* experiments_;
    QComboBox* convergence_;
    BackendPicker* backend_;
    QLabel* device_;
    QLabel* warnings_;
    QLabel* hint_;
    QLabel* status_;
    QProgressBar* progress_;
    ResultsView* results_;
    QStackedWidget* pages_;
};

}  // namespace gradwire
