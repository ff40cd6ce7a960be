#include <QDialogButtonBox>
#include <QDoubleSpinBox>

#include "tests/app/user.h"
#include "widgets/film_view.h"

using namespace gradwire;
using namespace gradwire::testing;

namespace {

constexpr std::string_view two_codecs = R"(model.name = 'logistic'
seeds = [1, 2]
training = { workers = 3, rounds = 32, evaluate_every = 4 }
[[variant]]
name = 'plain'
[[variant]]
name = '</script><b>half'
compression.compressor = 'fp16')";

/// Points at the last of the second curve, drags over the left half, and writes what happened into the title.
constexpr std::string_view browser_user = R"(<script>
const panel = document.querySelector(".panel"), graph = panel.graph, canvas = panel.querySelectorAll("canvas")[1];
panel.scrollIntoView();
const act = (type, [x, y]) => {
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent(type, { bubbles: true, view: window, clientX: box.left + x, clientY: box.top + y }));
};
document.querySelector(".legend input").click();
const end = graph.toDomCoords(32, graph.getValue(graph.numRows() - 1, 2)[1]);
act("mousemove", end);
const reading = panel.querySelector(".reading").textContent;
const [from, to] = [8, 16].map((round) => [graph.toDomXCoord(round), 100]);
act("mousedown", from); act("mousemove", to); act("mouseup", to);
const timed = document.querySelectorAll(".panel")[1].graph, left = timed.toDomXCoord(timed.getValue(0, 0));
const isDrawn = left > timed.getArea().x && left < timed.getArea().x + 30;
document.title = `${isDrawn}|${reading}|${graph.xAxisRange().map(Math.round)}|${document.querySelectorAll("figure b").length}|${performance.getEntriesByType("resource").length}`;
</script>)";

}  // namespace

class AnswersWindowTest : public QObject {
    Q_OBJECT

    SyntheticData data_;
    std::unique_ptr<Folder> own_;

    [[nodiscard]] Path at(const std::string& name) const { return *own_ / name; }
    void run_two_codecs(User& user) const {
        user.window.open(own_->write("two.toml", two_codecs));
        user.click("Start");
        User::wait();
    }
    std::string exported(User& user, const char* keys, const char* name) const {
        user.will_answer(at(name).c_str());
        user.press(keys);
        User::wait();
        return exists(at(name)) ? read_file(at(name)) : user.window.warnings().toStdString();
    }

private slots:
    static void initTestCase() { qputenv("CUDA_VISIBLE_DEVICES", "-1"); }

