"""Whole kernels of CUDA C++, compiled by nvcc, against NumPy."""

import functools

import numpy as np
import pytest

from emulated_driver import compile_kernels, entry
from scalar_cases import dtype
from seeded import RANDOM

LANES = np.arange(32)
compiled = functools.cache(compile_kernels)


@pytest.fixture
def run(cuda):
    def run(name, *values, file="cooperation.cu", **options):
        return cuda.run(cuda.function(cuda.load(compiled(file)), name), *values, **options)

    return run


def integers(*shape, low=-9, high=10):
    return RANDOM.integers(low, high, shape, np.int32)


def zeros(*shape):
    return np.zeros(shape, np.int32)


def test_each_thread_knows_its_position(run):
    [result] = run("positions", zeros(2, 3, 4, 3, 2, 7, 7), grid=(4, 3, 2), block=(7, 2, 3))
    np.testing.assert_array_equal(np.moveaxis(result, -1, 0)[:6], np.indices(result.shape[:-1]))
    np.testing.assert_array_equal(result[1, 2, 3, ..., 6].ravel(), np.arange(42) % 32)


@pytest.mark.parametrize("width", [8, 32])
def test_shuffles_stay_within_their_segments(run, width):
    values, result = run("shuffles", RANDOM.permutation(32).astype(np.int32), zeros(4, 32), width)
    place = LANES % width
    up = np.where(place >= 3, LANES - 3, LANES)
    down = np.where(place + 3 < width, LANES + 3, LANES)
    indexed = LANES - place + 7 * LANES % width
    np.testing.assert_array_equal(result, values[[up, down, LANES ^ 5, indexed]])


