"""What may be passed as an input, and how it comes back."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import DTYPES, identity


class DLPackOnly:
    """Stands for another library's tensor."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def through_model(value, dtype, shape):
    (output,) = frit.load(identity(dtype, shape)).run({"x": value}).values()
    return output


def counting(dtype, *shape):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def field_of_packed_records(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[1::2, ::3],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[1], x.shape),
    "empty": lambda x: x[:0],
    "read-only": read_only,
    "unaligned": unaligned,
    "packed": field_of_packed_records,
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_in_every_layout(dtype):
    model = frit.load(identity(dtype, ["rows", "columns"]))
    assert model.inputs[0].dtype == np.dtype(dtype)
    for name, arrange in LAYOUTS.items():
        x = arrange(counting(dtype, 5, 7))
        (y,) = model.run({"x": x}).values()
        assert_array_equal(y, x, name, strict=True)
        assert y.flags.c_contiguous
        assert y.flags.writeable


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64", "float16", "float32", "float64"])
def test_big_endian_input_is_read_and_left_alone(dtype):
    x = counting(np.dtype(dtype).newbyteorder(">"), 2, 3)
    before = x.tobytes()
    assert_array_equal(through_model(x, dtype, [2, 3]), counting(dtype, 2, 3), strict=True)
    assert x.tobytes() == before


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "bfloat16"])
def test_dlpack_input(dtype):
    x = counting(dtype, 4, 6)[1:, ::2]
    assert_array_equal(through_model(DLPackOnly(x), dtype, [3, 3]), x, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_scalar_input(dtype):
    one = np.dtype(dtype).type(1)
    assert_array_equal(through_model(one, dtype, []), np.ones((), dtype), strict=True)


@pytest.mark.parametrize(
    ("number", "dtype"),
    [(True, "bool"), (-128, "int8"), (2**64 - 1, "uint64"), (3, "float16"), (0.1, "float32")],
)
def test_python_number_takes_the_inputs_dtype(number, dtype):
    assert_array_equal(through_model(number, dtype, []), np.array(number, dtype), strict=True)


@pytest.mark.parametrize(
    ("number", "dtype"),
    [(2, "bool"), (128, "int8"), (-1, "uint64"), (1.5, "int32"), (2**1024, "float64")],
    ids=["bool", "int8", "uint64", "int32", "float64"],
)
def test_python_number_that_does_not_fit_is_refused(number, dtype):
    with pytest.raises(frit.InputError, match=f"input 'x' is {dtype}"):
        through_model(number, dtype, [])


@pytest.mark.parametrize(
    "value",
    [
        None,
        [1.0, 2j],
        "text",
        b"12345678",
        1j,
        np.zeros(2, np.complex64),
        np.zeros(2, ">c8"),
        np.zeros(2, object),
        np.zeros(2, "U1"),
        np.zeros(2, "V2"),
        np.zeros(2, "datetime64[s]"),
        DLPackOnly(np.zeros(2, np.complex64)),
        DLPackOnly(np.zeros(2, object)),
    ],
    ids=lambda value: str(getattr(value, "dtype", type(value).__name__)),
)
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(frit.InputError, match="input 'x'"):
        through_model(value, "float32", [2])


def test_a_call_keeps_no_reference_to_its_inputs():
    model = frit.load(identity("float32", [2]))
    x = np.zeros(2, np.float32)
    before = sys.getrefcount(x)
    model.run({"x": x})
    model.run({"x": DLPackOnly(x)})
    with pytest.raises(frit.InputError):
        model.run({"x": x, "other": None})
    assert sys.getrefcount(x) == before
