"""The backend of `torch.compile(model, backend="frit")`, which PyTorch finds by its entry point."""

import functools
import inspect
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch.aot_autograd import aot_module_simplified, make_boxed_func
from torch._guards import TracingContext

from frit._errors import InputError
from frit._graph import Graph, compile
from frit._torch.decompositions import decompositions
from frit._torch.metadata import leaves
from frit._torch.partition import Partition
from frit._torch.segment import Settings

_GRADIENTS = (
    "Frit is for inference, so calls that need gradients run in PyTorch."
    " Call the model under torch.no_grad() or torch.inference_mode()."
)

# For each call of torch.compile, what its warnings have said. Graph breaks and new sizes each bring
# another graph, which would otherwise repeat them.
_said: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def compile_graph(
    module: torch.fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Gives a function that computes what a graph of Dynamo's does."""
    if mode is not None:
        raise InputError(f"mode={mode!r} is for Inductor: Frit takes only `options`")
    settings = _settings(options or {})
    said = _said_so_far()
    if _needs_gradients(module):
        return _leave_to_pytorch(said, module)  # type: ignore[no-any-return]

    # PyTorch removes mutation, autocast and tensor subclasses from the graph that Frit gets, and
    # writes the mutated inputs after each call.
    return aot_module_simplified(  # type: ignore[no-any-return]
        module,
        inputs,
        inference_compiler=functools.partial(_compile_for_inference, said, settings),
        fw_compiler=lambda traced, _: make_boxed_func(_leave_to_pytorch(said, traced)),
        bw_compiler=lambda traced, _: make_boxed_func(traced.forward),
        decompositions=decompositions(),
    )


def _said_so_far() -> set[str]:
    try:
        backend = InstructionTranslator.current_tx().output.compiler_fn
    except AttributeError:  # The caller is not Dynamo.
        return set()
    return _said.setdefault(backend, set())


def _weight_positions() -> set[int]:
    """Of the inputs that Dynamo has found in modules, those that the graph does not write to."""
    context = TracingContext.try_get()
    if context is None:
        return set()
    inputs = context.fw_metadata.input_info
    return {
        each for each in context.fw_metadata.static_input_indices if not inputs[each].mutates_data
    }


def _settings(given: Mapping[str, Any]) -> Settings:
    known = ["pack_weights", *list(inspect.signature(compile).parameters)[1:]]
    for name in given:
        if name not in known:
            raise InputError(f"Frit has no option {name!r}; its options are {', '.join(known)}")
    options = dict(given)
    packs_weights = options.pop("pack_weights", True)
    if not isinstance(packs_weights, bool):
        raise InputError(f"pack_weights must be a bool, not {type(packs_weights).__name__}")
    if options:
        # A wrong value is refused now, even for a graph that leaves Frit nothing to run.
        graph = Graph()
        graph.output("y", graph.input("x", "float32", []))
        options["disable_passes"] = compile(graph, **options)._options.disable_passes
    return Settings(options, packs_weights)


def _needs_gradients(module: torch.fx.GraphModule) -> bool:
    """The graph may turn gradients on or off by itself."""
    switches = module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    if not torch.is_grad_enabled() and not any(node.args[0] for node in switches):
        return False
    outputs = [
        node.meta.get("example_value") for node in module.graph.output_node().all_input_nodes
    ]
    return any(isinstance(x, torch.Tensor) and x.grad_fn is not None for x in leaves(outputs))


def _leave_to_pytorch(said: set[str], module: torch.fx.GraphModule) -> Any:
    if _GRADIENTS not in said:
        said.add(_GRADIENTS)
        warnings.warn(_GRADIENTS, stacklevel=1)
    return module.forward


def _compile_for_inference(
    said: set[str], settings: Settings, traced: torch.fx.GraphModule, _inputs: Sequence[Any]
) -> Any:
    partition = Partition(traced, _weight_positions(), settings)
    if left := {name: reason for name, reason in partition.left.items() if name not in said}:
        said.update(left)
        listed = ", ".join(f"{name} ({why})" if why else name for name, why in left.items())
        warnings.warn(f"Frit leaves these operators to PyTorch: {listed}", stacklevel=1)
    return make_boxed_func(partition.module.forward)
