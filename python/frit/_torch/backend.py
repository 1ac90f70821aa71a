"""The backend of `torch.compile(model, backend="frit")`, which PyTorch finds by its entry point."""

import inspect
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._functorch.aot_autograd import aot_module_simplified, make_boxed_func
from torch._guards import TracingContext
from torch.autograd import forward_ad

from frit._errors import InputError
from frit._graph import Graph, compile
from frit._torch.decompositions import decompositions
from frit._torch.interpolation import keep_interpolations_exact
from frit._torch.metadata import leaves
from frit._torch.overlaps import Overlaps
from frit._torch.partition import Partition
from frit._torch.segment import Settings

_GRADIENTS = (
    "Frit is for inference, so calls that need gradients run in PyTorch."
    " Call the model under torch.no_grad() or torch.inference_mode()."
)
_TANGENTS = "Frit is for inference, so calls that need forward-mode gradients run in PyTorch."
_OVERLAPS = (
    "Frit leaves a call to PyTorch if an input that the model writes to overlaps other inputs"
    " otherwise than in the call that was traced."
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

    keep_interpolations_exact(module)
    overlaps: list[Overlaps] = []

    def compile_for_inference(traced: torch.fx.GraphModule, _inputs: Sequence[Any]) -> Any:
        overlaps.append(Overlaps(inputs))
        return _compile_for_inference(said, settings, traced)

    def leave_to_pytorch(traced: torch.fx.GraphModule, _inputs: Sequence[Any]) -> Any:
        overlaps.append(Overlaps(inputs))
        return make_boxed_func(_leave_to_pytorch(said, traced))

    # PyTorch removes mutation, autocast and tensor subclasses from the graph that Frit gets, and
    # writes the mutated inputs after each call.
    compiled = aot_module_simplified(
        module,
        inputs,
        inference_compiler=compile_for_inference,
        fw_compiler=leave_to_pytorch,
        bw_compiler=lambda traced, _: make_boxed_func(traced.forward),
        decompositions=decompositions(),
    )

    def call(*arguments: Any) -> Any:
        if forward_ad._current_level >= 0:
            return _leave_to_pytorch(said, module, _TANGENTS)(*arguments)
        if overlaps and not overlaps[0].hold_for(arguments):
            return _leave_to_pytorch(said, module, _OVERLAPS)(*arguments)
        return compiled(*arguments)

    return call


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


def _leave_to_pytorch(said: set[str], module: torch.fx.GraphModule, why: str = _GRADIENTS) -> Any:
    if why not in said:
        # A warning that is raised as an error has to be raised by the next call too.
        warnings.warn(why, stacklevel=1)
        said.add(why)
    return module.forward


def _compile_for_inference(said: set[str], settings: Settings, traced: torch.fx.GraphModule) -> Any:
    partition = Partition(traced, _weight_positions(), settings)
    if left := {name: reason for name, reason in partition.left.items() if name not in said}:
        listed = ", ".join(f"{name} ({why})" if why else name for name, why in left.items())
        warnings.warn(f"Frit leaves these operators to PyTorch: {listed}", stacklevel=1)
        said.update(left)
    return make_boxed_func(partition.module.forward)
