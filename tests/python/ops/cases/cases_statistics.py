"""Reductions and norms of several steps, and the losses."""

import numpy as np

from operator_case import f32, ints, op, tensor, weights

INF = np.inf


def standardized(x, axes):
    """ONNX Runtime leaves out the specification's epsilon, and so gives NaN for equal elements."""
    wide = x.astype(float)
    centred = wide - wide.mean(axes, keepdims=True)
    return (centred / (wide.std(axes, keepdims=True) + 1e-9)).astype(x.dtype)


def log_sum_exp(x):
    return np.logaddexp.reduce(x, axis=1, keepdims=True)


def reductions():
    for kind in ["ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"]:
        yield op(kind, f32("p", "q", 3).between(0.5, 2), axes=[0, -1], keepdims=0, opset=11)
    yield op("ReduceL1", tensor("int64", "a", "b"), ints(1))
    yield op("ReduceL2", tensor("int32", "a", "b"), ints(0))
    yield op("ReduceL2", tensor("float16", "p", "q").between(300, 400), ints(1))
    yield op("ReduceSumSquare", f32("a", "b"), ints(), noop_with_empty_axes=1, numpy=np.square)
    extremes = f32("a", "b").among(*[-INF] * 30, INF, 1000, -1000, 999)
    yield op("ReduceLogSumExp", extremes, ints(1), numpy=log_sum_exp)
    ties = f32("a", "p", "b").among(-INF, 0, 2)
    yield op("Hardmax", ties, axis=1)
    yield op("Hardmax", ties, opset=11)


def standardize_groups(x, scale, bias):
    rows = x.reshape(len(x), 2, 3 * x.shape[2])
    rows = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)
    return (rows * scale[:, None] + bias[:, None]).reshape(x.shape)


def response_norm(size, alpha, beta, bias):
    def run(x):
        distance = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
        is_near = (distance >= -((size - 1) // 2)) & (distance <= size // 2)
        return x / (bias + alpha / size * (is_near.astype(x.dtype) @ x**2)) ** beta

    attributes = {"size": size, "alpha": alpha, "beta": beta, "bias": bias}
    return op("LRN", f32("a", "b", "p"), **attributes, numpy=run)


def norms():
    yield op("RMSNormalization", f32("a", 24), weights(24), opset=23)
    yield op("RMSNormalization", f32("p", 3, "w"), f32("w"), axis=1, epsilon=0.1, opset=23)
    yield op("InstanceNormalization", f32("p", "q", "h", "w"), f32("q"), f32("q"), opset=7)
    yield op("GroupNormalization", f32("p", 6, "w"), f32(6), f32(6), num_groups=2, opset=21)
    by_group = f32("a", 6, "w"), f32(2), f32(2)
    yield op("GroupNormalization", *by_group, num_groups=2, opset=18, numpy=standardize_groups)
    yield op("GroupNormalization", f32("p", "q", "w"), f32("q"), f32("q"), num_groups=1, opset=21)
    yield op("LpNormalization", f32("p", "q").among(0, 0, 0, -3), axis=0, p=1, opset=7)
    yield op("LpNormalization", f32("p", "q"))
    yield op(
        "MeanVarianceNormalization",
        f32("p", "q", "h", "w"),
        opset=9,
        numpy=lambda x: standardized(x, (0, 2, 3)),
    )
    yield op(
        "MeanVarianceNormalization", f32("p", "w"), axes=[-1], numpy=lambda x: standardized(x, -1)
    )
    yield op("LRN", f32("p", "q", "h", "w"), size=3, alpha=0.5, opset=7)
    yield response_norm(size=4, alpha=2.0, beta=0.5, bias=0.5)
    yield response_norm(size=99, alpha=-1.0, beta=2.0, bias=-1.0)

    channels = [f32("q").between(0.5, 2)] * 4
    image = f32("p", "q", "w")
    yield op("BatchNormalization", image, *channels, training_mode=1, momentum=0.75, outputs=3)
    elements = [f32("q", "w").between(0.5, 2)] * 4
    yield op("BatchNormalization", image, *elements, spatial=0, opset=7)


def losses():
    labels = tensor("int64", "p", "w").between(0, 4)
    class_weights = f32(5).between(0.5, 2)
    for kind in ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]:
        yield op(kind, f32("p", 5, "w"), labels, class_weights, ignore_index=2)
        some_ignored = tensor("int64", "p").among(0, -100)
        yield op(kind, f32("p", "q"), some_ignored, ignore_index=-100, reduction="none")
    yield op("SoftmaxCrossEntropyLoss", f32("p", 5, "w"), labels, reduction="sum", outputs=2)
    # What stands in for an ignored label must leave no trace.
    yield op(
        "NegativeLogLikelihoodLoss",
        f32("a", 2).among(-INF),
        tensor("int32", "a").among(9),
        ignore_index=9,
        reduction="sum",
        numpy=lambda *_: np.float32(0),
    )


CASES = [*reductions(), *norms(), *losses()]
