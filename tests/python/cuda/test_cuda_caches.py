"""A decoder's cache on a GPU, where each call copies it."""

import numpy as np
import pytest

import frit
from decoders import SPELLINGS, next_inputs, no_past, with_group_query
from oracles import assert_outputs_match, onnx_runtime


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cache_that_is_fed_back_is_an_ordinary_array(spelling):
    contents, pasts = SPELLINGS[spelling](), no_past(2)
    model, oracle = frit.load(contents, device="cuda"), onnx_runtime(contents)
    for count in [3, 1, 1]:
        inputs = next_inputs(model, pasts, count)
        outputs = model.run(inputs)
        assert_outputs_match(outputs, oracle(inputs))
        pasts = list(outputs.values())[1:]
        assert pasts[0].flags.writeable


def test_a_fixed_buffer_may_be_an_input_and_out():
    model, oracle = frit.load(with_group_query(), device="cuda"), onnx_runtime(with_group_query())
    buffers = [np.ones((2, 2, 9, 16), np.float32) for _ in range(2)]
    inputs = next_inputs(model, buffers, 1, [5, 3])
    expected, names = oracle(inputs), [info.name for info in model.outputs[1:]]
    assert_outputs_match(model.run(inputs, out=dict(zip(names, buffers, strict=True))), expected)
