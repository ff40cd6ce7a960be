#pragma once

#include <QApplication>
#include <QComboBox>
#include <QDialog>
#include <QDropEvent>
#include <QHeaderView>
#include <QLineEdit>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QProcess>
#include <QPushButton>
#include <QSlider>
#include <QTabWidget>
#include <QTableView>
#include <QTimer>
#include <QToolButton>

#include "app/desktop/main_window.h"
#include "app/desktop/page.h"
#include "tests/support/support.h"
#include "widgets/figure.h"
#include "widgets/plain.h"
#include "widgets/plot_cursor.h"
#include "widgets/text_table_view.h"

namespace gradwire::testing {

/// The real window, with the things that a user does to it.
class User : public QObject {
public:
    explicit User(const Path& store) : window(store, 1) {
        window.show();
        static_cast<void>(QTest::qWaitForWindowActive(&window));
    }

    template <class Widget>
    [[nodiscard]] Widget& find(const QString& name) const {
        return *window.findChild<Widget*>(name);
    }
    [[nodiscard]] std::string label(const char* name) const { return find<QLabel>(name).text().toStdString(); }
    [[nodiscard]] QString page() const { return pages().tabText(pages().currentIndex()); }
    [[nodiscard]] Figure& figure() const { return dynamic_cast<Page&>(*pages().currentWidget()).figure(); }
    [[nodiscard]] std::size_t points() const {
        const FigureData& content = figure().content();
        return content.panels.empty() ? 0 : content.panels[0].curves[0].x.size();
    }
    [[nodiscard]] QAbstractItemModel& table(const char* name = "Runs") const { return *find<QTableView>(name).model(); }
    [[nodiscard]] std::string cell(int row, int column, const char* name = "Runs") const {
        return table(name).index(row, column).data().toString().toStdString();
    }

    void click(const QString& name) const {
        for (QAbstractButton* button : window.findChildren<QAbstractButton*>()) {
            const auto* tool = qobject_cast<QToolButton*>(button);
            const QAction* action = tool == nullptr ? nullptr : tool->defaultAction();
            if (button->objectName() == name || (action != nullptr && action->text().remove('&') == name)) {
                QTest::mouseClick(button, Qt::LeftButton);
                return;
            }
        }
        QFAIL(qPrintable("There is no button " + name));
    }
    void press(const char* keys) {
        window.activateWindow();
        static_cast<void>(QTest::qWaitForWindowActive(&window));
        QTest::keySequence(&window, QKeySequence(keys));
    }
    void drop(const Path& file) {
        QMimeData dropped;
        dropped.setUrls({QUrl::fromLocalFile(file.c_str())});
        QDragEnterEvent enter({9, 9}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
        QDropEvent drop({9, 9}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
        QApplication::sendEvent(&window, &enter);
        QApplication::sendEvent(&window, &drop);
        wait();
    }
    /// Replaces a field's text, and presses Return.
    static void type(QLineEdit& line, const char* text) {
        line.selectAll();
        QTest::keyClicks(&line, text);
        QTest::keyClick(&line, Qt::Key_Return);
        wait();
    }
    void select_row(int row) const {
        auto& view = find<QTableView>("Runs");
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(view.model()->index(row, 1)).center());
    }
    /// Types into the dialog that opens next, or presses `keys` there.
    void will_answer(const QString& text, const char* keys = "Return") {
        QTimer::singleShot(10, this, [=, this] {
            QWidget* dialog = QApplication::activeModalWidget();
            if (dialog == nullptr) {
                will_answer(text, keys);
                return;
            }
            static_cast<void>(QTest::qWaitForWindowActive(dialog));
            if (auto* line = dialog->findChild<QLineEdit*>()) {
                line->setText(text);
                QTest::keyClick(line, Qt::Key_Return);
            } else {
                QTest::keySequence(dialog, QKeySequence(keys));
            }
        });
    }
    /// Until nothing has been at work for a few of the window's timers.
    static void wait() {
        for (int idle = 0; idle < 25; QTest::qWait(20)) {
            idle = Worker::any_is_busy() ? 0 : idle + 1;
        }
    }

    MainWindow window;

private:
    [[nodiscard]] QTabWidget& pages() const { return find<QTabWidget>("Pages"); }
};

}  // namespace gradwire::testing
