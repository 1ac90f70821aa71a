"""OnesLike against numpy.ones."""

import mmap

import numpy as np
import pytest

import frit
from both_faces import DTYPES, assert_refused, assert_same, both_faces, scattered


@both_faces
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_gives_ones(face, dtype):
    assert_same(face(frit.ops.ones_like, np.zeros((3, 11), dtype)), np.ones((3, 11), dtype))


@both_faces
@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3), (2, 1, 2, 1, 2, 1, 2, 3)])
def test_any_shape_is_kept(face, shape):
    x = np.full(shape, np.nan, np.float32)
    assert_same(face(frit.ops.ones_like, x), np.ones(shape, np.float32))


@both_faces
def test_an_operand_that_cannot_be_read_will_do(face):
    unreadable = mmap.mmap(-1, mmap.PAGESIZE, prot=0, access=mmap.ACCESS_DEFAULT)
    x = np.frombuffer(unreadable, np.float32, 60).reshape(6, 10)
    assert_same(face(frit.ops.ones_like, x), np.ones((6, 10), np.float32))


def test_what_computes_its_operand_does_not_run():
    graph = frit.Graph()
    x = graph.input("x", "int32", ["n"])
    graph.output("y", frit.ops.ones_like(x / x))
    assert_same(frit.compile(graph).run({"x": np.zeros(5, np.int32)})["y"], np.ones(5, np.int32))


def test_ones_like_fills_only_the_elements_of_a_strided_out():
    x = scattered(np.random.default_rng(0), np.zeros((4, 5), np.int8))
    memory = np.zeros((4, 10))
    frit.ops.ones_like(x, out=memory[:, ::2])
    assert_same(memory, np.tile([1.0, 0.0], (4, 5)))


def test_out_may_be_the_operand():
    x = np.arange(9.0)
    frit.ops.ones_like(x, out=x)
    assert_same(x, np.ones(9))


@pytest.mark.parametrize(
    ("out", "message"), [(np.empty(4), "shape"), (np.empty(3, np.int32), "cannot be cast")]
)
def test_an_out_that_does_not_suit_is_refused(out, message):
    assert_refused(frit.InputError, message, frit.ops.ones_like, np.zeros(3), out=out)
