"""Codecs, stages and reducers as Python classes. app/python/parts.cpp calls the adapters."""

from __future__ import annotations

import functools
import inspect
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._digest import Digest
from ._settings import plain

Class = TypeVar("Class", bound=type)
Floats = NDArray[np.float32]


def codec(name: str) -> Callable[[Class], Class]:
    """Makes a class the compressor of that name, for `compression.compressor`.

    encode(self, values) -> bytes: `values` is one sender's tensor, as a flat float32 array.
    decode(self, packet, size): that many values.
    capacity(self, size) -> int: optional; the longest packet, by default 8·size + 1024 bytes.

    The constructor's arguments, each with a default, are its options under [compression]. Any of these methods may
    also ask for `shape`, and encode for `random`: a numpy Generator of this seed, round, sender and tensor. All
    senders share one object, so it must keep nothing between calls; a stage has state.
    """
    return _decorator("compressor", name, ("encode", "decode"))


def stage(name: str) -> Callable[[Class], Class]:
    """Makes a class the stage of that name, for `stage.name`. It comes before momentum, error feedback and codec.

    apply(self, values): what goes on in place of one sender's tensor, which is a flat float32 array.
    settle(self, decoded): optional; hears what that sender's packet decodes to.
    states: optional names. Both methods may ask for each: an array like `values` that starts as zeros, belongs to the
    sender, is changed in place, and is part of checkpoints. They may also ask for `shape` and `random`.

    The constructor's arguments, each with a default, are its options under [stage].
    """
    return _decorator("stage", name, ("apply",))


def reducer(name: str) -> Callable[[Class], Class]:
    """Makes a class the reducer of that name, for `aggregation.rule`.

    reduce(self, updates): the aggregate of [senders, values], the decoded updates of the whole model. It may also ask
    for `weights`: each federated client's examples, or else ones.

    The constructor's arguments, each with a default, are its options under [aggregation].
    """
    return _decorator("reducer", name, ("reduce",))


@dataclass
class _Part:
    noun: str
    name: str
    kind: type
    presets: dict[str, Any]
    digest: str = ""

    def register(self) -> None:
        digest = Digest([self.kind.__module__]).add(self.kind).text()[:16]
        if digest != self.digest:
            _core.register(self.noun, self.name, inspect.getdoc(self.kind) or "", json.dumps(self.presets), digest)
            self.digest = digest


_known: dict[tuple[str, str], _Part] = {}


def follow_edits() -> None:
    """A global that a part reads may have changed since the part was defined."""
    for part in _known.values():
        part.register()


def instantiate(noun: str, name: str, table: str) -> object:
    part, given = _known[noun, name], json.loads(table)
    adapter = {"compressor": _Codec, "stage": _Stage, "reducer": _Reducer}[noun]
    return adapter(part, {key: given[key] for key in part.presets})


def _decorator(noun: str, name: str, methods: Sequence[str]) -> Callable[[Class], Class]:
    if not isinstance(name, str) or not name or name != name.lower():
        raise TypeError(f'a {noun} needs a name in lower case, as in @gradwire.codec("ternary").')

    def decorate(kind: Class) -> Class:
        if not isinstance(kind, type) or not all(callable(getattr(kind, method, None)) for method in methods):
            raise TypeError(f'{noun} "{name}" must be a class with {" and ".join(methods)}.')
        presets = {}
        for key, argument in inspect.signature(kind).parameters.items():
            if not isinstance(argument.default, (bool, int, float, str)) or key != key.lower():
                raise TypeError(
                    f'{noun} "{name}": {key} needs a lower-case name, and a number, bool or text as default.'
                )
            is_real = argument.annotation in (float, "float")
            presets[key] = plain(float(argument.default) if is_real else argument.default, key)
        part = _Part(noun, name, kind, presets)
        part.register()
        _known[noun, name] = part
        return kind

    return decorate


class _Adapter:
    def __init__(self, part: _Part, options: dict[str, Any]) -> None:
        self._part = part
        self._options = options
        self._asked: dict[str, set[str]] = {}

    @functools.cached_property
    def _object(self) -> Any:
        """Made on first use, so that an exception fails its run and not the whole plan."""
        return self._part.kind(**self._options)

    def _call(self, name: str, *arguments: Any, seed: int | None = None, **offered: Any) -> Any:
        method = getattr(self._object, name)
        if name not in self._asked:
            self._asked[name] = set(list(inspect.signature(method).parameters)[len(arguments) :])
        if seed is not None and "random" in self._asked[name]:
            offered["random"] = np.random.default_rng([seed, *name.encode()])  # A stage must not share the codec's.
        return method(*arguments, **{key: value for key, value in offered.items() if key in self._asked[name]})

    def _floats(self, method: str, result: Any, size: int) -> Floats:
        if result is None or np.size(np.asarray(result)) != size:
            found = "None" if result is None else f"{np.size(np.asarray(result))} values"
            raise ValueError(f"{self._part.kind.__name__}.{method} returned {found}, but must return {size} values.")
        return np.ascontiguousarray(result, dtype=np.float32).reshape(-1)


class _Codec(_Adapter):
    def capacity(self, shape: Sequence[int]) -> int:
        self._shape, self._size = tuple(shape), math.prod(shape)
        self._capacity, self._failure = 8 * self._size + 1024, None
        if hasattr(self._part.kind, "capacity"):
            try:
                self._capacity = int(np.uint32(self._call("capacity", self._size, shape=self._shape)))
            except Exception as error:  # It is asked while the plan is made, and is to fail only its run.
                self._failure = error
        return self._capacity

    def encode(self, values: Floats, seed: int) -> bytes:
        if self._failure is not None:
            raise self._failure
        packet = self._call("encode", values, seed=seed, shape=self._shape)
        method = f"{self._part.kind.__name__}.encode"
        if not isinstance(packet, (bytes, bytearray, memoryview)):
            raise TypeError(
                f"{method} returned a {type(packet).__name__}, but must return bytes, as array.tobytes() does."
            )
        if len(packet := bytes(packet)) > self._capacity:
            raise ValueError(
                f"{method} returned {len(packet)} bytes for {self._size} values, but its capacity is {self._capacity}. "
                "A method capacity(self, size) gives another."
            )
        return packet

    def decode(self, packet: bytes) -> Floats:
        return self._floats("decode", self._call("decode", packet, self._size, shape=self._shape), self._size)


class _Stage(_Adapter):
    @property
    def states(self) -> list[str]:
        names = getattr(self._part.kind, "states", ())
        return [names] if isinstance(names, str) else list(names)

    @property
    def settles(self) -> bool:
        return hasattr(self._part.kind, "settle")

    def apply(self, arrays: list[Floats], shape: Sequence[int], seed: int) -> None:
        arrays[0][:] = self._floats("apply", self._call_with("apply", arrays, shape, seed), arrays[0].size)

    def settle(self, arrays: list[Floats], shape: Sequence[int], seed: int) -> None:
        self._call_with("settle", arrays, shape, seed)

    def _call_with(self, method: str, arrays: list[Floats], shape: Sequence[int], seed: int) -> Any:
        """`arrays` are the values, and then the states."""
        return self._call(method, arrays[0], seed=seed, shape=tuple(shape), **dict(zip(self.states, arrays[1:])))


class _Reducer(_Adapter):
    def reduce(self, updates: Floats, weights: Floats) -> Floats:
        rows = updates.reshape(len(weights), -1)
        return self._floats("reduce", self._call("reduce", rows, weights=weights), rows.shape[1])
