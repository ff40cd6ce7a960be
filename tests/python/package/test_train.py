import copy
import os
import signal
import subprocess
import sys

import gradwire
import pytest
import torch
from numpy.testing import assert_allclose, assert_equal
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

TRAINING = {"workers": 3, "batch_size": 8, "rounds": 12}


class Awkward(nn.Module):
    """Tied, frozen and unused weights, one of no sides, and a constant buffer."""

    def __init__(self):
        super().__init__()
        self.frozen = nn.Linear(12, 6).requires_grad_(False)
        self.first, self.second, self.unused, self.last = (nn.Linear(6, size) for size in (6, 6, 2, 3))
        self.second.weight = self.first.weight
        self.gain = nn.Parameter(torch.tensor(1.5))
        self.register_buffer("shift", torch.rand(6))

    def forward(self, x):
        return self.gain * self.last(self.second(self.first(self.frozen(x) + self.shift).tanh()).tanh())


class Watched(torch.utils.data.Dataset):
    def __init__(self, dataset, on_read):
        self.dataset, self.on_read = dataset, on_read

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        self.on_read(index)
        return self.dataset[index]


@pytest.fixture
def sets(blobs):
    torch.manual_seed(1)
    x, y = map(torch.from_numpy, blobs)
    return TensorDataset(x[:300], y[:300]), TensorDataset(x[300:], y[300:])


def with_norm():
    return nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 3))


@pytest.mark.parametrize(
    ("settings", "optimizer", "dtype"),
    [
        (
            {"learning_rate": 0.1, "momentum": 0.9, "nesterov": False},
            lambda p: torch.optim.SGD(p, 0.1, 0.9),
            torch.float32,
        ),
        (
            {"name": "adamw", "learning_rate": 0.01, "betas": [0.9, 0.99], "weight_decay": 0},
            lambda p: torch.optim.Adam(p, 0.01, (0.9, 0.99)),
            torch.float64,
        ),
    ],
)
def test_uncompressed_it_is_a_plain_loop(sets, settings, optimizer, dtype):
    train_set, test_set = (TensorDataset(own.tensors[0].to(dtype), own.tensors[1]) for own in sets)
    model, read = Awkward().to(dtype), []
    plain = copy.deepcopy(model)
    results = gradwire.train(
        model, cross_entropy, Watched(train_set, read.append), test_set, {"training": TRAINING, "optimizer": settings}
    )
    assert_equal(*({name: value.numpy() for name, value in one.state_dict().items()} for one in (model, plain)))

    stepper = optimizer(plain.parameters())
    for batch in torch.tensor(read[-12 * 24 :]).view(12, 24):
        stepper.zero_grad()
        cross_entropy(plain(train_set[batch][0]), train_set[batch][1]).backward()
        stepper.step()
    results.load_into(model)
    for name, expected in plain.state_dict().items():
        assert_allclose(model.state_dict()[name], expected, atol=2e-5, err_msg=name)
    last, (x, y) = results.records()[0]["metrics"], test_set.tensors
    assert last["test_loss"] == pytest.approx(cross_entropy(plain(x), y).item(), rel=1e-4)
    assert last["test_accuracy"] == pytest.approx((plain(x).argmax(1) == y).double().mean().item())
    assert {*results.weights()} == {name for name, weights in plain.named_parameters() if weights.requires_grad}


