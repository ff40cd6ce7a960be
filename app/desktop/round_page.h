#pragma once

#include <QTimer>

#include "app/desktop/page.h"
#include "core/analysis/film/film.h"
#include "core/base/support/stopwatch.h"
#include "widgets/worker.h"

class QComboBox;
class QLabel;
class QProgressBar;
class QPushButton;
class QSlider;
class QSpinBox;

namespace gradwire {

class FilmView;
class RunPicker;
class TextTableView;

/// Some rounds of one of the compared runs, as a moving picture.
class RoundPage final : public QWidget {
    Q_OBJECT

public:
    explicit RoundPage(std::size_t threads);

    void show_runs(const Shown& shown);
    void show_run(const RunRecord& run);
    [[nodiscard]] const FilmView& view() const { return *view_; }

signals:
    void inspection_wanted(const RunRecord& run, std::size_t round);
    void export_wanted();

protected:
    void hideEvent(QHideEvent* event) override;

private:
    QLayout* build_transport();
    QWidget* build_packet_box();
    void begin_run();
    void record();
    void take(std::shared_ptr<const Film> film, const QString& text = {});
    void play(bool plays);
    void go_to(double time);
    void open_packet(const Film::Packet& packet);

    std::size_t threads_;
    RunRecord filmed_;
    std::size_t packet_round_ = 0;
    Inputs inputs_;  ///< Only the worker's.
    QTimer frames_;
    Stopwatch since_frame_;
    RunPicker* run_;
    QSpinBox* first_;
    QSpinBox* count_;
    QProgressBar* progress_;
    FilmView* view_;
    QWidget* transport_;
    QPushButton* play_;
    QSlider* time_;
    QComboBox* speed_;
    QWidget* packet_box_;
    QLabel* packet_;
    TextTableView* contents_;
    Worker trainer_;
};

}  // namespace gradwire
