"""Compression and masking in PyTorch. They give the decoded mean, and make no packets."""

from __future__ import annotations

import torch
from torch import Tensor

from bench.workloads import Settings


class Senders:
    """Compresses one tensor for several senders, a row each."""

    def __init__(self, settings: Settings, count: int, length: int, device: str) -> None:
        self.settings = settings
        self.residuals = torch.zeros(count, length, device=device)
        # A CPU does long rows one by one, because each then stays in its cache.
        self.at_once = 1 if device == "cpu" and length >= 2**17 else count
        self.decoded_sum = getattr(self, settings["compression.compressor"])

    def mean(self, values: Tensor) -> Tensor:
        parts = map(self.decoded_sum, values.split(self.at_once), self.residuals.split(self.at_once))
        total: Tensor = next(parts)
        for part in parts:
            total += part
        return total if len(values) == 1 else total.div_(len(values))

    def onebit(self, values: Tensor, residuals: Tensor) -> Tensor:
        scales = residuals.add_(values).abs().mean(dim=1, keepdim=True)
        sent = scales.copysign(residuals)
        residuals.sub_(sent)
        return sum_of_rows(sent)

    def topk(self, values: Tensor, residuals: Tensor) -> Tensor:
        length = values.shape[1]
        k = max(1, round(length * self.settings["compression.k"]))
        places = torch.topk(residuals.add_(values).abs(), k, dim=1, sorted=False)[1]
        sent = torch.gather(residuals, 1, places)
        residuals.scatter_(1, places, 0)
        return torch.zeros(length, device=values.device).scatter_add_(0, places.view(-1), sent.view(-1))

    def dithering(self, values: Tensor, _residuals: Tensor) -> Tensor:
        spacing = values.abs().amax(dim=1, keepdim=True).div_(self.settings["compression.levels"])
        return sum_of_rows(torch.rand_like(values).addcdiv_(values, spacing).floor_().mul_(spacing))


def sum_of_rows(rows: Tensor) -> Tensor:
    return rows[0] if len(rows) == 1 else rows.sum(dim=0)


class CompressedExchange:
    def __init__(self, settings: Settings, workers: int, length: int, device: str) -> None:
        self.workers = Senders(settings, workers, length, device)
        self.server = Senders(settings, 1, length, device) if settings.get("compression.two_way") else None

    def __call__(self, values: Tensor) -> Tensor:
        mean = self.workers.mean(values)
        return mean if self.server is None else self.server.mean(mean.unsqueeze(0))


class MaskedExchange:
    """The products of matrix masking. Random matrices take as long as real ones."""

    def __init__(self, size: int, length: int, device: str) -> None:
        self.encoder, self.null_space = torch.randn(2, size, 3 * size, device=device)
        self.decoder = torch.randn(3 * size, size, device=device)
        self.packet, self.total = torch.zeros(2, length // size, 3 * size, device=device)

    def __call__(self, values: Tensor) -> Tensor:
        size = len(self.encoder)
        offsets = torch.randn(len(values), size, device=values.device) @ self.null_space
        self.total.zero_()
        for blocks, offset in zip(values.view(len(values), -1, size), offsets):
            torch.addmm(offset, blocks, self.encoder, out=self.packet)
            self.total += self.packet
        return torch.mm(self.total, self.decoder).flatten()
