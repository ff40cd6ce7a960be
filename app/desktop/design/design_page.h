#pragma once

#include <QTimer>
#include <QWidget>
#include <functional>

#include "core/backend/choice.h"
#include "core/runs/experiment/draft.h"
#include "core/runs/experiment/experiment.h"

class QPlainTextEdit;
class QUndoStack;

namespace gradwire {

class CostSummary;
class SettingsForm;
class VariantList;

/// Edits one experiment, through forms and as TOML.
class DesignPage final : public QWidget {
    Q_OBJECT

public:
    /// The backend, for which the memory is counted, may be opened on any thread.
    explicit DesignPage(std::function<BackendChoice()> open_backend, QWidget* parent = nullptr);
    DesignPage(const DesignPage&) = delete;
    DesignPage& operator=(const DesignPage&) = delete;
    ~DesignPage() override;

    /// Replaces the experiment and clears the undo history. Relative paths in it start at the folder of `file`,
    /// which need not exist. The document need not be valid.
    void load(const std::string& document, const Path& file);
    /// As an edit that can be undone.
    void replace(const std::string& document);
    /// Writes it whole or not at all, with its relative paths still meaning the same files. Throws an InputError.
    void save(const Path& file);

    [[nodiscard]] std::string document() const;
    [[nodiscard]] Path file() const;
    /// Since it was loaded or saved.
    [[nodiscard]] bool is_modified() const;
    /// Throws an InputError if the document is not valid.
    [[nodiscard]] Experiment experiment() const;
    [[nodiscard]] QUndoStack& history() const;
    /// Checks the experiment and counts its memory again, as is due when the backend has changed.
    void refresh();

signals:
    /// The document or its file.
    void changed();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    class Change;
    using Edit = std::function<void(Draft&)>;

    /// What undoing or redoing goes back to.
    struct State {
        std::string text;
        Path file;  ///< Where its relative paths start.
        std::size_t layer = base_layer;
    };

    void connect_forms();
    void edit(const QString& description, const Edit& change);
    void type_in_form(const QString& key, const Edit& change, bool is_blank);
    void type_in_text();
    [[nodiscard]] std::optional<State> edited(const State& start, const Edit& change) const;
    void record(const QString& description, State next);
    void end_typing();
    void restore(const State& state);
    void show_text();
    void show_forms();
    void show_error();

    VariantList* variants_;
    SettingsForm* form_;
    QPlainTextEdit* text_;
    CostSummary* summary_;
    QUndoStack* history_;
    QTimer pause_;
    State state_;
    std::optional<Draft> draft_;  ///< What the forms show; empty while the text is not well formed.
    std::string error_;
    std::optional<State> before_typing_;  ///< Set during a burst of key presses, which is undone as one.
    std::size_t burst_ = 0;
    bool is_typing_text_ = false;
    bool is_showing_text_ = false;
};

}  // namespace gradwire
