import copy
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from gradwire._digest import Digest
from PIL import Image
from torch import nn


def digest(value):
    return Digest().add(value).text()


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Image.fromarray(np.full((4, 4), n, np.uint8)),
        lambda n: pandas.DataFrame({"a": np.arange(1000) * (np.arange(1000) != 500 + n)}),
        random.Random,
        lambda n: Path(f"/{n}"),
    ],
)
def test_state_counts_wherever_it_lies(make):
    used = make(1)
    str(used)
    assert digest(used) == digest(make(1)) != digest(make(2))


def test_tied_weights_are_not_equal_ones():
    apart = nn.Sequential(layer := nn.Linear(2, 2), copy.deepcopy(layer))
    tied = copy.deepcopy(apart)
    tied[1].weight = tied[0].weight
    assert digest(apart) != digest(tied)


def test_an_attribute_is_not_the_global_of_its_name(monkeypatch):
    def loss(values):
        return values.mean()

    before = digest(loss)
    monkeypatch.setitem(globals(), "mean", 1)
    assert digest(loss) == before


@pytest.mark.parametrize(
    "script",
    ["import own.helper\ndef f(): return own.helper.g()", "def f():\n from own.helper import g\n return g()"],
)
def test_helpers_count_and_processes_agree(tmp_path, script):
    def digest_with(number, hash_seed):
        (tmp_path / "own" / "helper.py").write_text(f"def g(): return {number} if 'a' in {{'b', 'c', 'd'}} else 0")
        source = f"{script}\nfrom gradwire._digest import Digest\nprint(Digest().add(f).text())"
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-B", "-c", source], cwd=tmp_path, env=environment)

    (tmp_path / "own").mkdir()
    assert digest_with(1, "1") == digest_with(1, "2") != digest_with(2, "1")


def test_processes_agree_on_a_hugging_face_model():
    source = (
        "import torch, transformers as t; from gradwire._digest import Digest; torch.manual_seed(1);"
        "model = t.GPT2LMHeadModel(t.GPT2Config(vocab_size=8, n_positions=4, n_embd=4, n_layer=1, n_head=1));"
        "print(Digest([type(model).__module__]).add(model).text())"
    )
    start = [sys.executable, "-B", "-c", source]
    assert len({subprocess.check_output(start, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"}) == 1
