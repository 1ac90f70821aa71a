"""The cases of ONNX's own test suite, and the ways in which a case's model can be given."""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.loader import load_model_tests

import graphs

ELEMENT_TYPES = {graphs.onnx_type(dtype) for dtype in graphs.DTYPES}
# ONNX's expected 16-bit results were rounded after each step, and Frit's are rounded once.
UNITS_IN_THE_LAST_PLACE = 4


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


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
        """Whether the case is in the default domain, with inputs and outputs that Frit holds."""
        graph = self.model().graph
        ports = [*graph.input, *graph.output]
        return all(node.domain in ("", "ai.onnx") for node in nodes_of(graph)) and all(
            port.type.tensor_type.elem_type in ELEMENT_TYPES for port in ports
        )

    @property
    def opset(self):
        return max(entry.version for entry in self.model().opset_import if not entry.domain)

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
            for axis, size in enumerate(value.type.tensor_type.shape.dim):
                size.dim_param = f"size_{position}_{axis}"
        return model

    def with_constant_inputs(self):
        model = self.model()
        inputs, _ = self.data()
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in inputs.items())
        return model

    def assert_matches(self, outputs, expected):
        for actual, wanted in zip(outputs, expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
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
            value = onnx.load_tensor(f"{self.test.model_dir}/test_data_set_0/{role}_{index}.pb")
        is_proto = isinstance(value, onnx.TensorProto)
        return numpy_helper.to_array(value) if is_proto else np.array(value)


def suite_cases():
    """The node cases, which onnx computes, and the small models that it stores."""
    # Some cases overflow or divide by zero on purpose.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        tests = [*collect_testcases(), *load_model_tests(kind="simple")]
    return [SuiteCase(test) for test in sorted(tests, key=lambda test: test.name)]
