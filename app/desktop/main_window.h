#pragma once

#include <QLockFile>
#include <QMainWindow>
#include <QSettings>
#include <QTimer>

#include "app/desktop/run_queue.h"
#include "core/base/support/function_ref.h"

class QLabel;
class QProgressBar;
class QTabWidget;

namespace gradwire {

class AdvicePage;
class BackendPicker;
class ComparePage;
class DataPage;
class DesignPage;
class InspectPage;
class LessonPage;
class Page;
class RoundPage;
class ScoresPage;
class SearchPage;
class StartPage;
class WhatIfPage;

/// Holds the pages together. It computes nothing itself.
class MainWindow final : public QMainWindow {
public:
    /// Experiments that are started here go into `working_store`. `threads` = 0 uses every core.
    explicit MainWindow(Path working_store, std::size_t threads = 0, const std::string& backend = "auto");
    MainWindow(const MainWindow&) = delete;
    MainWindow& operator=(const MainWindow&) = delete;
    /// Remembers the layout, the design and the queue. A running job then saves its checkpoint.
    ~MainWindow() override;

    /// An experiment if the name ends in .toml, a lesson if in .md, data if it looks so, a model to advise on if it is
    /// another folder or a file of arrays or shapes, else a store. A file that cannot be opened changes nothing, and
    /// gives false.
    bool open(const Path& file);
    /// What the banner shows.
    [[nodiscard]] QString warnings() const;
    /// Queues the design as it stands. False if it is not valid.
    bool start();
    void start_search();
    [[nodiscard]] bool has_failed_job() const;
    /// By its title, in any letter case. False if there is none.
    bool show_page(const QString& title);
    void set_theme(const QString& name);

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void build_body();
    void connect_pages();
    void connect_further_pages();
    void update_controls();
    void hand_on_runs();
    void present(bool on);
    /// False if the work threw; the banner then says why.
    bool attempt(FunctionRef<void()> work);
    void warn(const QString& text);

    // main_menus.cpp
    void build_file_menu();
    void build_other_menus();

    // main_exports.cpp
    void build_export_menu(QMenu& menu);
    [[nodiscard]] Page* result_page() const;
    [[nodiscard]] std::optional<Path> ask_where(const QString& title, const QString& name, const QString& filter);
    void export_figure();
    void export_round();
    void export_table();
    void export_predictions();
    /// `write` runs on another thread.
    void export_to(const Path& file, std::function<void()> write);
    void export_lesson();

    // main_files.cpp
    /// False if the user would rather keep the present design.
    bool load_design(const std::string& document, const Path& file);
    bool save_design(bool asks);
    /// Asks about unsaved changes; false if they are to be kept in the window.
    bool may_drop_design();
    void note_recent(const Path& file);
    void remember();
    void recall();

    Path working_store_;
    QSettings settings_{"gradwire", "gradwire"};
    /// Only the first of several windows has it, and keeps its design and its queue.
    QLockFile memory_lock_{settings_.fileName() + ".window"};
    QTimer remember_timer_;
    std::map<std::string, std::string> figure_style_;
    bool awaits_own_start_ = false;
    BackendPicker* backend_;
    RunQueue queue_;

    QTabWidget* pages_;
    StartPage* gallery_;
    DesignPage* design_;
    ComparePage* compare_;
    WhatIfPage* what_if_;
    InspectPage* inspect_;
    LessonPage* lessons_;
    AdvicePage* advice_;
    RoundPage* round_;
    SearchPage* search_;
    ScoresPage* scores_;
    DataPage* data_;
    QWidget* banner_;
    QLabel* warnings_;
    QLabel* status_;
    QProgressBar* progress_;

    QAction* start_ = nullptr;
    QAction* pause_ = nullptr;
    QAction* step_ = nullptr;
    QAction* cancel_ = nullptr;
    QAction* dark_ = nullptr;
    QAction* present_ = nullptr;
    Worker exporter_;
};

}  // namespace gradwire
