"""`gradwire search` beside the full grid of its settings, on the bundled comparison."""

from __future__ import annotations

import csv
import io
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.program import Program

RATE = r"learning_rate = ([\d.]+)"
FACTORS = (0.125, 0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class Found:
    seconds: float
    label: str
    validation: float
    test: float


def grid_of(experiment: str) -> str:
    head, *variants = experiment.split("[[variant]]")
    rates = ([factor * float(re.findall(RATE, variant)[0]) for factor in FACTORS] for variant in variants)
    swept = (f'{variant}sweep."optimizer.learning_rate" = {own}\n' for variant, own in zip(variants, rates))
    return "[[variant]]".join([head, *swept])


def search_and_grid(program: Program) -> tuple[Found, Found]:
    """Both accuracies are the grid's, as means over the seeds."""

    def timed(*words: str | Path) -> tuple[float, str]:
        start = time.perf_counter()
        done = subprocess.run([program.path, *words], check=True, capture_output=True, text=True)
        return time.perf_counter() - start, done.stdout

    bundled = program.path.parent.parent / "share/gradwire/experiments/compression.toml"
    flags = ("--set", "data.validation=0.1", "--backend", program.device, "--threads", str(program.threads))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "grid.toml").write_text(grid_of(bundled.read_text()))
        searching, _ = timed("search", bundled, *flags, "--db", folder / "search", "--out", folder / "winner.toml")
        trying, _ = timed("run", folder / "grid.toml", *flags, "--db", folder / "grid", "--keep-state", "none")
        table = timed("table", "--db", folder / "grid", "--format", "csv")[1]
        winner = (folder / "winner.toml").read_text()
    rows = {row["variant"]: row for row in csv.DictReader(io.StringIO(table)) if row["diverged"] == "0"}

    def found(seconds: float, label: str) -> Found:
        return Found(seconds, label, float(rows[label]["validation_accuracy"]), float(rows[label]["test_accuracy"]))

    variant = re.findall(r'name = "(.*)"', winner)[-1]
    best = max(rows, key=lambda label: float(rows[label]["validation_accuracy"]))
    return found(searching, f"{variant}, learning_rate = {re.findall(RATE, winner)[0]}"), found(trying, best)
