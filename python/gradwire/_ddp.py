"""gradwire's packets between the ranks of DistributedDataParallel, which reads this file's annotations as objects."""

from collections.abc import Callable, Mapping
from typing import Any, Optional

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from ._exchange import Pipeline, as_floats


class _Peers:
    """Messages of any length between the ranks of a gloo group."""

    def __init__(self, group: Any) -> None:
        self.group = group
        self.rank, self.size = dist.get_rank(group), dist.get_world_size(group)
        self._unsent: list[tuple[Any, torch.Tensor]] = []

    def post(self, to: int, message: bytearray) -> None:
        for tensor in (torch.tensor([len(message)]), torch.from_numpy(np.frombuffer(message, np.uint8))):
            if tensor.numel():
                self._unsent.append((dist.isend(tensor, self._in_world(to), self.group), tensor))

    def take(self, sender: int) -> Any:
        length = torch.zeros(1, dtype=torch.int64)
        dist.recv(length, self._in_world(sender), self.group)
        message = torch.empty(int(length), dtype=torch.uint8)
        if message.numel():
            dist.recv(message, self._in_world(sender), self.group)
        return message.numpy()

    def finish(self) -> None:
        while self._unsent:
            self._unsent.pop()[0].wait()

    def _in_world(self, rank: int) -> int:
        return rank if self.group is dist.group.WORLD else int(dist.get_global_rank(self.group, rank))


class HookState(Pipeline):
    """One rank's residuals and counts. Each rank saves and loads its own state_dict()."""

    def __init__(self, model: Any, group: Any, seed: int, threads: Optional[int], tables: Mapping[str, Any]) -> None:
        trained = {
            name: weights
            for name, weights in model.module.named_parameters()
            if weights.requires_grad and name not in model.parameters_to_ignore
        }
        self._names = {id(weights): name for name, weights in trained.items()}
        self._peers = _Peers(group)
        self._waiting: list[tuple[Any, torch.futures.Future[torch.Tensor]]] = []
        self._gradients: dict[str, torch.Tensor] = {}
        shapes = {name: weights.shape for name, weights in trained.items()}
        super().__init__(shapes, self._peers.size, seed, threads, tables, self._peers)

    @property
    def bytes_sent(self) -> int:
        """Of the packets that this rank has sent, or passed on."""
        return round(self._core.metrics().get("measured_bytes", 0))

    def _take(self, bucket: Any) -> torch.futures.Future[torch.Tensor]:
        """DDP changes its buckets after the first step, so all wait for the last, and go as the model's tensors."""
        flat = bucket.buffer()
        future: torch.futures.Future[torch.Tensor] = torch.futures.Future(devices=[flat.device] * flat.is_cuda)
        self._waiting.append((flat, future))
        start = 0
        for weights in bucket.parameters():  # A bucket has each gradient in the layout of its weights.
            part = flat[start : start + weights.numel()]
            self._gradients[self._names[id(weights)]] = part.as_strided(
                weights.shape, torch.empty_like(weights, device="meta").stride()
            )
            start += weights.numel()
        if bucket.is_last():
            waiting, gradients = self._waiting, self._gradients
            self._waiting, self._gradients = [], {}
            self._exchange(gradients)
            for flat, promised in waiting:
                promised.set_result(flat)
        return future

    def _exchange(self, gradients: dict[str, torch.Tensor]) -> None:
        arrays = [as_floats(gradients[name]) for name in self._shapes]
        overflows = torch.tensor([sum(not np.isfinite(array).all() for array in arrays)])
        dist.all_reduce(overflows, group=self._peers.group)
        if overflows:  # A GradScaler then skips the step on all ranks, and no residual is spoilt.
            for gradient in gradients.values():
                gradient.fill_(float("nan"))
            return
        for name, mean in self._reduce([arrays]).items():
            gradients[name].copy_(torch.from_numpy(mean))
        self._peers.finish()

    def _saved(self, view: NDArray[np.uint8]) -> Any:
        return torch.from_numpy(view.copy())

    def _restored(self, state: Any) -> NDArray[np.uint8]:
        return np.asarray(state.cpu())


def _hook(state: HookState, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    return state._take(bucket)


def ddp_hook(
    model: torch.nn.parallel.DistributedDataParallel,
    *,
    group: Any = None,
    seed: int = 1,
    threads: Optional[int] = None,
    **tables: Mapping[str, Any],
) -> tuple[HookState, Callable[..., Any]]:
    """The state and the hook for `model.register_comm_hook(state, hook)`. Every rank calls it, with the same settings.

    Each step gives the bits of an Exchange with a worker for each rank. The packets are made on the host, and travel
    over gloo once the backward pass has ended.

    group: a gloo group of the model's ranks. Needed only if those are some of all, on another backend.
    seed: of the codec's random numbers.
    threads: by default as many as PyTorch has.
    tables: as for Exchange. The topology is a ring, unless the settings need a server, which is then rank 0.
    """
    if not isinstance(model, torch.nn.parallel.DistributedDataParallel):
        raise TypeError(f"model is a {type(model).__name__}, but must be wrapped in DistributedDataParallel.")
    if not tables.get("compression", {}).get("two_way") and not tables.get("aggregation"):
        tables["network"] = {"topology": "ring", **tables.get("network", {})}
    if group is None and dist.get_backend(model.process_group) == "gloo":
        group = model.process_group
    if group is None:
        if dist.get_world_size(model.process_group) != dist.get_world_size():
            raise ValueError("the model has only some of the ranks. Give group: a gloo group of those.")
        group = dist.new_group(backend="gloo")
    return HookState(model, group, seed, threads or torch.get_num_threads(), tables), _hook