def test_votes_and_reductions_follow_each_lanes_mask(run):
    values, result = run("votes", integers(32), zeros(6, 32))
    for lane in LANES:
        group = LANES[lane // 16 == LANES // 16]
        own = values[group]
        expected = [np.sum(1 << group[own > 0]), any(own > 8), all(own > -8), sum(own), min(own)]
        expected.append(np.sum(1 << group[own == values[lane]]))
        np.testing.assert_array_equal(result[:, lane], np.array(expected).astype(np.int32))


@pytest.mark.parametrize(("low", "high"), [(-9, 0), (-9, 9), (1, 9)])
def test_barriers_count_votes(run, low, high):
    values, result = run("barrier_votes", integers(75, low=low, high=high), zeros(3), block=75)
    assert result.tolist() == [sum(values > 0), all(values > 0), any(values > 0)]


def test_static_and_dynamic_shared_memory_do_not_overlap(run):
    rows = integers(5, 211).astype(np.float64)
    _, sums = run("row_sums", rows, np.zeros(5), 211, grid=5, block=96, shared=24)
    np.testing.assert_array_equal(sums, rows.sum(axis=1))


def test_a_warp_barrier_orders_the_lanes_of_a_warp(run):
    values = integers(2, 32)
    np.testing.assert_array_equal(run("warp_prefix_sums", values, block=64)[0], values.cumsum(1))


def test_lanes_come_together_after_loops_of_different_lengths(run):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    values = integers(32, low=1, high=1000)
    assert run("collatz", values)[0].tolist() == list(map(steps, values[LANES ^ 1].tolist()))


def test_lanes_come_together_after_a_block_that_is_laid_out_last(cuda):
    lines = """
        mov.u32 %r0, %t; and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1; @%p0 bra cold;
      join:
        shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; st.global.u32 [%at], %r0; ret;
      cold:
        add.u32 %r0, %r0, 100; bra join;"""
    [result] = cuda.run(cuda.function(cuda.load(entry(lines)), "k"), zeros(32), 0)
    np.testing.assert_array_equal(result, (LANES + LANES % 2 * 100)[LANES ^ 1])


def test_an_indexed_branch_sends_each_lane_to_its_label(cuda):
    lines = """
        rem.u32 %r0, %t, 3; cases: .branchtargets two, zero, one; brx.idx %r0, cases;
      zero: st.global.u32 [%at], 10; ret;
      one: st.global.u32 [%at], 11; ret;
      two: st.global.u32 [%at], 12;"""
    [result] = cuda.run(cuda.function(cuda.load(entry(lines)), "k"), zeros(32), 0)
    np.testing.assert_array_equal(result, 10 + (LANES + 2) % 3)


def test_a_barrier_with_a_count_joins_only_that_many_threads(cuda):
    lines = """
        setp.ge.u32 %p0, %t, 64; @%p0 ret;
        mov.u32 %r0, dynamic; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], %t;
        bar.sync 1, 64;
        xor.b32 %r0, %r0, 128; ld.shared.u32 %r1, [%r0]; st.global.u32 [%at], %r1;"""
    function = cuda.function(cuda.load(entry(lines)), "k")
    [result] = cuda.run(function, zeros(64), 0, block=128, shared=256)
    np.testing.assert_array_equal(result, np.arange(64) ^ 32)


def test_atomics_lose_no_update(run):
    arguments = [integers(192), zeros(8), np.zeros(1, np.float32), np.full(1, -(2**62)), zeros(2)]
    values, histogram, total, largest, others = run("atomics", *arguments, grid=3, block=64)
    np.testing.assert_array_equal(histogram, np.bincount(values & 7, minlength=8))
    assert (total, largest) == (values.sum(), int(values.max()) << 33)
    assert others.tolist() == [np.bitwise_xor.reduce(values), 192 % 100]


def test_a_spinning_lane_lets_the_holder_of_its_lock_run(run):
    assert run("locked_count", zeros(1), zeros(1), grid=2, block=34)[1] == 68


def test_generic_pointers_structures_and_calls(run):
    layout = np.dtype([("offset", "i1"), ("scales", "i2", 5), ("divisor", "f8")], align=True)
    affine = np.array((-3, [1, -2, 3, -4, 5], 8), layout)[()]
    [result] = run("spaces", affine, np.zeros(32))
    tables = [np.array([1, 4, 9])[LANES % 3], np.array([2, 3, 5, 7])[LANES // 8]]
    values = np.choose(LANES % 4, [100 + LANES, 200 + LANES % 8, *tables])
    expected = (values - 3) / 8 * affine["scales"][LANES % 5] * (LANES != 3)
    np.testing.assert_array_equal(result, expected)


def test_vector_loads_extend_each_element(run):
    narrow = [integers(32, 4).astype(np.int8), integers(32, 2).astype(np.int16)]
    results = run("vectors", *narrow, np.zeros((32, 4), np.float32), np.zeros((32, 2), np.int64))
    np.testing.assert_array_equal(results[2], narrow[0][:, ::-1])
    np.testing.assert_array_equal(results[3], narrow[1][:, ::-1])


def test_a_product_through_shared_tiles(run):
    a, b = integers(128, 64).astype(np.float32), integers(64, 192).astype(np.float32)
    c = np.zeros((128, 192), np.float32)
    np.testing.assert_array_equal(
        run("tiled_product", a, b, c, 192, 64, grid=(3, 2), block=256)[2], a @ b
    )


@pytest.mark.parametrize("form", ["f16_f16", "bf16_bf16", "s8_s8", "s8_u8", "u8_s8", "u8_u8"])
def test_mma_multiplies_the_documented_fragments(run, form):
    first, second = map(dtype, form.split("_"))
    depth = 32 // first.itemsize
    a = integers(16, depth, low=-128, high=128).astype(first)
    b = integers(depth, 8, low=-128, high=128).astype(second)
    c = integers(16, 8).astype(np.float32 if "f" in form else np.int32)
    expected = a.astype(np.int64) @ b.astype(np.int64) + c
    np.testing.assert_array_equal(run(form, a, b, c, file="matrices.cu")[2], expected)


def test_mma_saturates_only_when_asked_to(run):
    operands = np.ones((16, 32), np.int8), np.ones((32, 8), np.int8), zeros(16, 8) + (2**31 - 1)
    assert np.all(run("saturating", *operands, file="matrices.cu")[2] == 2**31 - 1)
    assert np.all(run("s8_s8", *operands, file="matrices.cu")[2] == -(2**31) + 31)


@pytest.mark.parametrize("columns", [0, 3, 8])
def test_ldmatrix_spreads_the_rows_that_cp_async_filled(run, columns):
    rows = integers(32, 8, low=1, high=30000).astype(np.int16)
    empty = np.zeros((11, 8, 8), np.int16)
    _, result = run("load_matrices", rows, empty, 2 * columns, file="matrices.cu")
    matrices = (rows[::-1] * (np.arange(8) < columns)).reshape(4, 8, 8)
    expected = [*matrices, *matrices.transpose(0, 2, 1), *matrices[:2], matrices[0]]
    np.testing.assert_array_equal(result, expected)
