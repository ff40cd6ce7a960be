"""gradwire's share of a `gradwire.train` round, on models of 10 million weights. It needs the package."""

from __future__ import annotations

import tempfile
import time
from typing import Any

import gradwire
import torch
from torch import nn
from torch.utils.data import TensorDataset

WORKERS, ROUNDS = 4, 6
CODECS: dict[str, dict[str, str]] = {"uncompressed": {}, "1-bit": {"compressor": "onebit", "error_feedback": "vanilla"}}


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.output = nn.Embedding(512, 512), nn.Linear(512, 512)
        self.blocks = nn.Sequential(
            *(nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True) for _ in range(3))
        )

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.output(self.blocks(self.embedding(tokens))).transpose(1, 2)


def share(model: nn.Module, examples: TensorDataset, batch: int, compression: dict[str, str]) -> tuple[float, float]:
    """A round's seconds, and the part of them that lies outside the model's forward and backward passes."""
    begins: list[float] = []
    ends: dict[int, float] = {}
    model.register_forward_pre_hook(lambda module, _: begins.append(time.perf_counter()) if module.training else None)
    first = next(model.parameters()).register_hook(lambda _: ends.update({len(begins): time.perf_counter()}))
    experiment = {
        "training": {"workers": WORKERS, "batch_size": batch, "rounds": ROUNDS, "evaluate_every": ROUNDS},
        "optimizer": {"learning_rate": 0.001, "momentum": 0.9},
        "compression": compression,
    }
    test_set = TensorDataset(*examples[:1])
    with tempfile.TemporaryDirectory() as folder:
        db = f"{folder}/share.sqlite"
        gradwire.train(
            model, nn.CrossEntropyLoss(), examples, test_set, experiment, db=db, keep_state="none", quiet=True
        )
    first.remove()
    # The first round warms up, and the last is measured for its evaluation.
    steps = range(len(begins) - (ROUNDS - 1) * WORKERS, len(begins) - WORKERS)
    seconds = begins[steps.stop] - begins[steps.start]
    return seconds / (ROUNDS - 2), 1 - sum(ends[step + 1] - begins[step] for step in steps) / seconds


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 2816), nn.ReLU(), nn.Linear(2816, 2816), nn.ReLU(), nn.Linear(2816, 10))


def main() -> None:
    tokens = TensorDataset(*torch.randint(512, (2, 64, 64)))
    images = TensorDataset(torch.randn(2048, 784), torch.randint(10, (2048,)))
    print("| model and batch | codec | ms a round | gradwire's share |\n|---|---|---:|---:|")
    for title, make, examples, batch in (
        ("transformer, 4 × 64 tokens", Transformer, tokens, 4),
        ("MLP, 256", mlp, images, 256),
        ("MLP, 32", mlp, images, 32),
    ):
        for name, compression in CODECS.items():
            seconds, part = share(make(), examples, batch, compression)
            print(f"| {title} | {name} | {1000 * seconds:.0f} | {part:.1%} |", flush=True)


if __name__ == "__main__":
    main()
