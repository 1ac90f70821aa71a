"""MiniLM and BERT-base with random weights, against PyTorch eager and torch.compile."""

import copy
import functools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

import frit
import models
from gpu.race import Entrant, Result, Tensors, race, waited_for
from gpu.setting import Setting
from gpu.tuning import print_slowest_kernels
from zoo.export import with_dynamo

# How each model differs from transformers' default configuration, which is BERT-base's.
ENCODERS: dict[str, dict[str, Any]] = {
    "minilm": {"num_hidden_layers": 6, "hidden_size": 384, "intermediate_size": 1536},
    "bert-base": {},
}
# For each batch size, the least speed against each peer.
EAGER_TARGETS = {1: 2.0, 32: 1.0}
COMPILED_TARGETS = {1: 1.0}
# Each of up to 12 layers rounds to float16 several times.
ERROR_LIMIT = 1e-2
OPSET = 18


def timed(what: str, action: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = action()
    print(f"{what}: {time.perf_counter() - start:.2f} s")
    return result


def tokens(batch: int, length: int, device: str) -> Tensors:
    """One sentence has no padding, so that PyTorch may leave the mask out."""
    arrays = models.minilm_inputs(batch, length, padded=batch > 1)
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def export_and_load(name: str, module: Any) -> frit.Model:
    with tempfile.TemporaryDirectory() as temporary:
        folder, axes = Path(temporary), {0: "batch", 1: "length"}
        export = functools.partial(with_dynamo, module, tokens(3, 8, "cpu"), axes, folder, OPSET)
        timed(f"{name}, export", export)
        path, cache = folder / "model.onnx", folder / "cache"
        load = functools.partial(frit.load, path, device="cuda", cache_dir=cache)
        # The first load is not charged for starting the driver.
        frit.to_device(torch.zeros(1), "cuda")
        timed(f"{name}, load with an empty cache", load)
        model: frit.Model = timed(f"{name}, load again", load)
        return model


def race_encoder(name: str, setting: Setting) -> Iterator[Result]:
    """torch.compile takes minutes, so all the other figures come first."""
    config = transformers.BertConfig(**ENCODERS[name] | setting.encoder_changes, return_dict=False)
    module = transformers.BertModel(config, add_pooling_layer=False).half().eval()
    model = export_and_load(name, module)
    module.to(setting.torch_device)
    exact = copy.deepcopy(module).float()

    calls = {
        batch: [tokens(batch, length, setting.torch_device) for length in setting.lengths]
        for batch in EAGER_TARGETS
    }
    entrants = {batch: Entrant(setting, model, calls[batch]) for batch in calls}
    timed(f"{name}, first call", lambda: model.run(entrants[1].calls[0]))
    for batch, ours in entrants.items():
        case = f"{name}, batch {batch}"
        error = ours.check(case, lambda **inputs: exact(**inputs)[0], ERROR_LIMIT)
        print(f"\n{case}: the error against PyTorch in float32 is {error:.1e}; {model.stats}")
        print_slowest_kernels(model, ours.calls)

    # Both encoders have the same code, and would share its limit on recompilations.
    torch.compiler.reset()
    compiled = torch.compile(module, dynamic=True, backend=setting.compile_backend)
    for peer, forward, targets in [
        ("eager", module, EAGER_TARGETS),
        ("torch.compile", compiled, COMPILED_TARGETS),
    ]:
        for batch, ours in entrants.items():
            peers = waited_for(setting, [functools.partial(forward, **x) for x in calls[batch]])
            rounds = race(setting, ours.by_the_clock(), peers)
            yield Result(f"{name}, batch {batch}", peer, rounds, targets.get(batch))
