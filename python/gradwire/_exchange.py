"""The way from workers' gradients to their aggregate, for a loop of the user's own."""

from __future__ import annotations

import json
import math
import operator
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _parts
from ._settings import one_of, plain, thread_count

_TABLES = ("aggregation", "attack", "compression", "method", "network", "optimizer", "stage")
_MOST_ROUNDS = 10**9


class Pipeline:
    """What Exchange and the DDP hook share. With `peers`, this process is one of the workers."""

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        workers: int,
        seed: int,
        threads: int | None,
        tables: Mapping[str, Any],
        peers: object = None,
    ) -> None:
        self._shapes = {name: tuple(map(operator.index, shape)) for name, shape in shapes.items()}
        if not self._shapes or any(side < 1 for shape in self._shapes.values() for side in shape):
            raise _core.InputError("shapes must name at least one tensor, and none may have a side below 1.")
        given = {one_of("a table's name", name, _TABLES): plain(table, name) for name, table in tables.items()}
        optimizer = given.get("optimizer", {})
        if optimizer and (
            optimizer.get("momentum_at") != "worker" or {*optimizer} - {"momentum", "momentum_at", "nesterov"}
        ):
            raise _core.InputError(
                "the optimizer is yours, and only a sender's momentum comes before the aggregate: "
                'optimizer={"momentum_at": "worker", "momentum": 0.9}, and perhaps "nesterov".'
            )
        given["optimizer"] = optimizer or {"momentum": 0}
        given.update(plain({"seeds": [seed], "training": {"workers": workers, "rounds": _MOST_ROUNDS}}, ""))
        _parts.follow_edits()
        self._core = _core.Exchange(list(self._shapes.items()), json.dumps(given), thread_count(threads), peers)
        for note in self._core.notes:
            warnings.warn(note, stacklevel=3)

    @property
    def rounds(self) -> int:
        """So far."""
        return self._core.rounds

    def state_dict(self) -> dict[str, Any]:
        """A copy of all that lasts between rounds, such as residuals and byte counts, for pickle or torch.save."""
        states = {name: self._saved(view) for name, view in self._core.states().items()}
        return {"signature": self._core.signature, "rounds": self.rounds, "states": states}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        """Goes on to the same bits as the one that was saved. Refuses that of other shapes, settings, seed or rank."""
        views = self._core.states()
        if saved.get("signature") != self._core.signature:
            raise _core.InputError(
                "this state was saved with other shapes, settings, code or seed, or on another rank."
            )
        states = {name: self._restored(state) for name, state in saved["states"].items()}
        if {name: len(state) for name, state in states.items()} != {name: len(view) for name, view in views.items()}:
            raise _core.InputError("this state is damaged, or from a release that kept other buffers.")
        for name, view in views.items():
            view[:] = states[name]
        self._core.rounds = saved["rounds"]

    def _saved(self, view: NDArray[np.uint8]) -> Any:
        return view.tobytes()

    def _restored(self, state: Any) -> NDArray[np.uint8]:
        return np.frombuffer(state, np.uint8)

    def _reduce(self, gradients: list[list[NDArray[np.float32]]]) -> dict[str, NDArray[np.float32]]:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes.values()])
        parts = np.split(self._core.reduce(gradients), ends[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self._shapes.items(), parts)}


class Exchange(Pipeline):
    """Sends workers' gradients through real packets, and gives the aggregate that each of them would get.

    shapes: each tensor's, by name.
    workers: how many send.
    seed: of the codec's random numbers.
    threads: all cores by default. Results do not depend on it.
    tables: compression, aggregation, network, stage and method, as in an experiment.
    """

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        workers: int,
        *,
        seed: int = 1,
        threads: int | None = None,
        **tables: Mapping[str, Any],
    ) -> None:
        super().__init__(shapes, workers, seed, threads, tables)
        self._workers = workers

    def reduce(self, gradients: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """One round, from a dict for each worker. Each result has the kind, type and device of the first worker's.

        Gradients that are not finite are refused before they can reach a residual.
        """
        if isinstance(gradients, Mapping) or len(gradients) != self._workers:
            raise _core.InputError(f"gradients must be a list of {self._workers} dicts, one for each worker.")
        mean = self._reduce([self._checked(worker, own) for worker, own in enumerate(gradients)])
        return {name: _like(gradients[0][name], values) for name, values in mean.items()}

    def metrics(self) -> dict[str, float]:
        """Bytes, recovery errors and modelled seconds, as a run stores them. Empty before the first round."""
        return {
            name: value for name, value in self._core.metrics().items() if name not in ("learning_rate", "weight_norm")
        }

    @property
    def bytes_up(self) -> int:
        """Of all packets that the workers have sent."""
        return round(self.metrics().get("bytes_up", 0))

    @property
    def bytes_down(self) -> int:
        """Of all packets that they have received."""
        return round(self.metrics().get("bytes_down", 0))

    def _checked(self, worker: int, own: Mapping[str, Any]) -> list[NDArray[np.float32]]:
        if not isinstance(own, Mapping) or own.keys() != self._shapes.keys():
            raise _core.InputError(f"worker {worker} must give a dict of exactly {list(self._shapes)!r:.500}.")
        arrays = {name: as_floats(own[name]) for name in self._shapes}
        for name, array in arrays.items():
            if array.shape != self._shapes[name]:
                raise _core.InputError(f"worker {worker}: {name} has shape {array.shape}, not {self._shapes[name]}.")
            if not np.isfinite(array).all():
                raise _core.InputError(f"worker {worker}: {name} has values that are not finite in float32.")
        return list(arrays.values())


def as_floats(values: Any) -> NDArray[np.float32]:
    """Without a copy, where they are float32 on the host already."""
    return np.asarray(values.detach().float().cpu() if _is_tensor(values) else values, dtype=np.float32, order="C")


def _is_tensor(values: Any) -> bool:
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def _like(pattern: Any, values: NDArray[np.float32]) -> Any:
    if _is_tensor(pattern):
        tensor = sys.modules["torch"].from_numpy(values)
        return tensor.to(pattern.device, pattern.dtype if pattern.is_floating_point() else tensor.dtype)
    kind = np.asarray(pattern).dtype
    return values.astype(kind, copy=False) if kind.kind == "f" else values
