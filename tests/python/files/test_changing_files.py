"""A file that is written over while Frit reads it gives one whole version, or an error."""

import contextlib
import os
import resource
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_child, process_status
from graphs import Graph, identity

WIDTH = 128
X = np.ones((1, WIDTH), np.float32)
either_storage = pytest.mark.parametrize("written", ["model.onnx", "data"])


def save(folder, number, is_external, layers=4, first="Identity", width=WIDTH, **options):
    """Each output is x times a matrix that is all `number`, but for one element in which the
    matrices differ. Every number gives files of the same size."""
    graph = Graph()
    x = graph.op(first, graph.input("x", "float32", [1, width]))
    products = []
    for layer in range(layers):
        matrix = np.full((width, width), number, np.float32)
        matrix[0, 0] += layer
        products.append(graph.op("MatMul", x, matrix))
    folder.mkdir(exist_ok=True)
    model = onnx.load_from_string(graph.finish(*products))
    onnx.save(
        model, folder / "model.onnx", save_as_external_data=is_external, location="data", **options
    )
    return folder


def numbers_in(model):
    return {float(each) / WIDTH for y in model.run({"x": X}).values() for each in y[0, 1:]}


def load_while(change, tmp_path, written):
    """Loads version 1, and calls `change` with the paths of a file and of its version 2 once the
    weights are hashed but not yet packed: the definition of an operator runs just then."""
    one, two = (save(tmp_path / str(n), n, written == "data", first="test.Hook") for n in (1, 2))
    changes = [change]

    @frit.op(domain="test", name="Hook")
    def hook(x):
        while changes:
            changes.pop()(one / written, two / written)
        return x + 0

    try:
        return frit.load(one / "model.onnx")
    finally:
        assert not changes


def copy_with_the_old_time(old, new):
    before = old.stat()
    shutil.copyfile(new, old)
    os.utime(old, ns=(before.st_atime_ns, before.st_mtime_ns))


WRITES = {
    "cut short": lambda old, _: os.truncate(old, 0),
    "copied over": lambda old, new: shutil.copyfile(new, old),
    "copied over with the old time": copy_with_the_old_time,
}


@either_storage
@pytest.mark.parametrize("write", WRITES)
@in_child
def test_a_write_during_a_load_is_an_error(tmp_path, written, write):
    with pytest.raises(frit.ModelError, match=f"{written}' changed while"):
        load_while(WRITES[write], tmp_path, written)


@either_storage
@in_child
def test_a_file_that_is_renamed_over_during_a_load_still_loads(tmp_path, written):
    assert numbers_in(load_while(lambda old, new: new.rename(old), tmp_path, written)) == {1}


@contextlib.contextmanager
def copying_in_turn(sources, target):
    stop = threading.Event()

    def copy():
        while not stop.wait(0.001):
            shutil.copyfile(sources[0], target)
            sources.reverse()

    writer = threading.Thread(target=copy)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


@either_storage
@pytest.mark.parametrize("as_graph", [False, True])
@in_child
def test_loads_that_race_with_copies_never_mix_two_files(tmp_path, written, as_graph):
    one, two, live = (
        save(tmp_path / name, number, written == "data", layers=16)
        for name, number in {"one": 1, "two": 2, "live": 1}.items()
    )
    load = (lambda path: frit.compile(frit.load_graph(path))) if as_graph else frit.load
    with copying_in_turn([two / written, one / written], live / written):
        for _ in range(200):
            with contextlib.suppress(frit.ModelError):
                assert numbers_in(load(live / "model.onnx")) in ({1}, {2})


def test_an_input_file_that_races_with_copies_is_never_a_mix(command, pytestconfig):
    for name, number in {"one": 1, "two": 2, "x": 1}.items():
        np.save(name, np.full(1 << 19, number, np.float32))
    Path("model.onnx").write_bytes(identity("float32", ["n"]))
    line = [pytestconfig.rootpath / "build" / "frit", "run", "model.onnx", "-i", "x=x.npy"]
    with copying_in_turn(["two.npy", "one.npy"], "x.npy"):
        for _ in range(20):
            result = subprocess.run([*line, "-o", "out"], capture_output=True, text=True)
            if result.returncode == 0:
                (output,) = Path("out").iterdir()
                assert len(np.unique(np.load(output))) == 1
            else:
                assert "cannot read 'x.npy'" in result.stderr


@in_child
def test_a_model_may_have_more_data_files_than_a_process_may_open(tmp_path):
    save(tmp_path, 3, True, layers=100, all_tensors_to_one_file=False)
    assert len(list(tmp_path.iterdir())) == 101
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    before = set(Path("/proc/self/fd").iterdir())
    model = frit.load(tmp_path / "model.onnx")
    assert set(Path("/proc/self/fd").iterdir()) == before
    assert_array_equal([y[0, 0] for y in model.run({"x": X}).values()], 3 * WIDTH + np.arange(100))


@in_child
def assert_loading_peaks_below(most_bytes, **options):
    Path("/proc/self/clear_refs").write_text("5")
    before = process_status("VmRSS")
    frit.load("model.onnx", **options)
    assert process_status("VmHWM") - before < most_bytes


@either_storage
def test_loading_holds_the_weights_once(command, tmp_path, written):
    save(tmp_path, 1, written == "data", layers=32, width=1024)
    weights = 32 * 1024 * 1024 * 4
    assert_loading_peaks_below(most_bytes=1.5 * weights)
    command("compile model.onnx --cache-dir folder")
    assert_loading_peaks_below(most_bytes=1.5 * weights, cache_dir="folder")
