"""Finding the best method and rate."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from ._results import Results
from ._run import Experiment, order_for, working_on


class Search(Results):
    """The last runs of a search. Printing it shows them and the verdict.

    verdict: the winner and its margin, or that the best cannot be told apart.
    winner: the text of an experiment file; empty if no run has finished.
    """

    def __init__(self, db: str, found: Mapping[str, Any]) -> None:
        super().__init__(db, found["runs"], [found["verdict"]])
        self.verdict: str = found["verdict"]
        self.winner: str = found["winner"]
        self._table: str = found["table"]

    def __repr__(self) -> str:
        return (self._table + self.verdict).strip("\n")


def search(
    experiment: Experiment,
    *,
    target: float | str | None = None,
    budget: float | str | None = None,
    set: Mapping[str, Any] | None = None,
    db: str | os.PathLike[str] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Search:
    """Tries each variant at seven rates by successive halving. An experiment without variants gets the usual methods.

    target: the winner is the first to this accuracy or loss on validation data. By default it is the best at the end.
    budget: answer after so many seconds, or after a time such as "5 min", from what has finished.

    The rest is as for run(). The same call goes on after Ctrl-C, or with a larger budget.
    """
    order = order_for(experiment, set or {}, db, backend, threads)
    order["target"] = "" if target is None else str(target)
    order["budget"] = f"{budget:f} s" if isinstance(budget, (int, float)) else budget or ""
    with working_on(order, quiet) as (engine, listener):
        found = engine.search(json.dumps(order), listener)
    return Search(order["db"], json.loads(found))
