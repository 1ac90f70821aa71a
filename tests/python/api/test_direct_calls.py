"""frit.ops on arrays: what goes in, where the result goes, and what is compiled."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from frit import ops
from frit._core import call_compilations
from test_arrays import LAYOUTS, DLPackOnly, counting, read_only

A = counting("float32", 3, 4)
B = counting("float32", 4) + 1


def assert_same(actual, expected):
    assert isinstance(actual, np.ndarray)
    assert_array_equal(actual, expected, strict=True)


def twice(call):
    """Calls twice, so that the second call finds the first call's plan."""
    first, second = call(), call()
    assert_same(first, second)
    assert not np.shares_memory(first, second)
    return second


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


def test_arguments_go_by_position_or_by_name():
    assert_same(ops.axpy(A, B, 2), A + 2 * B)
    assert_same(ops.axpy(alpha=3, x2=B, x1=A), A + 3 * B)
    assert_same(ops.axpy(A, B, alpha=None), A + B)
    assert_same(ops.call("Axpy", A, x2=B, alpha=np.float32(0.5)), A + 0.5 * B)
    assert_same(ops.clip(A, None, 5), np.minimum(A, 5))
    assert_same(ops.clip(A, max=5), np.minimum(A, 5))


def test_a_variadic_input_takes_a_list_or_several_arguments():
    expected = np.concatenate([A, A + 1], 1)
    assert_same(ops.concat(A, A + 1, axis=1), expected)
    assert_same(ops.concat([A, A + 1], axis=1), expected)
    assert_same(ops.concat(inputs=(A, A + 1), axis=1), expected)


def test_attributes_take_numpys_forms():
    for dtype in ["int16", np.int16, np.dtype(np.int16)]:
        assert_same(ops.cast(A, to=dtype), A.astype(np.int16))
    assert_same(ops.transpose(A, perm=np.array([1, 0])), A.T)
    assert_same(ops.reduce_sum(A, (1,), keepdims=False), A.sum(1))
    assert_same(ops.constant_of_shape([2], value=np.int8([7])), np.int8([7, 7]))
    assert_same(ops.constant_of_shape([2], value=np.int8([8])), np.int8([8, 8]))
    assert_same(ops.constant_of_shape([2], value=1.5), np.float32([1.5, 1.5]))


def test_several_results_come_as_a_tuple():
    values, indices = ops.top_k(A, [2])
    assert_same(values, A[:, :1:-1])
    assert_same(indices, np.tile([3, 2], (3, 1)))
    assert len(ops.split(A, axis=1, results=4)) == 4
    assert len(ops.split(A, axis=1, results=2)) == 2
    out = (np.empty((3, 1), np.float32), np.empty((3, 3), np.float64))
    assert ops.split(A, [1, 3], axis=1, out=out) is out
    assert_array_equal(np.concatenate(out, 1), A)


def test_a_size_may_depend_on_data():
    assert_same(ops.nonzero(np.int8([0, 3, 0, 1])), np.array([[1, 3]]))
    assert_same(ops.nonzero(np.int8([1, 3, 0, 1])), np.array([[0, 1, 3]]))


@pytest.mark.parametrize(
    "arrange", [*LAYOUTS.values(), big_endian], ids=[*LAYOUTS, big_endian.__name__]
)
def test_an_operand_may_have_any_layout(arrange):
    x = arrange(counting("float32", 5, 7))
    before = x.tobytes()
    assert_same(twice(lambda: ops.neg(x)), -x.astype(np.float32))
    assert x.tobytes() == before


def test_operands_and_out_may_be_another_librarys():
    out = np.zeros((3, 8), np.float32)
    wrapped = DLPackOnly(out[:, ::2])
    assert ops.add(DLPackOnly(A), DLPackOnly(B[::-1]), out=wrapped) is wrapped
    assert_same(out[:, ::2], A + B[::-1])
    assert not out[:, 1::2].any()


