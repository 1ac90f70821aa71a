"""What a sample is: its operands, its attributes and its expected results."""

import inspect
from dataclasses import dataclass, field

import numpy as np


def as_dtype(values, dtype):
    """Converts as Cast does, between numbers and strings too."""
    values = np.asarray(values)
    if dtype in ("string", object):
        spell = np.frompyfunc(lambda x: x if isinstance(x, str) else f"{float(x):g}", 1, 1)
        return np.asarray(spell(values), object)
    return (values.astype(float) if values.dtype == object else values).astype(dtype)


def empty_for_zero(strings):
    """NumPy fills an array of objects with the integer 0, where ONNX has the empty string."""
    return np.where(strings == 0, "", strings) if strings.dtype == object else strings


@dataclass(frozen=True)
class Data:
    """An operand that is an input of the graph. Every dtype holds the whole part of its values."""

    shape: tuple
    values: tuple = ()

    def array(self, dtype, seed):
        if self.values:
            return as_dtype(np.reshape(self.values, self.shape), dtype)
        drawn = np.random.default_rng(seed).integers(4, 16, self.shape) / 4
        return as_dtype({"bool": drawn > 2, "string": drawn // 1}.get(dtype, drawn), dtype)


@dataclass(frozen=True)
class Typed(Data):
    """Data that keeps its dtype, for a variadic input whose operands differ in dtype."""

    dtype: str = ""

    def array(self, dtype, seed):
        return super().array(self.dtype, seed)


@dataclass(frozen=True)
class Sample:
    """An operand is Data, None, or the contents of a constant.

    An attribute may be a function of the first operand's dtype.

    `numpy` gives the expected results where onnx.reference cannot. An operand that a row gives a
    layout is described here, and passed to `numpy`, as NCHW.
    """

    operands: tuple
    attributes: dict = field(default_factory=dict)
    results: int | None = None
    numpy: object = None

    def attributes_for(self, arrays):
        return {
            name: value(arrays[0].dtype) if inspect.isfunction(value) else value
            for name, value in self.attributes.items()
        }


def data(*shape):
    return Data(shape)


def given(values):
    return Data(np.shape(values), tuple(np.ravel(values)))


def sample(*operands, results=None, numpy=None, **attributes):
    return Sample(operands, attributes, results, numpy)


X = data(2, 3)
IMAGE = data(1, 2, 4, 5)
