"""The NumPy formulas that several families of samples share."""

import math

import numpy as np

erf = np.vectorize(math.erf)


def over_root_mean_square(x):
    """Stands in for onnx.reference, which would round float64 to float32 here."""
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)


def windows(x, shape):
    return np.lib.stride_tricks.sliding_window_view(x, shape, (2, 3))


def conv2d(x, weights, bias, offset):
    exact = np.int64 if x.dtype == np.int8 else np.float64
    patches = windows(x, weights.shape[2:]).astype(exact)
    weights = weights.astype(exact) - (0 if offset is None else offset[:, None, None, None])
    return np.einsum("nchwij,ocij->nohw", patches, weights) + bias[:, None, None]


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def root_mean_square_norm(x, scale, epsilon):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + epsilon) * scale


def standardised(x, scale, shift):
    return root_mean_square_norm(x - x.mean(-1, keepdims=True), scale, 1e-12) + shift


def attended(queries, keys, values, mask=0.0):
    """Attention for one head."""
    if np.asarray(mask).dtype == bool:
        mask = np.where(mask, 0, -np.inf)
    scores = np.exp(queries @ keys.swapaxes(-1, -2) / queries.shape[-1] ** 0.5 + mask)
    return scores / scores.sum(-1, keepdims=True) @ values
