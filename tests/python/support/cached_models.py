"""A model with weights for the tests of caches, and ways to see what a cache did."""

from pathlib import Path

import numpy as np

from graphs import Graph

WIDTH = 96


def weights(seed):
    return np.random.default_rng(seed).standard_normal((WIDTH, WIDTH)).astype(np.float32) / 10


def layers(seed=0, slope=0.25):
    """A model with a packed weight, a folded weight, and a table that is read as it is."""
    graph = Graph()
    rows = graph.op("Gather", weights(seed), graph.input("ids", "int64", ["n"]))
    hidden = graph.op("LeakyRelu", graph.op("MatMul", rows, weights(1)), alpha=slope)
    return graph.finish(graph.op("MatMul", hidden, graph.op("Abs", weights(2))))


def check_layers(model, seed=0, slope=0.25):
    ids = np.array([5, 0, 95, 5])
    (found,) = model.run({"ids": ids}).values()
    hidden = weights(seed)[ids] @ weights(1)
    expected = np.where(hidden < 0, slope * hidden, hidden) @ abs(weights(2))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def entries(folder):
    """Each file's inode. Whatever is compiled is written, and writing gives a file a new inode."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.stat().st_ino for path in files}


def mapped_files(folder):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[-1] for line in lines if str(Path(folder).absolute()) in line}
