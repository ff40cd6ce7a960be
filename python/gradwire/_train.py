"""Training the user's own PyTorch model across simulated workers."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ._examples import Examples, keeping_random_states
from ._model import Model
from ._results import Results
from ._run import Experiment, run_with


def train(
    model: torch.nn.Module,
    loss: Callable[[Any, Any], torch.Tensor] | None,
    train_set: Any,
    test_set: Any,
    experiment: Experiment,
    *,
    set: Mapping[str, Any] | None = None,
    collate: Callable[[list[Any]], Any] | None = None,
    db: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    rerun: bool = False,
    keep_state: str = "some",
    quiet: bool = False,
) -> Results:
    """Does an experiment's runs with this model and data, each from the model's present weights.

    PyTorch computes the gradients, and gradwire does the rest of each round. The model is left as it was;
    Results.load_into() gives it a run's weights. Changed code, weights or data make new runs.

    loss: a batch's mean, as loss(outputs, targets). With None, the model gets the whole batch and returns the loss,
        or a dict that has one, as Hugging Face models do.
    train_set: a Dataset whose examples are (inputs…, target) or dicts; or a dict with a Dataset for each client.
    test_set: a Dataset.
    collate: makes a batch from a list of examples, as for a DataLoader.
    threads: gradwire's own; by default as many as PyTorch has.

    The rest is as for run().
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be a torch.nn.Module.")
    if isinstance(model, torch.jit.ScriptModule):
        raise TypeError("model is TorchScript, but must be the plain module from which that was made.")
    if isinstance(loss, type) or not (loss is None or callable(loss)):
        raise TypeError(f"loss is {loss!r:.100}, but must be a function or an object, such as nn.CrossEntropyLoss().")
    with keeping_random_states():
        presented = Model(model, loss, Examples(train_set, test_set, collate))
        overrides = {
            **({"data.partition": "natural"} if presented.examples.client_names else {}),
            **(set or {}),
            "model.name": "torch",
            "model.class": type(model).__name__,
            "model.digest": presented.digest[:4],
            "model.metric": "accuracy" if presented.classifies else "loss",
        }
        threads = threads or torch.get_num_threads()
        return run_with(presented, experiment, overrides, db, "cpu", threads, rerun, keep_state, quiet)
