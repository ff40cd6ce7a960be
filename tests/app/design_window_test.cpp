#include <QApplication>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPlainTextEdit>
#include <QSemaphore>
#include <QUndoStack>
#include <set>

#include "app/desktop/design/design_page.h"
#include "app/desktop/design/fields.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

BackendChoice open_cpu() { return choose_backend("cpu", 1); }

/// The page as a user meets it.
struct Designer {
    explicit Designer(const std::string& document, const Path& file = "study.toml",
                      std::function<BackendChoice()> open_backend = open_cpu)
        : page(std::move(open_backend)) {
        page.load(document, file);
        page.resize(1260, 580);
        page.show();
        page.activateWindow();
        QApplication::processEvents();
    }

    template <class Widget = QWidget>
    [[nodiscard]] Widget* find(const QString& name) const {
        return page.findChild<Widget*>(name);
    }
    [[nodiscard]] bool shows(const QString& name) const { return find(name) != nullptr && find(name)->isVisible(); }
    [[nodiscard]] std::string label(const QString& name) const { return find<QLabel>(name)->text().toStdString(); }
    [[nodiscard]] std::string toml() const { return find<QPlainTextEdit>("toml")->toPlainText().toStdString(); }

    void type(const QString& key, const QString& text) const {
        find(key)->setFocus();
        QTest::keySequence(find(key), QKeySequence::SelectAll);
        QTest::keyClick(find(key), Qt::Key_Delete);
        QTest::keyClicks(find(key), text);
        QTest::keyClick(find(key), Qt::Key_Return);
    }
    void choose(const QString& key, const QString& word) const {
        auto* box = find<QComboBox>(key);
        box->setFocus();
        box->showPopup();
        box->view()->setCurrentIndex(box->model()->index(box->findText(word), 0));
        QTest::keyClick(box->view(), Qt::Key_Return);
        page.window()->activateWindow();
        QApplication::processEvents();
    }
    void click(const QString& name) const {
        find(name)->setFocus();
        QTest::keyClick(find(name), Qt::Key_Space);
    }
    void pick(int row) const {
        const auto* list = find<QListWidget>("variants");
        QTest::mouseClick(list->viewport(), Qt::LeftButton, {}, list->visualItemRect(list->item(row)).center());
    }

    DesignPage page;
};

std::string setup_labels(const Experiment& experiment) {
    std::string labels;
    for (const Setup& setup : experiment.setups) {
        labels += setup.label + ';';
    }
    return labels;
}

}  // namespace

class DesignWindowTest : public QObject {
    Q_OBJECT

    SyntheticData data_;

private slots:
    static void a_comparison_is_designed_without_writing_toml() {
        const Folder folder;
        Designer user("# Why?\n");
        user.type("name", "2024");
        user.type("seeds", "1, 2, 3");
        user.type("model.hidden", "20, 10");
        user.type("training.batch_size", "8");
        user.type("network.bandwidth", "100 Mbit/s");
        user.click("sweep optimizer.learning_rate");
        user.type("optimizer.learning_rate", ".01, 0.1");
        user.click("add variant");
        user.click("duplicate variant");
        user.click("rename variant");
        QTest::keyClicks(QApplication::focusWidget(), "<b>top</b>");
        QTest::keyClick(QApplication::focusWidget(), Qt::Key_Return);
        QTRY_VERIFY(user.toml().find("<b>top</b>") != std::string::npos);
        QVERIFY(!user.shows("compression.k") && !user.shows("seeds"));
        user.choose("compression.compressor", "topk");
        user.click("sweep compression.k");
        user.type("compression.k", "0.5, 100");
        QCOMPARE(user.find<QLineEdit>("model.hidden")->placeholderText(), "20, 10  (all variants)");
        VERIFY_CONTAINS(user.label("summary"), "18 runs");

        QVERIFY(user.page.is_modified());
        user.page.save(folder / "saved.toml");
        QVERIFY(!user.page.is_modified());
        QCOMPARE(read_file(folder / "saved.toml"), R"(# Why?
name = "2024"
seeds = [1, 2, 3]

[model]
hidden = [20, 10]

[training]
batch_size = 8

[network]
bandwidth = "100 Mbit/s"

[sweep]
"optimizer.learning_rate" = [0.01, 0.1]

[[variant]]
name = "variant 1"

[[variant]]
name = "<b>top</b>"
compression.compressor = "topk"
sweep."compression.k" = [0.5, 100]
)");
        VERIFY_CONTAINS(setup_labels(load_experiment(folder / "saved.toml")),
                        "<b>top</b>, k = 100, learning_rate = 0.1;");
        QTRY_VERIFY(user.label("summary").find("16,020 weights · at most") != std::string::npos);

        user.pick(0);
        user.click("select");
        user.type("select.seeds", "2");
        VERIFY_CONTAINS(user.label("summary"), "15 runs (6 settings × 2 seeds, then 3 winners × 1 seed)");
        user.click("select");
        QVERIFY(!user.page.experiment().tuning && !user.shows("select.seeds"));
        user.pick(2);
        user.click("remove variant");
        user.pick(0);
        user.click("sweep optimizer.learning_rate");
        QCOMPARE(setup_labels(user.page.experiment()), "variant 1;");
        QCOMPARE(user.page.experiment().setups[0].settings.real("optimizer.learning_rate"), 0.01);
        while (user.page.history().canUndo()) {
            user.page.history().undo();
        }
        QCOMPARE(user.toml(), "# Why?\n");
    }

