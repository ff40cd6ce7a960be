#pragma once

#include <QWidget>

#include "core/analysis/own_data/preview.h"
#include "widgets/worker.h"

class QComboBox;
class QLabel;
class QProgressBar;
class QPushButton;

namespace gradwire {

class TextTableView;

/// Shows what is read from the user's data, and makes an experiment on it.
class DataPage final : public QWidget {
    Q_OBJECT

public:
    enum class Use : std::uint8_t { train, search, edit };

    DataPage();

    void open(const Path& path);

signals:
    void experiment_wanted(const QString& document, gradwire::DataPage::Use use);

private:
    void read(bool guesses_kind);
    void take(DataPreview preview, const QString& text);

    Path path_;
    std::string document_;
    QLabel* source_;
    QComboBox* kind_;
    QComboBox* label_;
    QComboBox* client_;
    QProgressBar* progress_;
    QLabel* summary_;
    TextTableView* table_;
    std::vector<QPushButton*> uses_;
    Worker reader_;
};

}  // namespace gradwire
