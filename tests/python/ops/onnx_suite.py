"""The cases of ONNX's own test suite, and the ways in which a case's model can be given."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.loader import load_model_tests

import graphs

TRAINING = "ai.onnx.preview.training"
# ONNX's expected 16-bit results were rounded after each step, and Frit's are rounded once.
UNITS_IN_THE_LAST_PLACE = 4


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def tensor_type_in(declared):
    kind = declared.WhichOneof("value")
    return (
        declared.tensor_type
        if kind == "tensor_type"
        else tensor_type_in(getattr(declared, kind).elem_type)
    )


def container_nodes(name, declared, value):
    """Nodes that make the value of constants, since no initializer is a sequence or an optional."""
    if declared.HasField("tensor_type"):
        return [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))]
    if declared.HasField("optional_type"):
        inner = declared.optional_type.elem_type
        if value is None:
            return [helper.make_node("Optional", [], [name], type=inner)]
        nodes = container_nodes(f"{name}/", inner, value)
        return [*nodes, helper.make_node("Optional", [f"{name}/"], [name])]
    inner = declared.sequence_type.elem_type
    if not value:
        return [helper.make_node("SequenceEmpty", [], [name], dtype=inner.tensor_type.elem_type)]
    names = [f"{name}/{i}" for i in range(len(value))]
    nodes = [container_nodes(each, inner, x)[0] for each, x in zip(names, value, strict=True)]
    return [*nodes, helper.make_node("SequenceConstruct", names, [name])]


def as_value(stored):
    """An array, a list of arrays, or None."""
    if isinstance(stored, list):
        return list(map(as_value, stored))
    if isinstance(stored, onnx.TensorProto):
        stored = numpy_helper.to_array(stored)
    if stored is None:
        return None
    array = np.array(stored)
    return array.astype(object) if array.dtype.kind == "U" else array


@dataclass(frozen=True)
class SuiteCase:
    test: object

    @property
    def name(self):
        return self.test.name

    def model(self):
        if self.test.model:
            return deepcopy(self.test.model)
        return onnx.load(f"{self.test.model_dir}/model.onnx")

    @cached_property
    def is_counted(self):
        """Whether the case is for inference."""
        return all(node.domain != TRAINING for node in nodes_of(self.model().graph))

    def data(self):
        """The inputs by name, and the expected outputs in order."""
        graph = self.model().graph
        constants = {tensor.name for tensor in graph.initializer}
        names = [value.name for value in graph.input if value.name not in constants]
        inputs = {name: self._read("input", index) for index, name in enumerate(names)}
        return inputs, [self._read("output", index) for index in range(len(graph.output))]

    def with_symbolic_sizes(self):
        model = self.model()
        for position, value in enumerate(model.graph.input):
            for axis, size in enumerate(tensor_type_in(value.type).shape.dim):
                size.dim_param = f"size_{position}_{axis}"
        return model

    def with_constant_inputs(self):
        model = self.model()
        inputs, _ = self.data()
        graph = model.graph
        for port in [port for port in graph.input if port.name in inputs]:
            if port.type.HasField("tensor_type"):
                graph.initializer.append(numpy_helper.from_array(inputs[port.name], port.name))
                continue
            nodes = [*container_nodes(port.name, port.type, inputs[port.name]), *graph.node]
            del graph.node[:]
            graph.node.extend(nodes)
            graph.input.remove(port)
        return model

    def assert_matches(self, outputs, expected):
        for actual, wanted in zip(outputs, expected, strict=True):
            if not isinstance(wanted, np.ndarray):
                assert type(actual) is type(wanted)
                self.assert_matches(actual or [], wanted or [])
                continue
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.name in graphs.NARROW:
                np.testing.assert_array_equal(actual.astype(float), wanted.astype(float))
                continue
            if wanted.dtype.name not in graphs.FLOATS:
                np.testing.assert_array_equal(actual, wanted)
                continue
            rtol = self.test.rtol
            if wanted.dtype.itemsize == 2:
                rtol = UNITS_IN_THE_LAST_PLACE * float(np.spacing(wanted.dtype.type(1)))
            np.testing.assert_allclose(
                actual.astype(float), wanted.astype(float), rtol=rtol, atol=self.test.atol
            )

    def _read(self, role, index):
        if self.test.data_sets:
            ((inputs, outputs),) = self.test.data_sets
            value = {"input": inputs, "output": outputs}[role][index]
        else:
            path = Path(self.test.model_dir) / "test_data_set_0" / f"{role}_{index}.pb"
            if getattr(self.model().graph, role)[index].type.HasField("sequence_type"):
                value = numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
            else:
                value = onnx.load_tensor(path)
        return as_value(value)


def suite_cases():
    """The node cases, which onnx computes, and the small models that it stores."""
    # Some cases overflow or divide by zero on purpose.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        tests = [*collect_testcases(), *load_model_tests(kind="simple")]
    return [SuiteCase(test) for test in sorted(tests, key=lambda test: test.name)]
