"""Caches of a fixed length, which are updated in place when they are an input and `out` at once."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from decoders import address, next_inputs, normal, with_group_query
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime

CAPACITY = 2000


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("prompts", [[6], [6, 2, 4]], ids=str)
def test_group_query_attention_touches_only_the_used_length(prompts, dtype):
    """The buffers start as NaN, as `np.empty` might give, and no copy of one fits the limit."""
    contents, lengths = with_group_query(dtype), np.array(prompts)
    buffers = [np.full((len(prompts), 2, CAPACITY, 16), np.nan, dtype) for _ in range(2)]
    model = frit.load(contents, memory_limit=buffers[0].nbytes // 2)
    oracle, pasts = onnx_runtime(contents), [np.zeros_like(buffer) for buffer in buffers]
    result, *names = (info.name for info in model.outputs)
    for step, count in enumerate([max(prompts), 1, 1, 1]):
        lengths += count if step else 0
        inputs = next_inputs(model, pasts, count, lengths)
        expected = oracle(inputs)
        inputs |= {"keys": buffers[0], "values": buffers[1]}
        outputs = model.run(inputs, out=dict(zip(names, buffers, strict=True)))
        pasts = [expected[name] for name in names]
        for item, length in enumerate(lengths):
            # The results for a prompt's padding mean nothing.
            rows = np.s_[item, :length]
            tolerance = {"rtol": 2**-7, "atol": 2**-7} if dtype == "float16" else None
            assert_outputs_match(
                {"y": outputs[result][rows]}, {"y": expected[result][rows]}, tolerance
            )
            for buffer, past in zip(buffers, pasts, strict=True):
                assert_array_equal(buffer[item, :, :length], past[item, :, :length])
                assert np.isnan(buffer[item, :, lengths.max() :]).all()
    assert model.stats.compilations == 1


def test_a_fixed_cache_that_is_only_fed_back_is_copied():
    model, oracle = frit.load(with_group_query()), onnx_runtime(with_group_query())
    pasts = [np.zeros((1, 2, 50, 16), np.float32)] * 2
    for length in range(1, 5):
        inputs, before = next_inputs(model, pasts, 1, [length]), [past.copy() for past in pasts]
        outputs = model.run(inputs)
        assert_array_equal(pasts, before)
        assert_outputs_match(outputs, oracle(inputs))
        pasts = list(outputs.values())[1:]
        assert pasts[0].flags.writeable


def scatter_model(mode="linear", length="n", reads_past=False, **options):
    graph = Graph(24)
    past = graph.input("past", "float32", ["batch", 2, length, 4])
    operands = (
        graph.input("new", "float32", ["batch", 2, "m", 4]),
        graph.input("at", "int64", ["batch"]),
    )
    outputs = [graph.op("TensorScatter", past, *operands, mode=mode)]
    if reads_past:
        outputs.append(graph.op("Sub", outputs[0], past))
    return frit.load(graph.finish(*outputs), **options), outputs


def scattered(past, new, starts):
    present = past.copy()
    for item, start in enumerate(starts):
        for entry in range(new.shape[2]):
            present[item, :, (start + entry) % past.shape[2]] = new[item, :, entry]
    return present


@pytest.mark.parametrize("length", ["n", CAPACITY])
@pytest.mark.parametrize(
    ("mode", "starts"),
    [("linear", [0, 7, CAPACITY - 3]), ("circular", [CAPACITY - 1, -2, 3 * CAPACITY + 5])],
)
def test_tensor_scatter_updates_a_buffer_in_place(mode, starts, length):
    model, (name,) = scatter_model(mode, length, memory_limit=4096)
    buffer, new = normal(3, 2, CAPACITY, 4), normal(3, 2, 3, 4)
    expected = scattered(buffer, new, starts)
    model.run({"past": buffer, "new": new, "at": np.array(starts)}, out={name: buffer})
    assert_array_equal(buffer, expected)


def test_a_part_of_a_buffer_is_updated_in_place():
    model, (name,) = scatter_model(memory_limit=4096)
    buffer, new = normal(2, 2, CAPACITY, 4), normal(2, 2, 1, 4)
    expected, part = scattered(buffer, new, [5, 9]), buffer[:, :, :900]
    model.run({"past": part, "new": new, "at": np.array([5, 9])}, out={name: part})
    assert_array_equal(buffer, expected)


@pytest.mark.parametrize("start", [-1, 9, 1 << 62])
def test_a_write_outside_the_buffer_is_refused(start):
    model, (name,) = scatter_model()
    buffer = normal(1, 2, 10, 4)
    inputs = {"past": buffer, "new": normal(1, 2, 2, 4), "at": np.array([start])}
    with pytest.raises(frit.InputError, match="writes outside its cache"):
        model.run(inputs, out={name: buffer})


def test_another_reader_sees_the_past_as_it_was():
    model, (name, change) = scatter_model(reads_past=True)
    buffer, new = normal(1, 2, 10, 4), normal(1, 2, 2, 4)
    before, expected = buffer.copy(), scattered(buffer, new, [3])
    outputs = model.run({"past": buffer, "new": new, "at": np.array([3])}, out={name: buffer})
    assert_array_equal(buffer, expected)
    assert_array_equal(outputs[change], expected - before)


def test_two_buffers_may_change_places():
    model, oracle = frit.load(with_group_query()), onnx_runtime(with_group_query())
    buffers = [normal(1, 2, 9, 16) for _ in range(2)]
    inputs = next_inputs(model, buffers, 1, [9])
    expected, names = oracle(inputs), [info.name for info in model.outputs[1:]]
    outputs = model.run(inputs, out=dict(zip(names, buffers[::-1], strict=True)))
    assert_outputs_match(outputs, expected)
    assert address(outputs[names[0]]) == address(buffers[1])
