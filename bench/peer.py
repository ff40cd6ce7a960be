"""Each workload's round in PyTorch, in every way that might be the fastest."""

from __future__ import annotations

import importlib
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.peer_exchange import CompressedExchange, MaskedExchange
from bench.peer_language import language_round
from bench.peer_models import make_model, training_set
from bench.workloads import Settings, Touches, Vectors, Workload

Round = Callable[[], None]

# Through Any, because the PyTorch that the type check sees is older than these.
func: Any = importlib.import_module("torch.func")
optim: Any = torch.optim


class Learner:
    def __init__(self, settings: Settings, device: str) -> None:
        self.settings = settings
        self.device = device
        self.images, self.labels = training_set(device)
        self.model = make_model(settings, device)
        self.weights = list(self.model.parameters())
        self.names = list(dict(self.model.named_parameters()))
        self.rate = settings["optimizer.learning_rate"]

    def loss(self, examples: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(self.model(self.images[examples]), self.labels[examples])

    def gradients(self, examples: Tensor) -> list[Tensor]:
        return list(torch.autograd.grad(self.loss(examples), self.weights))

    def stacked_gradients(self, weights: list[Tensor], examples: Tensor, shared: bool) -> list[Tensor]:
        """All workers' at once. Unless the weights are shared, each has a row of them."""

        def loss(own: list[Tensor], images: Tensor, labels: Tensor) -> Tensor:
            scores = func.functional_call(self.model, dict(zip(self.names, own)), (images,))
            return torch.nn.functional.cross_entropy(scores, labels)

        mapped = func.vmap(func.grad(loss), in_dims=(None if shared else 0, 0, 0))
        return list(mapped(weights, self.images[examples], self.labels[examples]))


class DataParallel(Learner):
    def __init__(self, settings: Settings, device: str) -> None:
        super().__init__(settings, device)
        self.workers = settings["training.workers"]
        self.momentum = settings["optimizer.momentum"]
        if "compression.compressor" not in settings:
            self.sgd = optim.SGD(self.weights, lr=self.rate, momentum=self.momentum, nesterov=True, fused=True)
            self.ways = [self.as_one_batch]
            return
        lengths = [weights.numel() for weights in self.weights]
        self.velocities = [torch.zeros(self.workers, length, device=device) for length in lengths]
        self.exchanges = [CompressedExchange(settings, self.workers, length, device) for length in lengths]
        # vmap cannot update BatchNorm's statistics.
        self.ways = [self.in_turn] if list(self.model.buffers()) else [self.in_turn, self.at_once]

    def draw(self) -> Tensor:
        shape = (self.workers, self.settings["training.batch_size"])
        return torch.randint(len(self.labels), shape, device=self.device)

    def as_one_batch(self) -> None:
        self.loss(self.draw().flatten()).backward()
        self.sgd.step()
        self.sgd.zero_grad()

    def in_turn(self) -> None:
        self.update([torch.stack(rows) for rows in zip(*map(self.gradients, self.draw()))])

    def at_once(self) -> None:
        self.update(self.stacked_gradients([weights.data for weights in self.weights], self.draw(), shared=True))

    def update(self, gradients: list[Tensor]) -> None:
        for index, weights in enumerate(self.weights):
            rows, velocities = gradients[index].flatten(1), self.velocities[index]
            torch.add(rows, velocities, alpha=self.momentum, out=velocities)
            mean = self.exchanges[index](rows.add_(velocities, alpha=self.momentum))
            weights.data.add_(mean.view(weights.shape), alpha=-self.rate)


class FederatedAveraging(Learner):
    def __init__(self, settings: Settings, device: str) -> None:
        super().__init__(settings, device)
        self.shares = torch.randperm(len(self.labels), device=device).reshape(settings["training.workers"], -1)
        self.cohort = settings["federated.clients_per_round"]
        self.batch = settings["training.batch_size"]
        self.served = [weights.data.clone() for weights in self.weights]
        self.ways = [self.in_turn, self.at_once]

    def draw(self) -> Tensor:
        return self.shares[torch.randperm(len(self.shares))[: self.cohort]]

    def in_turn(self) -> None:
        local = [weights.data for weights in self.weights]
        sums = list(map(torch.zeros_like, local))
        for share in self.draw():
            for weights, served in zip(local, self.served):
                weights.copy_(served)
            for examples in share.split(self.batch):
                torch._foreach_sub_(local, self.gradients(examples), alpha=self.rate)
            torch._foreach_add_(sums, local)
        self.served = [total.div_(self.cohort) for total in sums]

    def at_once(self) -> None:
        local = [torch.stack([served] * self.cohort) for served in self.served]
        for examples in self.draw().split(self.batch, dim=1):
            torch._foreach_sub_(local, self.stacked_gradients(local, examples, shared=False), alpha=self.rate)
        self.served = [weights.mean(dim=0) for weights in local]


def replay_vectors(settings: Settings, shape: Vectors, gradients: Tensor, device: str) -> Round:
    exchange: Callable[[Tensor], Tensor]
    if size := settings.get("aggregation.matrix_size"):
        exchange = MaskedExchange(size, shape.length, device)
    else:
        exchange = CompressedExchange(settings, shape.workers, shape.length, device)
    weights, rounds = torch.zeros(shape.length, device=device), itertools.cycle(gradients)

    def one_round() -> None:
        weights.add_(exchange(next(rounds)), alpha=-settings["optimizer.learning_rate"])

    return one_round


def replay_touches(settings: Settings, shape: Touches, arrays: dict[str, Tensor]) -> Round:
    table = arrays["initial"].requires_grad_()
    method = {"sparse-adam": optim.SparseAdam, "sparse-adagrad": optim.Adagrad}[settings["optimizer.name"]]
    optimizer = method([table], lr=settings["optimizer.learning_rate"])
    rows = arrays["touches"][:, 2].contiguous().view(shape.rounds, 1, -1)
    rounds = itertools.cycle(zip(rows, arrays["gradients"].chunk(shape.rounds)))

    def one_round() -> None:
        touched, gradients = next(rounds)
        table.grad = torch.sparse_coo_tensor(touched, gradients, table.shape)
        optimizer.step()

    return one_round


class Peer:
    def __init__(self, workload: Workload, files: list[Path], device: str, threads: int) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SystemExit("This PyTorch finds no GPU. Set PYTHON to an interpreter whose PyTorch does.")
        torch.set_flush_denormal(True)  # As gradwire does.
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # gradwire's default is float32 too.
        sparse: Any = torch.sparse
        sparse.check_sparse_tensor_invariants.disable()
        self.device = device
        settings, recording = workload.settings, workload.recording
        arrays = {file.stem: torch.from_numpy(np.load(file)).to(device) for file in files}
        if isinstance(recording, Vectors):
            self.ways = [replay_vectors(settings, recording, arrays["gradients"], device)]
        elif isinstance(recording, Touches):
            self.ways = [replay_touches(settings, recording, arrays)]
        elif settings.get("training.mode") == "federated":
            self.ways = FederatedAveraging(settings, device).ways
        elif settings["model.name"] == "gpt":
            self.ways = [language_round(settings, device)]
        else:
            self.ways = DataParallel(settings, device).ways

    def round_seconds(self) -> float:
        return min(map(self.time_way, self.ways))

    def time_way(self, one_round: Round) -> float:
        """A first turn warms up, and tells how many rounds fill a second and a half."""
        rounds = max(3, round(1.5 / self.mean_seconds(one_round, 3)))
        return self.mean_seconds(one_round, rounds)

    def mean_seconds(self, one_round: Round, rounds: int) -> float:
        start = time.perf_counter()
        for _ in range(rounds):
            one_round()
        if self.device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / rounds


def version() -> str:
    return f"PyTorch {torch.__version__}"
