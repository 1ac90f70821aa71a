"""Exports one of the zoo's models to ONNX, from its published PyTorch weights where it has any.

Of the zoo, this file alone needs the packages of requirements.txt, and runs in its own environment.
"""

import argparse
import functools
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

BERT = "google-bert/bert-base-uncased"
# An old opset and the newest opset of each exporter. Asked for 14, the dynamo exporter writes 18.
BERT_OPSETS = {"torchscript": [14, 20], "dynamo": [18, 25]}


def with_optimum(name: str, task: str, folder: Path) -> None:
    # The races on a GPU import this file, and have no Optimum.
    from optimum.exporters.onnx import main_export

    main_export(name, folder, task=task, opset=18, do_validation=False)


def with_torchscript(
    model: Any, inputs: dict[str, Any], axes: dict[int, str], folder: Path, opset: int
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        dynamic_axes=dict.fromkeys(inputs, axes),
        opset_version=opset,
        dynamo=False,
    )


def with_dynamo(
    model: Any, inputs: dict[str, Any], axes: dict[int, str], folder: Path, opset: int
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        dynamic_shapes=[axes] * len(inputs),
        opset_version=opset,
        dynamo=True,
    )


EXPORTERS = {"torchscript": with_torchscript, "dynamo": with_dynamo}


def short_bert(exporter: str, attention: str, opset: int, folder: Path) -> None:
    """BERT's first two layers. The other ten would only repeat them."""
    model = transformers.BertModel.from_pretrained(
        BERT, num_hidden_layers=2, attn_implementation=attention, return_dict=False
    )
    # With no padding in the example, tracing would drop the mask.
    mask = torch.ones(2, 8, dtype=torch.int64).tril(4)
    inputs = {"input_ids": mask * 7, "attention_mask": mask, "token_type_ids": mask * 0}
    EXPORTERS[exporter](model, inputs, {0: "batch", 1: "length"}, folder, opset)


def classifier(name: str, folder: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    with_torchscript(model, inputs, {0: "batch"}, folder, opset=17)


def random_mobilenet(folder: Path) -> None:
    """MobileNetV2's batch norms see a batch first, or the signal would fade over the layers."""
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False, return_dict=False)
    model = transformers.MobileNetV2ForImageClassification(config)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    inputs = {"pixel_values": torch.randn(4, 3, 128, 160)}
    with torch.no_grad():
        model.train()(**inputs)
    with_torchscript(model, inputs, {0: "batch", 2: "height", 3: "width"}, folder, opset=17)


RECIPES: dict[str, Callable[[Path], None]] = {
    "bert-base": functools.partial(with_optimum, BERT, "feature-extraction"),
    "reranker": functools.partial(
        with_optimum, "cross-encoder/ms-marco-MiniLM-L6-v2", "text-classification"
    ),
    "vit-base": functools.partial(classifier, "google/vit-base-patch16-224"),
    "resnet50": functools.partial(classifier, "microsoft/resnet-50"),
    "mobilenet-v2": random_mobilenet,
    "distilgpt2": functools.partial(
        with_optimum, "distilbert/distilgpt2", "text-generation-with-past"
    ),
    "smollm2": functools.partial(
        with_optimum, "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past"
    ),
    "whisper-tiny": functools.partial(
        with_optimum, "openai/whisper-tiny", "automatic-speech-recognition-with-past"
    ),
}
RECIPES |= {
    f"bert-{exporter}-{attention}-{opset}": functools.partial(
        short_bert, exporter, attention, opset
    )
    for exporter, attention in itertools.product(EXPORTERS, ["eager", "sdpa"])
    for opset in BERT_OPSETS[exporter]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("folder", type=Path, help="where the .onnx files go")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    RECIPES[arguments.name](arguments.folder)


if __name__ == "__main__":
    main()
