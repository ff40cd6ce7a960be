"""Running an experiment into a store."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Union

import numpy as np

from . import _core, _parts
from ._progress import Listener
from ._results import Results
from ._settings import one_of, plain, thread_count
from ._store import store_path, using

Experiment = Union[str, "os.PathLike[str]", Mapping[str, Any]]


class RunFailed(RuntimeError):
    """No run of an experiment came to its end. The message is that of the first, with any traceback."""


def run(
    experiment: Experiment,
    *,
    set: Mapping[str, Any] | None = None,
    data: Sequence[Any] | Mapping[str, Any] | None = None,
    db: str | os.PathLike[str] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    rerun: bool = False,
    keep_state: str = "some",
    quiet: bool = False,
) -> Results:
    """Trains the runs that the store still lacks, and returns all of the experiment's.

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt; the same call then goes on from there.

    experiment: a bundled experiment's name, a TOML file, or a dict of the same tables.
    set: overrides for every variant, such as {"training.epochs": 1}.
    data: arrays to train on: (x, y), (x_train, y_train, x_test, y_test), or a dict with the names of a .npz file.
    db: the store; by default the one that the command and the window use.
    backend: "auto", "cuda", "cpu" or "reference".
    threads: all cores by default. Results do not depend on it.
    rerun: redo runs that are already stored.
    keep_state: "some", "all" or "none": which finished runs keep the state from which more rounds go on.
    quiet: show only warnings.
    """
    with _as_file(data) as path:
        overrides = {**(set or {}), **({"data.path": path} if path else {})}
        return run_with(None, experiment, overrides, db, backend, threads, rerun, keep_state, quiet)


def run_with(
    model: object,
    experiment: Experiment,
    overrides: Mapping[str, Any],
    db: str | os.PathLike[str] | None,
    backend: str,
    threads: int | None,
    rerun: bool,
    keep_state: str,
    quiet: bool,
) -> Results:
    order: dict[str, Any] = {
        **order_for(experiment, overrides, db, backend, threads),
        "rerun": bool(rerun),
        "keep_state": one_of("keep_state", keep_state, ("some", "all", "none")),
    }
    with working_on(order, quiet) as (engine, listener):
        outcome = engine.run(json.dumps(order), listener, model)
    results = Results(order["db"], outcome.runs, outcome.selections)
    if outcome.failures:
        records = results.records()
        if all(record["status"] == "failed" for record in records):
            raise RunFailed(records[0]["message"] if records else "every run has failed.")
    return results


def order_for(
    experiment: Experiment,
    overrides: Mapping[str, Any],
    db: str | os.PathLike[str] | None,
    backend: str,
    threads: int | None,
) -> dict[str, Any]:
    if not isinstance(experiment, (str, os.PathLike, Mapping)):
        raise TypeError(f"experiment is a {type(experiment).__name__}, but must be a name, a path or a dict.")
    return {
        "experiment": plain(experiment, ""),
        "set": plain(overrides, ""),
        "db": store_path(db),
        "backend": backend,
        "threads": thread_count(threads),
    }


@contextlib.contextmanager
def working_on(order: Mapping[str, Any], quiet: bool) -> Iterator[tuple[_core.Engine, Listener]]:
    _parts.follow_edits()
    engine = _core.Engine()
    with using(order["db"]), contextlib.closing(Listener(quiet)) as listener, _stopping_on_interrupt(engine):
        yield engine, listener
    if engine.is_stopped:
        raise KeyboardInterrupt(
            "The same call continues from here" + (", without rerun." if order.get("rerun") else ".")
        )


@contextlib.contextmanager
def _stopping_on_interrupt(engine: _core.Engine) -> Iterator[None]:
    """The first Ctrl-C lets the round end, also in the middle of the user's code. The second does not."""

    def on_interrupt(*_: object) -> None:
        if engine.stop():
            raise KeyboardInterrupt

    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not is_ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextlib.contextmanager
def _as_file(data: Sequence[Any] | Mapping[str, Any] | None) -> Iterator[str]:
    """Arrays go through the reader of .npz files, so they mean the same in both forms."""
    if data is None:
        yield ""
        return
    if not isinstance(data, Mapping):
        if not isinstance(data, (tuple, list)) or len(data) not in (2, 4):
            raise TypeError("data must be (x, y), (x_train, y_train, x_test, y_test), or a dict of arrays.")
        data = dict(zip(("x", "y") if len(data) == 2 else ("x_train", "y_train", "x_test", "y_test"), data))
    arrays: dict[str, Any] = {name: np.asarray(array) for name, array in data.items()}
    for name, array in arrays.items():
        if array.dtype == object:  # As pandas has its texts, and its tables of mixed types.
            arrays[name] = np.array(array.tolist())
    with tempfile.TemporaryDirectory(prefix="gradwire-") as folder:
        path = os.path.join(folder, "arrays.npz")
        np.savez(path, **arrays)
        try:
            yield path
        except _core.InputError as error:
            raise _core.InputError(str(error).replace(path, "data")) from None
