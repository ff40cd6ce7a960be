"""What does training gain and lose when workers send less?

run: train an experiment's runs, and compare them.
train: the same with your own torch.nn.Module and Datasets.
search: find the best method and rate for a model, its data and a network.
load: the results that a store holds.
codec, stage, reducer: make a class a part of every round.
Exchange, ddp_hook: the compression alone, in a loop of your own or in DistributedDataParallel.
Recorder: record a PyTorch loop for `gradwire advise`.
"""

import ctypes as _ctypes
import importlib as _importlib
import os as _os
import typing as _typing

from . import _core
from ._core import InputError
from ._exchange import Exchange
from ._parts import codec, reducer, stage
from ._results import Results, load
from ._run import RunFailed, run
from ._search import Search, search

if _typing.TYPE_CHECKING:
    from gradwire_record import Recorder as Recorder

    from ._ddp import ddp_hook as ddp_hook
    from ._train import train as train

__all__ = [
    "Exchange",
    "InputError",
    "Results",
    "RunFailed",
    "Search",
    "codec",
    "load",
    "reducer",
    "run",
    "search",
    "stage",
]
__version__: str = _core.version

_NEEDING_TORCH = {"train": "gradwire._train", "ddp_hook": "gradwire._ddp", "Recorder": "gradwire_record"}

InputError.__module__ = __name__
InputError.__doc__ = "A fault in an experiment, its data or its store. The message is that of the command."
if _os.environ.get("GRADWIRE_PLUGINS"):  # They call the core by its symbols.
    _ctypes.CDLL(_core.__file__, _ctypes.RTLD_GLOBAL)
_core.set_up(_os.path.dirname(_os.path.abspath(_core.__file__)))


def __getattr__(name: str) -> _typing.Any:
    if name not in _NEEDING_TORCH:
        raise AttributeError(f"module 'gradwire' has no attribute {name!r}")
    return getattr(_importlib.import_module(_NEEDING_TORCH[name]), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_NEEDING_TORCH])
