"""What identifies the user's code and data, so that a changed one is never taken for the stored one."""

from __future__ import annotations

import contextlib
import dis
import functools
import hashlib
import importlib.util
import io
import logging
import re
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_UNTELLING = {
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__static_attributes__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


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
        if value is None or isinstance(value, (bool, int, float, complex, str)):
            self._word(value)
        elif isinstance(value, (bytes, bytearray)):
            self._add_array(np.frombuffer(value, np.uint8))
        elif isinstance(value, (np.ndarray, np.generic)):
            self._add_array(np.asarray(value))
        elif id(value) in self._seen:
            self._word("again", self._seen[id(value)][0])
        else:
            if not isinstance(value, (tuple, frozenset, types.CodeType)):  # The compiler may share those or not.
                self._seen[id(value)] = (len(self._seen), value)
            self._add_all(self._parts_of(value, sys.modules.get("torch")))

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

    def is_installed(self, module: str | None) -> bool:
        if module in self._own or module == "__main__" or module not in sys.modules:
            return False
        loaded = vars(sys.modules[module])
        return _lies_installed([loaded["__file__"]] if loaded.get("__file__") else loaded.get("__path__", ()))

    def _parts_of(self, value: Any, torch: Any) -> Iterable[Any]:
        if isinstance(value, (list, tuple)):
            return value
        if isinstance(value, (set, frozenset)):
            return sorted(Digest(self._own).add(item).text() for item in value)
        if isinstance(value, Mapping):
            return [part for entry in value.items() if not _is_salted(entry[0]) for part in entry]
        if isinstance(value, (types.ModuleType, logging.Logger, io.IOBase)):
            return [type(value).__name__]
        if isinstance(value, type):
            members = {} if self.is_installed(value.__module__) else dict(vars(value))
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
        if torch is not None and isinstance(value, torch.Tensor):
            return _parts_of_tensor(value, torch)
        return self._parts_of_object(value)

    def _parts_of_object(self, value: Any) -> list[Any]:
        """What pickle would keep, which has the state that lies in C; and else its attributes, or its text."""
        pickled = []
        with contextlib.suppress(Exception):  # Locks, generators and the like refuse, each in its own way.
            recipe = value.__reduce_ex__(4)
            if not isinstance(recipe, str):
                pickled = [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]
        if pickled and self.is_installed(type(value).__module__):
            return [type(value), pickled]
        slots = [member for kind in type(value).__mro__ for member in vars(kind).values()]
        names = [member.__name__ for member in slots if isinstance(member, types.MemberDescriptorType)]
        attributes = {**{name: getattr(value, name, None) for name in names}, **getattr(value, "__dict__", {})}
        attributes = {name: item for name, item in attributes.items() if name not in _UNTELLING}
        return [type(value), pickled, attributes or re.sub(r"0x[0-9a-fA-F]+", "", repr(value))]

    def _parts_of_function(self, function: types.FunctionType) -> list[Any]:
        closure = [_content(cell) for cell in function.__closure__ or ()]
        if self.is_installed(function.__globals__.get("__name__")):
            return [function.__qualname__, closure]
        steps = list(_instructions(function.__code__))
        read = sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})
        used = [function.__globals__[name] for name in read if name in function.__globals__]
        for step in steps:
            if step.opname == "IMPORT_NAME":
                used += _own_modules(step.argval, function.__globals__.get("__package__"))
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        modules = [one for one in used + closure if isinstance(one, types.ModuleType)]
        for module in modules:  # Which grows, to follow `package.module.function`.
            members = [] if self.is_installed(module.__name__) else [vars(module).get(name) for name in names]
            used += [module.__name__, *members]
            modules += [one for one in members if isinstance(one, types.ModuleType) and one not in modules]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]


def _is_salted(key: object) -> bool:
    """Hugging Face's configurations keep their own hash(), which differs in every process."""
    return isinstance(key, str) and key == "_original_object_hash"


def _lies_installed(paths: Iterable[str]) -> bool:
    return all(path.startswith(_INSTALLED) for path in paths)


def _own_modules(name: str, package: str | None) -> list[types.ModuleType]:
    """What an import inside a function may mean, unless that is installed."""
    found = []
    for full in [name, *([f"{package}.{name}".rstrip(".")] if package else [])]:
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(full.partition(".")[0])
            if spec is not None and not _lies_installed(
                [str(spec.origin)] if spec.has_location else spec.submodule_search_locations or ()
            ):
                found.append(importlib.import_module(full))
    return found


def _parts_of_tensor(tensor: Any, torch: Any) -> list[Any]:
    dense = tensor.detach().cpu().to_dense() if tensor.is_sparse else tensor.detach().cpu()
    hooks = [getattr(tensor, name, None) or {} for name in ("_backward_hooks", "_post_accumulate_grad_hooks")]
    values = (dense.float() if dense.dtype == torch.bfloat16 else dense).numpy()
    return [str(tensor.dtype), tensor.requires_grad, values, *(hook for kind in hooks for hook in kind.values())]


def _parts_of_module(module: Any) -> list[Any]:
    """Hooks are kept under numbers that count all handles of the process, and train() sets the mode."""
    attributes = {name: value for name, value in vars(module).items() if name != "training"}
    hooks = {name: value for name, value in attributes.items() if "_hooks" in name and isinstance(value, Mapping)}
    return [type(module), {**attributes, **{name: list(value.values()) for name, value in hooks.items()}}]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # Its variable has no value yet.
        return None
