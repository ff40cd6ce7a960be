"""Two gloo processes run this file as a program. Each compares the hook with an Exchange of both ranks' gradients."""

import copy
import io
import os
import subprocess
import sys

import gradwire
import torch
from torch import nn

COMPRESSIONS = [
    {},
    {"compressor": "topk", "k": 0.1, "error_feedback": "vanilla"},
    {"compressor": "onebit", "error_feedback": "vanilla", "two_way": True},
    {"compressor": "randomk", "k": 0.2},
    {"compressor": "powersgd", "rank": 2},
]


def test_the_hook_gives_the_bits_of_an_exchange(tmp_path):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, "-B", __file__, str(rank), tmp_path / "meeting"], env=environment)
        for rank in (0, 1)
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def gradients(model, inputs):
    model.zero_grad()
    model(inputs).square().mean().backward()
    return {name.removeprefix("module."): weights.grad.clone() for name, weights in model.named_parameters()}


def hooked(plain, compression):
    model = nn.parallel.DistributedDataParallel(copy.deepcopy(plain), bucket_cap_mb=1e-4)
    state, hook = gradwire.ddp_hook(model, compression=compression)
    model.register_comm_hook(state, hook)
    return model, state


def compare(rank, compression):
    torch.manual_seed(1)
    plain = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Flatten(), nn.Linear(16, 9), nn.Tanh(), nn.Linear(9, 5))
    plain.to(memory_format=torch.channels_last)
    exchange = gradwire.Exchange({name: w.shape for name, w in plain.named_parameters()}, 2, compression=compression)
    model, state = hooked(plain, compression)
    for step in range(5):
        if step == 2:  # An overflow on one rank reaches both, and leaves no trace.
            assert gradients(model, torch.full((4, 2, 4, 4), float("nan") if rank else 1.0))["2.weight"].isnan().all()
        if step == 3:
            torch.save(state.state_dict(), saved := io.BytesIO())
            model, state = hooked(plain, compression)
            state.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
        batches = torch.randn(2, 4, 2, 4, 4)
        expected = exchange.reduce([gradients(plain, batch) for batch in batches])
        for name, gradient in gradients(model, batches[rank]).items():
            assert torch.equal(gradient, expected[name]), (compression, step, name)
    if compression.get("compressor") == "topk":
        assert 2 * state.bytes_sent == exchange.bytes_up


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", world_size=2, rank=int(sys.argv[1]))
    for compression in COMPRESSIONS:
        compare(int(sys.argv[1]), compression)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
