"""Records a PyTorch training loop for `gradwire advise`. This one file needs only PyTorch.

    from gradwire_record import Recorder
    recorder = Recorder(model, "recording")  # before the loop
    recorder.step()  # in the loop, after each optimizer step

docs/recording.md describes the files. Part of gradwire, under the GPL, version 3 or later.
"""

from __future__ import annotations

import atexit
import ctypes
import functools
import json
import os
import shutil
import statistics
import struct
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Callable

import torch

__all__ = ["Recorder"]

_FORMAT = 1
_TYPE_NAMES = {torch.float16: "F16", torch.bfloat16: "BF16", torch.float32: "F32"}
_MOST_OVERFLOWS = 100


class Recorder:
    """Lets `skip` steps pass, times `timed` steps, and then writes the gradients of `steps` steps.

    Copying gradients slows a step down, so no step is both timed and written. Afterwards the recorder removes its
    hooks and costs nothing. It never changes the training.

    model: the module, inside or outside DistributedDataParallel.
    folder: where the recording goes. All ranks name the same one.
    steps: 0 records shapes and times alone.
    ranks: those that record. Each writes its own gradients, before the all-reduce.
    scaler: your GradScaler, or the number that you multiply the loss by.
    dtype: of the files. By default bfloat16 for a bfloat16 model, else float32.
    overwrite: replace an earlier recording in the folder.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        folder: str | os.PathLike[str],
        *,
        steps: int = 8,
        ranks: int | Iterable[int] = 0,
        skip: int = 5,
        timed: int = 5,
        scaler: Any = None,
        dtype: torch.dtype | None = None,
        overwrite: bool = False,
    ) -> None:
        distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        rank, world_size = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if distributed else (0, 1)
        chosen = [ranks] if isinstance(ranks, int) else sorted(set(ranks))
        parameters = _trained_parameters(model)
        if not chosen or not set(chosen) <= set(range(world_size)):
            raise ValueError(f"ranks is {chosen}, but must name some of the ranks 0 to {world_size - 1}.")
        if min(steps, skip) < 0 or timed < 1:
            raise ValueError("steps and skip must be at least 0, and timed at least 1.")
        if dtype is not None and dtype not in _TYPE_NAMES:
            raise ValueError(f"dtype is {dtype}, but must be torch.float32, torch.bfloat16 or torch.float16.")
        self._hooks: list[Any] = []
        if rank not in chosen:
            return

        largest = max(parameters.values(), key=lambda parameter: parameter.numel())
        self._shapes = {name: list(parameter.shape) for name, parameter in parameters.items()}
        self._dtype = dtype or (torch.bfloat16 if largest.dtype == torch.bfloat16 else torch.float32)
        self._folder = Path(folder)
        self._stem = f"rank-{rank}"
        self._scaler = scaler
        self._skip, self._timed, self._wanted = skip, timed, steps
        self._done = 0
        self._timer = _StepTimer(largest.device)
        self._sums: dict[str, torch.Tensor] = {}
        self._scale = 1.0
        self._manifest: dict[str, Any] = {
            "format": _FORMAT,
            "rank": rank,
            "ranks": chosen,
            "world_size": world_size,
            "device": largest.device.type,
            "dtype": str(largest.dtype).replace("torch.", ""),
            "steps": [],
        }
        self._prepare_folder(sum(parameter.numel() for parameter in parameters.values()), overwrite)
        self._model = model
        self._accumulators = {name: _accumulator_of(parameter) for name, parameter in parameters.items()}
        self._hooks = [
            node.register_prehook(functools.partial(self._on_gradient, name))
            for name, node in self._accumulators.items()
        ]
        atexit.register(self.close)
        self._timer.begin_step()

    @property
    def is_recording(self) -> bool:
        """False once this rank has nothing left to do."""
        return bool(self._hooks)

    def step(self) -> None:
        """Call this once after each optimizer step, however many backward passes that has."""
        if not self.is_recording:
            return
        self._done += 1
        if self._done == self._skip + self._timed and (new := _trained_parameters(self._model).keys() - self._shapes):
            self._say(f"{min(new)} was frozen when the Recorder was made, and is left out. Make the Recorder later.")
        try:
            if self._done > self._skip + self._timed:
                self._write_step()
            elif self._done > self._skip:
                self._timer.end_step()
            if self._done >= self._skip + self._timed:
                self._write_manifest()
        except OSError as error:  # The training matters more than its recording.
            self._stop(f"stopped, because {error}")
            return
        extra_steps = self._done - self._skip - self._timed
        if extra_steps >= 0 and len(self._manifest["steps"]) == self._wanted:
            self._stop(f"done. Next: gradwire advise {self._folder}")
        elif extra_steps >= self._wanted + _MOST_OVERFLOWS:
            self._stop(f"stopped, because {_MOST_OVERFLOWS} steps had gradients that were not finite.")
        else:
            self._timer.begin_step()

    def close(self) -> None:
        """Stops early. What was written can be used."""
        if self.is_recording:
            needed = self._skip + self._timed + self._wanted
            if self._done < self._skip + self._timed:
                result = "Nothing was written."
            else:
                result = f"It has the times and {len(self._manifest['steps'])} of {self._wanted} steps."
            self._stop(f"step() was called {self._done} times, but the recording needs {needed} or more. {result}")

    def _say(self, text: str) -> None:
        # One write, so that the lines of several ranks do not mix.
        print(f"gradwire_record, rank {self._manifest['rank']}: {text}\n", end="", file=sys.stderr, flush=True)

    def _stop(self, reason: str) -> None:
        for hook in self._hooks:
            hook.remove()
        self._hooks = []
        self._sums = {}
        self._accumulators = {}
        atexit.unregister(self.close)
        self._say(reason)

    def _prepare_folder(self, values: int, overwrite: bool) -> None:
        size = values * torch.finfo(self._dtype).bits // 8 * self._wanted
        ranks = len(self._manifest["ranks"])
        if self._wanted:
            self._say(
                f"will write {_size_text(size)} to {self._folder}: {values:,} values in each of {self._wanted} steps"
                + (f"; all {ranks} ranks together {_size_text(size * ranks)}." if ranks > 1 else ".")
            )
        else:
            self._say(f"will write the shapes and times of {values:,} values to {self._folder}, and no gradients.")
        self._folder.mkdir(parents=True, exist_ok=True)
        # Other ranks may be writing already, so each removes only its own files, and the first those of no one.
        others = {f"rank-{rank}" for rank in self._manifest["ranks"]} - {self._stem}
        is_first = self._manifest["rank"] == self._manifest["ranks"][0]
        earlier = [
            file
            for manifest in self._folder.glob("rank-*.json")
            if manifest.stem == self._stem or (is_first and manifest.stem not in others)
            for file in (manifest, *self._folder.glob(f"{manifest.stem}-step-*.safetensors"))
        ]
        if earlier and not overwrite:
            raise FileExistsError(f"{self._folder} holds a recording. Name another folder, or pass overwrite=True.")
        free = shutil.disk_usage(self._folder).free + sum(file.stat().st_size for file in earlier)
        if size > free:
            raise OSError(f"{self._folder} has only {_size_text(free)} free. Record fewer steps, or steps=0.")
        for file in earlier:
            file.unlink()

    def _on_gradient(self, name: str, gradients: tuple[torch.Tensor | None]) -> None:
        """Sees one pass's gradient just before it is added to .grad, and so before any all-reduce."""
        (gradient,) = gradients
        if gradient is None or self._done < self._skip:
            return
        if self._done < self._skip + self._timed:
            self._timer.on_gradient(name)
            return
        if not self._sums:  # The scaler changes its scale between the backward pass and step().
            self._scale = float(self._scaler.get_scale() if hasattr(self._scaler, "get_scale") else self._scaler or 1)
        dense = gradient.detach().to_dense() if gradient.is_sparse else gradient.detach()
        if name in self._sums:
            self._sums[name] += dense.to("cpu", torch.float32)
        else:
            self._sums[name] = torch.empty(dense.shape, dtype=torch.float32, device="cpu").copy_(dense)

    def _write_step(self) -> None:
        sums, self._sums = self._sums, {}
        if not sums:
            raise RuntimeError(_NO_BACKWARD)
        for name, shape in self._shapes.items():
            sums[name] = (sums[name].div_(self._scale) if name in sums else torch.zeros(shape)).to(self._dtype)
        if not all(bool(gradient.isfinite().all()) for gradient in sums.values()):
            self._say(f"step {self._done} has gradients that are not finite, and is left out.")
            return
        gradients = {name: sums[name] for name in self._shapes}
        _write_whole(self._folder / f"{self._stem}-step-{self._done}.safetensors", _as_safetensors(gradients))
        self._manifest["steps"].append(self._done)

    def _write_manifest(self) -> None:
        tensors = [
            {"name": name, "shape": shape, "lead_seconds": self._timer.lead_seconds(name)}
            for name, shape in self._shapes.items()
        ]
        text = json.dumps({**self._manifest, "times": self._timer.medians(), "tensors": tensors}, indent=1)
        _write_whole(self._folder / f"{self._stem}.json", [text.encode()])


