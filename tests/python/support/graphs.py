"""Writing small ONNX models for tests."""

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", np.dtype(ml_dtypes.bfloat16).name, "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
FLOATS_8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW_FLOATS = [*FLOATS_8, "float8_e8m0fnu", "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
NARROW_INTEGERS = ["int4", "uint4", "int2", "uint2"]
NARROW = [*NARROW_FLOATS, *NARROW_INTEGERS]


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def parse(text, opset=20):
    """A model's bytes, from ONNX's text syntax for one graph."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "example": 1]>'
    return onnx.parser.parse_model(f"{header} graph {text}").SerializeToString()


class Graph:
    """Each method adds a value and returns its name. An array as an operand becomes a constant."""

    def __init__(self, opset=20):
        self.opset = opset
        self._graph = onnx.GraphProto(name="test")

    def input(self, name, dtype, shape):
        self._graph.input.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def constant(self, array):
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def op(self, kind, /, *operands, **attributes):
        return self.node(kind, operands, attributes, 1)[0]

    def node(self, kind, operands, attributes, output_count):
        """An operator of another domain goes by its full name, such as com.microsoft.Gelu."""
        domain, _, kind = kind.rpartition(".")
        name = f"{kind.lower()}{len(self._graph.node)}"
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        outputs = [f"{name}_{index}" for index in range(output_count)]
        self._graph.node.append(
            helper.make_node(kind, inputs, outputs, name, None, domain, **attributes)
        )
        return outputs

    def finish(self, *outputs):
        """The model's bytes. Outputs declare no shape, and a dtype if onnx can infer it."""
        opsets = [helper.make_opsetid("", self.opset)]
        # onnx's own table of versions lacks its newest opset.
        is_newest = self.opset == onnx.defs.onnx_opset_version()
        ir_version = (
            onnx.IR_VERSION if is_newest else max(4, helper.find_min_ir_version_for(opsets))
        )
        others = sorted({node.domain for node in self._graph.node} - {""})
        opsets += [helper.make_opsetid(domain, 1) for domain in others]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=ir_version)
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True).graph
        types = {x.name: x.type.tensor_type.elem_type for x in inferred.value_info}
        model.graph.output.extend(
            helper.make_tensor_value_info(name, types[name], None)
            if types.get(name)
            else helper.make_empty_tensor_value_info(name)
            for name in outputs
        )
        return model.SerializeToString()


def identity(dtype, shape):
    """A model that returns its input, `x`."""
    graph = Graph(28) if dtype in NARROW else Graph()
    return graph.finish(graph.op("Identity", graph.input("x", dtype, shape)))


def one_node(op, inputs, output_count=1, ml_opset=3, **attributes):
    """A model of one node, with inputs x0, x1, ... of these arrays' dtypes and ranks, and outputs
    y0, y1, ... of no declared type."""
    domain, _, kind = op.rpartition(".")
    names = [f"x{i}" for i in range(len(inputs))]
    results = [f"y{i}" for i in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, "node", None, domain, **attributes)],
        "test",
        [
            helper.make_tensor_value_info(name, onnx_type(x.dtype), [None] * x.ndim)
            for name, x in zip(names, inputs, strict=True)
        ],
        list(map(helper.make_empty_tensor_value_info, results)),
    )
    opsets = {"": 21, "ai.onnx.ml": ml_opset, "com.microsoft": 1}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()


def numbered(inputs):
    """The inputs of `one_node`, by name."""
    return {f"x{i}": x for i, x in enumerate(inputs)}


def to_text(model):
    return onnx.printer.to_text(onnx.load_from_string(model))


def parse_with_plugins(text):
    """A model that may use the operators of the example plugin and of the tests' own plugins."""
    header = '<ir_version: 9, opset_import: ["": 20, "com.example": 1, "org.test": 1]>'
    return onnx.parser.parse_model(f"{header} graph {text}").SerializeToString()


def with_constants(text, **constants):
    """Parses a model as `parse` does, with these arrays as initializers."""
    model = onnx.load_from_string(parse(text))
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model.SerializeToString()