    static void every_example_survives_an_edit_and_its_undo() {
        Designer user("");
        for (const auto& entry : std::filesystem::directory_iterator(GRADWIRE_SOURCE_DIR "/experiments")) {
            if (entry.path().extension() != ".toml") {
                continue;
            }
            const std::string original = read_file(entry.path());
            user.page.load(original, entry.path());
            const std::string labels = setup_labels(user.page.experiment());
            user.type("network.latency", "7 ms");
            QCOMPARE(setup_labels(user.page.experiment()), labels);
            QCOMPARE(user.page.experiment().setups[0].settings.text("network.latency"), "7 ms");
            QCOMPARE(std::ranges::count(user.toml(), '#'), std::ranges::count(original, '#'));
            QTest::keySequence(user.find("network.latency"), QKeySequence::Undo);
            QCOMPARE(user.page.document(), original);
            QVERIFY(!user.page.is_modified());

            // The form must offer whatever a run really takes.
            const Draft draft(original, entry.path());
            std::set<std::string> offered;
            for (const Field& field : fields_of(draft, base_layer)) {
                offered.insert(field.applies ? field.option.key : "");
                QCOMPARE(typed_value(field, input_text(field, field.own)).toml(), field.own.toml());
            }
            for (const Setup& setup : user.page.experiment().setups) {
                for (const auto& [key, value] : setup.settings.values()) {
                    QVERIFY2(offered.contains(key), key.c_str());
                }
            }
        }
    }

    static void errors_stand_under_their_rows_until_corrected() {
        Designer user("[training]\nworkers = 2  # few\nrounds = 5\n[compression]\nrank = 2\n");
        VERIFY_CONTAINS(user.find<QPlainTextEdit>("notes")->toPlainText().toStdString(), "line 5: compression.rank");
        user.click("reset compression.rank");
        QVERIFY(!user.shows("compression.rank") && !user.shows("notes"));
        user.type("training.workers", "many");
        user.type("optimizer.momentum", "7");
        VERIFY_CONTAINS(user.label("error training.workers"), R"(training.workers is "many", but must be)");
        QVERIFY(user.shows("error optimizer.momentum") && user.find("optimizer.momentum")->hasFocus());
        VERIFY_CONTAINS(user.label("help"), "optimizer.momentum: ");
        VERIFY_CONTAINS(refusal([&] { (void)user.page.experiment(); }), "study.toml:");
        user.page.history().undo();
        user.type("training.workers", "3");
        user.type("training.epochs", "2");
        QCOMPARE(user.toml(), "[training]\nworkers = 3  # few\nepochs = 2\n");
        QVERIFY(!user.shows("error training.workers") && !user.shows("error optimizer.momentum"));
        user.type("training.batch_size", "5000");  // Only the data can refuse this.
        QTRY_VERIFY(user.shows("error training.batch_size"));

        user.page.load("[[variant]]\nname = 'a'\noptimizer = { name = 'adam', momentum_at = 'worker' }", "study.toml");
        VERIFY_CONTAINS(user.label("summary"), "adam has no momentum");
        user.pick(1);
        VERIFY_CONTAINS(user.label("error optimizer.momentum_at"), "adam has no momentum");
        user.click("reset optimizer.momentum_at");
        VERIFY_CONTAINS(user.toml(), R"(optimizer = { name = "adam" })");
    }

