import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import gradwire
import numpy as np
import pytest
from numpy.testing import assert_equal

TOML = """
seeds = [1, 2]
model = { name = "quadratic" }
training = { workers = 2, rounds = 10 }
[[variant]]
name = "_a $b$"
[[variant]]
name = "None"
compression = { compressor = "onebit" }
"""


def command(*words):
    return subprocess.run([sys.executable, "-m", "gradwire", *map(str, words)], capture_output=True, text=True)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.toml").write_text(TOML)
    return tmp_path / "mine.toml"


def test_the_command_and_python_share_runs_and_tables(file):
    printed = command("run", file, "--quiet").stdout
    results = gradwire.run(file)
    assert results.ids == [run["id"] for run in json.loads(command("list", "--json").stdout)] == [1, 2, 3, 4]
    assert str(results) == printed.rstrip()
    assert gradwire.load(where={"compression.compressor": "onebit", "seed": [1, 2]}).ids == [2, 4]


def test_a_dict_is_the_same_experiment_as_its_file(file):
    tables = {"Name": "mine", "seeds": np.array([2]), "model.name": "quadratic", "training": {"workers": np.int8(2)}}
    assert gradwire.run(file).ids[2:3] == gradwire.run(tables, set={"training.rounds": 10}).ids


def test_frames_and_figures(file):
    results = gradwire.run(file, set={"training.evaluate_every": 5})
    metrics, runs, table = results.metrics(), results.runs(), results.table()
    assert metrics["round"].tolist() == [5, 10] * 4
    assert runs["compression.compressor"].tolist() == ["none", "onebit"] * 2
    assert table["variant"].tolist() == ["_a $b$", "None"]
    figure = results.plot("distance_to_optimum", "bytes_up")
    figure.canvas.draw()
    means = metrics[metrics.variant == "None"].groupby("round")["distance_to_optimum"].mean()
    assert figure.axes[0].lines[1].get_ydata() == pytest.approx(means.to_numpy())
    assert len(figure.legends[0].texts) == 2


def test_a_bad_setting_has_the_message_of_the_command(file):
    with pytest.raises(gradwire.InputError) as error:
        gradwire.run(file, set={"optimizer.lr": 1})
    assert command("run", file, "--set", "optimizer.lr=1").stderr == f"gradwire: {error.value}\n"
    with pytest.raises(gradwire.InputError, match="training.rounds is None"):
        gradwire.run({"training": {"rounds": None}})


def test_arrays_count_by_their_content(blobs, small):
    x, y = blobs
    small["training"]["rounds"] = 200
    first = gradwire.run(small, data=(x, y))
    assert first.runs()["test_accuracy"].iloc[0] > 0.9
    assert gradwire.run(small, data={"x": x.copy(), "y": y}).ids == first.ids
    assert gradwire.run(small, data=(x + 1, y)).ids != first.ids
    with pytest.raises(gradwire.InputError, match="data, array y.*400 examples"):
        gradwire.run(small, data=(x, y[1:]))


def test_ctrl_c_stops_and_the_same_call_goes_on(blobs, small, tmp_path, capsys):
    small["training"]["rounds"] = 30_000
    db = tmp_path / "stopped.sqlite"

    def interrupt_once_it_trains():  # This thread needs the GIL.
        while True:
            time.sleep(0.01)
            try:
                if gradwire.load(db).records()[0]["metrics"]:
                    return os.kill(os.getpid(), signal.SIGINT)
            except (gradwire.InputError, RuntimeError):
                continue

    threading.Thread(target=interrupt_once_it_trains, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        gradwire.run(small, data=blobs, db=db, threads=1)
    assert gradwire.load(db).records()[0]["status"] == "interrupted"
    assert_equal(
        gradwire.run(small, data=blobs, db=db, threads=1).weights(),
        gradwire.run(small, data=blobs, threads=1).weights(),
    )
    assert "continuing after round" in capsys.readouterr().err


def test_torch_and_pandas_are_optional():
    script = (
        "import sys; sys.modules.update(torch=None, pandas=None, matplotlib=None); from gradwire import *;"
        "print(run({'model': {'name': 'quadratic'}}), Exchange({'w': (1,)}, 1).reduce([{'w': [2.0]}]))"
    )
    assert "[2.]" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_the_recorder_is_the_single_file():
    import gradwire_record

    assert gradwire.Recorder is gradwire_record.Recorder


def test_a_store_that_sqlite3_holds_is_refused(file):
    results = gradwire.run(file)
    connection = sqlite3.connect(results.db)
    assert connection.execute("SELECT count(*) FROM runs").fetchone() == (4,)
    for call in (results.runs, lambda: gradwire.run(file)):
        with pytest.raises(gradwire.InputError, match="Close that connection"):
            call()
    connection.close()
    assert len(results.runs()) == 4
