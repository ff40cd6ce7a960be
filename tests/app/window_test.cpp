#include <QAbstractItemModelTester>
#include <QComboBox>
#include <QLabel>
#include <QTableView>
#include <QToolButton>

#include "app/desktop/main_window.h"
#include "tests/support/support.h"
#include "widgets/figure.h"
#include "widgets/panel.h"
#include "widgets/results_view.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

QToolButton& button(const MainWindow& window, const QString& text) {
    const QList<QToolButton*> all = window.findChildren<QToolButton*>();
    return **std::ranges::find_if(all, [&](const QToolButton* candidate) { return candidate->text() == text; });
}

void click(const MainWindow& window, const QString& text) { QTest::mouseClick(&button(window, text), Qt::LeftButton); }

std::string label(const MainWindow& window, const char* name) {
    return window.findChild<QLabel*>(name)->text().toStdString();
}

const FigureData& figure(const MainWindow& window) {
    return static_cast<ResultsView*>(window.findChild<QSplitter*>())->figure().content();
}

std::size_t points(const MainWindow& window) {
    return figure(window).panels.empty() ? 0 : figure(window).panels[0].curves[0].x.size();
}

}  // namespace

class WindowTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void initTestCase() { qputenv("CUDA_VISIBLE_DEVICES", "-1"); }

    void curves_grow_while_it_runs_and_a_stopped_run_continues() {
        const Folder folder;
        {
            MainWindow window(folder / "s.sqlite");
            window.show();
            QVERIFY(!button(window, "Start").isEnabled());
            window.open(folder.write("e.toml", "training = { workers = 1, rounds = 100000000, evaluate_every = 200 }"));
            click(window, "Start");
            QTRY_VERIFY_WITH_TIMEOUT(points(window) > 0, 60'000);
            const std::size_t early = points(window);
            QTRY_VERIFY_WITH_TIMEOUT(points(window) > early, 60'000);
            click(window, "Stop");
            QTRY_VERIFY_WITH_TIMEOUT(button(window, "Start").isEnabled(), 60'000);
            VERIFY_CONTAINS(label(window, "status"), "Stopped");
            const std::size_t stopped = points(window);
            click(window, "Start");
            QTRY_VERIFY_WITH_TIMEOUT(points(window) > stopped, 60'000);
        }
        // Closing the window in mid-run saved a checkpoint.
        QCOMPARE(Database(folder / "s.sqlite", false)
                     .integer("SELECT count(*) FROM checkpoint, runs WHERE status = 'interrupted'"),
                 1);
    }

    void an_old_store_opens_one_experiment_at_a_time() {
        const Folder folder;
        Store store(folder / "old.sqlite", Store::Open::or_create);
        run_into(store, experiment_of({"name=first", "model.name=logistic", "training={workers=1, rounds=3}"}));
        run_into(store, load_experiment(GRADWIRE_SOURCE_DIR "/experiments/top1-diverges.toml"));
        MainWindow window(folder / "unused.sqlite");
        QAbstractItemModel* table = window.findChild<QTableView*>()->model();
        const QAbstractItemModelTester tester(table);
        window.show();
        window.open(store.path());
        QCOMPARE(table->rowCount(), 4);
        QCOMPARE(table->index(3, 0).data().toString(), "top-1, EF21");
        QCOMPARE(figure(window).panels[0].y.metric.name, "distance_to_optimum");
        QTest::keyClick(window.findChild<QComboBox*>("Experiment"), Qt::Key_Down);
        QCOMPARE(table->rowCount(), 1);
        QTest::keyClick(window.findChild<QComboBox*>("Convergence"), Qt::Key_End);
        QCOMPARE(figure(window).panels[0].y.metric.name, "weight_norm");
        QCOMPARE(points(window), 3);
        QVERIFY(!button(window, "Start").isEnabled() && !exists(folder / "unused.sqlite"));
    }

    void every_curve_has_a_pen_of_its_own() {
        for (std::size_t a = 0; a < most_curves; ++a) {
            for (std::size_t b = 0; b < a; ++b) {
                QVERIFY(curve_pen(a) != curve_pen(b));
            }
        }
    }

    void the_backend_is_picked_and_described() {
        const Folder folder;
        MainWindow window(folder / "s.sqlite");
        window.show();
        const auto shows = [&](const char* text) { return label(window, "device").find(text) != std::string::npos; };
        QTRY_VERIFY(shows("cpu backend: ") && shows("of memory. No GPU is used: "));
        auto* picker = window.findChild<QComboBox*>("Backend");
        QTest::keyClick(picker, Qt::Key_Down);
        QTRY_VERIFY(shows("the cuda backend cannot be used: "));
        window.open(folder.write("e.toml", "model.name = 'logistic'\ntraining = { workers = 2, rounds = 3 }"));
        click(window, "Start");
        QTRY_VERIFY(button(window, "Start").isEnabled());
        VERIFY_CONTAINS(label(window, "warnings"), "the cuda backend cannot be used: ");

        qputenv("GRADWIRE_CUDA_MODULE", GRADWIRE_STAND_INS "/faithful.so");
        click(window, "Start");
        QVERIFY(!picker->isEnabled());
        QTRY_VERIFY_WITH_TIMEOUT(picker->isEnabled(), 60'000);
        qunsetenv("GRADWIRE_CUDA_MODULE");
        QVERIFY(shows("host stand-in for tests, compute capability 8.0, 1.84 GB of memory"));
        QCOMPARE(Store(folder / "s.sqlite").run(1).backend, "stand-in");
    }

    void errors_are_shown_as_plain_text() {
        const Folder folder;
        MainWindow window(folder / "s.sqlite");
        window.show();
        window.open(folder.write("bad.toml", "model.name = '<b>'"));
        VERIFY_CONTAINS(label(window, "warnings"), R"(bad.toml:1:7: model.name is "<b>")");
        QCOMPARE(window.findChild<QLabel*>("warnings")->textFormat(), Qt::PlainText);
        QVERIFY(!button(window, "Start").isEnabled());
        window.open(folder.write("many.toml", "training.workers = 1000"));
        click(window, "Start");
        QTRY_VERIFY(button(window, "Start").isEnabled());
        VERIFY_CONTAINS(label(window, "warnings"), "the training set has only 200 examples");
    }
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"
