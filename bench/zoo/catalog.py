"""The zoo's models: where each comes from, how it is used, and what is claimed of it."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import models
from engines import Arrays
from zoo import files, workloads
from zoo.workloads import Size, Workload

FRESH_SIZES = 50


@dataclasses.dataclass(frozen=True)
class Entry:
    path: Callable[[], Path]
    workload: Workload
    #: The sizes at which the model's answers are compared.
    sizes: list[Size]
    #: The range of each part of a fresh size.
    ranges: list[Iterable[int]]
    #: The workload's first calls take one branch each.
    branches: int = 1
    #: The attention blocks that must each be one kernel, over all branches.
    attentions: int = 0
    #: Fresh sizes are only prepared, not run, since the batch alone can vary and each item is slow.
    is_heavy: bool = False
    #: The absolute part of the tolerance. It exceeds the default only where ONNX Runtime itself is
    #: further than the default from a float64 run of the model, and is then about twice that
    #: distance.
    tolerance: float = 1e-4
    #: The float32 model that a float16 or int8 model was made from.
    original: Callable[[], Path] | None = None

    #: Makes outputs into what is compared.
    compared: Callable[[Arrays], Arrays] = dict
    #: The engines disagree on `original` too, so each is compared with its own run of that model.
    is_ill_conditioned: bool = False

    def fresh_sizes(self) -> list[Size]:
        """Sizes that are not in `sizes`, spread evenly over the ranges."""
        unseen = [size for size in itertools.product(*self.ranges) if size not in self.sizes]
        assert len(unseen) >= FRESH_SIZES, "the ranges are too narrow"
        return [unseen[i * len(unseen) // FRESH_SIZES] for i in range(FRESH_SIZES)]


def encoder(
    path: Callable[[], Path], layers: int, original: Callable[[], Path] | None = None
) -> Entry:
    sizes: list[Size] = [(1, 16), (1, 1), (3, 37), (2, 128)]
    ranges: list[Iterable[int]] = [range(1, 4), range(1, 40)]
    return Entry(path, workloads.sentences, sizes, ranges, attentions=layers, original=original)


def decoder(name: str, workload: workloads.Decoder) -> Entry:
    path = partial(files.exported, name)
    sizes: list[Size] = [(1, 7), (1, 1), (3, 33)]
    return Entry(path, workload, sizes, [range(1, 4), range(1, 20)], attentions=workload.layers)


def batches(path: Callable[[], Path], workload: Workload, attentions: int = 0) -> Entry:
    sizes: list[Size] = [(1,), (2,), (3,)]
    return Entry(path, workload, sizes, [range(1, 54)], attentions=attentions, is_heavy=True)


BERT_EXPORTS = [
    f"bert-{exporter}-{attention}-{opset}"
    for exporter, opsets in {"torchscript": [14, 20], "dynamo": [18, 25]}.items()
    for attention, opset in itertools.product(["eager", "sdpa"], opsets)
]

CATALOG = {
    "minilm": encoder(models.minilm_path, layers=6),
    "minilm-float16": encoder(files.minilm_float16, layers=6, original=models.minilm_path),
    "minilm-int8": encoder(
        partial(models.minilm_path, "model_quantized.onnx"), layers=6, original=models.minilm_path
    ),
    "reranker": encoder(partial(files.exported, "reranker"), layers=6),
    "bert-base": encoder(partial(files.exported, "bert-base"), layers=12),
    **{name: encoder(partial(files.exported, name), layers=2) for name in BERT_EXPORTS},
    "vit-base": batches(partial(files.exported, "vit-base"), workloads.images, attentions=12),
    "resnet50": batches(partial(files.exported, "resnet50"), workloads.images),
    "mobilenet-v2": Entry(
        partial(files.exported, "mobilenet-v2"),
        workloads.images,
        sizes=[(1, 224, 224), (2, 97, 131), (1, 1, 32)],
        ranges=[range(1, 3), range(1, 100), range(1, 100)],
    ),
    "detector": Entry(
        files.random_detector,
        workloads.images,
        sizes=[(1, 320, 320), (2, 96, 160), (1, 32, 32)],
        ranges=[range(1, 3), range(32, 200, 32), range(32, 200, 32)],
    ),
    "distilgpt2": decoder("distilgpt2", workloads.Decoder(6, cached_heads=12, head_size=64)),
    "smollm2": dataclasses.replace(
        decoder("smollm2", workloads.Decoder(30, cached_heads=3, head_size=64)), tolerance=1e-3
    ),
    "whisper-encoder": dataclasses.replace(
        batches(partial(models.whisper_path, "encoder_model.onnx"), workloads.whisper_encoder),
        attentions=4,
        tolerance=1e-2,
    ),
    "whisper-decoder": Entry(
        partial(models.whisper_path, "decoder_model_merged.onnx"),
        workloads.whisper_decoder,
        sizes=[(4, 1500), (1, 1500), (19, 333)],
        ranges=[range(1, 20), range(1, 200)],
        branches=2,
        attentions=16,
    ),
    "silero-vad": Entry(
        models.silero_path, workloads.silero, [(1,), (2,), (7,)], [range(1, 54)], branches=2
    ),
    "piper": Entry(
        models.piper_path, workloads.piper, [(1, 21), (1, 1), (2, 60)], [range(1, 3), range(1, 30)]
    ),
}

QUANTIZED_CNNS = ["resnet50", "mobilenet-v2", "detector"]
CATALOG |= {
    f"{name}-{form}": dataclasses.replace(
        CATALOG[name],
        path=partial(files.quantized, name, CATALOG[name].path, form),
        original=CATALOG[name].path,
    )
    for name, form in itertools.product(QUANTIZED_CNNS, files.QUANTIZED_FORMS)
}
CATALOG["bert-base-int8"] = encoder(
    partial(files.dynamic_int8, "bert-base"), layers=12, original=CATALOG["bert-base"].path
)
CATALOG["smollm2-int4"] = dataclasses.replace(
    decoder("smollm2", workloads.Decoder(30, cached_heads=3, head_size=64, takes_positions=False)),
    path=partial(files.from_genai, "int4"),
    original=partial(files.from_genai, "fp32"),
)
CATALOG["kokoro-int8"] = Entry(
    partial(models.kokoro_path, "model_quantized.onnx"),
    workloads.kokoro,
    sizes=[(14,), (5,), (30,)],
    ranges=[range(1, 54)],
    original=partial(models.kokoro_path, "model.onnx"),
    compared=workloads.mean_spectra,
    is_ill_conditioned=True,
)
