"""Arrays of other libraries come through `__dlpack__`, and only as their producers allow."""

import sys
import types

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import frit
import frit.backend
import frit.onnxruntime
from dlpack_producers import (
    BFLOAT,
    IS_COPIED,
    READ_ONLY,
    BeforeCopy,
    BeforeVersions,
    CopiesIfAllowed,
    Deleter,
    Producer,
    integers,
)
from graphs import parse

NEGATE = parse("(float[] x) => (float[] y) { y = Neg(x) }")


def counting():
    return np.arange(6, dtype=np.float32).reshape(2, 3)


def negated_constant(x, dtype=None):
    graph = frit.Graph()
    graph.output("y", -graph.constant(x, dtype))
    return frit.compile(graph).run({})["y"]


def subtracted_in_a_graph(x):
    graph = frit.Graph()
    graph.output("y", graph.constant(0.0) - x)
    return frit.compile(graph).run({})["y"]


# Each reader negates an array.
READERS = {
    "a model": lambda x: frit.load(NEGATE).run({"x": x})["y"],
    "a session": lambda x: frit.onnxruntime.InferenceSession(NEGATE).run(None, {"x": x})[0],
    "a node": lambda x: frit.backend.run_node(onnx.helper.make_node("Neg", "x", "y"), [x])[0],
    "a direct call": frit.ops.neg,
    "a constant": negated_constant,
    "a converted constant": lambda x: negated_constant(x, "float64"),
    "an operand": subtracted_in_a_graph,
}
WRITERS = {
    "a model": lambda out: frit.load(NEGATE).run({"x": counting()}, out={"y": out})["y"],
    "a direct call": lambda out: frit.ops.neg(counting(), out=out),
}
readers = pytest.mark.parametrize("read", READERS.values(), ids=list(READERS))
writers = pytest.mark.parametrize("write", WRITERS.values(), ids=list(WRITERS))
users = pytest.mark.parametrize("use", [*READERS.values(), *WRITERS.values()])


def after_an_offset(array):
    return Producer(array, data=array.ctypes.data - 256, byte_offset=256)


def with_gaps_and_reversed(array):
    spread = np.zeros((2, 6), np.float32)[::-1, ::2]
    spread[...] = array
    return Producer(spread)


SHARING = {
    "plain": Producer,
    "a later minor version": lambda array: Producer(array, version=(1, 99)),
    "before versions": BeforeVersions,
    "before copy": BeforeCopy,
    "copies if allowed": CopiesIfAllowed,
    "null strides": lambda array: Producer(array, strides=None),
    "an offset": after_an_offset,
    "strided": with_gaps_and_reversed,
    "pinned for CUDA": lambda array: Producer(array, device_type=3),
    "pinned for ROCm": lambda array: Producer(array, device_type=11),
}


@readers
@pytest.mark.parametrize("kind", SHARING)
def test_an_array_is_read_and_released(read, kind):
    producer = SHARING[kind](counting())
    assert_array_equal(read(producer), -counting())
    producer.check_released()


@writers
@pytest.mark.parametrize("kind", SHARING)
def test_out_is_written_and_released(write, kind):
    producer = SHARING[kind](np.zeros((2, 3), np.float32))
    assert write(producer) is producer
    assert_array_equal(producer.array, -counting())
    producer.check_released()


@writers
@pytest.mark.parametrize("kind", [Producer, BeforeCopy])
@pytest.mark.parametrize(("flags", "message"), [(READ_ONLY, "read-only"), (IS_COPIED, "a copy")])
def test_read_only_or_copied_memory_is_only_read(write, kind, flags, message):
    producer = kind(counting(), flags=flags)
    with pytest.raises(frit.InputError, match=message):
        write(producer)
    assert_array_equal(frit.ops.neg(producer), -counting())
    producer.check_released()


@users
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": (2, 0)}, r"version 2\.0"),
        ({"version": (0, 9)}, r"version 0\.9"),
        ({"device_type": 10}, "not in the CPU's memory"),
        ({"lanes": 4}, "dtype"),
        ({"bits": 24}, "dtype"),
        ({"code": 99}, "dtype"),
        ({"ndim": -1}, "shape"),
        ({"shape": None}, "shape"),
        ({"shape": integers([2, -3])}, "shape"),
        ({"data": None, "byte_offset": 8}, "null data"),
    ],
)
def test_what_no_tensor_can_view_is_refused_and_released(use, fields, message):
    producer = Producer(counting(), **fields)
    with pytest.raises(frit.InputError, match=message):
        use(producer)
    assert_array_equal(producer.array, counting())
    producer.check_released()


@users
def test_a_refusal_is_final(use, monkeypatch):
    """PyTorch's `to_dlpack` exports even a tensor that requires a gradient."""

    class Tensor:
        __module__ = "torch"

        def __dlpack__(self, **_):
            raise BufferError("it requires a gradient")

    array = counting()
    unchecked = types.SimpleNamespace(to_dlpack=lambda _: array.__dlpack__())
    monkeypatch.setitem(sys.modules, "torch.utils.dlpack", unchecked)
    with pytest.raises(frit.InputError, match="requires a gradient"):
        use(Tensor())
    assert_array_equal(array, counting())


@users
def test_a_lazily_negated_view_is_refused(use):
    producer = Producer(counting())
    producer.is_neg = lambda: True
    with pytest.raises(frit.InputError, match="resolve_neg"):
        use(producer)


@pytest.mark.parametrize("error", [TypeError, KeyboardInterrupt])
def test_a_producer_that_always_fails(error):
    class Failing:
        def __dlpack__(self, **_):
            raise error

    with pytest.raises(frit.InputError if error is TypeError else error):
        frit.ops.neg(Failing())


def test_a_capsule_is_taken_only_once():
    producer = Producer(counting())
    capsule = producer.__dlpack__(max_version=(1, 0))
    repeating = types.SimpleNamespace(__dlpack__=lambda **_: capsule)
    assert_array_equal(frit.ops.neg(repeating), -counting())
    for wrong in repeating, types.SimpleNamespace(__dlpack__=lambda **_: None):
        with pytest.raises(frit.InputError, match="capsule"):
            frit.ops.neg(wrong)
    producer.check_released()


def test_a_failed_call_releases_its_arrays():
    x, out = Producer(counting()), Producer(np.zeros(5, np.float32))
    with pytest.raises(frit.InputError, match="out 'y'"):
        frit.load(NEGATE).run({"x": x}, out={"y": out})
    x.check_released()
    out.check_released()


@readers
def test_null_may_stand_for_what_is_not_needed(read):
    scalar = Producer(np.array(3, np.float32), shape=None, strides=None)
    scalar.deleter = Deleter()
    assert read(scalar) == -3
    assert read(Producer(np.zeros((0, 3), np.float32), data=None)).shape == (0, 3)


def test_bfloat16_needs_no_support_from_numpys_own_dlpack():
    x = counting().astype(ml_dtypes.bfloat16)
    assert_array_equal(frit.ops.neg(Producer(x, code=BFLOAT)), -x, strict=True)
    assert_array_equal(negated_constant(Producer(x, code=BFLOAT), "float32"), -counting())