# The cases come from the documentation of torch.result_type and torch.promote_types.
@pytest.mark.parametrize(
    ("first", "second", "dtype"),
    [
        (np.int8([3]), np.int32([2]), "int32"),
        (np.uint8([3]), np.int8([2]), "int16"),
        (np.int64([3]), np.float16([2]), "float16"),
        (np.bool_([1]), np.uint8([2]), "uint8"),
        (np.float16([3]), np.ones(1, "bfloat16"), "float32"),
        (np.float32([3]), np.float64([2]), "float64"),
        (np.float16([3]), np.float64(2), "float16"),
        (np.int8([3]), np.array(2, np.int64), "int8"),
        (np.int8([3]), np.float64(2), "float64"),
        (np.int8([3]), 2, "int8"),
        (np.int8([3]), 2.5, "float32"),
        (np.float64([3]), 0.1, "float64"),
        (np.bool_([1]), 2, "int64"),
        (np.uint64([3]), 2**63, "uint64"),
        (3, 2.5, "float32"),
    ],
)
def test_dtypes_are_promoted_as_in_pytorch(first, second, dtype):
    expected = np.asarray(np.asarray(first).astype(dtype) + np.asarray(second).astype(dtype))
    assert_same(twice(lambda: ops.add(first, second)), expected)
    assert_same(ops.add(second, first), expected)


@pytest.mark.parametrize("source", ["bool", "int32", "float32"])
@pytest.mark.parametrize("target", ["bool", "uint8", "int64", "float16", "float64"])
def test_a_result_is_cast_to_out_unless_its_kind_would_fall(source, target):
    x, out = counting(source, 4), np.ones(4, target)
    order = {"b": 0, "u": 1, "i": 1, "f": 2}
    if order[x.dtype.kind] <= order[out.dtype.kind]:
        assert_same(ops.identity(x, out=out), x.astype(target))
    else:
        with pytest.raises(frit.InputError, match="cannot be cast"):
            ops.identity(x, out=out)
        assert out.all()


VIEWS = {
    "stepped": lambda memory: memory.view(np.float32)[:48].reshape(6, 8)[::2, 1::2],
    "reversed": lambda memory: memory.view(np.float32)[:12].reshape(3, 4)[::-1, ::-1],
    "transposed": lambda memory: memory.view(np.float32)[:12].reshape(4, 3).T,
    "unaligned": lambda memory: memory[1:49].view(np.float32).reshape(3, 4),
    "big-endian": lambda memory: memory[:48].view(">f4").reshape(3, 4),
    "packed": lambda memory: memory[:60].view("u1,f4")["f1"].reshape(3, 4),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_out_may_be_any_view_and_nothing_beside_it_is_written(view):
    for addend in [B, B + 1]:
        memory, expected = np.full((2, 256), 7, np.uint8)
        view(expected)[...] = A + addend
        out = view(memory)
        assert ops.add(A, addend, out=out) is out
        assert_same(memory, expected)


@pytest.mark.parametrize("op", ["Add", "MatMul"])
def test_out_may_be_an_input(op):
    reference = {"Add": np.add, "MatMul": np.matmul}[op]
    y = counting("float32", 20, 20) % 3
    # The plan for distinct arrays must not serve the calls after it.
    ops.call(op, y + 1, y, out=np.empty_like(y))
    for _ in range(2):
        x = counting("float32", 20, 20) % 5
        expected = reference(x, y)
        assert_same(ops.call(op, x, y, out=x), expected)


@pytest.mark.parametrize(
    "out", [slice(1, 101), slice(99, None, -1), slice(0, 200, 2), slice(99, 199)], ids=str
)
def test_out_may_overlap_an_input(out):
    memory = counting("int32", 200)
    ops.add(memory[:100], 1, out=counting("int32", 200)[out])
    ops.add(memory[:100], 1, out=memory[out])
    assert_same(memory[out], counting("int32", 100) + 1)


def test_a_new_number_or_size_compiles_nothing():
    ops.axpy(A, A, alpha=0.5)
    ops.mul(A, 0.5)
    before = call_compilations()
    # More values of alpha than there are kept plans, and then the first value again.
    for alpha in [*np.arange(1500) / 4, 0.0]:
        assert_same(ops.axpy(A, A, alpha=float(alpha)), A + np.float32(alpha) * A)
    x = counting("float32", 7, 9)
    assert_same(ops.mul(x, 3.0), 3 * x)
    assert call_compilations() == before


def test_a_repeated_call_follows_what_has_changed():
    shape = np.array([2, 6])
    assert ops.reshape(A, shape).shape == (2, 6)
    shape[:] = [6, 2]
    assert ops.reshape(A, shape).shape == (6, 2)
    assert not np.signbit(ops.mul(B, 0.0)).any()
    assert np.signbit(ops.mul(B, -0.0)).all()
    square = counting("float32", 4, 4)
    assert_same(ops.neg(square), -square)
    assert_same(ops.neg(square.T), -square.T)
    assert_same(ops.neg(square.view(np.int32)), -square.view(np.int32))


def test_a_large_result_outlives_later_calls():
    x = counting("float32", 1 << 19)
    first, second = ops.add(x, 1), ops.add(x, 2, threads=1)
    assert_same(first, x + 1)
    assert_same(second, x + 2)


def test_threads_may_call_at_once():
    def check(seed):
        x = np.random.default_rng(seed).integers(0, 4, (70, 70)).astype(np.float32)
        assert_same(ops.matmul(x, x), x @ x)
        assert_same(ops.add(x[0], seed), x[0] + seed)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(check, range(64)))) == 64


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.add(A), "B"),
        (lambda: ops.add(A, B, B), "Add: it takes at most 2 arguments by position, not 3"),
        (lambda: ops.add(A, B, a=A), "Add: argument 'a' is given twice"),
        (lambda: ops.add(A, B, axis=1), "Add: it has no parameter 'axis', only a, b, name"),
        (lambda: ops.add(A, object()), "Add: input 'b' must be a NumPy array"),
        (lambda: ops.add(A, [1.5]), "Add: input 'b' is a list that holds a float"),
        (lambda: ops.add(A, 2**64), "no integer dtype can hold"),
        (lambda: ops.add(A, B.astype(complex)), "complex128"),
        (lambda: ops.add(A, B[:3]), "3"),
        (lambda: ops.add(A, B, threads=-1), "'threads' cannot be -1"),
        (lambda: ops.add(A, B, out=B.copy()), r"out has \[4\]"),
        (lambda: ops.add(A, B, out=read_only(A.copy())), "Add: argument 'out' is read-only"),
        (lambda: ops.add(A, B, out=DLPackOnly(read_only(A.copy()))), "for writing"),
        (lambda: ops.add(A, B, out=np.float32(0)), "'out' must be a NumPy array"),
        (lambda: ops.add(A, B, out=[]), "'out' holds no array"),
        (lambda: ops.cast(A, to="float"), "needs a dtype"),
        (lambda: ops.softmax(A, axis="last"), "axis"),
        (lambda: ops.softmax(A, axis=2**63), "int64 cannot hold"),
        (lambda: ops.softmax(A, axis={}), "attribute 'axis' cannot be a dict"),
        (lambda: ops.gather(A, [3]), "index"),
    ],
)
def test_a_wrong_call_is_refused(call, message):
    for _ in range(2):
        with pytest.raises(frit.InputError, match=message):
            call()


