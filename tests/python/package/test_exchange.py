import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import gradwire
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal

SHAPES = {"w": (16, 8), "b": (16,), "scalar": ()}
HEADER_BYTES = 16


def gradients(seed, workers=3):
    random = np.random.default_rng(seed)
    return [
        {name: random.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()} for _ in range(workers)
    ]


def test_uncompressed_it_is_the_mean():
    exchange, given = gradwire.Exchange(SHAPES, 3), gradients(1)
    assert exchange.bytes_up == 0
    for name, mean in exchange.reduce(given).items():
        assert_allclose(mean, np.mean([own[name] for own in given], axis=0), atol=1e-6)
    assert exchange.bytes_up == exchange.bytes_down == 3 * (4 * 145 + 3 * HEADER_BYTES)


def test_error_feedback_sends_what_it_owes():
    exchange = gradwire.Exchange(
        {"w": (3,)}, 1, compression={"compressor": "topk", "k": 1, "error_feedback": "vanilla"}
    )
    sent = [exchange.reduce([{"w": np.array([3.0, 2, 0])}])["w"].tolist() for _ in range(3)]
    assert sent == [[3, 0, 0], [0, 4, 0], [6, 0, 0]]


def test_tensors_come_back_as_they_came():
    given = torch.arange(6.0).reshape(2, 3).t().to(torch.bfloat16).requires_grad_()
    mean = gradwire.Exchange({"w": given.shape}, 2).reduce([{"w": given}, {"w": 3 * given}])["w"]
    assert mean.dtype == torch.bfloat16 and torch.equal(mean, 2 * given)


@pytest.mark.parametrize("compressor", ["onebit", "randomk", "dithering", "powersgd", "own-topk"])
def test_a_saved_state_goes_on_to_the_same_bits(compressor):
    compression = {"compressor": compressor, "error_feedback": "vanilla", "two_way": True}
    first, second = (gradwire.Exchange(SHAPES, 3, compression=compression) for _ in range(2))
    first.reduce(gradients(1))
    second.load_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
    assert_equal(first.reduce(gradients(2)), second.reduce(gradients(2)))
    assert first.metrics() == second.metrics()
    with pytest.raises(gradwire.InputError, match="other shapes, settings"):
        gradwire.Exchange(SHAPES, 3).load_state_dict(first.state_dict())


def test_bad_gradients_change_nothing():
    exchange = gradwire.Exchange(SHAPES, 3, compression={"compressor": "onebit", "error_feedback": "vanilla"})
    before = exchange.state_dict()
    for value, message in (
        (np.full(16, np.inf), "worker 2: b has values that are not finite"),
        (np.zeros(3), r"\(3,\)"),
    ):
        with pytest.raises(gradwire.InputError, match=message):
            exchange.reduce([*gradients(1, 2), {**gradients(2)[0], "b": value}])
    assert exchange.state_dict() == before


@pytest.mark.parametrize("tables", [{"method": {"name": "diloco"}}, {"optimizer": {"weight_decay": 0.1}}, {"data": {}}])
def test_what_needs_weights_is_refused(tables):
    with pytest.raises(gradwire.InputError):
        gradwire.Exchange(SHAPES, 3, **tables)


def mean_of_ones(_=None):
    return gradwire.Exchange({"w": (1,)}, 1).reduce([{"w": [1.0]}])["w"].item()


def test_a_forked_process_makes_its_own():
    parents = gradwire.Exchange(SHAPES, 3)
    parents.reduce(gradients(1))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(mean_of_ones, range(2)).get(60) == [1, 1]


def test_python_parts_run_on_the_calling_thread():
    @gradwire.stage("thread")
    class Thread:
        def apply(self, values):
            return values * 0 + threading.get_native_id()

    def sees_itself(_):
        exchange = gradwire.Exchange({"w": (1,)}, 4, stage={"name": "thread"})
        return {exchange.reduce([{"w": [0.0]}] * 4)["w"].item() for _ in range(100)} == {threading.get_native_id()}

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(sees_itself, range(2)))


def test_a_stage_and_a_codec_draw_apart():
    @gradwire.stage("draw")
    class Draw:
        def apply(self, values, random):
            return random.random(values.size, np.float32)

    @gradwire.codec("less-a-draw")
    class LessADraw:
        def encode(self, values, random):
            return (values - random.random(values.size, np.float32)).tobytes()

        def decode(self, packet, size):
            return np.frombuffer(packet, np.float32)

    exchange = gradwire.Exchange({"w": (10_000,)}, 1, stage={"name": "draw"}, compression={"compressor": "less-a-draw"})
    assert exchange.reduce([{"w": np.zeros(10_000)}])["w"].var() == pytest.approx(2 / 12, rel=0.1)
