"""Compiles a program of torch.export."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from frit import ops
from frit._errors import ModelError, UnsupportedError
from frit._graph import compile
from frit._model import Model
from frit._options import Options
from frit._torch.builder import Builder, is_bookkeeping, overloads
from frit._torch.conditions import conditions_of
from frit._torch.constrained import ConstrainedModel
from frit._torch.decompositions import decompositions
from frit._torch.mappings import MAPPINGS
from frit._torch.metadata import Node, TensorType, attribute_of, is_formula, type_of

_ASSERTIONS = frozenset(overloads("_assert_scalar _assert_async _assert_async.msg"))


def load_program(original: Any, options: Options) -> Model:
    table = {**torch.export.default_decompositions().materialize(), **decompositions()}
    with warnings.catch_warnings():
        # PyTorch's own code uses parts of PyTorch that are deprecated.
        warnings.simplefilter("ignore", FutureWarning)
        program = original.run_decompositions({k: v for k, v in table.items() if k not in MAPPINGS})
    _expect_no_mutation(program)
    _expect_mappings(program)

    builder = Builder()
    inputs = _add_inputs(builder, program)
    checks = _add_calls(builder, program)
    names = [spec.arg.name for spec in original.graph_signature.output_specs if _is_users(spec)]
    _add_outputs(builder, program, names, checks)
    conditions = conditions_of(original, inputs, program.range_constraints)
    model = compile(builder.graph, **options._asdict())
    return ConstrainedModel(model, conditions) if conditions else model


def _is_users(output: Any) -> bool:
    return bool(output.kind == OutputKind.USER_OUTPUT)


def _expect_no_mutation(program: Any) -> None:
    specs = program.graph_signature.output_specs
    if written := [repr(spec.target) for spec in specs if spec.target and not _is_users(spec)]:
        raise UnsupportedError(
            f"the program writes to {', '.join(written)}, but a frit.Model changes neither its"
            ' inputs nor its weights: return the new values, or use torch.compile(backend="frit")'
        )


def _expect_mappings(program: Any) -> None:
    """One error lists every operator that is missing."""
    missing = {
        str(node.target): None
        for module in program.graph_module.modules()
        for node in module.graph.nodes
        if node.op == "call_function" and hasattr(node.target, "namespace")
        if node.target not in MAPPINGS and node.target not in _ASSERTIONS
        if not is_bookkeeping(node)
    }
    if missing:
        raise UnsupportedError(
            f"the program has operators that Frit lacks: {', '.join(missing)}."
            ' torch.compile(backend="frit") would run those in PyTorch'
        )


def _add_inputs(builder: Builder, program: Any) -> list[Node]:
    """Gives the user's inputs, among which are the constants that the program was exported for."""
    stored = {**program.state_dict, **program.constants}
    nodes = program.graph.find_nodes(op="placeholder")
    inputs = []
    for node, spec in zip(nodes, program.graph_signature.input_specs, strict=True):
        described = type_of(node)
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(node)
            if isinstance(described, TensorType):
                builder.add_input(node.name, node)
            elif is_formula(described):
                builder.formulas.learn_scalar(
                    described, builder.graph.input(node.name, "int64", [])
                )
        elif isinstance(described, TensorType) and node.users:
            if stored[spec.target].is_meta:
                raise UnsupportedError(f"the weight {spec.target!r} is on the meta device")
            builder.add_constant(node, stored[spec.target])
    return inputs


def _add_calls(builder: Builder, program: Any) -> list[Any]:
    """Gives a node for each of the program's assertions, which fails where the assertion does."""
    checks = []
    for node in program.graph.nodes:
        try:
            if node.op == "get_attr" and isinstance(type_of(node), TensorType):
                builder.add_constant(node, attribute_of(node))
            elif node.target in _ASSERTIONS:
                checks.append(_assertion(builder, node))
            elif node.op == "call_function" and not is_bookkeeping(node):
                builder.add_call(node)
        except (UnsupportedError, ModelError) as error:
            raise UnsupportedError(
                f"Frit cannot run the node {node.name!r} ({node.target}): {error}"
            ) from None
    return checks


def _assertion(builder: Builder, node: Node) -> Any:
    """Index 1 is out of range, and the error quotes the name of the node."""
    condition, *message = torch.fx.map_arg(node.args, builder.argument)
    index = builder.cast(~builder.cast(condition, torch.bool), torch.int64)
    name = message[0] if message else node.name
    return ops.gather(builder.graph.constant([0]), index, name=name).node


def _add_outputs(builder: Builder, program: Any, names: Sequence[str], checks: list[Any]) -> None:
    """An output that is None is left out, and a name that is taken gets a number."""
    specs = program.graph_signature.output_specs
    results = program.graph.output_node().args[0]
    results = [result for result, spec in zip(results, specs, strict=True) if _is_users(spec)]
    taken = {info.name for info in builder.graph.inputs}
    for position, (name, result) in enumerate(zip(names, results, strict=True)):
        result = builder.argument(result) if isinstance(result, torch.fx.Node) else result
        if result is None:
            continue
        if isinstance(result, str):
            raise UnsupportedError(f"the program's output {position} is a string")
        name = name or "output"
        while name in taken:
            name = f"{name}_{position}"
        taken.add(name)
        value = ops.identity(builder.value(result))
        for check in checks:
            value.node.run_after(check)
        builder.graph.output(name, value)
