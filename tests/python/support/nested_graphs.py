"""Writing models with branches and loops as Python functions, and checking them."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import frit
from graphs import Graph, onnx_type
from oracles import assert_outputs_match, onnx_runtime

WAYS = {
    "default": {},
    "general": {"max_variants": 1},
    "plain": {"optimize": False},
}
every_way = pytest.mark.parametrize("options", WAYS.values(), ids=WAYS)


class NestedGraph(Graph):
    """A Graph in which `g.Add(x, 1.0)` adds a node, and a function stands for a subgraph.

    Python's floats are float32 and its ints are int64. A constant becomes an initializer of the
    innermost graph. Wherever there may be several values, one stands alone and more are a tuple.
    """

    def __init__(self, opset=20):
        super().__init__(opset)
        self._numbers = itertools.count()
        self._main = self._graph

    def __getattr__(self, kind):
        def add(*operands, outputs=1, **attributes):
            names = self.node(kind, operands, attributes, outputs)
            return names[0] if outputs == 1 else tuple(names)

        return add

    def input(self, name, dtype, shape):
        self._main.input.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def constant(self, array):
        name = self._name("constant")
        self._graph.initializer.append(numpy_helper.from_array(as_array(array), name))
        return name

    def node(self, kind, operands, attributes, output_count):
        name = self._name(kind.lower())
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        outputs = [f"{name}_{index}" for index in range(output_count)]
        self._graph.node.append(helper.make_node(kind, inputs, outputs, name, **attributes))
        return outputs

    def cast(self, x, dtype):
        return self.Cast(x, to=onnx_type(dtype))

    def total(self, x):
        return self.ReduceSum(x, keepdims=0)

    def cond(self, condition, then, otherwise):
        then, otherwise = self._subgraph(then, []), self._subgraph(otherwise, [])
        return self.If(condition, then_branch=then, else_branch=otherwise, outputs=len(then.output))

    def loop(self, count, condition, values, body):
        """`body(i, condition, *values)` returns the condition, the values and the scan outputs."""
        scalars = [
            helper.make_tensor_value_info(self._name(name), onnx_type(dtype), [])
            for name, dtype in [("iteration", "int64"), ("condition", "bool")]
        ]
        graph = self._subgraph(body, [*scalars, *self._parameters(values)])
        return self.Loop(count, condition, *values, body=graph, outputs=len(graph.output) - 1)

    def scan(self, states, sequences, body, ranks=(), **attributes):
        """`body(*states, *elements)` returns the states and the scan outputs.

        ONNX Runtime must be told their `ranks` where it cannot infer them, as after a Loop.
        """
        operands = [*states, *sequences]
        graph = self._subgraph(body, self._parameters(operands))
        for output, rank in zip(graph.output, ranks, strict=False):
            output.type.CopyFrom(helper.make_tensor_type_proto(0, [None] * rank))
        attributes |= {"body": graph, "num_scan_inputs": len(sequences)}
        return self.Scan(*operands, outputs=len(graph.output), **attributes)

    def finish(self, *outputs):
        """The model's bytes. Outputs, and what subgraphs take and give, declare only a dtype."""
        opsets = [helper.make_opsetid("", self.opset)]
        ir_version = max(4, helper.find_min_ir_version_for(opsets))
        model = helper.make_model(self._main, opset_imports=opsets, ir_version=ir_version)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        # Sizes are hidden from ONNX's inference, which gives up on a branch that they make invalid.
        unsized = onnx.ModelProto()
        unsized.CopyFrom(model)
        for value in unsized.graph.input:
            value.type.tensor_type.ClearField("shape")
        inferred = onnx.shape_inference.infer_shapes(unsized, check_type=True)
        for value, typed in zip(_borders(model.graph), _borders(inferred.graph), strict=True):
            assert typed.type.tensor_type.elem_type, f"{value.name} has no dtype"
            value.type.tensor_type.elem_type = typed.type.tensor_type.elem_type
        return model.SerializeToString()

    def _name(self, stem):
        return f"{stem}{next(self._numbers)}"

    def _parameters(self, values):
        return [onnx.ValueInfoProto(name=self._name("parameter")) for _ in values]

    def _subgraph(self, function, parameters):
        outer = self._graph
        self._graph = inner = onnx.GraphProto(name=self._name("graph"), input=parameters)
        results = as_tuple(function(*(parameter.name for parameter in parameters)))
        # ONNX Runtime wants a node behind each output.
        inner.output.extend(onnx.ValueInfoProto(name=self.Identity(x)) for x in results)
        self._graph = outer
        return inner


def _borders(graph):
    """The inputs and outputs of a graph and of all the graphs in it."""
    yield from (*graph.input, *graph.output)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _borders(attribute.g)


def as_tuple(values):
    return values if isinstance(values, tuple) else (values,)


def as_array(value):
    array = np.asarray(value)
    from_python = not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if from_python and array.dtype == np.float64 else array


def build(function, opset=20, **inputs):
    """The model that `function(g, *inputs)` describes. Each input is an `operator_case.Input`."""
    g = NestedGraph(opset)
    names = [g.input(name, declared.dtype, declared.shape) for name, declared in inputs.items()]
    return g.finish(*as_tuple(function(g, *names)))


def call(**inputs):
    return {name: as_array(value) for name, value in inputs.items()}


def whole(*shape):
    """Whole numbers from -3 to 3 as float32: sums of them are exact, and ties are common."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def results(model, **inputs):
    return list(model.run(call(**inputs)).values())


def check(contents, calls, **options):
    """Compares each call with ONNX Runtime. Returns the model, and its compilations after each."""
    model, oracle = frit.load(contents, **options), onnx_runtime(contents)
    compilations = []
    for index, inputs in enumerate(calls):
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"of call {index}")
        compilations.append(model.stats.compilations)
    return model, compilations
