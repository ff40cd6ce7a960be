#include "app/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

namespace gradwire::cli {

TerminalListener::TerminalListener(bool quiet) : quiet_(quiet), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void TerminalListener::clear_line() noexcept {
    if (line_open_) {
        static_cast<void>(std::fputs("\r\033[K", stderr));
        line_open_ = false;
    }
}

void TerminalListener::on_event(const std::string& text) {
    if (!quiet_) {
        on_warning(text);
    }
}

void TerminalListener::on_warning(const std::string& text) {
    clear_line();
    static_cast<void>(std::fputs((text + '\n').c_str(), stderr));  // A terminal that is gone must not fail the run.
}

bool TerminalListener::progress_is_due() const {
    return !quiet_ && since_progress_.seconds() >= (is_terminal_ ? 0.1 : 3);
}

void TerminalListener::on_progress(const Progress& progress) {
    if (progress_is_due()) {
        show_progress(progress.text());
    }
}

void TerminalListener::show_progress(const std::string& text) {
    if (!progress_is_due()) {
        return;
    }
    since_progress_.lap();
    if (!is_terminal_) {
        on_warning(text);
        return;
    }
    // Wrapping is off meanwhile, because a line that wrapped could not be rewritten.
    static_cast<void>(std::fputs(fmt::format("\r\033[K\033[?7l{}\033[?7h", text).c_str(), stderr));
    line_open_ = true;
}

}  // namespace gradwire::cli
