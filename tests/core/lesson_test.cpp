#include <cmath>

#include "core/analysis/lessons/lesson.h"
#include "tests/support/support.h"

using namespace gradwire;
using namespace gradwire::testing;

/// What each lesson says is so, on the real data.
class LessonTest : public QObject {
    Q_OBJECT

    Folder folder_;
    LessonRunner runner_{folder_ / "lessons.sqlite", 1};

    /// Lessons count from 1. `moved` are the values of the controls that are not at their start.
    LessonResult computed(std::size_t number, const std::map<std::size_t, std::string>& moved = {}) {
        const Lesson lesson(lesson_files().at(number - 1));
        Lesson::Choices choices = transformed(lesson.controls, &Lesson::Control::start);
        for (const auto& [control, value] : moved) {
            const Value::List& values = lesson.controls.at(control).values;
            choices.at(control) =
                static_cast<std::size_t>(std::ranges::find(values, value, &Value::text) - values.begin());
        }
        return runner_.run(lesson, choices, false, [](const FigureData&) {}).value_or(LessonResult{});
    }

    static std::vector<double> ends(const LessonResult& result, std::size_t panel,
                                    std::vector<double> Curve::* axis = &Curve::mean) {
        std::vector<double> last;
        std::ranges::transform(result.figure.panels.at(panel).curves, std::back_inserter(last),
                               [&](const Curve& curve) { return (curve.*axis).back(); });
        return last;
    }

private slots:
    void initTestCase() { qputenv("XDG_DATA_HOME", (folder_ / "home").c_str()); }

    static void every_setting_of_every_lesson_is_valid_and_it_ends_with_questions() {
        QVERIFY(lesson_files().size() >= 9);
        for (const Path& file : lesson_files()) {
            const Lesson lesson(file);
            QVERIFY(lesson.controls.size() == 2 || lesson.controls.size() == 3);
            QVERIFY(lesson.text.find("## Questions") != std::string::npos && lesson.text.ends_with("?\n"));
            for (std::size_t control = 0; control < lesson.controls.size(); ++control) {
                Lesson::Choices choices = transformed(lesson.controls, &Lesson::Control::start);
                for (choices[control] = 0; choices[control] < lesson.controls[control].values.size();
                     ++choices[control]) {
                    QVERIFY(lesson.experiment(choices).setups.size() >= 2);
                }
            }
        }
    }

    static void every_bundled_experiment_has_its_question_and_its_time() {
        QVERIFY(bundled_experiments().size() > 10);
        for (const GalleryEntry& entry : bundled_experiments()) {
            QVERIFY2(entry.question.ends_with('?') && entry.duration.ends_with("on 2 cores."), entry.file.c_str());
        }
    }

    void signs_stall_at_any_rate_unless_errors_are_fed_back() {
        for (const char* rate : {"0.01", "0.05", "0.2"}) {
            QVERIFY(std::ranges::min(computed(1, {{0, rate}}).figure.panels[1].curves[1].mean) > 1 - 1e-6);
        }
        const LessonResult result = computed(1);
        QVERIFY(ends(result, 1)[2] < 0.2);
        const FigureData::Field field = result.figure.panels[0].field.value_or(FigureData::Field{});
        VERIFY_NEAR(field.values.back(), field.x[1], 1e-5);  // On the diagonal the objective is |x₁|.
    }

    void plain_decay_lacks_the_factor_that_momentum_gives() {
        const std::vector<double> norms = ends(computed(2), 0);
        QVERIFY(std::abs(norms[2] - norms[0]) < 0.3 * (norms[1] - norms[0]));
        VERIFY_NEAR(ends(computed(2, {{1, "0.1"}}), 0)[1], norms[2], 0.02 * norms[2]);
        const std::vector<double> without_momentum = ends(computed(2, {{0, "0.0"}}), 0);
        QCOMPARE(without_momentum[1], without_momentum[2]);
    }

    void compression_pays_on_a_slow_link_and_not_on_a_fast_one() {
        const LessonResult result = computed(3);
        const std::vector<Curve>& times = result.figure.panels[1].curves;
        for (const std::size_t compressor : {1U, 2U}) {
            QVERIFY(times[compressor].mean.front() < times[0].mean.front() / 5);
            QVERIFY(times[compressor].mean.back() > times[0].mean.back());
            VERIFY_CONTAINS(result.table.rows[compressor].back(), "below ");
        }
    }

