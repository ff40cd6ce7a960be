#pragma once

#include "core/base/support/stopwatch.h"
#include "core/runs/running/runner.h"

namespace gradwire::cli {

/// Reports on standard error: one line that rewrites itself on a terminal, and a line now and then in a log.
class TerminalListener final : public RunListener {
public:
    explicit TerminalListener(bool quiet);
    TerminalListener(const TerminalListener&) = delete;
    TerminalListener& operator=(const TerminalListener&) = delete;
    ~TerminalListener() override { clear_line(); }

    void on_event(const std::string& text) override;
    void on_warning(const std::string& text) override;
    void on_progress(const Progress& progress) override;
    void show_progress(const std::string& text);

private:
    [[nodiscard]] bool progress_is_due() const;
    void clear_line() noexcept;

    bool quiet_;
    bool is_terminal_;
    bool line_open_ = false;
    Stopwatch since_progress_;
};

}  // namespace gradwire::cli