def test_a_call_keeps_no_reference_to_its_arrays():
    x, out = A.copy(), A.copy()
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(2):
        ops.sub(x, DLPackOnly(x), out=out)
        with pytest.raises(frit.InputError):
            ops.sub(x, B[:3], out=out)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_an_exponent_takes_part_in_promotion():
    halves = np.array([0.5, 1.5], np.float32)
    np.testing.assert_allclose(frit.ops.pow(4, halves), [2, 8], rtol=1e-6)
    np.testing.assert_allclose(frit.ops.pow(np.array([2, 9]), 0.5), [2**0.5, 3], rtol=1e-6)
    g = frit.Graph()
    g.output("y", frit.ops.pow(2, g.input("x", "float32", [2])))
    np.testing.assert_allclose(frit.compile(g).run({"x": halves})["y"], 2**halves, rtol=1e-6)


def test_one_size_needs_no_list():
    assert frit.ops.reshape(np.zeros((2, 3)), -1).shape == (6,)


def test_a_bound_or_a_fill_is_promoted_or_refused_but_never_wraps():
    assert_array_equal(
        ops.clip(np.int32([0, 1, 3]), 0.5, 2.5), np.float32([0.5, 1, 2.5]), strict=True
    )
    with pytest.raises(frit.InputError, match="cannot hold"):
        ops.clip(np.int8([1, 100]), max=200)
    with pytest.raises(frit.InputError, match="cannot hold"):
        ops.pad(np.uint8([1]), [1, 0], 300)


def test_float16_rounds_once_and_as_a_result():
    x = np.float16([1e-3, 0.5])
    wanted = (x.astype(np.float32) * np.float32(1e5)).astype(np.float16)
    assert_array_equal(ops.mul(x, 1e5), wanted, strict=True)
    assert ops.add(np.float16([2048]), np.float16([1]), out=np.empty(1, np.float32)) == 2048
