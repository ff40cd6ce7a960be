"""What identifies the user's code and data, so that a changed one is never taken for the stored one."""

from __future__ import annotations

import functools
import hashlib
import io
import logging
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_UNTELLING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"}


class Digest:
    """Follows values, attributes and code. Of a function it takes the bytecode, the defaults, the closure and the
    globals that it names. Code from installed packages counts by its name, unless it belongs to one of `own`."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        self._own = set(own)
        self._hash = hashlib.blake2b(digest_size=16)
        self._seen: dict[int, tuple[int, object]] = {}  # Holding an object keeps its id from being used again.

    def text(self) -> str:
        return self._hash.hexdigest()

    def add(self, *values: Any) -> Digest:
        """Forgets the values afterwards, so that a data set may pass through."""
        for value in values:
            self._add(value)
        self._seen.clear()
        return self

    def _word(self, *words: object) -> None:
        self._hash.update(repr(words).encode())

    def _add(self, value: Any) -> None:
        torch = sys.modules.get("torch")
        if value is None or isinstance(value, (bool, int, float, complex, str, bytes)):
            self._word(value)
        elif isinstance(value, (np.ndarray, np.generic)):
            self._add_array(np.asarray(value))
        elif torch is not None and isinstance(value, torch.Tensor):
            dense = value.detach().cpu().to_dense() if value.is_sparse else value.detach().cpu()
            self._word(str(value.dtype), value.requires_grad)
            self._add_array((dense.float() if dense.dtype == torch.bfloat16 else dense).numpy())
        elif id(value) in self._seen:
            self._word("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = (len(self._seen), value)
            self._add_all(self._parts_of(value, torch))

    def _add_all(self, values: Iterable[Any]) -> None:
        for value in values:
            self._add(value)
        self._word("end")

    def _add_array(self, array: Any) -> None:
        self._word(array.dtype.str, array.shape)
        if array.dtype.hasobject:
            self._add_all(array.ravel().tolist())
        else:
            self._hash.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _is_installed(self, module: str | None) -> bool:
        if module in self._own or module == "__main__" or module not in sys.modules:
            return False
        return str(getattr(sys.modules[module], "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED)

    def _parts_of(self, value: Any, torch: Any) -> Iterable[Any]:
        if isinstance(value, (list, tuple)):
            return value
        if isinstance(value, (set, frozenset)):
            return sorted(Digest(self._own).add(item).text() for item in value)
        if isinstance(value, Mapping):
            return [part for entry in value.items() for part in entry]
        if isinstance(value, (types.ModuleType, logging.Logger, io.IOBase)):
            return [type(value).__name__]
        if isinstance(value, type):
            members = {} if self._is_installed(value.__module__) else dict(vars(value))
            return [value.__qualname__, value.__bases__, {k: v for k, v in members.items() if k not in _UNTELLING}]
        if isinstance(value, types.FunctionType):
            return self._parts_of_function(value)
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, (types.MethodType, staticmethod, classmethod)):
            return [value.__func__, getattr(value, "__self__", None)]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if torch is not None and isinstance(value, torch.nn.Module):
            return _parts_of_module(value)
        slots = [member for kind in type(value).__mro__ for member in vars(kind).values()]
        names = [member.__name__ for member in slots if isinstance(member, types.MemberDescriptorType)]
        attributes = {**{name: getattr(value, name, None) for name in names}, **getattr(value, "__dict__", {})}
        attributes = {name: item for name, item in attributes.items() if name not in _UNTELLING}
        return [type(value), attributes or re.sub(r"0x[0-9a-fA-F]+", "", repr(value))]

    def _parts_of_function(self, function: types.FunctionType) -> list[Any]:
        closure = [_content(cell) for cell in function.__closure__ or ()]
        if self._is_installed(function.__globals__.get("__name__")):
            return [function.__qualname__, closure]
        names = sorted(_names_in(function.__code__))
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        modules = [one for one in used + closure if isinstance(one, types.ModuleType)]
        for module in modules:  # Which grows, to follow `package.module.function`.
            members = [] if self._is_installed(module.__name__) else [vars(module).get(name) for name in names]
            used += [module.__name__, *members]
            modules += [one for one in members if isinstance(one, types.ModuleType) and one not in modules]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _parts_of_module(module: Any) -> list[Any]:
    """Hooks are kept under numbers that count all handles of the process, and train() sets the mode."""
    attributes = {name: value for name, value in vars(module).items() if name != "training"}
    hooks = {name: value for name, value in attributes.items() if "_hooks" in name and isinstance(value, Mapping)}
    return [type(module), {**attributes, **{name: list(value.values()) for name, value in hooks.items()}}]


def _names_in(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, type(code))))


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # Its variable has no value yet.
        return None