@pytest.mark.parametrize(
    "tables",
    [
        {"compression": {"compressor": "onebit", "error_feedback": "vanilla"}},
        {"method": {"name": "diloco", "sync_every": 4, "fragments": 2}, "optimizer": {"name": "adamw"}},
        {"method": {"name": "demo"}},
        {"optimizer": {"name": "muon"}, "network": {"workers_per_node": 3}},
        {"training.mode": "federated", "federated": {"algorithm": "scaffold"}, "data": {"partition": "dirichlet"}},
        {"training.mode": "federated", "aggregation": {"scheme": "secure"}},
    ],
)
def test_it_has_the_weights_of_the_same_model_in_the_core(blobs, sets, tables, tmp_path):
    from safetensors.torch import save_file

    model = nn.Sequential(nn.Linear(12, 16), nn.GELU(), nn.Linear(16, 3))
    save_file(model.state_dict(), tmp_path / "first.safetensors")
    layers = [{"type": "linear", "units": 16}, {"type": "gelu"}, {"type": "linear", "units": 3}]
    same = {"model.layers": layers, "model.initial_weights": tmp_path / "first.safetensors", "data.standardize": False}
    experiment = {"training": {**TRAINING, "rounds": 8}, **tables}
    core = gradwire.run(experiment, set=same, data=[part.numpy() for own in sets for part in own.tensors])
    ours = gradwire.train(model, cross_entropy, *sets, experiment)
    for name, expected in core.weights().items():
        assert_allclose(ours.weights()[name], expected, atol=2e-4, err_msg=name)
    for metric in ("bytes_total", "train_loss", "test_loss"):
        assert ours.records()[0]["metrics"][metric] == pytest.approx(core.records()[0]["metrics"][metric], rel=1e-3)


def test_each_worker_has_its_own_buffers(sets):
    model = nn.Sequential(nn.BatchNorm1d(12, momentum=None), nn.Linear(12, 3))
    results = gradwire.train(model, cross_entropy, *sets, {"training": {"workers": 3, "batch_size": 10, "epochs": 1}})
    assert model[0].num_batches_tracked == 0
    results.load_into(model)
    assert model[0].num_batches_tracked == 10
    assert_allclose(model[0].running_mean, sets[0].tensors[0].mean(0), atol=1e-5)
    model[0].eval()
    assert "0.running_mean" not in gradwire.train(model, cross_entropy, *sets, {"training": TRAINING}).weights()