_NO_BACKWARD = (
    "No backward pass has reached the recorder's model since the last step(). Call it after optimizer.step()."
)


class _StepTimer:
    """Splits steps into backward passes, waits for the all-reduce, and the rest."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._steps: list[dict[str, float]] = []
        self._leads: dict[str, list[float]] = {}
        self.begin_step()

    def begin_step(self) -> None:
        self._start = self._mark()
        self._ready: dict[str, list[Any]] = {}
        self._pass_ends: list[Any] = []
        self._wait_ends: list[Any] = []
        self._is_in_pass = False

    def on_gradient(self, name: str) -> None:
        self._ready.setdefault(name, []).append(self._mark())
        if not self._is_in_pass:
            self._is_in_pass = True
            _after_backward(self._on_pass_end)

    def _on_pass_end(self) -> None:
        self._is_in_pass = False
        self._pass_ends.append(self._mark())
        # DistributedDataParallel waits in a callback that comes after this one and before that one.
        _after_backward(lambda: self._wait_ends.append(self._mark()))

    def end_step(self) -> None:
        if not self._pass_ends:
            raise RuntimeError(_NO_BACKWARD)
        whole = self._seconds(self._mark())
        waits = [self._seconds(end) - self._seconds(start) for start, end in zip(self._pass_ends, self._wait_ends)]
        last_pass_end = self._seconds(self._pass_ends[-1])
        # Checkpointing nests backward passes, so they are counted by how often a parameter got a gradient.
        passes = statistics.median_high(len(marks) for marks in self._ready.values())
        self._steps.append(
            {
                "accumulation": passes,
                "pass_seconds": (last_pass_end - sum(waits[:-1])) / passes,
                "update_seconds": whole - last_pass_end - waits[-1],
                "wait_seconds": sum(waits),
                "step_seconds": whole,
            }
        )
        for name, marks in self._ready.items():
            self._leads.setdefault(name, []).append(last_pass_end - self._seconds(marks[-1]))

    def medians(self) -> dict[str, float] | None:
        if self._device.type not in ("cpu", "cuda"):  # The host's clock says nothing of such a device.
            return None
        return {key: statistics.median_low(step[key] for step in self._steps) for key in self._steps[0]}

    def lead_seconds(self, name: str) -> float:
        """How long before the end of the last backward pass this gradient was ready."""
        return statistics.median_low(self._leads.get(name, [0.0]))

    def _mark(self) -> Any:
        if self._device.type != "cuda":
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self._device))
        return event

    def _seconds(self, mark: Any) -> float:
        if self._device.type != "cuda":
            return float(mark - self._start)
        mark.synchronize()
        return float(self._start.elapsed_time(mark)) / 1000


def _accumulator_of(parameter: torch.Tensor) -> Any:
    """The node that adds to .grad. A hook on the parameter itself would also hear of torch.autograd.grad()."""
    with torch.enable_grad():
        view: Any = parameter.view_as(parameter)
    return view.grad_fn.next_functions[0][0]


def _after_backward(callback: Callable[[], None]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def _trained_parameters(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """By the names that they have without DistributedDataParallel and torch.compile."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be the torch.nn.Module that you train.")
    if any("FSDP" in kind or "FullySharded" in kind for kind in (type(part).__name__ for part in model.modules())):
        raise ValueError("A model under FSDP has no whole gradients to record. Record it without sharding.")
    while isinstance(model, torch.nn.parallel.DistributedDataParallel) or hasattr(model, "_orig_mod"):
        model = model.get_submodule("_orig_mod" if hasattr(model, "_orig_mod") else "module")
    parameters = {name: value for name, value in model.named_parameters() if value.requires_grad and value.numel()}
    if not parameters:
        raise ValueError("The model has no parameter that requires a gradient.")
    return parameters


def _as_safetensors(tensors: dict[str, torch.Tensor]) -> list[Any]:
    """The pieces of the file. They borrow the tensors' memory, so that neither NumPy nor a copy is needed."""
    header = {}
    pieces = []
    end = 0
    for name, tensor in tensors.items():
        size = tensor.numel() * tensor.element_size()
        header[name] = {
            "dtype": _TYPE_NAMES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [end, end + size],
        }
        pieces.append((ctypes.c_char * size).from_address(tensor.data_ptr()))
        end += size
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return [struct.pack("<Q", len(text)), text, *pieces]


def _write_whole(path: Path, pieces: list[Any]) -> None:
    draft = path.with_name(path.name + ".part")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
