import json
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[3] / "examples" / "notebooks"


@pytest.mark.parametrize(
    ("name", "check"),
    [
        (
            "own-compressor",
            "assert runs.test_accuracy.min() > 0.7 and 15 < runs.bytes_up.max() / runs.bytes_up.iloc[-1] < 16",
        ),
        ("hugging-face", "assert runs.test_loss.max() < 3.5 and runs.bytes_up.is_monotonic_decreasing"),
    ],
)
def test_it_runs_to_a_figure(name, check, tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_PATH"):
        monkeypatch.setenv(variable, str(tmp_path))
    kernel = tmp_path / "kernels" / "python3"  # The system's own would not see a virtual environment.
    kernel.mkdir(parents=True)
    start = [sys.executable, "-B", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": start, "display_name": "Python", "language": "python"}))
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"runs = results.runs()\n{check}, str(results)"))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    kinds = {kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})}
    assert {"image/png", "text/html"} <= kinds
