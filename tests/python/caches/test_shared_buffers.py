"""Caches whose present has the shape of their past: ONNX Runtime's shared buffers and windows."""

import numpy as np
import pytest

import frit
from graphs import Graph
from operator_case import weights
from oracles import assert_outputs_match, onnx_runtime

HEADS, SIZE, WINDOW = 2, 16, 4
either_device = pytest.mark.parametrize("device", ["cpu", "cuda"])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def multi_head():
    g = Graph()
    x = g.input("x", "float32", ["batch", "n", HEADS * SIZE])
    pasts = [g.input(name, "float32", ["batch", HEADS, "capacity", SIZE]) for name in "kv"]
    operands = x, x, x, weights(HEADS * SIZE * 3), "", "", *pasts, g.input("length", "int32", [1])
    attributes = {"num_heads": HEADS, "unidirectional": 1}
    return g.finish(*g.node("com.microsoft.MultiHeadAttention", operands, attributes, 3))


def test_multi_head_attention_writes_a_fixed_buffer_in_place():
    """No copy of a buffer fits the limit."""
    buffers = {name: normal(2, HEADS, 3000, SIZE) for name in "kv"}
    model = frit.load(multi_head(), memory_limit=buffers["k"].nbytes // 2)
    oracle, length = onnx_runtime(multi_head()), 0
    out = {info.name: x for info, x in zip(model.outputs[1:], buffers.values(), strict=True)}
    for count in [5, 1, 1, 3]:
        inputs = {"x": normal(2, count, HEADS * SIZE) + length, "length": np.int32([length])}
        expected = oracle(inputs | buffers)
        assert_outputs_match(model.run(inputs | buffers, out=out), expected)
        length += count
    assert model.stats.compilations == 1


@pytest.mark.parametrize("length", [-1, 7])
def test_a_past_sequence_length_outside_the_buffer_is_an_input_error(length):
    inputs = {name: normal(1, HEADS, 8, SIZE) for name in "kv"}
    inputs |= {"x": normal(1, 2, HEADS * SIZE), "length": np.int32([length])}
    with pytest.raises(frit.InputError):
        frit.load(multi_head()).run(inputs)


def projecting(is_shared):
    g = Graph()
    x = g.input("x", "float32", ["batch", "n", 10])
    past = g.input("past", "float32", [2, "batch", HEADS, "capacity", SIZE])
    operands = [x, weights(10, HEADS * SIZE * 3), weights(HEADS * SIZE * 3), "", past]
    operands += ["", g.input("length", "int32", [])] if is_shared else []
    attributes = {"num_heads": HEADS, "unidirectional": 1, "past_present_share_buffer": is_shared}
    return g.finish(*g.node("com.microsoft.Attention", operands, attributes, 2))


@either_device
def test_attention_with_a_shared_buffer_gives_what_a_growing_past_does(device):
    """ONNX Runtime's Attention shares no buffer on a CPU."""
    model, oracle = frit.load(projecting(1), device=device), onnx_runtime(projecting(0))
    buffer, length = np.full((2, 3, HEADS, 9, SIZE), np.nan, np.float32), 0
    for count in [4, 1, 1, 3]:
        x = normal(3, count, 10) / (length + 1)
        expected = oracle({"x": x, "past": buffer[:, :, :, :length].copy()})
        y, buffer = model.run(
            {"x": x, "past": buffer, "length": np.array(length, "int32")}
        ).values()
        length += count
        actual = dict(zip(expected, [y, buffer[:, :, :, :length]], strict=True))
        assert_outputs_match(actual, expected)
        assert np.isnan(buffer[:, :, :, length:]).all()


def windowed(has_counts=False):
    g = Graph()
    x = g.input("x", "float32", ["batch", "n", HEADS * SIZE * 4])
    pasts = [g.input(name, "float32", ["batch", HEADS, "capacity", SIZE]) for name in "kv"]
    lengths = g.input("last", "int32", ["batch"]), g.input("total", "int32", [])
    bias = g.input("bias", "float32", ["batch", 1, "n", "all"])
    operands = [x, "", "", *pasts, *lengths, weights(50, 8), weights(50, 8) + 0.5, "", bias]
    operands += [weights(HEADS * 2)]
    operands += [*[""] * 4, g.input("counts", "int32", ["batch"])] if has_counts else []
    attributes = {"num_heads": HEADS * 2, "kv_num_heads": HEADS, "do_rotary": 1}
    attributes |= {"local_window_size": WINDOW, "sliding_window_cache": 1}
    return g.finish(*g.node("com.microsoft.GroupQueryAttention", operands, attributes, 3))


def held(length, capacity):
    """How many rows of a present the schema defines."""
    stride = capacity - WINDOW + 1
    return length - stride * -(-max(length - capacity, 0) // stride)


def check_windows(steps, capacity, has_counts=False, **options):
    """Each step is a list of how many tokens each batch item adds."""
    model, oracle = frit.load(windowed(has_counts), **options), onnx_runtime(windowed(has_counts))
    batch = len(steps[0])
    ours = theirs = [np.full((batch, HEADS, capacity, SIZE), np.nan, np.float32)] * 2
    lengths = np.zeros(batch, np.int32)
    for counts in steps:
        lengths += counts
        total, count = lengths.max(), max(counts)
        inputs = {
            "x": normal(batch, total, HEADS * SIZE * 4)[:, :count].copy(),
            "last": lengths - 1,
            "total": np.array(total),
            "bias": normal(batch, 1, count, total),
        }
        inputs |= {"counts": np.int32(counts)} if has_counts else {}
        y, *ours = model.run(inputs | dict(zip("kv", ours, strict=True))).values()
        expected, *theirs = oracle(inputs | dict(zip("kv", theirs, strict=True))).values()
        for item, length in enumerate(lengths):
            new, kept = np.s_[item, : counts[item]], np.s_[item, :, : held(length, capacity)]
            assert_outputs_match(
                {"y": y[new], "k": ours[0][kept], "v": ours[1][kept]},
                {"y": expected[new], "k": theirs[0][kept], "v": theirs[1][kept]},
                context=f"at the lengths {lengths}",
            )
    assert model.stats.compilations == 1


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"device": "cuda"}], ids=str)
@pytest.mark.parametrize("capacity", [WINDOW, WINDOW + 3])
def test_a_window_keeps_the_rows_that_onnx_runtimes_does(capacity, options):
    check_windows([[count] for count in [2, *[1] * 10, 3, 2, 9, 1]], capacity, **options)


@pytest.mark.parametrize("capacity", [WINDOW, WINDOW + 3])
def test_each_item_of_a_batch_has_its_own_window(capacity):
    check_windows([[9, 9, 9], *[[1, 1, 1]] * 7], capacity)
    check_windows([[5, 1], [3, 0], [1, 6], [0, 1], [4, 4], [1, 1]], capacity, has_counts=True)


def test_a_past_that_is_smaller_than_its_window_is_an_input_error():
    with pytest.raises(frit.InputError, match="room for its local_window_size"):
        check_windows([[2]], WINDOW - 1)
