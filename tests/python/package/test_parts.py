import gradwire
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

SCALE = 1.0


def variants(*tables):
    return [{"name": str(number), **table} for number, table in enumerate(tables)]


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"compression.error_feedback": "vanilla", "compression.two_way": True},
        {"compression.error_feedback": "ef21", "network.topology": "ring"},
        {"compression.error_feedback": "vanilla", "training.mode": "federated"},
        {"method": {"name": "diloco", "sync_every": 5}},
    ],
)
def test_a_copy_of_top_k_has_its_bits_and_bytes(blobs, small, tables):
    both = variants(*({"compression": {"compressor": name, "k": 0.25}} for name in ("topk", "own-topk")))
    results = gradwire.run(
        {**small, "variant": both}, set=tables, data=(blobs[0], blobs[1] + (np.arange(400) == 0) * 3)
    )
    assert_equal(results.weights(1), results.weights(2))
    assert results.runs()["bytes_total"].nunique() == 1


def test_an_option_may_share_a_key_with_another_sense(blobs, small):
    @gradwire.codec("a-scaled")
    class Scaled:
        def __init__(self, k: float = 1):
            self.k = k

        def encode(self, values):
            return (self.k * values).tobytes()

        def decode(self, packet, size):
            return np.frombuffer(packet, np.float32)

    def sent(**compression):
        return gradwire.Exchange({"w": (3,)}, 1, compression=compression).reduce([{"w": [1.0, 2, 3]}])["w"].tolist()

    assert sent(compressor="a-scaled", k=-2.5) == [-2.5, -5, -7.5]
    assert sent(compressor="topk", k=1) == [0, 0, 3]
    assert sent(rules=[{"match": "w", "compressor": "a-scaled", "k": 2}]) == [2, 4, 6]
    with pytest.raises(gradwire.InputError, match="compression.k is -2.5"):
        sent(compressor="topk", k=-2.5)
    with pytest.raises(gradwire.InputError, match="gradwire has one of that name"):
        gradwire.codec("topk")(Scaled)


@pytest.mark.parametrize("place", ["__init__", "capacity", "encode", "decode"])
def test_an_exception_fails_only_its_run(blobs, small, place):
    def fail(*_):
        raise KeyError("on purpose")

    def fail_to_begin(self):
        fail()

    methods = {"encode": lambda self, values: b"", "decode": lambda self, packet, size: np.zeros(size)}
    gradwire.codec("faulty")(type("Faulty", (), {**methods, place: fail_to_begin if place == "__init__" else fail}))
    faulty = {"compression": {"compressor": "faulty"}}
    records = gradwire.run({**small, "variant": variants(faulty, {})}, data=blobs).records()
    assert [record["status"] for record in records] == ["failed", "finished"]
    assert "in fail\n" in records[0]["message"] and "KeyError: 'on purpose'" in records[0]["message"]
    with pytest.raises(gradwire.RunFailed, match="on purpose"):
        gradwire.run({**small, **faulty}, data=blobs)


def test_an_edit_makes_a_new_run(blobs, small, monkeypatch):
    def ids_with(expression):
        source = (
            "class Edited:\n"
            f"    def encode(self, values): return ({expression}).tobytes()\n"
            "    def decode(self, packet, size): return np.frombuffer(packet, np.float32)"
        )
        made = {}
        exec(source, globals(), made)
        gradwire.codec("edited")(made["Edited"])
        return again()

    def again():
        return gradwire.run({**small, "compression": {"compressor": "edited"}}, data=blobs).ids

    assert [ids_with(text) for text in ("values", "values / 2", "values", "values * SCALE")] == [[1], [2], [1], [3]]
    monkeypatch.setitem(globals(), "SCALE", 0.5)
    assert again() == [4]


def test_random_numbers_are_each_senders_own_and_repeat():
    @gradwire.codec("noise")
    class Noise:
        def encode(self, values, random, shape):
            return random.random(shape, np.float32).tobytes()

        def decode(self, packet, size):
            return np.frombuffer(packet, np.float32)

    def mean(seed):
        exchange = gradwire.Exchange({"w": (100, 100)}, 4, seed=seed, compression={"compressor": "noise"})
        return exchange.reduce([{"w": np.zeros((100, 100))}] * 4)["w"]

    assert_equal(mean(1), mean(1))
    assert (mean(1) != mean(2)).any()
    assert mean(1).var() == pytest.approx(1 / 12 / 4, rel=0.1)


@gradwire.stage("own-feedback")
class Feedback:
    states = ("residual",)

    def apply(self, values, residual):
        residual += values
        return residual

    def settle(self, decoded, residual):
        residual -= decoded


@gradwire.stage("scale")
class Scale:
    def __init__(self, factor=2.0):
        self.factor = factor

    def apply(self, values):
        return self.factor * values


@gradwire.reducer("own-median")
class Median:
    def reduce(self, updates):
        return np.median(updates, axis=0)


@gradwire.reducer("own-mean")
class Mean:
    def reduce(self, updates, weights):
        return np.average(updates, axis=0, weights=weights)


@pytest.mark.parametrize("compressor", ["topk", "onebit", "powersgd"])
def test_a_stage_can_be_error_feedback(blobs, small, compressor):
    both = variants(
        {"compression": {"error_feedback": "vanilla"}},
        {"compression": {"error_feedback": "none"}, "stage": {"name": "own-feedback"}},
    )
    results = gradwire.run({**small, "compression": {"compressor": compressor}, "variant": both}, data=blobs)
    for name, weights in results.weights(1).items():
        assert_allclose(results.weights(2)[name], weights, atol=1e-5)


def test_a_stage_and_a_reducer_in_one_round():
    gradients = np.random.default_rng(1).normal(size=(5, 7)).astype(np.float32)
    exchange = gradwire.Exchange(
        {"w": (7,)}, 5, stage={"name": "scale", "factor": 4}, aggregation={"rule": "own-median"}
    )
    assert_equal(exchange.reduce([{"w": own} for own in gradients])["w"], 4 * np.median(gradients, axis=0))


def test_a_reducer_gets_the_clients_weights(blobs, small):
    federated = {"training.mode": "federated", "data.partition": "quantity", "training.rounds": 3}
    both = variants({}, {"aggregation": {"rule": "own-mean"}, "stage": {"name": "scale", "factor": 1}})
    results = gradwire.run({**small, "variant": both}, set=federated, data=blobs)
    for name, weights in results.weights(1).items():
        assert_allclose(results.weights(2)[name], weights, atol=1e-5)


@pytest.mark.parametrize(
    ("tables", "reason"),
    [
        ({"aggregation.rule": "own-median", "aggregation.scheme": "secure"}, "each sender's update"),
        ({"stage.name": "own-feedback", "training.mode": "federated"}, "keeps state"),
        ({"stage.name": "own-feedback", "aggregation.scheme": "secure"}, "masked"),
    ],
)
def test_what_makes_no_sense_is_refused(blobs, small, tables, reason):
    with pytest.raises(gradwire.InputError, match=reason):
        gradwire.run(small, set=tables, data=blobs)
