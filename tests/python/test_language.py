"""Holds gpt, its optimizers and its files of weights to the same model in PyTorch."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

import torch
from safetensors_files import read_safetensors, write_safetensors
from torch import nn
from torch.nn import functional

DEPTH, HEADS, WIDTH, CONTEXT, LETTERS = 2, 3, 21, 37, "\n abcdé"


def make_model(bias):
    def linear(inputs, outputs):
        return nn.Linear(inputs * WIDTH, outputs * WIDTH, bias)

    def block():
        attention = nn.ModuleDict({"c_attn": linear(1, 3), "c_proj": linear(1, 1)})
        mlp = nn.ModuleDict({"c_fc": linear(1, 4), "c_proj": linear(4, 1)})
        return nn.ModuleDict({"ln_1": nn.LayerNorm(WIDTH), "attn": attention, "ln_2": nn.LayerNorm(WIDTH), "mlp": mlp})

    torch.manual_seed(0)
    tables = {"wte": nn.Embedding(len(LETTERS), WIDTH), "wpe": nn.Embedding(CONTEXT, WIDTH)}
    rest = {"h": nn.ModuleList(block() for _ in range(DEPTH)), "ln_f": nn.LayerNorm(WIDTH)}
    model = nn.ModuleDict({"transformer": nn.ModuleDict(tables | rest)})
    for module in model.modules():
        if isinstance(module, nn.LayerNorm) and not bias:
            module.bias = None
    return model


def loss_of(model, windows):
    parts = model.transformer
    x = parts.wte(windows[:, :-1]) + parts.wpe.weight
    future = torch.ones(CONTEXT, CONTEXT).triu(1).bool()
    for block in parts.h:
        q, k, v = block.attn.c_attn(block.ln_1(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT / (WIDTH / HEADS) ** 0.5).masked_fill(future, -torch.inf).softmax(-1)
        x = x + block.attn.c_proj((weights @ v).transpose(1, 2).flatten(2))
        x = x + block.mlp.c_proj(functional.gelu(block.mlp.c_fc(block.ln_2(x))))
    return functional.cross_entropy((parts.ln_f(x) @ parts.wte.weight.T).flatten(0, 1), windows[:, 1:].flatten())


def muon_step(weights, means):
    """The quintic acts on each singular value, which says what its matrix products must give."""
    for weight, mean in zip(weights, means):
        mean.lerp_(weight.grad, 0.05)
        left, values, right = torch.linalg.svd(weight.grad.lerp(mean, 0.95).double(), full_matrices=False)
        values /= values.norm() + 1e-7
        for _ in range(5):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        stretch = max(1, weight.shape[0] / weight.shape[1]) ** 0.5
        weight.data.mul_(1 - 0.02 * 0.1).sub_(0.02 * stretch * (left * values @ right).float())


class LanguageTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        text = "".join(random.Random(1).choices(LETTERS, range(1, 8), k=6 * CONTEXT + 5))
        (self.folder / "text.txt").write_text(text, "utf-8")
        self.windows = torch.tensor([LETTERS.index(letter) for letter in text]).unfold(0, CONTEXT + 1, CONTEXT)

    def gradwire(self, *words):
        command = [os.environ["GRADWIRE_PROGRAM"], *words, "--db", "runs.sqlite"]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def check_training(self, model, optimizer, step):
        start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
        write_safetensors(
            self.folder / "start.safetensors", start | {"lm_head.weight": start["transformer.wte.weight"]}
        )
        (self.folder / "e.toml").write_text(f"""
            data = {{ path = "text.txt", test_path = "text.txt" }}
            training = {{ workers = 3, batch_size = "full", rounds = 3 }}
            optimizer = {{ {optimizer} }}
            [model]
            name = "gpt"
            depth = {DEPTH}
            heads = {HEADS}
            width = {WIDTH}
            context = {CONTEXT}
            bias = {json.dumps("transformer.ln_f.bias" in start)}
            initial_weights = "start.safetensors"
        """)
        self.gradwire("run", "e.toml", "--backend", "cpu")
        self.gradwire("export", "--run", "1", "--weights", "end.safetensors")
        for _ in range(3):
            model.zero_grad()
            loss_of(model, self.windows).backward()
            step()
        trained = read_safetensors(self.folder / "end.safetensors")
        for name, expected in model.state_dict().items():
            self.assertLess((trained[name] - expected).norm(), 2e-3 * (expected - start[name]).norm(), name)
        model.load_state_dict(trained)
        stored = json.loads(self.gradwire("show", "1", "--json"))["metrics"]["test_loss"]
        self.assertAlmostEqual(loss_of(model, self.windows).item(), stored, 5)

    def test_sgd_with_biases(self):
        model = make_model(True)
        self.check_training(model, 'name = "sgd", learning_rate = 0.03', torch.optim.SGD(model.parameters(), 0.03).step)
        self.assertEqual(len(self.gradwire("sample", "1", "--prompt", "abé", "--tokens", "50")), 3 + 50 + 1)

    def test_adamw_with_clipping_and_decay_on_matrices(self):
        model = make_model(False)
        groups = [{"params": [p], "weight_decay": 0.5 if p.dim() > 1 else 0} for p in model.parameters()]
        adamw = torch.optim.AdamW(groups, 0.01, eps=1e-3)

        def step():
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            adamw.step()

        options = 'learning_rate = 0.01, epsilon = 1e-3, weight_decay = 0.5, decay_on = "matrices", clip_norm = 0.5'
        self.check_training(model, options, step)

    def test_muon(self):
        model = make_model(False)
        hidden = [p for name, p in model.named_parameters() if ".c_" in name]
        means = [torch.zeros_like(p) for p in hidden]
        others = [p for name, p in model.named_parameters() if ".c_" not in name]
        groups = [{"params": [p], "weight_decay": 0.1 if p.dim() > 1 else 0} for p in others]
        adamw = torch.optim.AdamW(groups, 0.001, (0.9, 0.95), 1e-3)

        def step():
            muon_step(hidden, means)
            adamw.step()

        self.check_training(model, 'name = "muon", epsilon = 1e-3, weight_decay = 0.1, decay_on = "matrices"', step)


if __name__ == "__main__":
    unittest.main()
