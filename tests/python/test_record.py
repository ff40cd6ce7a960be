"""Holds the recorder to gradients that plain autograd gives, and sends its files through gradwire."""

import contextlib
import io
import json
import os
import sqlite3
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import torch
from gradwire_record import Recorder
from safetensors_files import read_safetensors
from torch import nn


def linear_model():
    """With the loss model(x).sum(), the weight's gradient is x and the bias's is 1."""
    torch.manual_seed(0)
    return nn.Linear(3, 1)


def inputs_of(step, rank=0):
    return torch.tensor([[1.0, -2.0, 4.0]]) * step + 100 * rank


def train_one_of_two_ranks(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", world_size=2, rank=rank)
    model = nn.parallel.DistributedDataParallel(linear_model())
    recorder = Recorder(model, folder, steps=1, ranks=[0, 1], skip=2, timed=1)
    for step in range(1, 5):
        model.zero_grad()
        time.sleep(0.3 if rank == 1 and step == 3 else 0)
        model(inputs_of(step, rank)).sum().backward()
        recorder.step()
    assert torch.equal(model.module.weight.grad, inputs_of(4) + 50)  # The all-reduce still happened.
    torch.distributed.destroy_process_group()


class Scaler:
    scale = 1024.0

    def get_scale(self):
        return self.scale


class RecordTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.said = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def manifest(self, rank=0):
        return json.loads((self.folder / f"rank-{rank}.json").read_text())

    def gradients(self, step, rank=0):
        return read_safetensors(self.folder / f"rank-{rank}-step-{step}.safetensors")

    def record(self, rounds, **options):
        model = linear_model()
        recorder = Recorder(model, self.folder, **{"skip": 0, "timed": 1, **options})
        for step in range(1, rounds + 1):
            model(inputs_of(step)).sum().backward()
            recorder.step()
        recorder.close()
        return model

    def test_the_size_comes_first_and_consecutive_steps_follow(self):
        model = self.record(9, steps=3, skip=2)
        self.assertIn("will write 48 B", self.said.getvalue().splitlines()[0])
        self.assertEqual(self.manifest()["steps"], [4, 5, 6])
        for step in (4, 5, 6):
            self.assertTrue(torch.equal(self.gradients(step)["weight"], inputs_of(step)))
        self.assertFalse(model.weight._backward_hooks)

    def test_shapes_and_times_alone(self):
        self.record(1, steps=0)
        self.assertEqual([file.name for file in self.folder.iterdir()], ["rank-0.json"])
        shapes = {tensor["name"]: tensor["shape"] for tensor in self.manifest()["tensors"]}
        self.assertEqual(shapes, {"weight": [1, 3], "bias": [1]})

    def test_passes_add_up_without_their_scale_and_an_overflow_is_left_out(self):
        model, scaler = linear_model(), Scaler()
        recorder = Recorder(model, self.folder, steps=1, skip=0, timed=1, scaler=scaler)
        for step in (1, 2, 3):
            for _ in range(3):
                (model(inputs_of(step)).sum() * (float("inf") if step == 2 else scaler.scale)).backward()
            scaler.scale /= 2
            recorder.step()
        self.assertEqual(self.manifest()["steps"], [3])
        self.assertEqual(self.manifest()["times"]["accumulation"], 3)
        self.assertTrue(torch.equal(self.gradients(3)["weight"], 3 * inputs_of(3)))

    def test_unusual_parameters(self):
        model = nn.ModuleDict(
            {
                "rows": nn.Embedding(3, 2, sparse=True),
                "unused": nn.Linear(2, 1, bias=False),
                "frozen": nn.Linear(2, 2).requires_grad_(False),
                "image": nn.Conv2d(2, 2, 2, bias=False).to(memory_format=torch.channels_last),
            }
        )
        image = torch.arange(8.0).view(1, 2, 2, 2)
        recorder = Recorder(model, self.folder, steps=1, skip=0, timed=1, dtype=torch.bfloat16)
        for _ in range(2):
            (model["rows"](torch.tensor([2, 2])).sum() + model["image"](image).sum()).backward()
            recorder.step()
        self.assertEqual(
            {name: values.float().tolist() for name, values in self.gradients(2).items()},
            {"rows.weight": [[0, 0], [0, 0], [2, 2]], "unused.weight": [[0, 0]], "image.weight": 2 * image.tolist()},
        )

    def test_an_earlier_recording_is_kept_unless_asked(self):
        self.record(3, steps=2)
        with self.assertRaisesRegex(FileExistsError, "overwrite=True"):
            self.record(2, steps=1)
        self.assertEqual(self.manifest()["steps"], [2, 3])
        self.record(2, steps=1, overwrite=True)
        self.assertEqual(len(list(self.folder.iterdir())), 2)

    def test_a_gradient_penalty_is_no_pass_of_its_own(self):
        model = linear_model()
        recorder = Recorder(model, self.folder, steps=1, skip=0, timed=1)
        for _ in range(2):
            model.zero_grad()
            loss = model(inputs_of(1)).square().sum()
            (slope,) = torch.autograd.grad(loss, model.weight, create_graph=True)
            (loss + slope.square().sum()).backward()
            recorder.step()
        self.assertTrue(torch.equal(self.gradients(2)["weight"], model.weight.grad))
        self.assertEqual(self.manifest()["times"]["accumulation"], 1)

    def test_a_layer_that_thaws_later_is_named(self):
        model = linear_model()
        model.bias.requires_grad_(False)
        recorder = Recorder(model, self.folder, steps=0, skip=0, timed=1)
        model.bias.requires_grad_(True)
        model(inputs_of(1)).sum().backward()
        recorder.step()
        self.assertIn("bias was frozen", self.said.getvalue())

    def test_mistakes_are_named(self):
        with self.assertRaisesRegex(ValueError, "ranks 0 to 0"):
            self.record(1, ranks=[1])
        self.record(2, steps=4)
        self.assertIn("called 2 times, but the recording needs 5", self.said.getvalue())

    def test_each_rank_records_its_own_gradient_and_gradwire_reads_them(self):
        torch.multiprocessing.start_processes(train_one_of_two_ranks, (self.folder,), 2, start_method="spawn")
        for rank in (0, 1):
            self.assertTrue(torch.equal(self.gradients(4, rank)["weight"], inputs_of(4, rank)))
        times = self.manifest()["times"]
        self.assertGreater(times["wait_seconds"], times["pass_seconds"] + times["update_seconds"])

        store = self.folder / "store.sqlite"
        advice = subprocess.run(
            [os.environ["GRADWIRE_PROGRAM"], "advise", self.folder, "--db", store], capture_output=True, text=True
        )
        self.assertEqual(advice.returncode, 0, advice.stderr)
        with contextlib.closing(sqlite3.connect(store)) as database:
            (error,) = database.execute(
                "SELECT recovery_error FROM replays JOIN replay_tensors ON replay = id "
                "WHERE variant = 'top-k 1%' AND tensor = 'weight'"
            ).fetchone()
        # Both ranks send only their last value, of (4, -8, 16) and (104, 92, 116).
        self.assertAlmostEqual(error, ((54**2 + 42**2) / (54**2 + 42**2 + 66**2)) ** 0.5, places=6)


if __name__ == "__main__":
    unittest.main()
