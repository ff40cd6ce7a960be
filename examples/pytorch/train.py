"""Trains a ResNet-18 on Fashion-MNIST or a small transformer on text, for as long as a recording takes.

    python3 train.py resnet FOLDER
    torchrun --nproc_per_node 2 train.py transformer FOLDER

The three lines that record are marked.
"""

from __future__ import annotations

import argparse
import gzip
import os
from collections.abc import Iterator
from pathlib import Path

import torch
from gradwire_record import Recorder  # 1
from torch import Tensor, nn

Batches = Iterator[tuple[Tensor, Tensor]]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            *convolution(inputs, outputs, 3, stride), nn.ReLU(), *convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Sequential(*convolution(inputs, outputs, 1, stride) if stride > 1 else [])

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.body(images) + self.shortcut(images))


def convolution(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = map(Block, widths, widths[1:])
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)]
    return nn.Sequential(*convolution(1, 64, 3, 2), nn.ReLU(), *blocks, *head)


class Transformer(nn.Module):
    """Predicts the next byte."""

    def __init__(self, width: int = 256, layers: int = 4, context: int = 64) -> None:
        super().__init__()
        self.letters = nn.Embedding(256, width)
        self.places = nn.Parameter(torch.zeros(context, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(layers)
        )
        self.output = nn.Linear(width, 256)

    def forward(self, text: Tensor) -> Tensor:
        future = torch.ones(text.size(1), text.size(1), dtype=torch.bool).triu(1)
        state = self.letters(text) + self.places
        for layer in self.layers:
            state = layer(state, future)
        scores: Tensor = self.output(state)
        return scores.transpose(1, 2)


def bytes_of(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)


def image_batches() -> Batches:
    folder = Path(os.environ.get("GRADWIRE_DATA", "/usr/share/datasets"), "fashion-mnist")
    images = bytes_of(gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())[16:]).view(-1, 1, 28, 28)
    labels = bytes_of(gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes())[8:])
    while True:
        chosen = torch.randint(len(labels), (32,))
        yield images[chosen] / 255, labels[chosen].long()


def text_batches() -> Batches:
    windows = bytes_of(Path(argparse.__file__).read_bytes()).long().unfold(0, 65, 1)  # Text that every Python has.
    while True:
        chosen = windows[torch.randint(len(windows), (16,))]
        yield chosen[:, :-1], chosen[:, 1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=["resnet", "transformer"])
    parser.add_argument("folder")
    arguments = parser.parse_args()

    world_size = int(os.environ.get("WORLD_SIZE", "1"))
    torch.manual_seed(int(os.environ.get("RANK", "0")))
    model, batches = (resnet18(), image_batches()) if arguments.model == "resnet" else (Transformer(), text_batches())
    if world_size > 1:
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

    recorder = Recorder(model, arguments.folder, ranks=range(min(world_size, 2)))  # 2
    for _, (inputs, targets) in zip(range(20), batches):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
        recorder.step()  # 3
    if world_size > 1:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