    void init() {
        own_ = std::make_unique<Folder>();
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, at("settings").c_str());
    }

    void a_round_is_played_stepped_scrubbed_opened_and_exported() {
        User user(at("s.sqlite"));
        run_two_codecs(user);
        user.select_row(1);
        user.click("Watch");
        User::wait();
        QCOMPARE(user.page(), "Round");
        auto& view = dynamic_cast<FilmView&>(user.find<QWidget>("The round"));
        const Film& film = *view.film();
        const FilmPainter picture = view.picture();
        QTest::mouseClick(
            &view, Qt::LeftButton, {},
            picture.place_of(film.packets.at(picture.flying(view.moment()).at(1)), view.moment()).toPoint());
        VERIFY_CONTAINS(user.label("packet"), "Round 1: worker 2 to the server, 15.7 kB");
        QCOMPARE(user.cell(0, 3, "Packet contents"), "16");
        QTest::keyClick(&view, Qt::Key_Down);
        VERIFY_CONTAINS(user.label("packet"), "worker 3 to the server");
        user.click("Step");
        user.click("Step");
        QTest::keyClick(&view, Qt::Key_Down);
        VERIFY_CONTAINS(user.label("packet"), "the server to worker 1, 31.4 kB");
        QTest::keyClick(&user.find<QSlider>("Moment"), Qt::Key_Home);
        QCOMPARE(view.moment(), film.start);
        user.click("Play");
        QTRY_VERIFY(view.moment() > film.start);
        user.click("Play");
        const double paused_at = view.moment();
        VERIFY_CONTAINS(exported(user, "Ctrl+Shift+F", "round.svg"), ">server<");
        VERIFY_CONTAINS(exported(user, "Ctrl+Shift+F", "round.png"), "PNG");
        QCOMPARE(view.moment(), paused_at);
        user.click("Inspect this round");
        User::wait();
        VERIFY_CONTAINS(user.figure().content().caption.at(0), "half");
    }

    void a_search_answers_and_its_winner_opens() {
        User user(at("s.sqlite"));
        user.window.open(own_->write("two.toml", two_codecs));
        user.press("Ctrl+0");
        QTest::keyClicks(&user.find<QLineEdit>("Time budget"), "soon");
        user.click("Search");
        User::wait();
        VERIFY_CONTAINS(user.label("search verdict"), "a time such as");
        user.find<QLineEdit>("Time budget").clear();
        user.press("Ctrl+B");
        User::wait();
        VERIFY_CONTAINS(user.label("search verdict"), "cannot be told apart");
        QCOMPARE(user.figure().content().panels.size(), 2U);
        QTest::keyClick(&user.find<QComboBox>("Search view"), Qt::Key_Down);
        QVERIFY(user.figure().content().panels.at(0).field);
        user.click("Open the winner");
        user.click("Start");
        User::wait();
        VERIFY_CONTAINS(user.find<QComboBox>("Experiment").currentText().toStdString(), "two (search)");
    }

    void dropped_data_is_shown_and_trained_on_in_one_click() {
        User user(at("s.sqlite"));
        std::string rows = "\xEF\xBB\xBFsite;size;kind\r\n";
        for (int row = 0; row < 120; ++row) {
            rows += std::string(row % 3 == 0 ? "<b>;" : "B;") + std::to_string(row % 10) +
                    (row % 10 < 5 ? ";small\r\n" : ";large\r\n");
        }
        user.drop(own_->write("mine.csv", rows));
        VERIFY_CONTAINS(user.label("data summary"),
                        "96 examples to train on and 24 to test, each of 3 features. The 2 classes are large, small.");
        QCOMPARE(user.cell(1, 2, "What was read"), "numbers");
        user.click("Train");
        User::wait();
        QCOMPARE(user.figure().content().panels.at(0).curves.at(0).mean.back(), 1);

        user.drop(at("mine.csv"));
        User::type(*user.find<QComboBox>("Client column").lineEdit(), "site");
        VERIFY_CONTAINS(user.label("data summary"), "2 clients");
        User::type(*user.find<QComboBox>("Label column").lineEdit(), "nowhere");
        VERIFY_CONTAINS(user.label("data summary"), "nowhere");
        QVERIFY(!user.find<QPushButton>("Train").isEnabled());

        std::string numbers = "x,y\n";
        std::ranges::for_each(indices_below(50), [&](std::size_t row) {
            numbers += std::to_string(row % 7) + ',' + std::to_string(row) + ".5\n";
        });
        user.drop(own_->write("numbers", numbers));
        VERIFY_CONTAINS(user.label("data summary"), "The label is a number.");

        make_folder(at("texts"));
        own_->write("texts/a.txt", "abcabc");
        user.drop(at("texts/"));
        VERIFY_CONTAINS(user.label("data summary"), "A text of");
    }

    void tables_figures_and_scores_are_made_for_a_paper() {
        User user(at("s.sqlite"));
        run_two_codecs(user);
        user.find<QTabWidget>("Tables").setCurrentIndex(1);
        User::type(user.find<QLineEdit>("Columns"), "test_auc, compression.compressor, time_to_target");
        User::type(user.find<QLineEdit>("Summary target"), "20%");
        VERIFY_CONTAINS(exported(user, "Ctrl+Shift+T", "t.tex"),
                        "variant & test AUC (\\%) & compressor & modelled to 20\\% (");
        user.press("Ctrl+5");
        User::wait();
        QCOMPARE(user.find<QDoubleSpinBox>("Target").value(), 20);
        QTest::keyClick(&user.find<QDoubleSpinBox>("Target"), Qt::Key_Up);
        QCOMPARE(user.find<QLineEdit>("Summary target").text(), "0.205");

        QTimer::singleShot(200, this, [] {
            QWidget* dialog = QApplication::activeModalWidget();
            QTest::keyClicks(dialog->findChild<QLineEdit*>("size"), "4x3");
            QTest::keyClicks(dialog->findChild<QLineEdit*>("colours"), "#123456");
            QTest::mouseClick(dialog->findChild<QDialogButtonBox*>()->button(QDialogButtonBox::Ok), Qt::LeftButton);
        });
        user.press("Ctrl+Shift+Y");
        const std::string figure = exported(user, "Ctrl+Shift+F", "f.svg");
        for (const char* part : {"width=\"101.6mm\"", "#123456", "the target"}) {
            VERIFY_CONTAINS(figure, part);
        }
        QVERIFY(figure.find("Modelled from") == std::string::npos);

        user.press("Ctrl+Alt+1");
        User::wait();
        VERIFY_CONTAINS(user.label("scores"), "On 50 test examples: test AUC");
        user.will_answer(at("p.csv").c_str());
        user.click("Export predictions");
        User::wait();
        QCOMPARE(std::ranges::count(read_file(at("p.csv")), '\n'), 51);
    }

    void the_command_styles_its_figure() {
        Store store(at("s.sqlite"), Store::Open::or_create);
        run_into(store, parse_experiment(two_codecs, "two.toml"));
        QCOMPARE(QProcess::execute(GRADWIRE_PROGRAM, {"plot", "--db", store.path().c_str(), "--y", "test_loss",
                                                      "--size", "4x2", "--out", at("f.png").c_str()}),
                 0);
        QCOMPARE(QImage(at("f.png").c_str()).size(), QSize(1200, 600));
    }

    void a_lessons_answer_is_hidden_until_it_is_asked_for() {
        User user(at("s.sqlite"));
        user.drop(own_->write("mine.md",
                              "+++\ntitle = 'Mine'\n[question]\ntext = 'Which?'\nmetric = "
                              "'distance_to_optimum'\n[experiment]\nmodel.name = 'quadratic'\ntraining.rounds = "
                              "5\nsweep.\"optimizer.learning_rate\" = [0.0001, 0.01]\n+++\nText"));
        QVERIFY(!user.find<QLabel>("lesson answer").isVisible());
        user.click("Show the answer");
        QVERIFY(user.find<QLabel>("lesson answer").isVisible());
        VERIFY_CONTAINS(user.label("lesson answer"), "optimum: base, learning_rate = 0.01 ");
    }

    void a_report_answers_to_hover_and_zoom_in_a_browser_without_a_network() {
        User user(at("s.sqlite"));
        run_two_codecs(user);
        own_->write("used.html", exported(user, "Ctrl+Shift+R", "r.html") + std::string(browser_user));
        QProcess browser;
        browser.start("chromium", {"--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                                   "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1300,900",
                                   qt("--user-data-dir=" + at("browser").string()), "--dump-dom",
                                   qt("file://" + at("used.html").string())});
        QVERIFY2(browser.waitForFinished(180'000), qPrintable(browser.errorString()));
        const Store store(at("s.sqlite"));
        const double accuracy =
            50 * (store.last_metrics(2).at("test_accuracy") + store.last_metrics(4).at("test_accuracy"));
        QCOMPARE(QString(browser.readAllStandardOutput()).section("<title>", 1).section("</title>", 0, 0),
                 QString("true|&lt;/script&gt;&lt;b&gt;half: %1% at 32|8,16|0|0").arg(accuracy));
    }

    void the_keyboard_reaches_every_control_of_every_page() {
        User user(at("s.sqlite"));
        run_two_codecs(user);
        auto& pages = user.find<QTabWidget>("Pages");
        for (int page = 0; page < pages.count(); ++page) {
            pages.setCurrentIndex(page);
            User::wait();
            std::set<const QWidget*> reached;
            for (int press = 0; press < 400; ++press) {
                QTest::keyClick(QApplication::focusWidget() == nullptr ? &user.window : QApplication::focusWidget(),
                                Qt::Key_Tab);
                reached.insert(QApplication::focusWidget());
            }
            for (const QWidget* widget : pages.currentWidget()->findChildren<QWidget*>()) {
                const bool is_control = widget->inherits("QComboBox") || widget->inherits("QSlider") ||
                                        widget->inherits("QPushButton") || widget->inherits("QAbstractSpinBox");
                QVERIFY2(!is_control || !widget->isVisible() || !widget->isEnabled() || reached.contains(widget),
                         qPrintable(pages.tabText(page) + ": " + widget->objectName()));
            }
        }
    }
};

QTEST_MAIN(AnswersWindowTest)
#include "answers_window_test.moc"