    void clients_drift_with_their_local_steps_and_scaffold_corrects_that() {
        const std::vector<double> many = ends(computed(4), 0);
        const std::vector<double> one = ends(computed(4, {{1, "1"}}), 0);
        QVERIFY(many[0] - many[1] > 0.04 + std::abs(one[0] - one[1]));
        QVERIFY(many[2] - many[1] > (many[0] - many[1]) / 2);
    }

    void a_masked_packet_gives_its_picture_away_and_a_secure_one_does_not() {
        for (const char* size : {"2", "100"}) {
            const TextTable table = computed(5, {{1, size}}).table;
            QVERIFY(std::stod(table.rows.at(0).back()) > 0.999 && std::stod(table.rows.at(1).back()) > 0.999);
            QVERIFY(std::abs(std::stod(table.rows.at(2).back())) < 4 / std::sqrt(784));
        }
    }

    void sparse_adam_ends_as_well_for_a_small_share_of_the_bytes() {
        const LessonResult result = computed(6);
        VERIFY_NEAR(ends(result, 1)[1], ends(result, 1)[0], 0.05 * ends(result, 1)[0]);
        QVERIFY(ends(result, 1, &Curve::x)[1] < ends(result, 1, &Curve::x)[0] / 50);
    }

    void diloco_beats_the_average_for_the_same_bytes() {
        const LessonResult result = computed(7);
        QVERIFY(result.answer.starts_with("By test accuracy: DiLoCo"));
        VERIFY_NEAR(ends(result, 1, &Curve::x)[1], ends(result, 1, &Curve::x)[0], 1e-9);
    }

    void more_privacy_costs_more_and_the_clip_has_a_best_size() {
        const std::vector<double> usual = ends(computed(8), 0);
        QVERIFY(usual[0] > usual[2] + 0.03 && usual[1] > usual[2] + 0.03);
        QVERIFY(usual[2] > ends(computed(8, {{1, "0.02"}}), 0)[2] && usual[2] > ends(computed(8, {{1, "2.5"}}), 0)[2]);
    }

    void two_attackers_undo_the_mean_and_no_robust_rule() {
        const std::vector<double> accuracies = ends(computed(9), 0);
        QVERIFY(accuracies[0] < 0.3 && std::min({accuracies[1], accuracies[2], accuracies[3]}) > 0.6);
    }

    void a_teachers_own_lesson_is_found_and_its_mistakes_are_named() {
        make_folder(own_lesson_folder());
        const Path file = own_lesson_folder() / "mine.md";
        const auto refused = [&](const std::string& text) {
            write_file(file, text);
            return refusal([&] {
                static_cast<void>(Lesson(file).experiment(transformed(Lesson(file).controls, &Lesson::Control::start)));
            });
        };
        write_file(own_lesson_folder() / "mine.toml", "model.name = 'quadratic'");
        QCOMPARE(refused("\xEF\xBB\xBF+++\r\nTitle = 'Mine'\r\n+++\r\nText"), "no error");
        QCOMPARE(lesson_files().back(), file);
        VERIFY_CONTAINS(refused("+++\ntitle = 'a'\n[experiment]\nmodel.name = 'mpl'\n+++\n"), "mine.md:4:");
        VERIFY_CONTAINS(refused("+++\ntitle = 'a'\n[question]\ntext = 'b'\nmetric = 'accuracy'\n+++\n"),
                        "mine.md:5:1: accuracy is not a metric");
        VERIFY_CONTAINS(refused("# Mine"), "between two lines of +++");
        VERIFY_CONTAINS(refused("+++\ntitle = 'a'\nfigur = 'paths'\n+++\n"),
                        "mine.md:3:1: figur means nothing here. Did you mean figure?");
        VERIFY_CONTAINS(refused("+++\ntitle = 'a'\n[[control]]\nlabel = 'b'\nkey = 'c'\nvalues = [1]\n+++\n"),
                        "at least two values");
        VERIFY_CONTAINS(
            refused("+++\ntitle = 'a'\n[[control]]\nlabel = 'b'\nkey = 'training.round'\nvalues = [1, 2]\n+++\n"),
            "mine.md: the control training.round=1: training.round is not a setting.");
    }
};

QTEST_GUILESS_MAIN(LessonTest)
#include "lesson_test.moc"
