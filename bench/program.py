"""Runs the gradwire program on a workload, and measures it from outside."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.workloads import Settings, Workload, lasting


@dataclass(frozen=True)
class Measured:
    seconds: float  # From the command to its end.
    working_seconds: float  # Of those, what it says it spent on rounds and evaluations.
    peak_bytes: int
    has_learnt: bool = True


@dataclass(frozen=True)
class Program:
    path: Path
    device: str
    threads: int
    measures_memory: bool = False

    def call(self, verb: str, settings: Settings, folder: Path, *flags: str | Path) -> tuple[float, int]:
        """The seconds and the peak of resident memory."""
        experiment, peak = folder / "bench.toml", folder / "peak"
        experiment.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
        command: list[str | Path] = [self.path, verb, experiment, *flags]
        command += ["--backend", self.device, "--threads", str(self.threads)]
        if self.measures_memory:  # Without time(1) between, the child's peak would count this process's memory.
            command = ["/usr/bin/time", "-f", "%M", "-o", peak, *command]
        untuned = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
        start = time.perf_counter()
        result = subprocess.run(command, capture_output=True, text=True, env=untuned)
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise SystemExit(f"gradwire {verb} failed: {result.stderr.strip()}")
        return seconds, 1024 * int(peak.read_text()) if self.measures_memory else 0

    def run(self, settings: Settings, *flags: str) -> Measured:
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "bench.sqlite")
            seconds, peak = self.call("run", settings, Path(folder), "--db", store, "--quiet", *flags)
            with contextlib.closing(sqlite3.connect(store)) as database:
                if database.execute("SELECT count(*) FROM runs WHERE status != 'finished'").fetchone()[0]:
                    raise SystemExit(f"A timed run diverged, so its time means nothing: {settings}")
                (working,) = database.execute("SELECT max(value) FROM metrics WHERE name = 'wall_seconds'").fetchone()
                last = dict(database.execute("SELECT name, value FROM metrics ORDER BY round"))
        has_learnt = last["test_accuracy"] >= 0.2 if "test_accuracy" in last else last["test_loss"] < 3
        return Measured(seconds, working, peak, has_learnt)

    def replay(self, settings: Settings, files: list[Path]) -> Measured:
        with tempfile.TemporaryDirectory() as folder:
            inputs = [f"--{file.stem}={file}" for file in files]
            seconds, peak = self.call("replay", settings, Path(folder), *inputs, "--out", Path(folder, "out"))
            return Measured(seconds, json.loads(Path(folder, "out", "summary.json").read_text())["seconds"], peak)


class RoundTimer:
    """Each call takes another turn, and gives a round's seconds so far, without start-up and evaluation."""

    def __init__(self, program: Program, workload: Workload, files: list[Path]) -> None:
        self.program = program
        self.workload = workload
        self.files = files
        self.whole = self.shortest = math.inf
        self.peak_bytes = 0

    def __call__(self) -> float:
        settings, recording = self.workload.settings, self.workload.recording
        measured = self.program.replay(settings, self.files) if recording else self.program.run(settings)
        if not measured.has_learnt:
            raise SystemExit(f"A timed run did not learn, so its time means nothing: {settings}")
        self.whole = min(self.whole, measured.working_seconds)
        self.peak_bytes = measured.peak_bytes
        if recording:
            return self.whole / recording.rounds
        # The best of each: the best difference would reward a short run that happened to be slow.
        self.shortest = min(self.shortest, self.program.run(settings | lasting(1)).working_seconds)
        return (self.whole - self.shortest) / (int(settings["training.rounds"]) - 1)
