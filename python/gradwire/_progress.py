"""What a running experiment says, in a terminal, a log or a notebook."""

from __future__ import annotations

import contextlib
import shutil
import sys
import time
from typing import Any

_SECONDS_BETWEEN_LOGGED_LINES = 3


class Listener:
    """The core calls the first three, with UTF-8."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._is_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        self._display: Any = None
        self._is_line_open = False
        self._logged_at = time.monotonic()

    def event(self, text: bytes) -> None:
        if not self._quiet:
            self._write(text.decode(errors="replace") + "\n", sys.stdout if self._is_notebook else sys.stderr)

    def warning(self, text: bytes) -> None:
        self._write(text.decode(errors="replace") + "\n", sys.stderr)

    def progress(self, text: bytes) -> None:
        if self._quiet:
            return
        line = text.decode(errors="replace")
        if self._is_notebook:
            self._show_in_notebook(line)
        elif sys.stderr is not None and sys.stderr.isatty():
            self._write(line[: shutil.get_terminal_size().columns - 1], sys.stderr)
            self._is_line_open = True
        elif time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOGGED_LINES:
            self._logged_at = time.monotonic()
            self.event(text)

    def close(self) -> None:
        self._write("", sys.stderr)
        if self._display is not None:
            self._show_in_notebook("")

    def _show_in_notebook(self, line: str) -> None:
        from IPython.display import display

        if self._display is None:
            self._display = display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._display.update({"text/plain": line}, raw=True)

    def _write(self, text: str, stream: Any) -> None:
        with contextlib.suppress(OSError, ValueError):  # A terminal that is gone must not fail the run.
            print("\r\033[K" * self._is_line_open + text, end="", file=stream, flush=True)
        self._is_line_open = False
