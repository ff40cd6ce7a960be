"""The user's Datasets as one list of examples: those that train, and then those that test."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset, default_collate

from ._core import InputError
from ._digest import Digest

_MOST_OPTIONS_IN_A_LIST = 64


def seed_all(seed: int) -> None:
    """Dropout and augmentation then repeat, also in a run that was stopped."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextlib.contextmanager
def keeping_random_states() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


class Examples:
    """Reads every example once, for the digest and the classes."""

    def __init__(self, train_set: Any, test_set: Any, collate: Callable[[list[Any]], Any] | None) -> None:
        has_clients = isinstance(train_set, Mapping)
        shares = (
            {f"train_set[{name!r}]": own for name, own in train_set.items()}
            if has_clients
            else {"train_set": train_set}
        )
        for name, dataset in {**shares, "test_set": test_set}.items():
            _check(name, dataset)
        if not shares:
            raise InputError("train_set names no clients.")
        self._sets = [*shares.values(), test_set]
        self._begins = [0, *itertools.accumulate(map(len, self._sets))]
        self._collate = collate
        self.train_count = self._begins[-2]
        self.client_names = [str(name) for name in train_set] if has_clients else []
        self.clients = [number for number, own in enumerate(shares.values()) if has_clients for _ in range(len(own))]

        digest = Digest().add(self._begins, self.client_names, collate)
        seed_all(0)
        labels = [label for dataset in self._sets for label in _read(dataset, digest)]
        self.digest = digest.text()
        self.classes: list[int] = [] if None in labels else np.unique(labels, return_inverse=True)[1].tolist()

    def __len__(self) -> int:
        return self._begins[-1]

    def batch(self, numbers: Sequence[int]) -> Any:
        places = [bisect.bisect_right(self._begins, number) - 1 for number in numbers]
        dataset = self._sets[places[0]]
        if self._collate is None and type(dataset) is TensorDataset and len({*places}) == 1:
            return dataset[torch.tensor(numbers) - self._begins[places[0]]]
        items = [self._sets[place][number - self._begins[place]] for place, number in zip(places, numbers)]
        return (self._collate or default_collate)(items)


def _check(name: str, dataset: Any) -> None:
    if isinstance(dataset, DataLoader):
        raise TypeError(f"{name} is a DataLoader, but gradwire makes each worker's batches. Give its .dataset.")
    if isinstance(dataset, IterableDataset) or not (hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")):
        raise TypeError(f"{name} is a {type(dataset).__name__}, but must be a Dataset with a length and indices.")
    if isinstance(dataset, tuple) and all(isinstance(part, (torch.Tensor, np.ndarray)) for part in dataset):
        raise TypeError(f"{name} is a tuple of arrays, but must be a Dataset, such as TensorDataset(x, y).")
    if len(dataset) == 0:
        raise InputError(f"{name} has no examples.")


def _read(dataset: Any, digest: Digest) -> list[Any]:
    """Returns each example's class, or None where it has none."""
    if type(dataset) is TensorDataset:
        digest.add(dataset.tensors)
        targets = dataset.tensors[-1]
        return (
            list(targets.tolist()) if targets.dim() == 1 and not targets.is_floating_point() else [None] * len(dataset)
        )
    digest.add(_recipe(dataset, digest))
    labels = []
    for index in range(len(dataset)):
        item = dataset[index]
        digest.add(item)
        labels.append(_class_of(item))
    return labels


def _recipe(dataset: Any, digest: Digest) -> list[Any]:
    """Its code and options, without its data. One draw of each example need not show a rare augmentation."""
    options = () if digest.is_installed(type(dataset).__module__) else (bool, int, float, str)
    found: list[Any] = [type(dataset)]
    for value in getattr(dataset, "__dict__", {}).values():
        for item in value if isinstance(value, (list, tuple)) and len(value) <= _MOST_OPTIONS_IN_A_LIST else [value]:
            if isinstance(item, Dataset):
                found.append(_recipe(item, digest))
            elif callable(item) or isinstance(item, options):
                found.append(item)
    return found


def _class_of(item: Any) -> int | None:
    target = None
    if isinstance(item, Mapping):
        target = item.get("labels", item.get("label"))
    elif isinstance(item, (tuple, list)):
        target = item[-1]
    if isinstance(target, (torch.Tensor, np.ndarray, np.generic)) and target.ndim == 0:
        target = target.item()
    return int(target) if isinstance(target, int) else None
