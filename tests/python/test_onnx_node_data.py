"""ONNX's own test data for control flow, and for operators whose operands give sizes."""

import re
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

import frit
from oracles import assert_outputs_match

NODE_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
WANTED = re.compile(
    r"test_(if|loop11|scan9_.*|range_(float|int32)_.*|constant_pad.*|split_(?!to_sequence).*|lstm.*"
    r"|(compress|constantofshape|expand|nonmaxsuppression|nonzero|reshape|slice|top_k|unique).*)"
)
NAMES = sorted(folder.name for folder in NODE_DATA.iterdir() if WANTED.fullmatch(folder.name))


def read(folder, kind, values):
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
        for index, value in enumerate(values)
    }


@pytest.mark.parametrize("name", NAMES)
def test_node_gives_onnxs_expected_outputs(name):
    path, data = NODE_DATA / name / "model.onnx", NODE_DATA / name / "test_data_set_0"
    graph = onnx.load(path).graph
    outputs = frit.load(path).run(read(data, "input", graph.input))
    assert_outputs_match(outputs, read(data, "output", graph.output))
