"""The user's model as the local work of a round. app/python/torch_model.cpp calls it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from ._core import InputError
from ._digest import Digest
from ._examples import Examples, seed_all

_BACKWARD_AND_FORWARD_PASSES = 3


class _Products(TorchDispatchMode):
    """Counts matrix products and convolutions. PyTorch's profiler would too, but it writes to the terminal."""

    flops = 0

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operation(*arguments, **(options or {}))
        name = operation.overloadpacket.__name__
        if name in ("mm", "bmm", "addmm", "baddbmm"):
            self.flops += 2 * result.numel() * arguments[1 if "add" in name else 0].shape[-1]
        elif name == "convolution":
            is_transposed = arguments[6]
            self.flops += 2 * (arguments[0] if is_transposed else result).numel() * arguments[1].shape[1:].numel()
        return result


class Model:
    """One module stands in for every worker. Its parameters are pointed at that worker's weights, which lie in the
    core's memory, or are copied from there if they have another type or device. put_back() undoes all of that."""

    def __init__(self, module: nn.Module, loss: Callable[[Any, Any], Tensor] | None, examples: Examples) -> None:
        self.examples = examples
        self._module, self._loss = module, loss
        self._trained = {name: weights for name, weights in module.named_parameters() if weights.requires_grad}
        self._check()
        self._device = next(iter(self._trained.values())).device
        self._first = [(weights, weights.data, weights.grad) for weights in self._trained.values()]
        self._first_buffers = dict(module.named_buffers())
        self._attributes = [(inner, dict(vars(inner)), dict(inner._buffers)) for inner in module.modules()]
        self._is_taken_over = False
        self._statistics: dict[str, Tensor] = {}
        self._constants: dict[str, tuple[Tensor, int]] = {}

        # A model that is all in evaluation mode, as after loading, says nothing of which parts are to stay so.
        self._resting = {
            name: inner for name, inner in module.named_modules() if module.training and not inner.training
        }

        self.digest = Digest([type(module).__module__]).add((module, loss, list(self._resting))).text()
        self.weight_shapes = [(name, tuple(weights.shape)) for name, weights in self._trained.items()]
        self.outermost = self._outermost()
        self.smallest_batch = 1 + any(isinstance(inner, nn.BatchNorm1d) for inner in module.modules())
        try:
            self._try_a_batch()
        finally:
            self.put_back()
        self.statistic_shapes = [(name, tuple(values.shape)) for name, values in self._statistics.items()]

    def write_first_weights(self, into: Tensor) -> None:
        _flatten([first for _, first, _ in self._first], into)

    def write_first_statistics(self, into: Tensor | None) -> None:
        _flatten(list(self._statistics.values()), into)

    def step(
        self, weights: Tensor, statistics: Tensor | None, numbers: list[int], seed: int, gradients: Tensor
    ) -> float:
        """Writes the gradient of one batch and moves the statistics. Returns the loss."""
        self._show(weights, statistics, training=True)
        seed_all(seed)
        with torch.enable_grad():
            loss, _, targets = self._forward(numbers)
            if counts := self._counted(targets, len(numbers)):
                loss.backward()
        trained = list(self._trained.values())
        for own, into in zip(trained, _parts(gradients, trained)):
            if own.grad is None:
                into.zero_()
            else:
                into.copy_(own.grad.to_dense() if own.grad.is_sparse else own.grad)
                own.grad = None
        _flatten([self._buffer(name) for name in self._statistics], statistics)
        for name, (constant, version) in self._constants.items():
            now = self._buffer(name)
            if (now is not constant or now._version != version) and not _same(now, self._first_buffers[name]):
                raise RuntimeError(
                    f"the buffer {name} has changed now but not in the first batch, so all workers share it."
                )
        return float(loss.item()) if counts else 0.0

    def judge(self, weights: Tensor, statistics: Tensor | None, numbers: list[int], seed: int) -> dict[str, float]:
        """One batch's number of targets, and its sums over them by the endings of their metrics."""
        self._show(weights, statistics, training=False)
        seed_all(seed)
        with torch.no_grad():
            loss, scores, targets = self._forward(numbers)
        count = self._counted(targets, len(numbers))
        sums = {"targets": count, "_loss": count * loss.item() if count else 0}
        if self.classifies:
            sums["_accuracy"] = (scores.argmax(1) == targets).sum().item()
        return sums

    def put_back(self) -> None:
        for weights, values, gradient in self._first:
            weights.grad = None
            weights.data = values
            weights.grad = gradient
        for inner, attributes, buffers in self._attributes:
            for now, before in ((vars(inner), attributes), (inner._buffers, buffers)):
                now.clear()
                now.update(before)
        self._is_taken_over = False

    def _check(self) -> None:
        if not self._trained:
            raise InputError("the model has no parameter that requires a gradient.")
        for name, weights in self._trained.items():
            if nn.parameter.is_lazy(weights) or weights.is_complex():
                raise InputError(f"{name} is complex, or has no values yet. A lazy module needs one batch first.")
        if getattr(self._loss, "reduction", "mean") in ("sum", "none"):
            raise InputError(
                'the loss must be the mean over a batch, so that workers can be averaged: reduction="mean".'
            )

    def _outermost(self) -> list[str]:
        """The embeddings and the last matrix, which Muon leaves to Adam."""
        tables = {
            id(inner.weight) for inner in self._module.modules() if isinstance(inner, (nn.Embedding, nn.EmbeddingBag))
        }
        last = [name for name, weights in self._trained.items() if weights.dim() > 1][-1:]
        return last + [name for name, weights in self._trained.items() if id(weights) in tables]

    def _try_a_batch(self) -> None:
        """Finds which buffers training moves, whether the model classes, and its products. An exception here is the
        user's own, before anything is stored."""
        numbers = list(range(min(2, self.examples.train_count)))
        self._take_over()
        self._set_mode(True)
        seed_all(0)
        with torch.enable_grad(), _Products() as products:
            loss, scores, targets = self._forward(numbers)
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
            raise InputError(f"the loss is {loss!r:.200}, but must be a tensor of one value that has a gradient.")
        self.flops_per_example = float(_BACKWARD_AND_FORWARD_PASSES * products.flops / len(numbers))
        self.classifies = (
            isinstance(scores, Tensor)
            and isinstance(targets, Tensor)
            and (scores.dim(), targets.dim()) == (2, 1)
            and scores.shape[1] > 1
            and not targets.is_floating_point()
        )
        norms = {
            id(b)
            for m in self._module.modules()
            if isinstance(m, nn.modules.batchnorm._NormBase) and m.training
            for b in m.buffers()
        }
        self._statistics = {
            name: first
            for name, first in self._first_buffers.items()
            if self._buffer(name).shape == first.shape
            and (id(self._buffer(name)) in norms or not _same(self._buffer(name), first))
        }

    def _take_over(self) -> None:
        """Training works on copies of the buffers, and without the user's gradients."""
        copies = {id(first): first.clone() for first in self._first_buffers.values()}
        for inner, _, buffers in self._attributes:
            inner._buffers.update({name: copies[id(first)] for name, first in buffers.items() if first is not None})
        saved = self._module.state_dict().keys()  # Others are caches, such as a table of rotary angles.
        self._constants = {
            name: (copies[id(first)], copies[id(first)]._version)
            for name, first in self._first_buffers.items()
            if name in saved and name not in self._statistics
        }
        for weights, first, _ in self._first:
            weights.grad = None
            weights.data = first.clone()
        self._is_taken_over = True

    def _show(self, weights: Tensor, statistics: Tensor | None, training: bool) -> None:
        if not self._is_taken_over or self._module.training != training:
            self._set_mode(training)
        if not self._is_taken_over:
            self._take_over()
        trained = list(self._trained.values())
        for own, values in zip(trained, _parts(weights, trained)):
            if _is_shared(own):
                own.data = values
            else:
                own.data.copy_(values)
        buffers = [self._buffer(name) for name in self._statistics]
        for buffer, values in zip(buffers, _parts(statistics, buffers)):
            buffer.data.copy_(values if buffer.is_floating_point() else values.round())

    def _counted(self, targets: Any, examples: int) -> int:
        """How many targets a mean loss is over: PyTorch's leaves out those at its ignore_index."""
        if not isinstance(targets, Tensor) or targets.dtype != torch.int64:
            return examples
        return int((targets != getattr(self._loss, "ignore_index", -100)).sum())

    def _set_mode(self, training: bool) -> None:
        self._module.train(training)
        for inner in self._resting.values():
            inner.training = False

    def _buffer(self, name: str) -> Tensor:
        """Looked up each time, because a module may put a new tensor in its place."""
        return self._module.get_buffer(name)

    def _forward(self, numbers: Sequence[int]) -> tuple[Any, Any, Any]:
        """The loss, the scores and the targets."""
        batch = _on(self._device, self.examples.batch(numbers))
        if isinstance(batch, Mapping):
            targets = batch.get("labels", batch.get("label"))
            inputs = {
                key: value for key, value in batch.items() if self._loss is None or key not in ("labels", "label")
            }
            outputs = self._module(**inputs)
        else:
            parts = list(batch) if isinstance(batch, (tuple, list)) else [batch]
            targets = parts[-1]
            outputs = self._module(*(parts if self._loss is None or len(parts) == 1 else parts[:-1]))
        scores = getattr(outputs, "logits", outputs)
        if self._loss is not None:
            return self._loss(scores, targets), scores, targets
        return outputs.get("loss") if isinstance(outputs, Mapping) else outputs, scores, targets


def _is_shared(weights: Tensor) -> bool:
    return weights.dtype == torch.float32 and weights.device.type == "cpu"


def _same(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and (one.is_sparse or bool(((one == other) | (one != one)).all()))


def _parts(flat: Tensor | None, like: Sequence[Tensor]) -> list[Tensor]:
    pieces = [] if flat is None else flat.split([own.numel() for own in like])
    return [piece.view(own.shape) for piece, own in zip(pieces, like)]


def _flatten(tensors: Sequence[Tensor], into: Tensor | None) -> None:
    for tensor, part in zip(tensors, _parts(into, tensors)):
        part.copy_(tensor.detach())


def _on(device: torch.device, batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _on(device, value) for key, value in batch.items()}
    if type(batch) in (tuple, list):
        return type(batch)(_on(device, part) for part in batch)
    return batch.to(device) if hasattr(batch, "to") else batch
