#include <QAbstractItemModelTester>

#include "tests/app/user.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::string_view endless =
    "model.name = 'quadratic'\ntraining = { workers = 1, rounds = 1000000000, evaluate_every = 2000 }";

}  // namespace

class WindowTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    std::unique_ptr<Folder> own_;

    [[nodiscard]] Path at(const std::string& name) const { return *own_ / name; }

private slots:
    static void initTestCase() { qputenv("CUDA_VISIBLE_DEVICES", "-1"); }

    void init() {
        own_ = std::make_unique<Folder>();
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, at("settings").c_str());
    }

    void advice_follows_the_form_and_survives_bad_answers() {
        User user(at("s.sqlite"));
        const auto answer = [&](const char* field, const char* text) { User::type(user.find<QLineEdit>(field), text); };
        user.window.open(own_->write("<b>.json", R"({"w": [512, 512]})"));
        User::wait();
        QCOMPARE(user.page(), "Advice");
        const auto verdict = [&] { return user.label("advice"); };
        VERIFY_CONTAINS(verdict(), "<b>.json: it has no step times");
        answer("Compute time", "1 s");
        VERIFY_CONTAINS(verdict(), "No compression is best");
        QCOMPARE(user.cell(0, 0, "Ranking"), "no compression");
        answer("Bandwidth", "fast");
        VERIFY_CONTAINS(verdict(), "bandwidth");
        QCOMPARE(user.table("Ranking").rowCount(), 0);
        answer("Bandwidth", "1 Mbit/s");
        VERIFY_CONTAINS(verdict(), "Best here is streaming DiLoCo");
        VERIFY_CONTAINS(verdict(), "The fastest that averages every step's gradient is PowerSGD rank 1");
        VERIFY_CONTAINS(user.find<QPlainTextEdit>("Code").toPlainText().toStdString(), "matrix_approximation_rank=1");
        QCOMPARE(user.figure().content().panels[0].curves.size(), 13U);
    }

    void pick_change_run_compare_export_quit_and_reopen() {
        {
            User user(at("s.sqlite"));
            user.click("Edit top1-diverges");
            QCOMPARE(user.page(), "Design");
            auto& rounds = user.find<QLineEdit>("training.rounds");
            rounds.setFocus();
            QTest::keySequence(&rounds, QKeySequence::SelectAll);
            QTest::keyClicks(&rounds, "37");
            QVERIFY(user.window.isWindowModified());
            user.click("Start");
            User::wait();
            QCOMPARE(user.page(), "Compare");
            QCOMPARE(user.table().rowCount(), 4);
            QCOMPARE(user.cell(3, 4), "37/37");
            QCOMPARE(user.figure().content().panels[0].y.metric.name, "distance_to_optimum");
            QTest::keyClicks(&user.find<QLineEdit>("Filter"), "ef21");
            User::wait();
            QCOMPARE(user.figure().content().labels, Words{"top-1, EF21"});
            QCOMPARE(user.figure().content().pens, std::vector<std::size_t>{3});

            for (const auto& [keys, name, content] :
                 {std::tuple("Ctrl+Shift+F", "f.svg", "top-1, EF21"), std::tuple("Ctrl+Shift+F", "f.pdf", "%PDF"),
                  std::tuple("Ctrl+Shift+T", "t.tex", "top-1, EF21 & 4 &"),
                  std::tuple("Ctrl+Shift+T", "t.csv", "EF21\",4,1,finished,37,"),
                  std::tuple("Ctrl+Shift+R", "r.html", "<figure>"),
                  std::tuple("Ctrl+Shift+S", "mine.toml", "rounds = 37")}) {
                user.will_answer(at(name).c_str());
                user.press(keys);
                QTRY_VERIFY_WITH_TIMEOUT(exists(at(name)), 60'000);
                VERIFY_CONTAINS(read_file(at(name)), content);
            }
            user.press("Ctrl+Q");
            QVERIFY(!user.window.isVisible());
        }
        Store store(at("s.sqlite"));
        Recorder headless;
        run_into(store, load_experiment(at("mine.toml")), headless);
        VERIFY_CONTAINS(headless.said, "Skipping 4 of 4");

        const User again(at("s.sqlite"));
        User::wait();
        QCOMPARE(again.page(), "Compare");
        QCOMPARE(again.figure().content().labels.size(), 4);
        QVERIFY(again.window.windowTitle().startsWith("mine.toml"));
    }

    void the_queue_pauses_steps_and_loses_nothing_when_the_window_closes() {
        const auto round_of = [](const User& user) {
            const std::string status = user.label("status");
            return std::stoll(status.substr(status.find("round ") + 6));
        };
        std::int64_t paused_at = 0;
        {
            User user(at("s.sqlite"));
            user.window.open(own_->write("endless.toml", endless));
            user.click("Start");
            QTRY_VERIFY_WITH_TIMEOUT(user.points() > 0, 60'000);
            const std::size_t early = user.points();
            QTRY_VERIFY_WITH_TIMEOUT(user.points() > early, 60'000);
            user.press("Ctrl+P");
            QTest::qWait(500);
            paused_at = round_of(user);
            user.click("One round");
            QTRY_COMPARE(round_of(user), paused_at + 1);
            user.click("Run sign-stalls");
            QCOMPARE(user.cell(0, 1, "Queue") + ' ' + user.cell(1, 1, "Queue"), "paused waiting");
            user.press("Ctrl+2");
            QTest::keyClicks(&user.find<QPlainTextEdit>("toml"), "# unsaved ");
        }
        QCOMPARE(Database(at("s.sqlite"), false).integer("SELECT round FROM checkpoint"), paused_at + 1);

        User user(at("s.sqlite"));
        QVERIFY(user.window.isWindowModified() &&
                user.find<QPlainTextEdit>("toml").toPlainText().contains("# unsaved "));
        user.press("Ctrl+3");
        for (const int job : {0, 1}) {
            user.find<QTableView>("Queue").selectRow(job);
            QTest::qWait(10);
            user.click("Resume job");
        }
        QTRY_VERIFY(user.find<QPlainTextEdit>("Log").toPlainText().contains(
            QString("continuing after round %1.").arg(paused_at + 1)));
        user.click("Cancel");
        User::wait();
        QCOMPARE(user.cell(0, 1, "Queue") + ' ' + user.cell(1, 1, "Queue"), "stopped done");
    }

    void the_window_follows_eight_writers() {
        User user(at("s.sqlite"));
        user.press("Ctrl+4");
        const Path file =
            own_->write("e.toml", "model.name = 'quadratic'\ntraining = { rounds = 400, evaluate_every = 4 }");
        std::array<QProcess, 8> writers;
        for (int seed = 0; QProcess & writer : writers) {
            writer.start(GRADWIRE_PROGRAM, {"run", file.c_str(), "--db", at("s.sqlite").c_str(), "--quiet", "--set",
                                            QString("seeds=[%1]").arg(++seed)});
        }
        for (const QProcess& writer : writers) {
            QTRY_COMPARE_WITH_TIMEOUT(writer.state(), QProcess::NotRunning, 120'000);
            QCOMPARE(writer.exitCode(), 0);
        }
        User::wait();
        QTRY_COMPARE(user.table().rowCount(), 8);
        QTRY_COMPARE(user.points(), 100);
    }

    void runs_from_elsewhere_appear_and_can_be_sorted_annotated_cloned_and_deleted() {
        User user(at("s.sqlite"));
        const QAbstractItemModelTester tester(&user.table());
        user.press("Ctrl+4");
        VERIFY_CONTAINS(user.figure().content().caption.at(0), "no runs yet");
        Store store(at("s.sqlite"), Store::Open::or_create);
        run_into(store,
                 parse_experiment("model.name = 'quadratic'\nsweep.\"training.rounds\" = [9, 100, 10]", "e.toml"));
        QTRY_COMPARE(user.table().rowCount(), 3);
        QHeaderView* header = user.find<QTableView>("Runs").horizontalHeader();
        QTest::mouseClick(header->viewport(), Qt::LeftButton, {}, {header->sectionViewportPosition(4) + 9, 5});
        QCOMPARE(user.cell(0, 1) + user.cell(1, 1) + user.cell(2, 1), "132");

        for (const auto& [action, text] :
             {std::pair("Rename…", "<b>best"), std::pair("Tag…", "keep, paper"), std::pair("Note…", "=1+1")}) {
            user.select_row(1);
            user.will_answer(text);
            user.click(action);
            User::wait();
        }
        QCOMPARE(store.run(3).annotation.tags, (Words{"keep", "paper"}));
        QCOMPARE(store.run(3).annotation.note, "=1+1");
        QCOMPARE(user.figure().content().labels.back(), "<b>best");

        for (const auto& [keys, left] : {std::pair("Return", 3U), std::pair("Alt+D", 2U)}) {
            user.select_row(0);
            user.will_answer("", keys);
            user.click("Delete…");
            User::wait();
            QCOMPARE(store.runs().size(), left);
        }
        user.select_row(0);
        user.click("Clone");
        QCOMPARE(user.page(), "Design");
        QCOMPARE(user.find<QLineEdit>("training.rounds").text(), "10");

        for (const char* ending : {"", "-wal", "-shm"}) {
            remove(at(std::string("s.sqlite") + ending));
        }
        Store anew(at("s.sqlite"), Store::Open::or_create);
        run_into(anew, experiment_of({"model.name=quadratic", "training.rounds=1"}));
        QTRY_COMPARE(user.cell(0, 4), "1/1");
    }

    void plots_zoom_together_and_the_other_pages_follow_the_store() {
        Store store(at("old.sqlite"), Store::Open::or_create);
        run_into(store, experiment_of({"name=first", "model.name=quadratic", "training.rounds=3"}));
        run_into(store, parse_experiment("model.name = 'logistic'\ntraining = { workers = 2, rounds = 20 }\n"
                                         "sweep.\"compression.compressor\" = ['none', 'onebit']",
                                         "second.toml"));
        User user(at("unused.sqlite"));
        user.drop(store.path());
        auto* plot = user.figure().findChild<QWidget*>("Plots");
        const PlotCursor& cursor = user.figure().crosshair();
        const std::pair whole = cursor.x_range(2);
        QTest::keyClick(plot, Qt::Key_Plus);
        QCOMPARE(cursor.x_range(2), cursor.x_range(0));
        VERIFY_NEAR(cursor.x_range(2).second - cursor.x_range(2).first, 0.7 * (whole.second - whole.first), 1e-9);
        QTest::keyClick(plot, Qt::Key_0);
        QCOMPARE(cursor.x_range(2), whole);
        QTest::keyClick(plot, Qt::Key_Right);
        const QString reading = cursor.reading().filter("onebit").value(0);
        const double accuracy = store.series(3, "test_accuracy").at(reading.section(" at ", -1).toUInt());
        VERIFY_CONTAINS(reading.toStdString(), metric_text(accuracy, Unit::fraction));

        user.press("Ctrl+5");
        User::wait();
        const double before = user.figure().content().panels[0].curves[0].x.back();
        QTest::keyClick(&user.find<QSlider>("Bandwidth"), Qt::Key_PageDown);
        User::wait();
        QCOMPARE(user.label("bandwidth"), "100 Mbit/s");
        VERIFY_NEAR(user.figure().content().panels[0].curves[0].x.back() - before,
                    8 * store.last_metrics(2).at("bytes_total") * 9e-9, 1e-9);

        user.press("Ctrl+4");
        user.select_row(1);
        user.click("Inspect");
        User::wait();
        const auto& parts = dynamic_cast<TextTableView&>(user.find<QTableView>("Parts of the round")).content().rows;
        QCOMPARE(parts.front()[1], "every-step");
        QVERIFY(std::ranges::any_of(parts, [](const auto& row) { return row[0] == "codec" && row[1] == "onebit"; }));
        QTest::keyClick(&user.find<QComboBox>("Topic"), Qt::Key_Down);
        QCOMPARE(user.figure().content().panels[0].curves[0].mean, (std::vector<double>{16 + 4 + 980, 16 + 4 + 4}));

        user.press("Ctrl+4");
        QTest::keyClick(&user.find<QComboBox>("Experiment"), Qt::Key_Down);
        User::wait();
        QCOMPARE(user.points(), 3);
        QVERIFY(!exists(at("unused.sqlite")));
    }

    void a_lesson_follows_its_controls_is_presented_and_exported() {
        User user(at("s.sqlite"));
        user.press("Ctrl+7");
        User::wait();
        QCOMPARE(user.points(), 100);
        QTest::keyClick(&user.find<QSlider>("Rounds"), Qt::Key_Left);
        User::wait();
        QCOMPARE(user.points(), 50);
        const double size = user.figure().font().pointSizeF();
        user.click("Present");
        QVERIFY(user.window.isFullScreen() && user.figure().font().pointSizeF() > 1.3 * size);
        user.press("Esc");
        QCOMPARE(user.figure().font().pointSizeF(), size);
        user.will_answer(at("lesson.html").c_str());
        user.click("Export page");
        User::wait();
        for (const char* part : {"<h1>Why sign", "Rounds: 50", "data:image/svg+xml", "billion weights?"}) {
            VERIFY_CONTAINS(read_file(at("lesson.html")), part);
        }
    }

    static void pens_differ_in_both_themes() {
        for (const Ink& ink : {Ink::on_paper(), Ink(QPalette(Qt::black))}) {
            for (std::size_t a = 0; a < Ink::distinct_pens; ++a) {
                for (std::size_t b = 0; b < a; ++b) {
                    QVERIFY(ink.pen(a) != ink.pen(b));
                }
            }
        }
    }

    void every_control_has_an_accessible_name_and_the_window_fits_a_small_screen() {
        const User user(at("s.sqlite"));
        for (const QWidget* widget : user.window.findChildren<QWidget*>()) {
            const bool is_control = widget->inherits("QComboBox") || widget->inherits("QSlider") ||
                                    widget->inherits("QAbstractSpinBox") || widget->inherits("QTableView");
            QVERIFY2(!is_control || widget->isHidden() || !widget->accessibleName().isEmpty(),
                     widget->metaObject()->className());
        }
        QVERIFY(user.window.minimumSizeHint().width() <= 1280 && user.window.minimumSizeHint().height() <= 680);
    }

    void the_backend_is_picked_and_described() {
        User user(at("s.sqlite"));
        const auto shows = [&](const char* text) { return user.label("device").find(text) != std::string::npos; };
        QTRY_VERIFY(shows("cpu backend: ") && shows("of memory. No GPU is used: "));
        auto& picker = user.find<QComboBox>("Backend");
        QTest::keyClick(&picker, Qt::Key_Down);
        QTRY_VERIFY(shows("the cuda backend cannot be used: "));
        user.window.open(own_->write("e.toml", "model.name = 'logistic'\ntraining = { workers = 2, rounds = 3 }"));
        user.click("Start");
        User::wait();
        VERIFY_CONTAINS(user.label("warnings"), "the cuda backend cannot be used: ");

        qputenv("GRADWIRE_CUDA_MODULE", GRADWIRE_STAND_INS "/faithful.so");
        user.click("Start");
        QVERIFY(!picker.isEnabled());
        User::wait();
        qunsetenv("GRADWIRE_CUDA_MODULE");
        QVERIFY(shows("host stand-in for tests, compute capability 8.0, 1.84 GB of memory"));
        QCOMPARE(Store(at("s.sqlite")).run(1).backend, "stand-in");
    }

    void errors_are_shown_as_plain_text() {
        User user(at("s.sqlite"));
        user.window.open(own_->write("bad.toml", "model.name = '<b>'"));
        user.click("Start");
        VERIFY_CONTAINS(user.label("warnings"), R"(bad.toml:1:7: model.name is "<b>")");
        QCOMPARE(user.find<QLabel>("warnings").textFormat(), Qt::PlainText);
        user.window.open(own_->write("many.toml", "training.workers = 1000"));
        user.click("Start");
        User::wait();
        VERIFY_CONTAINS(user.label("warnings"), "the training set has only 200 examples");
        user.window.open(own_->write("text.sqlite", "not a store at all, but long enough for SQLite to look at it"));
        VERIFY_CONTAINS(user.label("warnings"), "text.sqlite");
        user.window.open(own_->write("warned.toml",
                                     "model.name = 'quadratic'\nseeds = [1, 2, 3, 4, 5, 6]\naggregation = { rule = "
                                     "'centered-clipping', radius = 1e9 }\ntraining.rounds = 2"));
        user.click("Start");
        User::wait();
        QCOMPARE(user.window.warnings().count("so the rule was the mean"), 6);
    }
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"
