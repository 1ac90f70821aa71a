"""Frit, ONNX Runtime and OpenVINO behind one interface, each at its best settings for float32.

An engine is imported only when it loads a model, so that a process pays for no other engine.
"""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]
#: Gives the outputs in the graph's order. The next call may overwrite them.
Run: TypeAlias = Callable[[Arrays], list[NDArray[Any]]]


class Sizes(NamedTuple):
    """The only sizes that a model will meet."""

    #: Each input's shape, by the input's name.
    shapes: dict[str, tuple[int, ...]]
    #: The value of each open size, by the name that the file gives to the size.
    named: dict[str, int]


@dataclasses.dataclass(frozen=True)
class Setup:
    path: Path
    threads: int
    sizes: Sizes | None = None
    #: Frit's cache folder. Frit has no cache if the name is empty.
    cache_dir: str = ""


class Engine(NamedTuple):
    name: str
    load: Callable[[Setup], Run]


class FritModel:
    """A model in Frit, which ignores the setup's sizes: the file's open sizes stay symbolic.

    `package_folder` has the package of another build, for a process that has not imported Frit.
    """

    def __init__(self, setup: Setup, package_folder: Path | None = None, **options: Any) -> None:
        if package_folder:
            sys.path.insert(0, str(package_folder))
        import frit

        self.model = frit.load(
            setup.path, threads=setup.threads, cache_dir=setup.cache_dir, **options
        )

    def __call__(self, inputs: Arrays) -> list[NDArray[Any]]:
        return list(self.model.run(inputs).values())


def onnxruntime_session(setup: Setup, *, exact_int8: bool = False, with_frit: bool = False) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = setup.threads
    options.log_severity_level = 3
    if exact_int8:
        options.add_session_config_entry("session.x64quantprecision", "1")
    if setup.sizes:
        for name, size in setup.sizes.named.items():
            options.add_free_dimension_override_by_name(name, size)
    providers: list[object] = ["CPUExecutionProvider"]
    if with_frit:
        import frit.provider

        frit.provider.register()
        providers = [(frit.provider.NAME, {"cache_dir": setup.cache_dir})]
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return onnxruntime.InferenceSession(setup.path, options, providers, enable_fallback=False)


def _load_onnxruntime(setup: Setup, **choices: bool) -> Run:
    session = onnxruntime_session(setup, **choices)
    return functools.partial(session.run, [output.name for output in session.get_outputs()])


def openvino_model(setup: Setup) -> Any:
    # The package imports its converter if it can, and that import alone sends a usage report.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(setup.path)
    if setup.sizes:
        shapes = setup.sizes.shapes
        model.reshape({name: openvino.PartialShape(list(shapes[name])) for name in shapes})
    settings = {
        # OpenVINO's default precision is bfloat16 on a CPU that has bfloat16.
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": "1",
        "INFERENCE_NUM_THREADS": setup.threads,
    }
    return core.compile_model(model, "CPU", settings)


def _load_openvino(setup: Setup) -> Run:
    request = openvino_model(setup).create_infer_request()
    return lambda inputs: list(
        request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()
    )


FRIT = Engine("Frit", FritModel)
ONNX_RUNTIME = Engine("ONNX Runtime", _load_onnxruntime)
# Without VNNI, ONNX Runtime's default int8 product saturates at 16 bits.
EXACT_ONNX_RUNTIME = Engine(
    "exact ONNX Runtime", functools.partial(_load_onnxruntime, exact_int8=True)
)
PROVIDER = Engine("provider", functools.partial(_load_onnxruntime, with_frit=True))
OPENVINO = Engine("OpenVINO", _load_openvino)
