"""The tensor files that the frit command reads and writes, against NumPy and ONNX."""

import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from graphs import DTYPES, identity

VALUES = np.arange(24).reshape(2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def assert_passes_through(command, contents, expected, name="x.npy"):
    Path(name).write_bytes(contents)
    command(f"run model.onnx -i x={name} -o out", identity(expected.dtype, expected.shape))
    (file,) = Path("out").iterdir()
    written = np.load(file)
    if written.dtype == "V2":
        written = written.view("bfloat16")
    assert_array_equal(written, expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(command, dtype):
    assert_passes_through(command, npy(VALUES.astype(dtype)), VALUES.astype(dtype))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
def test_degenerate_shapes(command, shape):
    assert_passes_through(command, npy(np.ones(shape)), np.ones(shape))


@pytest.mark.parametrize("major", [1, 2, 3])
def test_every_format_version(command, major):
    assert_passes_through(command, npy(VALUES, (major, 0)), VALUES)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("code", ["<i2", ">i2", ">f4", ">f8"])
def test_axis_order_and_byte_order(command, code, order):
    assert_passes_through(command, npy(VALUES.astype(code, order)), VALUES.astype(code[1:]))


def test_onnx_tensor(command):
    contents = onnx.numpy_helper.from_array(VALUES).SerializeToString()
    assert_passes_through(command, contents, VALUES, "x.pb")


GOOD = npy(VALUES)
MALFORMED = {
    "not a .npy file": b"1, 2, 3\n" * 4,
    "version 9": GOOD[:6] + b"\x09" + GOOD[7:],
    "within its header": GOOD[:40],
    "191 bytes of data": GOOD[:-1],
    "header is malformed": GOOD.replace(b"(2, 3, 4)", b"(2,-3, 4)"),
    "too large": GOOD.replace(b"(2, 3, 4), }" + b" " * 18, b"(4611686018427387904, 3, 4), }"),
    "dtype '<c8'": npy(np.zeros(2, np.complex64)),
    "dtype '|O'": npy(np.zeros(2, object)),
    "structured": npy(np.zeros(2, [("field", "f4")])),
}


@pytest.mark.parametrize("complaint", MALFORMED)
def test_malformed_file_is_refused(command, complaint):
    Path("x.npy").write_bytes(MALFORMED[complaint])
    result = command("run model.onnx -i x=x.npy", identity("int64", VALUES.shape), status=1)
    assert "'x.npy'" in result.stderr
    assert complaint in result.stderr