    static void text_and_forms_stay_in_step_under_one_history() {
        const Designer user("[training]\n");
        QWidget* text = user.find("toml");
        text->setFocus();
        QTest::keySequence(text, QKeySequence::MoveToEndOfDocument);
        QTest::keyClicks(text, "workers =");
        QTRY_VERIFY(!user.find("form")->isEnabled());
        VERIFY_CONTAINS(user.label("summary"), "Line 2: this is not valid TOML");
        QTest::keyClicks(text, " 4");
        QTRY_COMPARE(user.find<QLineEdit>("training.workers")->text(), "4");
        user.find("training.workers")->setFocus();
        QTest::keyClick(user.find("training.workers"), Qt::Key_End);
        QTest::keyClicks(user.find("training.workers"), "2");  // Counts without Return, as when Start is clicked.
        QCOMPARE(user.toml(), "[training]\nworkers = 42\n");
        QTest::keySequence(text, QKeySequence::Undo);
        QCOMPARE(user.find<QLineEdit>("training.workers")->text(), "4");
        QTest::keySequence(text, QKeySequence::Undo);
        QCOMPARE(user.toml(), "[training]\nworkers =");
    }

    static void the_keyboard_finds_a_key_and_the_wheel_changes_none() {
        const Designer user("seeds = [1]\n");
        user.type("filter", "training.mode");
        QVERIFY(!user.shows("seeds"));
        QTest::keyClick(user.find("filter"), Qt::Key_Tab);
        QWidget* mode = user.find("training.mode");
        QVERIFY(mode->hasFocus());
        QWheelEvent wheel({5, 5}, {}, {}, {0, -120}, Qt::NoButton, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(mode, &wheel);
        QVERIFY(!user.page.is_modified());
        QTest::keyClick(mode, Qt::Key_Tab);
        QTest::keyClick(user.find("sweep training.mode"), Qt::Key_Tab);
        QVERIFY(user.find("toml")->hasFocus());
        mode->setFocus();
        user.find<QLineEdit>("filter")->clear();
        QTest::keyClick(mode, Qt::Key_End);
        QVERIFY(mode->hasFocus() && user.shows("embedding.exchange"));
        QCOMPARE(user.find<QComboBox>("model.name")->currentText(), "rgcn  (default)");
    }

    static void paths_mean_the_same_files_after_saving_elsewhere() {
        const Folder folder;
        make_folder(folder / "sub");
        Designer user("data.path = 'a.csv'\nsweep.data.test_path = ['b.csv', '/c.csv']\n", folder / "e.toml");
        user.type("seeds", "5");
        VERIFY_CONTAINS(refusal([&] { user.page.save(folder / "missing/e.toml"); }), "missing");
        QVERIFY(user.page.is_modified() && user.page.file() == folder / "e.toml");
        user.page.save(folder / "sub/e.toml");
        VERIFY_CONTAINS(read_file(folder / "sub/e.toml"), R"(["../b.csv", "/c.csv"])");
        user.page.history().undo();
        QCOMPARE(user.page.experiment().setups[0].settings.text("data.path"), (folder / "a.csv").string());
    }

    static void an_unusual_layout_is_rewritten_under_its_question() {
        Draft draft("# Why?\nvariant = [{ name = 'a' }]  # lost\n[model]\nhidden = [\n 1, # ]\n 2]\n", "e.toml");
        draft.set(base_layer, "model.hidden", {Value::List{Value::whole(3)}});
        VERIFY_CONTAINS(draft.text(), "# lost\n[model]\nhidden = [3]\n");
        draft.set(1, "training.workers", Value::whole(2));
        QCOMPARE(draft.text(), "# Why?\n\n[model]\nhidden = [3]\n\n[[variant]]\nname = \"a\"\ntraining.workers = 2\n");
    }

    static void a_slow_count_neither_blocks_nor_outlives_its_document() {
        QSemaphore entered;
        QSemaphore proceed;
        const Designer user("training.batch_size = 5000\n", "study.toml", [&] {
            entered.release();
            (void)proceed.tryAcquire(1, 5000);
            return open_cpu();
        });
        QTRY_COMPARE(entered.available(), 1);
        user.type("training.batch_size", "5");
        proceed.release();
        QTRY_COMPARE(entered.available(), 2);
        VERIFY_CONTAINS(user.label("summary"), "1 run (1 setting × 1 seed) · counting");
        proceed.release();
    }

    static void error_colours_follow_the_palette() {
        const Designer user("training.workers = 0\n");
        const QPalette original = QApplication::palette();
        for (const QColor ground : {QColor(40, 40, 40), QColor(240, 240, 240)}) {
            QApplication::setPalette(QPalette(ground));
            QApplication::processEvents();
            const QColor error = user.find("error training.workers")->palette().color(QPalette::WindowText);
            QVERIFY(std::abs(error.lightness() - ground.lightness()) > 120);
        }
        QApplication::setPalette(original);
    }
};

QTEST_MAIN(DesignWindowTest)
#include "design_window_test.moc"
