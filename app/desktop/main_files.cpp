#include <QAction>
#include <QDir>
#include <QGuiApplication>
#include <QMessageBox>
#include <QSplitter>
#include <QTabWidget>

#include "app/desktop/advice_page.h"
#include "app/desktop/compare_page.h"
#include "app/desktop/data_page.h"
#include "app/desktop/design/design_page.h"
#include "app/desktop/lesson_page.h"
#include "app/desktop/main_window.h"
#include "app/desktop/start_page.h"
#include "core/runs/experiment/experiment.h"
#include "widgets/plain.h"

// The files that the window opens and saves, and what it keeps until its next start.
namespace gradwire {
namespace {

constexpr int most_recent_files = 15;
constexpr const char* first_design = "name = \"untitled\"\n\n[optimizer]\nlearning_rate = 0.05\n";

QString group_of(const Path& store) {
    std::error_code ignored;
    return qt(absolute(store, ignored).string()).toUtf8().toHex();
}

}  // namespace

bool MainWindow::open(const Path& file) {
    bool opened = false;
    banner_->hide();
    attempt([&] {
        const std::string ending = lower_case(file.extension().string());
        if (names_an_experiment(file)) {
            if (!load_design(read_experiment_text(file), absolute(file))) {
                return;
            }
        } else if (ending == ".md") {
            lessons_->open(absolute(file));
            pages_->setCurrentWidget(lessons_);
        } else if (looks_like_data(file)) {
            data_->open(absolute(file));
            pages_->setCurrentWidget(data_);
        } else if (is_directory(file) || ending == ".safetensors" || ending == ".npz" || ending == ".npy" ||
                   ending == ".json") {
            advice_->open(absolute(file));
            pages_->setCurrentWidget(advice_);
        } else {
            compare_->show_store(absolute(Store(file).path()));
            pages_->setCurrentWidget(compare_);
            status_->setText(qt(file.string()));
        }
        note_recent(file);
        opened = true;
    });
    return opened;
}

bool MainWindow::may_drop_design() {
    if (!design_->is_modified()) {
        return true;
    }
    const auto answer = QMessageBox::question(this, "Unsaved design", "Save the changes to the present design first?",
                                              QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save_design(false));
}

bool MainWindow::load_design(const std::string& document, const Path& file) {
    if (!may_drop_design()) {
        return false;
    }
    design_->load(document.empty() && file.empty() ? first_design : document,
                  file.empty() ? Path(QDir::current().filePath("untitled.toml").toStdString()) : file);
    pages_->setCurrentWidget(design_);
    return true;
}

bool MainWindow::save_design(bool asks) {
    // The bundled experiments stay as they are.
    const Path file = design_->file();
    const bool is_own =
        file.filename() != "untitled.toml" && !file.parent_path().string().ends_with("share/gradwire/experiments");
    const std::optional<Path> place =
        is_own && !asks
            ? file
            : ask_where("Save the experiment", qt((is_own ? file : file.filename()).string()), "Experiments (*.toml)");
    const auto save = [&, target = place.value_or(Path())] {
        design_->save(target);
        note_recent(target);
        status_->setText(qt("Saved. To run it without the window: gradwire run " + target.string()));
    };
    const bool saved = place && attempt(save);
    update_controls();
    return saved;
}

void MainWindow::note_recent(const Path& file) {
    QStringList files =
        QStringList{qt(absolute(file).lexically_normal().string())} + settings_.value("recent").toStringList();
    files.removeDuplicates();
    settings_.setValue("recent", files.mid(0, most_recent_files));
    gallery_->show_recent(files.mid(0, most_recent_files));
}

void MainWindow::remember() {
    if (!memory_lock_.isLocked()) {
        return;
    }
    std::error_code ignored;
    if (!present_->isChecked()) {
        settings_.setValue("geometry", saveGeometry());
    }
    settings_.setValue("splitter", compare_->splitter().saveState());
    settings_.setValue("page", pages_->currentIndex());
    settings_.setValue("design/file", qt(design_->file().string()));
    settings_.setValue("design/unsaved",
                       design_->is_modified() || !exists(design_->file(), ignored) ? qt(design_->document()) : "");
    // The rest belongs to one working store.
    settings_.beginGroup(group_of(working_store_));
    settings_.setValue("shown", QStringList{qt(compare_->store().string()), compare_->experiment()});
    QStringList unfinished;
    for (const RunQueue::Job& job : queue_.jobs()) {
        if (job.state != RunQueue::State::done && job.stored.empty()) {
            unfinished << qt(job.file.string()) << qt(job.document);
        }
    }
    settings_.setValue("queue", unfinished);
    settings_.endGroup();
}

void MainWindow::recall() {
    set_theme(settings_.value("theme", QGuiApplication::palette().window().color().lightness() < 128 ? "dark" : "light")
                  .toString());
    restoreGeometry(settings_.value("geometry").toByteArray());
    compare_->splitter().restoreState(settings_.value("splitter").toByteArray());
    gallery_->show_recent(settings_.value("recent").toStringList());
    load_design("", {});
    QDir().mkpath(QFileInfo(settings_.fileName()).path());
    memory_lock_.setStaleLockTime(0);  // Only the end of its owner frees it.
    if (!memory_lock_.tryLock()) {
        compare_->show_store(working_store_);
        show_page("Start");
        return;
    }
    const Path file = settings_.value("design/file").toString().toStdString();
    const std::string unsaved = settings_.value("design/unsaved").toString().toStdString();
    if (!unsaved.empty()) {
        design_->load(first_design, file);
    }
    if (std::error_code ignored; exists(file, ignored)) {
        attempt([&] { design_->load(read_experiment_text(file), file); });
    }
    if (!unsaved.empty()) {
        design_->replace(unsaved);
    }
    settings_.beginGroup(group_of(working_store_));
    const QStringList shown = settings_.value("shown").toStringList();
    const QStringList unfinished = settings_.value("queue").toStringList();
    settings_.endGroup();
    const Path last = shown.value(0).toStdString();
    attempt([&] { compare_->show_store(Store::is_ready(last) ? last : working_store_, shown.value(1)); });
    for (qsizetype job = 0; job + 1 < unfinished.size(); job += 2) {
        attempt([&] {
            queue_.add(unfinished[job + 1].toStdString(), unfinished[job].toStdString(), RunQueue::State::stopped);
        });
        status_->setText("The Run page has unfinished experiments from last time.");
    }
    pages_->setCurrentIndex(settings_.value("page").toInt());
}

}  // namespace gradwire
