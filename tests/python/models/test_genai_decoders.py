"""Small decoders of several families, as ONNX Runtime GenAI's builder writes them."""

import json

import numpy as np
import pytest

import frit
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime
from zoo import files

pytestmark = pytest.mark.full

FAMILIES = ["qwen3", "gemma3", "phi3", "lfm2", "lfm2-moe", "gpt-oss", "qwen3.5", "qwen3.5-moe"]
BATCH = 2
# A prompt that is longer than the sliding windows, and then steps that pass Phi-3's short context.
STEPS = [13, 1, 1, 1, 1, 1, 1]
CAPACITY = 24


class Decoder:
    """The inputs of one of the models, for a sequence of calls."""

    def __init__(self, path, model, capacity):
        settings = json.loads(path.with_name("genai_config.json").read_text())["model"]
        self.vocabulary = settings["vocab_size"]
        sizes = {
            "batch_size": BATCH,
            "past_sequence_length": capacity,
            "past_sliding_length": settings["decoder"].get("sliding_window", {}).get("window_size"),
            "kv_cache_dim": settings["decoder"]["head_size"],
        }
        self.names = [info.name for info in model.inputs]
        self.empty_caches = {
            info.name: np.zeros([sizes.get(size, size) for size in info.shape], np.float32)
            for info in model.inputs
            if info.name.startswith("past")
        }

    def steps(self):
        random, end = np.random.default_rng(0), 0
        for count in STEPS:
            end += count
            inputs = {
                "input_ids": random.integers(0, self.vocabulary, (BATCH, count)),
                "attention_mask": np.ones((BATCH, end), np.int64),
                # As for an image's tokens, the three positions differ.
                "position_ids": random.integers(0, end, (3, BATCH, count)),
            }
            yield {name: array for name, array in inputs.items() if name in self.names}

    def logits(self, run):
        caches = self.empty_caches
        for inputs in self.steps():
            outputs = run(inputs | caches)
            caches = {name: outputs[present_of(name)] for name in caches}
            yield {"logits": outputs["logits"]}


def present_of(past):
    return "present." + past.split(".", 1)[1]


def assert_logits_match(path, model, run, capacity=0):
    expected = Decoder(path, model, 0).logits(onnx_runtime(path))
    actual = Decoder(path, model, capacity).logits(run)
    for step, pair in enumerate(zip(actual, expected, strict=True)):
        assert_outputs_match(*pair, MODEL_TOLERANCE, f"at step {step}")


@pytest.mark.parametrize("form", ["fp32", "int4-floats"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_logits_are_onnx_runtimes(family, form):
    path = files.tiny_decoder(family, form)
    model = frit.load(path)
    assert_logits_match(path, model, model.run)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_cache_may_stay_in_a_fixed_buffer(family):
    path = files.tiny_decoder(family, "fp32")
    model = frit.load(path)

    def run(inputs):
        caches = {present_of(name): x for name, x in inputs.items() if name.startswith("past")}
        return model.run(inputs, out=caches)

    assert_logits_match(path, model, run, CAPACITY)


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_activations_are_as_accurate_as_onnx_runtimes(family):
    """Two runtimes round an activation differently now and then, and may then choose other experts.
    So each is compared with float activations, by a median that such tokens leave alone."""
    path = files.tiny_decoder(family, "int4")
    model = frit.load(path)

    def all_logits(run):
        return np.concatenate([x["logits"] for x in Decoder(path, model, 0).logits(run)], 1)

    exact = all_logits(onnx_runtime(files.tiny_decoder(family, "int4-floats")))
    ours, theirs = (
        np.median(np.abs(all_logits(run) - exact)) for run in [model.run, onnx_runtime(path)]
    )
    assert ours <= 1.5 * theirs + MODEL_TOLERANCE["atol"]
