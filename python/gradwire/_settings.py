"""Python's values as settings."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _core


def plain(value: Any, key: str) -> Any:
    """The value as JSON knows it, with keys in lower case as in a file. `key` is for messages."""
    if isinstance(value, (np.generic, np.ndarray)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name).lower(): plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (list, tuple, range)):
        return [plain(item, key) for item in value]
    if isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise _core.InputError(
        f"{key} is {value!r:.200}, but a setting is text, a finite number, a bool, a list or a dict."
    )


def one_of(name: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise _core.InputError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}.")
    return value


def thread_count(threads: int | None) -> int:
    """0 stands for all cores."""
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= 1024):
        raise _core.InputError(f"threads is {threads!r}, but must be a whole number from 1 to 1024.")
    return threads or 0
