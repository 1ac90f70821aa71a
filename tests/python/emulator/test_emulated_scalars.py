"""The emulator's scalar instructions, in PTX that nvcc writes, against oracles in Python."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from cuda_tools import assemble, compile_to_ptx
from emulated_driver import Driver, entry
from scalar_cases import CASES, TYPES, dtype
from seeded import RANDOM

# With the special values, this many random ones leave the last warp partly idle.
RANDOM_COUNT = 202


def kernel(index, case):
    result, *sources = [
        "unsigned" if case.packed else TYPES[name][1] for name in [case.result, *case.sources]
    ]
    named = list(zip(sources, "abc", strict=False))
    return f"""
        extern "C" __global__ void k{index}(
            int count, {result}* results{"".join(f", {t}* all_{name}" for t, name in named)}) {{
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= count) return;
          {"".join(f"{t} {name} = all_{name}[i];" for t, name in named)}
          {result} d;
          {case.code}
          results[i] = d;
        }}"""


@pytest.fixture(scope="module")
def ptx():
    return compile_to_ptx("".join(itertools.starmap(kernel, enumerate(CASES))))


@pytest.fixture(scope="module")
def loaded(ptx, tmp_path_factory):
    cuda = Driver(tmp_path_factory.mktemp("driver"))
    cuda.call("cuInit", 0)
    cuda.use_device(0)
    return cuda, cuda.load(ptx)


def special_values(name):
    if "f" not in name:
        limits = np.iinfo(dtype(name))
        values = [0, 1, 5, 31, 32, 64, limits.max, limits.min, limits.max // 2 + 1, -1]
        return np.array([value % 2**64 for value in values], np.uint64).astype(dtype(name))
    facts = ml_dtypes.finfo(dtype(name))
    values = [0, -0.0, 1, -2.5, 3.5, facts.max, -facts.smallest_subnormal, np.inf, -np.inf, np.nan]
    return np.array(values, dtype(name))


def random_values(name):
    """Half have random bits, and half are of ordinary size."""
    values = np.frombuffer(RANDOM.bytes(RANDOM_COUNT * dtype(name).itemsize), dtype(name)).copy()
    count = RANDOM_COUNT // 2
    ordinary = RANDOM.normal(0, 4, count) if "f" in name else RANDOM.integers(-9, 70, count)
    values[:count] = ordinary.astype(dtype(name))
    # Signalling NaNs would only test how NumPy treats them.
    return np.where(values == values, values, special_values(name)[-1])


def inputs(case):
    """Every pair of special values meets, and then the random ones follow."""
    if case.limit:
        return [RANDOM.uniform(-case.limit, case.limit, 300).astype(dtype(t)) for t in case.sources]
    first, second = np.divmod(np.arange(100), 10)
    picks = [first, second, (first + 3 * second) % 10]
    return [
        np.concatenate([special_values(name)[pick], random_values(name)])
        for name, pick in zip(case.sources, picks, strict=False)
    ]


@np.errstate(all="ignore")
def check(cuda, function, case):
    sources = inputs(case)
    results = np.zeros(len(sources[0]), dtype(case.result))
    threads = len(results) // (1 + case.packed)
    results = cuda.run(function, np.int32(threads), results, *sources, grid=5, block=64)[0]
    expected = case.oracle(*sources).astype(results.dtype)
    if "f" not in case.result:
        return np.testing.assert_array_equal(results, expected)
    facts = ml_dtypes.finfo(results.dtype)
    results, expected = results.astype(np.float64), expected.astype(np.float64)
    if case.relative or case.absolute:
        # Within its error, the largest number may become an infinity.
        results, expected = np.clip([results, expected], -facts.max, facts.max)
        absolute = case.absolute * facts.eps + case.relative * facts.smallest_subnormal
        return np.testing.assert_allclose(results, expected, case.relative * facts.eps, absolute)
    np.testing.assert_array_equal(results, expected)
    zeros = expected == 0
    return np.testing.assert_array_equal(np.signbit(results[zeros]), np.signbit(expected[zeros]))


def test_scalar_instructions_match_their_oracles(loaded):
    """This is one test, so that only one of pytest's workers compiles the cases."""
    cuda, module = loaded
    failures = []
    for index, case in enumerate(CASES):
        try:
            check(cuda, cuda.function(module, f"k{index}"), case)
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n".join(failures)


def test_ptxas_accepts_every_case(ptx):
    result = assemble(ptx)
    assert result.returncode == 0, result.stderr


def test_an_approximation_is_not_exact(cuda):
    lines = "ld.global.b32 %r0, [%at]; rcp.approx.f32 %r0, %r0; st.global.b32 [%at], %r0;"
    values = RANDOM.uniform(1, 2, 256).astype(np.float32)
    [results] = cuda.run(cuda.function(cuda.load(entry(lines)), "k"), values, 0, block=256)
    assert np.any(results != 1 / values)


def test_every_half_survives_a_trip_through_single_precision(cuda):
    lines = """
        mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 256, %t; cvt.u16.u32 %h0, %r0;
        cvt.f32.f16 %r1, %h0; mad.wide.u32 %d0, %r0, 4, %a; st.global.b32 [%d0], %r1;
        cvt.rn.f16.f32 %h1, %r1; mad.wide.u32 %d1, %r0, 2, %b; st.global.b16 [%d1], %h1;"""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    function = cuda.function(cuda.load(entry(lines)), "k")
    results = cuda.run(function, np.zeros(2**16, np.float32), halves[::-1], grid=256, block=256)
    np.testing.assert_array_equal(results[0], halves.astype(np.float32))
    np.testing.assert_array_equal(results[1], halves)
