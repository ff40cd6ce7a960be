"""Which store a call means, and whether this process may open it."""

from __future__ import annotations

import collections
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _core

Answer = TypeVar("Answer")

_users: collections.Counter[str] = collections.Counter()
_lock = threading.Lock()


def store_path(db: str | os.PathLike[str] | None) -> str:
    return _core.default_store() if db is None else os.path.abspath(os.path.expanduser(db))


@contextlib.contextmanager
def using(db: str) -> Iterator[None]:
    """Two copies of SQLite in one process drop each other's file locks, and Python's need not be the core's."""
    path = os.path.realpath(db)
    with _lock:
        if not _users[path] and _is_open(path):
            raise _core.InputError(
                f"{db}: this process has it open already, as through sqlite3.connect, and using both could damage it. "
                "Close that connection first."
            )
        _users[path] += 1
    try:
        yield
    finally:
        with _lock:
            _users[path] -= 1


def ask(question: Callable[..., Answer], db: str, *arguments: Any) -> Answer:
    with using(db):
        return question(db, *arguments)


def _is_open(path: str) -> bool:
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # It may have been closed since.
            if os.readlink(f"/proc/self/fd/{descriptor}") == path:
                return True
    return False
