"""Fourier transforms, windows and filter banks.

ONNX Runtime's transforms lose several digits, so NumPy's transforms give the expected values.
"""

import numpy as np

from operator_case import f32, op, tensor, weights


def as_complex(x):
    x = x.astype(np.float64)
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_parts(y, dtype):
    return np.stack([y.real, y.imag] if np.iscomplexobj(y) else [y], -1).astype(dtype)


def numpy_dft(x, length=None, axis=-2, inverse=0, onesided=0):
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    return as_parts(transform(as_complex(x), length, axis % x.ndim), x.dtype)


def numpy_stft(x, step, window, onesided=1):
    signal = as_complex(x) if x.ndim == 3 else x.astype(np.float64)
    frames = np.lib.stride_tricks.sliding_window_view(signal, len(window), 1)[:, ::step]
    return as_parts((np.fft.rfft if onesided else np.fft.fft)(frames * window), x.dtype)


def scalar(value, dtype="int64"):
    return "" if value is None else np.array(value, dtype)


def dfts():
    def dft(x, length=None, axis=None, **flags):
        def expected(x):
            return numpy_dft(x, length, -2 if axis is None else axis, **flags)

        return op("DFT", x, scalar(length), scalar(axis), numpy=expected, **flags)

    yield dft(f32("a", "q", 1))
    yield dft(f32("p", "b", "q", 2), axis=0, inverse=1)
    yield dft(f32("a", "w", "b", 1), axis=-3, onesided=1)
    yield dft(f32("a", "w", 2), inverse=1, onesided=1)
    yield dft(tensor("float16", "a", "q", 1), 11, onesided=1)
    for length in [15, 16]:
        yield dft(tensor("float64", "a", "q", 2), length, inverse=1, onesided=1)
    x = f32("a", "q", "p", 2)
    yield op("DFT", x, opset=17, numpy=lambda x: numpy_dft(x, axis=1))
    yield op("DFT", x, scalar(6, "int32"), axis=2, opset=17, numpy=lambda x: numpy_dft(x, 6, 2))


def stfts():
    def stft(x, step, window=None, length=None, **flags):
        def expected(x):
            return numpy_stft(x, step, np.ones(length) if window is None else window, **flags)

        given = "" if window is None else window
        return op("STFT", x, scalar(step), given, scalar(length), numpy=expected, **flags)

    yield stft(f32("a", "w", 1), 2, length=6)
    yield stft(f32("a", "w"), 3, weights(7), 7)
    yield stft(f32("p", "w", 2), 5, weights(4), onesided=0)
    yield stft(tensor("float16", "p", "w", 1), 1, weights(5, dtype="float16"))


def windows():
    for kind in ["HannWindow", "HammingWindow", "BlackmanWindow"]:
        yield op(kind, op("Size", f32("b")))
        yield op(kind, scalar(12, "int32"), periodic=0)
    yield op("BlackmanWindow", scalar(8), output_datatype=6)
    hertz = [scalar(bound, "float32") for bound in (20, 7600)]
    yield op("MelWeightMatrix", scalar(80), scalar(400), scalar(16000), *hertz)
    yield op("MelWeightMatrix", op("Size", f32("q")), scalar(63), scalar(22050), *hertz)


CASES = [*dfts(), *stfts(), *windows()]
