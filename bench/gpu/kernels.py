"""Single kernels: the chains against a copy of as many bytes, and a product against cuBLAS."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

import frit
import models
from gpu.half_chains import REFERENCES, in_float16
from gpu.race import Entrant, Result, Tensors, queued, race, waited_for
from gpu.setting import Setting
from speed.chains import CHAINS

COPY_TARGET = 0.8
CUBLAS_TARGET = 0.5
# Rounding to float16 costs up to 5e-4 of a value. A chain's constants are rounded too.
ERROR_LIMIT = 4e-3


def changing_sizes(setting: Setting, usual: dict[str, int]) -> list[dict[str, int]]:
    """The sizes of three calls. One length is odd, so that rows of it are not aligned."""
    sizes = {name: setting.chain_size(i, size) for i, (name, size) in enumerate(usual.items())}
    name = "length" if "length" in sizes else "rows"
    return [sizes | {name: n} for n in [sizes[name], sizes[name] * 3 // 4, sizes[name] - 1]]


def random_inputs(setting: Setting, model: frit.Model, sizes: dict[str, int]) -> Tensors:
    """Normal floats, which are drawn on the GPU to save time. An integer input is a mask."""
    tensors = {}
    for info in model.inputs:
        shape = [size if isinstance(size, int) else sizes[str(size)] for size in info.shape or ()]
        if info.dtype == np.float16:
            tensor = torch.randn(shape, dtype=torch.float16, device=setting.torch_device)
        else:
            mask = models.minilm_inputs(shape[0], shape[1], padded=True)["attention_mask"]
            tensor = torch.from_numpy(mask).to(setting.torch_device)
        tensors[info.name] = tensor
    return tensors


def against(
    setting: Setting,
    case: str,
    ours: Entrant,
    peer: str,
    calls: list[functools.partial[torch.Tensor]],
    target: float,
) -> Iterator[Result]:
    """The target is for the kernels. Whole calls show what a caller in Python waits for."""
    rounds = race(setting, ours.by_events(), queued(setting, calls))
    yield Result(f"{case}, kernels", peer, rounds, target)
    rounds = race(setting, ours.by_the_clock(), waited_for(setting, calls))
    yield Result(f"{case}, calls", peer, rounds)


def race_chain(name: str, setting: Setting) -> Iterator[Result]:
    chain, device = CHAINS[name], setting.torch_device
    model = frit.load(in_float16(chain).SerializeToString(), device="cuda")
    calls = [random_inputs(setting, model, sizes) for sizes in changing_sizes(setting, chain.sizes)]
    vectors = {key: torch.from_numpy(x).half().to(device) for key, x in chain.weights().items()}

    def reference(**inputs: torch.Tensor) -> torch.Tensor:
        return REFERENCES[name](**{key: x.float() for key, x in (inputs | vectors).items()})

    ours = Entrant(setting, model, calls)
    ours.check(name, reference, ERROR_LIMIT)
    copies = []
    for inputs in calls:
        moved = sum(x.nbytes for x in [*inputs.values(), reference(**inputs).half()])
        # A copy moves each element's two bytes twice: in and out.
        source = torch.randn(moved // 4, dtype=torch.float16, device=device)
        copies.append(functools.partial(torch.empty_like(source).copy_, source))
    yield from against(setting, name, ours, "copy", copies, COPY_TARGET)


def race_product(setting: Setting) -> Iterator[Result]:
    graph = frit.Graph()
    a, b = graph.input("a", "float16", ["m", "k"]), graph.input("b", "float16", ["k", "n"])
    graph.output("y", a @ b)
    model = frit.compile(graph, device="cuda")
    inputs = random_inputs(setting, model, dict.fromkeys("mkn", setting.product_size))
    ours = Entrant(setting, model, [inputs])
    ours.check("product", lambda a, b: a.float() @ b.float(), ERROR_LIMIT)
    product = functools.partial(torch.matmul, inputs["a"], inputs["b"])
    case = f"product {setting.product_size}"
    yield from against(setting, case, ours, "cuBLAS", [product], CUBLAS_TARGET)
