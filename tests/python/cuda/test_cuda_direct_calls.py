"""A direct call runs where its operands are."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from cuda_models import whole_numbers
from device_arrays import ForeignArray, OnSecondGpu, counted
from frit import ops

A, B = whole_numbers(4, 6), whole_numbers(4, 6, seed=1)


def on_gpu(array):
    return frit.to_device(array, "cuda")


def test_new_numbers_sizes_and_addresses_compile_nothing():
    ops.axpy(on_gpu(A), on_gpu(B), alpha=0.5)
    compiled = frit._core.call_compilations()
    for rows, alpha in [(4, 0.5), (3, 0.5), (4, -2), (4, 0.5)]:
        y = ops.axpy(on_gpu(A[:rows]), ForeignArray(B[:rows]), alpha=alpha)
        assert y.device == "cuda:0"
        assert_array_equal(y.numpy(), A[:rows] + alpha * B[:rows])
    assert frit._core.call_compilations() == compiled


def test_the_same_call_on_the_host_stays_there():
    assert isinstance(ops.neg(on_gpu(A)), frit.DeviceArray)
    assert isinstance(ops.neg(A), np.ndarray)


@pytest.mark.emulator
def test_a_steady_call_copies_and_allocates_nothing():
    a, b = on_gpu(A), on_gpu(B)
    ops.axpy(a, b, alpha=3)
    names = ["launches", "copies_to_device", "copies_to_host", "allocations"]
    assert list(counted(lambda: ops.axpy(a, b, alpha=3), *names).values()) == [1, 0, 0, 0]


def test_strides_are_read_and_written_in_place():
    out = ForeignArray(np.zeros((6, 8), np.float32), lambda whole: whole[::-1, ::2])
    assert ops.add(ForeignArray(A, np.transpose), 1, out=out) is out
    assert_array_equal(out.numpy(), A.T + 1)
    assert not out.whole()[:, 1::2].any()


def test_out_may_overlap_an_operand():
    x = on_gpu(A[:, :4])
    ops.neg(x, out=x)
    ops.transpose(x, out=x)
    assert_array_equal(x.numpy(), -A[:, :4].T)


def test_tensors_on_the_host_are_copied():
    assert_array_equal(ops.sub(A, on_gpu(B)).numpy(), A - B)
    assert_array_equal(ops.gather(on_gpu(A), [3, 0]).numpy(), A[[3, 0]])
    assert_array_equal(ops.neg(on_gpu(A), out=np.empty(A.shape, np.float64)), -A)
    assert_array_equal(ops.neg(A, out=on_gpu(B)).numpy(), -A)


def test_sizes_may_come_from_the_gpu():
    for shape in [(2, 12), (8, 3)]:
        assert_array_equal(
            ops.reshape(on_gpu(A), on_gpu(np.int64(shape))).numpy(), A.reshape(shape)
        )


def test_native_operators_run_between_copies():
    values, _ = ops.top_k(ForeignArray(A, np.transpose), [2])
    assert_array_equal(values.numpy(), np.sort(A.T)[:, :1:-1])
    assert_array_equal(ops.nonzero(on_gpu(A)).numpy(), np.nonzero(A))


def test_a_bad_index_has_the_cpus_message():
    with pytest.raises(frit.InputError) as on_cpu:
        ops.gather(A, np.int64([4]))
    with pytest.raises(frit.InputError) as raised:
        ops.gather(on_gpu(A), on_gpu(np.int64([4])))
    assert str(raised.value) == str(on_cpu.value)


def test_two_gpus_in_one_call_are_refused():
    with pytest.raises(frit.InputError, match="it has tensors on cuda:0 and on cuda:1"):
        ops.add(on_gpu(A), OnSecondGpu(B))
