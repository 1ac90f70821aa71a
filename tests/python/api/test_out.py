"""Outputs that go into the caller's arrays."""

import numpy as np
import pytest

import frit
from graphs import parse
from samples import SUM_AND_DIFFERENCE, x_and_y


@pytest.fixture(scope="module")
def model():
    return frit.load(SUM_AND_DIFFERENCE)


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


BUFFERS = {
    "dense": lambda: zeros(4, 3),
    "transposed": lambda: zeros(3, 4).T,
    "reversed with gaps": lambda: zeros(4, 6)[::-1, ::2],
    "big-endian": lambda: zeros(4, 3, dtype=">f4"),
    "unaligned": lambda: zeros(49, dtype="uint8")[1:].view(np.float32).reshape(4, 3),
}


@pytest.mark.parametrize("kind", BUFFERS)
def test_the_buffer_is_filled_and_returned(model, kind):
    inputs, buffer = x_and_y(4), BUFFERS[kind]()
    outputs = model.run(inputs, out={"difference": buffer})
    assert list(outputs) == ["sum", "difference"]
    assert outputs["difference"] is buffer
    np.testing.assert_array_equal(buffer, inputs["x"] - inputs["y"])
    np.testing.assert_array_equal(outputs["sum"], inputs["x"] + inputs["y"])


def test_a_dense_buffer_takes_none_of_the_calls_memory():
    model = frit.load(SUM_AND_DIFFERENCE, memory_limit=1 << 16)
    out = {"sum": zeros(1 << 16, 3), "difference": zeros(1 << 16, 3)}
    model.run(x_and_y(1 << 16), out=out)
    assert out["sum"][1].tolist() == [12, 20, 30]
    with pytest.raises(frit.ResourceError):
        model.run(x_and_y(1 << 16))


def test_a_buffer_may_be_an_input():
    model = frit.load(parse("(float[n, n] x) => (float[n, n] y) { y = Transpose(x) }"))
    x = np.arange(1600, dtype=np.float32).reshape(40, 40)
    expected = x.T.copy()
    model.run({"x": x}, out={"y": x})
    np.testing.assert_array_equal(x, expected)


def test_buffers_may_interleave(model):
    inputs, both = x_and_y(2), zeros(2, 3, 2)
    model.run(inputs, out={"sum": both[..., 0], "difference": both[..., 1]})
    np.testing.assert_array_equal(both.sum(axis=2), 2 * inputs["x"])


def test_a_size_that_depends_on_data_is_checked_too():
    model = frit.load(parse("(float[n] x) => (int64[1, k] y) { y = NonZero(x) }"))
    x, buffer = np.float32([0, 5, 0, 7]), zeros(1, 2, dtype="int64")
    assert model.run({"x": x}, out={"y": buffer})["y"].tolist() == [[1, 3]]
    with pytest.raises(
        frit.InputError, match=r"is int64\[1, 2\], but that output is int64\[1, 4\]"
    ):
        model.run({"x": x + 1}, out={"y": buffer})


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"sum": zeros(2, 3)}, r"out 'sum' is float32\[2, 3\], but that output is float32\[4, 3\]"),
        ({"sum": zeros(4, 3, dtype="float64")}, "out 'sum' is float64"),
        ({"sum": np.broadcast_to(zeros(3), (4, 3))}, "read-only"),
        ({"sum": np.lib.stride_tricks.as_strided(zeros(3), (4, 3), (0, 4))}, "share memory"),
        ({"sum": [0.0]}, "must be a NumPy array"),
        ({"total": zeros(4, 3)}, "no output 'total'"),
        ({"difference": zeros(4, 3)}, "not among the outputs"),
        (zeros(4, 3), "must be a dict"),
    ],
)
def test_a_wrong_buffer_is_refused(model, out, message):
    with pytest.raises(frit.InputError, match=message):
        model.run(x_and_y(4), ["sum"], out=out)


def test_two_outputs_cannot_share_a_buffer(model):
    buffer = zeros(5, 3)
    for other in [buffer[:4], buffer[1:]]:
        with pytest.raises(frit.InputError, match="'difference' and out 'sum' share memory"):
            model.run(x_and_y(4), out={"sum": buffer[:4], "difference": other})
