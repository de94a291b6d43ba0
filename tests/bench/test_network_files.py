"""The benchmarks race every network, and count its work as PyTorch does."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from tests.bench.network_files import TITLES, multiply_adds_of
from tests.graphs.networks import FIXED_NETWORKS, NETWORKS


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.maps = nn.Sequential(nn.Conv2d(6, 10, 3, 2, groups=2), nn.ConvTranspose2d(10, 4, (2, 3), 2, groups=2))
        self.head = nn.Linear(4 * 8 * 8, 7)

    def forward(self, x):
        maps = self.maps(x)
        return self.head((maps @ maps.transpose(2, 3)).flatten(1))


def test_multiply_adds_are_half_of_the_operations_that_pytorch_counts(tmp_path):
    module, x = Products(), torch.zeros(3, 6, 9, 11)
    with FlopCounterMode(display=False) as counter:
        module(x)
    torch.onnx.export(module, (x,), tmp_path / "model.onnx", input_names=["x"], dynamo=False)
    assert 2 * multiply_adds_of(tmp_path / "model.onnx", {"x": x.numpy()}) == counter.get_total_flops()


def test_every_network_is_raced():
    assert set(TITLES) == set(NETWORKS | FIXED_NETWORKS)
