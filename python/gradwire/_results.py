"""Stored runs as tables, figures and weights."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._settings import one_of, plain
from ._store import ask, store_path

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas
    import torch

_NAMING = ("experiment", "variant", "label", "seed")
_FORMATS = ("text", "markdown", "latex", "html", "csv")


def load(
    db: str | os.PathLike[str] | None = None, *, where: Mapping[str, Any] | None = None, all_trials: bool = False
) -> Results:
    """The runs that a store holds, whatever has made them.

    db: the store; by default the one that the command and the window use.
    where: only runs with this id, experiment, variant, seed, status, tag or setting. A list means any of its values.
    all_trials: also the runs that lost in [select].
    """
    conditions = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, wanted in plain(where or {}, "").items()
        for value in (wanted if isinstance(wanted, list) else [wanted])
    ]
    return Results(store_path(db), ask(_core.select, store_path(db), conditions, all_trials))


class Results:
    """Some runs of a store. Printing it shows their comparison. Frames need pandas, and figures matplotlib.

    db: the store, which `gradwire-desktop` opens too.
    ids: the runs.
    """

    def __init__(self, db: str, ids: Sequence[int], notes: Sequence[str] = ()) -> None:
        self.db = db
        self.ids = list(ids)
        self._notes = list(notes)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        return self.render("html")

    def records(self) -> list[dict[str, Any]]:
        """Each run as `gradwire list --json` has it: its status, message, last metrics and settings."""
        return list(json.loads(ask(_core.runs, self.db, self.ids)))

    def runs(self) -> pandas.DataFrame:
        """A row for each run, by id: its names, status and message, its last metrics, and every setting."""
        import pandas

        rows = []
        for record in self.records():
            tables = {name: table for name, table in record["config"].items() if isinstance(table, dict)}
            named = {key: record[key] for key in ("id", *_NAMING, "status", "message", "backend")}
            rows.append({**named, **record["metrics"], **_dotted(tables)})
        return pandas.DataFrame(rows).set_index("id")

    def metrics(self) -> pandas.DataFrame:
        """A row for each run and evaluated round, with a column for each metric."""
        import pandas

        return pandas.DataFrame(
            {"run": record["id"], **{key: record[key] for key in _NAMING}, "round": number, **values}
            for record, rounds in zip(self.records(), ask(_core.metrics, self.db, self.ids))
            for number, values in rounds.items()
        )

    def table(
        self, *, target: float | None = None, metrics: str | Sequence[str] = (), columns: str | Sequence[str] = ()
    ) -> pandas.DataFrame:
        """The comparison, unrounded: a row for each variant, with means and deviations over its seeds.

        target: give the modelled time to this accuracy, loss or error.
        metrics: further columns.
        columns: only these metrics, settings and scores, as for `gradwire table --columns`.
        """
        return _frame(self.render("csv", target=target, metrics=metrics, columns=columns), ("experiment", "variant"))

    def render(
        self,
        format: str = "text",
        *,
        target: float | None = None,
        metrics: str | Sequence[str] = (),
        columns: str | Sequence[str] = (),
    ) -> str:
        """The comparison as "text", "markdown", "latex", "html" or "csv". The rest is as for table()."""
        one_of("format", format, _FORMATS)
        return ask(_core.table, self.db, self.ids, format, target, _names(metrics), _names(columns), self._notes)

    def plot(
        self,
        y: str | Sequence[str] = (),
        x: str | Sequence[str] = (),
        *,
        kind: str = "curves",
        log: str = "auto",
        smooth: float = 0,
        target: float | None = None,
        **style: Any,
    ) -> matplotlib.figure.Figure:
        """A panel for each metric in `y`, by default an overview. A band spans a variant's seeds.

        x: one metric, or one for each panel; the round by default.
        kind: "curves", "linked", "frontier", "heat-map", "what-if" or "winners", as for `gradwire plot`.
        log: which axes are logarithmic: "auto", "none", "x", "y" or "xy".
        smooth: how much a point counts beside the next, from 0 to 0.99.
        target: for the last two kinds.
        style: size=(3.3, 2.4), font, font_size, xlim, ylim, xlabel, ylabel, labels, colours, band and caption.
        """
        from ._figures import draw

        one_of("kind", kind, ("curves", "linked", "frontier", "heat-map", "what-if", "winners"))
        one_of("log", log, ("auto", "none", "x", "y", "xy"))
        if not 0 <= smooth <= 0.99:
            raise _core.InputError(f"smooth is {smooth}, but must be from 0 to 0.99.")
        texts = {key.replace("_", "-"): _style_text(key, value) for key, value in style.items() if value is not None}
        xs, ys = ",".join(_names(x)), ",".join(_names(y))
        return draw(json.loads(ask(_core.figure, self.db, self.ids, kind, xs, ys, log, smooth, target, texts)))

    def predictions(self, run: int | None = None) -> pandas.DataFrame:
        """A row for each test example of a classifier: its label, the prediction, and each class's probability."""
        return _frame(ask(_core.predictions, self.db, self._one(run))[0], ("label", "predicted")).set_index("example")

    def confusion(self, run: int | None = None) -> pandas.DataFrame:
        """The test examples by their true class, in rows, and the predicted one."""
        return _frame(ask(_core.predictions, self.db, self._one(run))[1], ("true class",)).set_index("true class")

    def clients(self, format: str = "text") -> str:
        """The worst and the mean client of federated runs. It trains centralized and local-only baselines."""
        return ask(_core.clients, self.db, self.ids, one_of("format", format, _FORMATS))

    def _one(self, run: int | None) -> int:
        if run is None and len(self.ids) != 1:
            raise _core.InputError(f"there are {len(self.ids)} runs. Name one of their ids: {self.ids!r:.200}.")
        return self.ids[0] if run is None else int(run)

    def weights(self, run: int | None = None) -> dict[str, NDArray[np.float32]]:
        """The last weights of the run with that id, which may be left out if there is only one."""
        run = self._one(run)
        weights = ask(_core.weights, self.db, run)
        if not weights:
            raise _core.InputError(f"{self.db}: it has no weights of run {run}.")
        return weights

    def load_into(self, model: torch.nn.Module, run: int | None = None) -> None:
        """Copies those weights, and the buffers that training has changed, into the model that was trained."""
        import torch

        own = {**dict(model.named_buffers()), **dict(model.named_parameters())}
        weights = self.weights(run)
        for name, values in weights.items():
            if name not in own or (tuple(own[name].shape) or (1,)) != values.shape:
                raise _core.InputError(f"the run has {name} of shape {values.shape}, but this model has not.")
        with torch.no_grad():
            for name, values in weights.items():
                own[name].copy_(torch.from_numpy(values).view_as(own[name]))


def _frame(csv: str, texts: Sequence[str]) -> pandas.DataFrame:
    import pandas

    return pandas.read_csv(io.StringIO(csv), keep_default_na=False, na_values=[""], dtype=dict.fromkeys(texts, str))


def _style_text(key: str, value: Any) -> str:
    """As the command takes it."""
    if not isinstance(value, (list, tuple)):
        return str(value)
    return {"size": "x", "labels": ";"}.get(key, ",").join(map(str, value))


def _names(given: str | Sequence[str]) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given)


def _dotted(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        flat.update(_dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat
