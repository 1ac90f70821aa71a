"""Shows how the time and the memory that loading takes grow with the number of nodes.

Each load has a fresh process, and a thread with a small stack. The two sizes take turns.
"""

import multiprocessing
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import frit
from report import Table, argument_parser, describe_machine

COUNTS = (2_000, 20_000)
WIDTH = 16
STACK_BYTES = 512 << 10


class Writer:
    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="scaling")
        self._random = np.random.default_rng(0)

    def weights(self, *shape: int) -> str:
        name = f"w{len(self.graph.initializer)}"
        values = self._random.uniform(-0.3, 0.3, shape).astype(np.float32)
        self.graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def op(self, kind: str, *operands: str, **attributes: int) -> str:
        name = f"v{len(self.graph.node)}"
        node = self.graph.node.add(op_type=kind, input=operands, output=[name])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return name


def chain(writer: Writer, count: int) -> list[str]:
    x = "x"
    for _ in range(count // 2):
        x = writer.op("Tanh", writer.op("Add", x, writer.weights(WIDTH)))
    return [x]


def fan(writer: Writer, count: int) -> list[str]:
    return [writer.op("Sum", *outputs(writer, count - 1))]


def concat(writer: Writer, count: int) -> list[str]:
    parts = [writer.op("MatMul", "x", writer.weights(WIDTH, WIDTH)) for _ in range(count - 1)]
    return [writer.op("Concat", *parts, axis=0)]


def outputs(writer: Writer, count: int) -> list[str]:
    return [writer.op("Mul", "x", writer.weights(WIDTH)) for _ in range(count)]


def layers(writer: Writer, count: int) -> list[str]:
    x = "x"
    for _ in range(count // 5):
        hidden = writer.op("MatMul", x, writer.weights(WIDTH, WIDTH))
        hidden = writer.op("Relu", writer.op("Add", hidden, writer.weights(WIDTH)))
        x = writer.op("LayerNormalization", writer.op("Add", x, hidden), writer.weights(WIDTH))
    return [x]


CASES: dict[str, Callable[[Writer, int], list[str]]] = {
    case.__name__: case for case in [chain, fan, concat, outputs, layers]
}


def write_model(case: str, count: int, path: Path) -> None:
    writer = Writer()
    for names, ports in [
        (["x"], writer.graph.input),
        (CASES[case](writer, count), writer.graph.output),
    ]:
        for name in names:
            ports.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", WIDTH]))
    onnx.save(helper.make_model(writer.graph, opset_imports=[helper.make_opsetid("", 20)]), path)


def status_bytes(field: str) -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) * 1024


def first_answer(path: Path) -> tuple[float, int]:
    """The seconds to load and call the model, and the bytes that this adds to the peak memory."""
    before, start = status_bytes("VmRSS"), time.perf_counter()
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        x = np.ones((3, WIDTH), np.float32)
        thread.submit(lambda: frit.load(path, threads=1, cache_dir="").run({"x": x})).result()
    return time.perf_counter() - start, status_bytes("VmHWM") - before


def in_fresh_process(path: Path) -> tuple[float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(first_answer, path).result()


def main() -> None:
    arguments = argument_parser(__doc__, CASES).parse_args()
    print(f"{describe_machine()}. Medians of {arguments.rounds} rounds, on one thread.\n")
    columns = {"case": -8}
    for unit in ["s", "MiB"]:
        columns |= {f"{unit} at {count:,}": 13 for count in COUNTS} | {f"{unit} growth": 10}
    table = Table(columns)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch) / f"{count}.onnx" for count in COUNTS]
        for case in arguments.cases:
            for count, path in zip(COUNTS, paths, strict=True):
                write_model(case, count, path)
            rounds = np.array([[*map(in_fresh_process, paths)] for _ in range(arguments.rounds)])
            cells = []
            for small, large in rounds.T / np.array([1, 1 << 20])[:, None, None]:
                figures = [small, large, large / small]
                cells += [f"{statistics.median(figure):.2f}" for figure in figures]
            table.row(case, *cells)


if __name__ == "__main__":
    main()
