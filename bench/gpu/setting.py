"""All that differs between the races on a GPU and their rehearsal on the emulated driver."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

import frit
from speed.cases import trace_lengths


@dataclasses.dataclass(frozen=True)
class Setting:
    #: Where PyTorch works. Frit always works on "cuda".
    torch_device: str
    #: Makes a tensor an input that is on Frit's device.
    to_frit: Callable[[torch.Tensor], object]
    #: Makes an output of Frit's a tensor on PyTorch's device.
    to_torch: Callable[[frit.DeviceArray], torch.Tensor]
    compile_backend: str
    #: Replaces entries of an encoder's configuration.
    encoder_changes: dict[str, Any]
    lengths: list[int]
    #: Gives a chain's open size from its position and from its value in the CPU's benchmark.
    chain_size: Callable[[int, int], int]
    product_size: int
    rounds: int
    turn_seconds: float

    def synchronize(self) -> None:
        torch.get_device_module(self.torch_device).synchronize()


ON_A_GPU = Setting(
    torch_device="cuda",
    to_frit=lambda tensor: tensor,
    to_torch=torch.from_dlpack,
    compile_backend="inductor",
    encoder_changes={},
    lengths=trace_lengths(),
    # The largest tensor then has about 400 MB, which is 8 times an H100's L2 cache.
    chain_size=lambda position, size: size if position else 64 * size,
    product_size=4096,
    rounds=9,
    turn_seconds=0.1,
)

REHEARSAL = Setting(
    torch_device="cpu",
    to_frit=lambda tensor: frit.to_device(tensor, "cuda"),
    to_torch=lambda array: torch.from_numpy(array.numpy()),
    # This backend traces as Inductor does, and spares the minutes of compiling C++.
    compile_backend="aot_eager",
    encoder_changes={
        "num_hidden_layers": 2,
        "hidden_size": 64,
        "num_attention_heads": 2,
        "intermediate_size": 128,
    },
    lengths=[5, 3],
    chain_size=lambda position, size: 8 if position else 4,
    product_size=96,
    rounds=2,
    turn_seconds=0,
)
