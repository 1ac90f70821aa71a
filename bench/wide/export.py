"""Exports architectures to ONNX with random weights, each with the inputs that are timed.

This file and layers.py need the packages of requirements.txt, and run in their own environment.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers

from wide import layers
from wide.architectures import ARCHITECTURES, Architecture

OPSET = 17


def _from_transformers(architecture: Architecture) -> Any:
    kind = getattr(transformers, architecture.name)
    return kind(kind.config_class(**architecture.settings))


def from_transformers(architecture: Architecture) -> Any:
    def first(x: Any, model: Any) -> Any:
        outputs = model(x)
        return outputs if torch.is_tensor(outputs) else outputs[0]

    return layers.Wired(first, _from_transformers(architecture))


def text_model(architecture: Architecture) -> Any:
    """The model takes its mask from the tokens, where 0 is padding."""
    return layers.Wired(
        lambda tokens, model: model(tokens, attention_mask=(tokens != 0).long())[0],
        _from_transformers(architecture),
    )


def causal_model(architecture: Architecture) -> Any:
    """The model gets its mask ready made, since the code that would make one cannot be traced."""

    def run(tokens: Any, model: Any) -> Any:
        positions = torch.arange(tokens.shape[1])
        is_shown = (positions <= positions[:, None]) & (tokens != 0)[:, None, None]
        mask = torch.where(is_shown, 0, torch.finfo(torch.float32).min)
        return model(tokens, attention_mask=mask)[0]

    return layers.Wired(run, _from_transformers(architecture))


def detector(architecture: Architecture) -> Any:
    """The heads' scores and boxes. With random weights, rounding would decide which boxes stay."""
    model = torchvision.models.get_model(architecture.name, weights_backbone=None)
    return layers.Wired(
        lambda x, backbone, head: tuple(head(list(backbone(x).values())).values()),
        model.backbone,
        model.head,
    )


def query_selector(architecture: Architecture) -> Any:
    """Each class's best score. With random weights, rounding would decide the queries' order."""
    return layers.Wired(lambda x, model: model(x).logits.amax(1), _from_transformers(architecture))


def segmenter(architecture: Architecture) -> Any:
    model = torchvision.models.get_model(architecture.name, weights_backbone=None)
    return layers.Wired(lambda x, model: model(x)["out"], model)


SOURCES: dict[str, Callable[[Architecture], Any]] = {
    "torchvision": lambda architecture: torchvision.models.get_model(architecture.name),
    "timm": lambda architecture: timm.create_model(architecture.name, exportable=True),
    "layers": lambda architecture: getattr(layers, architecture.name)(),
    "transformers": from_transformers,
    "text": text_model,
    "causal": causal_model,
    "detector": detector,
    "queries": query_selector,
    "segmenter": segmenter,
}


def make_ordinary(model: Any, example: Any) -> None:
    """Gives a new model the kind of values that training leaves.

    A parameter that starts as one value would hide a wrong answer, or be merged with its like by
    the exporter. The batch norms see a batch, or the signal would fade over the layers.
    """
    model.eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.min() == parameter.max():
                is_scale = parameter.dim() == 1 and "bias" not in name
                mean = max(parameter.max().item(), 0.3) if is_scale else parameter.max().item()
                parameter.normal_(mean, 0.05)
        for module in model.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.momentum = 1
                module.train()
        model(example)
        for module in model.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                # A channel that hardly varied in so small a batch would magnify rounding errors.
                module.running_var.add_(0.1 * module.running_var.mean())
    model.eval()


def export(architecture: Architecture, folder: Path) -> None:
    torch.manual_seed(0)
    model = SOURCES[architecture.source](architecture)
    # Tracing takes a size of 1 for a broadcast, so the example has a larger batch.
    shape = (architecture.shape[0] + 1, *architecture.shape[1:])
    if "vocab_size" in architecture.settings:
        example = torch.randint(3, architecture.settings["vocab_size"], shape)
        example[-1, -3:] = 0  # With no padding in the example, tracing would drop the mask.
    else:
        example = torch.randn(shape)
    make_ordinary(model, example)
    with torch.no_grad():
        torch.onnx.export(
            model,
            (example,),
            folder / "model.onnx",
            input_names=["x"],
            dynamic_axes={"x": {axis: f"size{axis}" for axis in architecture.open_axes}},
            opset_version=OPSET,
            dynamo=False,
        )
    np.savez(folder / "inputs.npz", x=example[:-1].numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each named ARCHITECTURE-anything")
    for folder in parser.parse_args().folders:
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        export(ARCHITECTURES[folder.name.rpartition("-")[0]], unfinished)
        unfinished.rename(folder)


if __name__ == "__main__":
    main()
