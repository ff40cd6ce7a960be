import gradwire
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def own_default_store(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


@pytest.fixture
def blobs():
    """Three classes that lie far apart."""
    random = np.random.default_rng(1)
    y = random.integers(0, 3, 400)
    return (random.normal(size=(400, 12)) + 4 * np.eye(12)[y]).astype(np.float32), y


@pytest.fixture
def small():
    return {"model": {"hidden": [8]}, "training": {"workers": 4, "batch_size": 8, "rounds": 20}}


@gradwire.codec("own-topk")
class TopK:
    def __init__(self, k=0.1):
        self.k = k

    def encode(self, values):
        chosen = np.sort(np.argsort(-np.abs(values), kind="stable")[: max(1, int(self.k * values.size))])
        return chosen.astype(np.uint32).tobytes() + values[chosen].tobytes()

    def decode(self, packet, size):
        values = np.zeros(size, np.float32)
        half = len(packet) // 2
        values[np.frombuffer(packet[:half], np.uint32)] = np.frombuffer(packet[half:], np.float32)
        return values