@pytest.mark.parametrize("mode", ["data-parallel", "federated"])
def test_a_stopped_run_goes_on_to_the_same_bits(sets, tmp_path, mode):
    model, db, reads = with_norm(), tmp_path / "stopped.sqlite", (450 - count for count in range(10**6))
    experiment = {
        "training": {**TRAINING, "mode": mode},
        "compression": {"compressor": "topk", "error_feedback": "vanilla"},
    }
    train_set = Watched(sets[0], lambda _: next(reads) or os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        gradwire.train(model, cross_entropy, train_set, sets[1], experiment, db=db)
    assert gradwire.load(db).records()[0]["status"] == "interrupted"
    refusal = subprocess.run([sys.executable, "-m", "gradwire", "resume", "--db", db], capture_output=True, text=True)
    assert "Repeat the call" in refusal.stderr
    resumed, unbroken = (
        gradwire.train(model, cross_entropy, train_set, sets[1], experiment, db=db) for db in (db, None)
    )
    assert resumed.ids == [1]
    assert_equal(resumed.weights(), unbroken.weights())


def test_any_change_makes_a_new_run(sets):
    def run(model, loss=cross_entropy, train_set=sets[0], test_set=sets[1]):
        return gradwire.train(model, loss, train_set, test_set, {"training": {"rounds": 1}}, quiet=True).ids[0]

    def changed(change):
        other = copy.deepcopy(model)
        with torch.no_grad():
            change(other)
        return other

    model, random_state = with_norm(), torch.get_rng_state()
    assert [run(model), run(model), run(copy.deepcopy(model).eval())] == [1, 1, 1]
    assert torch.equal(random_state, torch.get_rng_state())
    x, y = (part.clone() for part in sets[0].tensors)
    x[299, 11] += 1e-3
    assert [
        run(changed(lambda m: m[0].bias[3].add_(1e-6))),
        run(changed(lambda m: setattr(m[3], "p", 0.2))),
        run(changed(lambda m: m.__setitem__(2, nn.Tanh()))),
        run(changed(lambda m: m[0].requires_grad_(False))),
        run(changed(lambda m: m[0].register_forward_hook(lambda _, __, out: 2 * out))),
        run(changed(lambda m: m[0].weight.register_hook(lambda gradient: 0 * gradient))),
        run(changed(lambda m: m[1].eval())),
        run(model, lambda out, y: 2 * cross_entropy(out, y)),
        run(model, lambda out, y: 3 * cross_entropy(out, y)),
        run(model, nn.CrossEntropyLoss(label_smoothing=0.1)),
        run(model, nn.CrossEntropyLoss(label_smoothing=0.2)),
        run(model, train_set=TensorDataset(x, y)),
        run(model, train_set=list(zip(x, y))),
        run(model, train_set=list(zip(x, 2 - y))),
        run(model, test_set=sets[0]),
    ] == list(range(2, 17))


def test_a_dict_gives_clients_and_a_loss_can_be_the_metric(sets):
    x = sets[0].tensors[0]
    clients = {
        name: TensorDataset(part, part[:, :1] - part[:, 1:2]) for name, part in zip("abc", x.split([50, 150, 100]))
    }
    experiment = {"training": {"mode": "federated", "rounds": 30}, "optimizer": {"learning_rate": 0.03}}
    results = gradwire.train(nn.Linear(12, 1), nn.MSELoss(), clients, clients["a"], experiment)
    assert_allclose(results.weights()["weight"][0, :4], [1, -1, 0, 0], atol=0.15)
    assert "test loss" in str(results) and "accuracy" not in str(results)


def test_an_exception_fails_its_run_and_leaves_the_model(sets):
    model = with_norm()
    before = copy.deepcopy(model.state_dict())

    def loss(outputs, targets):
        return cross_entropy(outputs, targets) * (1 / (len(targets) - 8))

    with pytest.raises(gradwire.RunFailed, match="(?s)in loss.*ZeroDivisionError"):
        gradwire.train(model, loss, *sets, {"training": TRAINING})
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    with pytest.raises(gradwire.InputError, match="mean over a batch"):
        gradwire.train(model, nn.CrossEntropyLoss(reduction="sum"), *sets, {})
    with pytest.raises(TypeError, match="Give its .dataset"):
        gradwire.train(model, loss, torch.utils.data.DataLoader(sets[0]), sets[1], {})


def test_ignored_targets_do_not_count(sets):
    x, y = (part.clone() for part in sets[1].tensors)
    y[:40] = -100
    model = nn.Linear(12, 3)
    results = gradwire.train(model, cross_entropy, sets[0], TensorDataset(x, y), {"training": TRAINING})
    results.load_into(model)
    last = results.records()[0]["metrics"]
    assert last["test_loss"] == pytest.approx(cross_entropy(model(x), y).item(), rel=1e-5)
    assert last["test_accuracy"] == pytest.approx((model(x).argmax(1) == y).sum().item() / 60)


def test_a_rare_augmentation_counts(sets):
    class Flipped(Watched):
        def __getitem__(self, index):
            x, y = self.dataset[index]
            return (-x if torch.rand(()) < self.chance else x), y

    def run(chance):
        flipped = Flipped(sets[0], None)
        flipped.chance = chance
        return gradwire.train(
            model, cross_entropy, torch.utils.data.Subset(flipped, range(99)), sets[1], {"training": TRAINING}
        ).ids

    model = nn.Linear(12, 3)
    assert [run(1e-6), run(2e-6), run(1e-6)] == [[1], [2], [1]]


def test_modelled_time_counts_products_and_convolutions(sets):
    from gradwire._examples import Examples
    from gradwire._model import Model

    model = nn.Sequential(nn.Unflatten(1, (2, 6)), nn.Conv1d(2, 4, 3), nn.Flatten(), nn.Linear(16, 3))
    assert Model(model, cross_entropy, Examples(*sets, None)).flops_per_example == 3 * 2 * (16 * 2 * 3 + 16 * 3)
