"""The conditions on its inputs' sizes under which a program was exported, as Python's text."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
from torch.utils import _pytree as pytree

from frit._errors import UnsupportedError
from frit._torch.formulas import as_line, python_source
from frit._torch.interpolation import interpolation_conditions
from frit._torch.metadata import Node, TensorType, is_formula, type_of

# PyTorch traces as if every size were at least this, and still lets a call have 0 or 1.
_ASSUMED_LEAST_SIZE = 2
_WITHOUT_TORCH = {"torch.sym_": "", "torch._sym_": "math."}


def conditions_of(program: Any, inputs: Sequence[Node], ranges: Any) -> list[str]:
    """`inputs` are the user's, and `ranges` gives the bounds of their symbols."""
    assumed = list(interpolation_conditions(program))
    texts = [*_declared(inputs, ranges, assumed), *_guards(program, inputs)]
    for name, replacement in _WITHOUT_TORCH.items():
        texts = [text.replace(name, replacement) for text in texts]
    return list(dict.fromkeys(ast.unparse(ast.parse(text)) for text in texts))


def _sizes(inputs: Sequence[Node]) -> Iterator[tuple[Any, Any]]:
    """Each symbolic size, and a symbol whose name is the expression that reads the size."""
    for node in inputs:
        described = type_of(node)
        if is_formula(described):
            yield described, sympy.Symbol(f"int(value[{node.name!r}])")
        for axis, size in enumerate(described.shape if isinstance(described, TensorType) else ()):
            if is_formula(size):
                yield size, sympy.Symbol(f"shape[{node.name!r}][{axis}]")


def _declared(inputs: Sequence[Node], ranges: Any, assumed: Sequence[Any]) -> Iterator[str]:
    """Ranges, sizes that are equal or derived from others, and the formulas that are assumed."""
    sizes = sorted(_sizes(inputs), key=lambda pair: not pair[0].is_Symbol)
    readers: dict[Any, Any] = {}
    for size, reader in sizes:
        unknown = size.free_symbols - readers.keys()
        if not unknown:
            yield f"{reader} == {python_source(size.xreplace(readers))}"
        elif len(unknown) == 1 and (line := as_line(size, symbol := unknown.pop())):
            factor, offset = line
            readers[symbol] = (
                reader if size.is_Symbol else sympy.Symbol(f"(({reader} - {offset}) // {factor})")
            )
            if factor != 1:
                yield f"{reader} % {factor} == {offset % factor}"
        else:
            raise UnsupportedError(f"no input gives the symbols of the size {size}")
    for symbol, reader in readers.items():
        if symbol in ranges and ranges[symbol].lower > _ASSUMED_LEAST_SIZE:
            yield f"{reader} >= {ranges[symbol].lower}"
        if symbol in ranges and isinstance(ranges[symbol].upper, sympy.Integer):
            yield f"{reader} <= {ranges[symbol].upper}"
    for formula in assumed:
        if not formula.free_symbols <= readers.keys():
            raise UnsupportedError(f"Frit cannot check that {formula}")
        yield python_source(formula.xreplace(readers))


def _guards(program: Any, inputs: Sequence[Node]) -> Iterator[str]:
    """What tracing assumed beyond that. PyTorch writes an input as a path from the locals, `L`."""
    guards = [each for each in program._guards_code if not re.search(r"\.st(ride|orage)", each)]
    if not guards:
        return
    args, kwargs = pytree.tree_unflatten(inputs, program.call_spec.in_spec)
    names = program.module_call_graph[0].signature.forward_arg_names or []
    scopes = [
        dict(zip(names, args, strict=False)) | kwargs,
        {"args": args, "kwargs": kwargs, "flat_args": list(inputs)},
    ]
    for guard in guards:
        text = guard
        for scope in scopes:
            for path, node in pytree.tree_leaves_with_path(scope):
                source = f"L{pytree.keystr(path)}"
                text = text.replace(f"{source}.size()", f"shape[{node.name!r}]")
                if is_formula(type_of(node)):
                    text = text.replace(source, f"int(value[{node.name!r}])")
        if "L[" in text:
            raise UnsupportedError(f"Frit cannot check the program's guard {guard}")
        yield text
