"""Samples of the operators that no other family has."""

import numpy as np
import onnx

from registry_samples.references import conv2d, erf, gelu, over_root_mean_square, windows
from registry_samples.sample import IMAGE, X, as_dtype, data, given, sample


def overlap_pairs(columns, *_):
    first, second = columns[0]
    return (np.pad(first, (0, 1)) + np.pad(second, (1, 0)))[None, None]


def opposite_corners(x, _):
    return x[:, :, None, [0, -1], [0, -1]]


def padded(x, pads, value, _):
    return np.pad(x, [(0, 0), pads], constant_values=as_dtype(value, x.dtype))


def cast_like(x, like):
    if like.dtype.name == "float8_e8m0fnu":
        return onnx.numpy_helper.to_float8e8m0(as_dtype(x, "float32"))
    return as_dtype(x, like.dtype)


def hash_of_zero(x):
    """As scikit-learn's `murmurhash3_32` gives it for "0", and for 4 or 8 zero bytes."""
    return np.array(
        [3530670207 if x.dtype == object else {4: 593689054, 8: 1669671676}[x.itemsize]]
    )


def power(x, y):
    return x.astype(np.float64) ** y.astype(np.float64)


def group_norm(x, scale, bias):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * scale[:, None, None] + bias[:, None, None]


def response_norm(x):
    return x / (1 + (x**2).sum(1, keepdims=True) * 0.5 / 3) ** 0.75


UNARY = """Abs Ceil Cos Exp Floor Identity IsNaN LeakyRelu Log LogSoftmax Neg NonZero Not
    Reciprocal Relu Round Shape Sigmoid Sign Sin Size Softmax Sqrt Tanh Transpose"""
BINARY = """Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Sub
    Sum Xor"""
REDUCTIONS = "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"
MORE_UNARY = """Acosh Asinh Atan BitwiseNot Celu Cosh Elu EyeLike Hardmax IsInf
    LpNormalization Mish Selu Sinh Softplus Softsign Swish Tan ThresholdedRelu"""
NORMS = "ReduceL1 ReduceL2 ReduceSumSquare"


SAMPLES = {
    **dict.fromkeys(UNARY.split(), sample(X)),
    **dict.fromkeys(BINARY.split(), sample(X, data(3))),
    **dict.fromkeys(REDUCTIONS.split(), sample(X, [1])),
    "StringConcat": sample(X, data(3)),
    "StringSplit": sample(given(["a.b", "c"]), delimiter=".", results=2),
    "StringNormalizer": sample(
        given(["a", "The", "é"]),
        case_change_action="UPPER",
        stopwords=["the"],
        numpy=lambda _: np.array(["A", "É"], object),
    ),
    "RegexFullMatch": sample(given(["ab", "abc"]), pattern="a."),
    "TfIdfVectorizer": sample(
        given([7, 8, 7]),
        mode="TF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        ngram_counts=[0],
        ngram_indexes=[0, 1],
        pool_int64s=[7, 8],
        pool_strings=["7", "8"],
        numpy=lambda _: np.array([2, 1]),
    ),
    "com.microsoft.Tokenizer": sample(
        given(["ab c"]),
        mark=0,
        mincharnum=1,
        pad_value="#",
        tokenexp="[a-z]+",
        numpy=lambda _: np.array([["ab", "c"]], object),
    ),
    "com.microsoft.CDist": sample(X, data(4, 3), numpy=lambda a, b: ((a[:, None] - b) ** 2).sum(2)),
    "com.microsoft.MurmurHash3": sample(given([0]), numpy=hash_of_zero),
    "ArgMax": sample(X, axis=1),
    "ArgMin": sample(X, axis=1),
    "AveragePool": sample(IMAGE, kernel_shape=[2, 2]),
    "BatchNormalization": sample(IMAGE, data(2), data(2), data(2), data(2)),
    "Cast": sample(X, to="float64", numpy=lambda x: x.astype(np.float64)),
    "CastLike": sample(X, data(3), numpy=cast_like),
    "Clip": sample(X, given(2), given(3)),
    "Compress": sample(X, given([1, 0, 1]), axis=1),
    "Concat": sample(X, data(1, 3), axis=0),
    "ConstantOfShape": sample([2, 3]),
    "Conv": sample(IMAGE, data(3, 2, 2, 2), data(3)),
    "CumProd": sample(X, 1),
    "CumSum": sample(X, 1),
    "MaxUnpool": sample(
        data(1, 1, 1, 2), given([[[[4, 3]]]]), [1, 1, 2, 4], kernel_shape=[2, 2], strides=[2, 2]
    ),
    "Scatter": sample(
        X,
        given([[2], [0]]),
        data(2, 1),
        axis=1,
        numpy=lambda x, i, y: np.where(np.arange(3) == i, y, x),
    ),
    "ScatterElements": sample(X, given([[2], [0]]), data(2, 1), axis=1),
    "ScatterND": sample(X, given([[1]]), data(1, 3)),
    "Dropout": sample(X, given(0.5), False, results=2),
    "Erf": sample(X, numpy=erf),
    "Expand": sample(data(3), [2, 1]),
    "Flatten": sample(IMAGE, axis=2),
    "Gather": sample(X, given([2, 0]), axis=1),
    "GatherElements": sample(X, given([[2, 0], [1, 1]]), axis=1),
    "GatherND": sample(X, given([[1, 2], [0, 1]])),
    "Gelu": sample(X, numpy=gelu),
    "Gemm": sample(X, data(3, 4), data(4)),
    "GlobalAveragePool": sample(IMAGE),
    "LSTM": sample(data(2, 1, 3), data(1, 8, 3), data(1, 8, 2), data(1, 16), given([2]), results=2),
    "LayerNormalization": sample(
        X,
        data(3),
        data(3),
        numpy=lambda x, scale, bias: (
            over_root_mean_square(x - x.mean(-1, keepdims=True)) * scale + bias
        ),
    ),
    "MatMul": sample(X, data(3, 4)),
    "GroupedMatMul": sample(
        *(X, data(2, 3, 4), given([[1, 0], [1, 1]]), data(2, 4)),
        numpy=lambda x, stack, groups, bias: (
            (x[:, None, None] @ stack[groups])[:, :, 0] + bias[groups]
        ),
    ),
    "MaxPool": sample(IMAGE, kernel_shape=[2, 2], numpy=lambda x: windows(x, [2, 2]).max((4, 5))),
    "Mod": sample(X, data(3), fmod=1),
    "NonMaxSuppression": sample(
        given([[[0, 0, 2, 2], [0, 0, 2, 2.5], [5, 5, 6, 6]]]),
        given([[[0.5, 0.9, 0.3]]]),
        given([3]),
        given([0.5]),
        given([0.1]),
    ),
    "Pad": sample(X, [1, 2], given(1), [1], numpy=padded),
    "Pow": sample(X, given([1, 2, 3]), numpy=power),
    # Distributions with one outcome. test_draws.py has the other distributions.
    "Bernoulli": sample(given([0, 1, 1]), numpy=lambda x: x),
    "Multinomial": sample(given([[0, 99, 0]]), sample_size=2, numpy=lambda _: np.ones((1, 2))),
    "RandomNormal": sample(shape=[2], mean=3, scale=0, numpy=lambda: np.full(2, 3)),
    "RandomNormalLike": sample(X, dtype="float32", scale=0, numpy=np.zeros_like),
    "RandomUniform": sample(shape=[2], low=1, numpy=lambda: np.ones(2)),
    "RandomUniformLike": sample(X, dtype="float32", low=1, numpy=np.ones_like),
    "Range": sample(1, 7, 2),
    "Reshape": sample(X, [3, -1]),
    "GRU": sample(data(2, 1, 3), data(1, 6, 3), data(1, 6, 2), data(1, 12), given([2]), results=2),
    "RNN": sample(data(2, 1, 3), data(1, 2, 3), data(1, 2, 2), data(1, 4), given([2]), results=2),
    "ReverseSequence": sample(X, given([2, 1, 2])),
    **dict.fromkeys(["BlackmanWindow", "HannWindow"], sample(5)),
    "HammingWindow": sample(5, alpha=0.75, beta=0.25),
    "DFT": sample(data(2, 3, 2), 4, 1),
    "MelWeightMatrix": sample(3, 32, given(8000), given(64), given(3072)),
    "STFT": sample(data(1, 8, 1), 2, data(4), 4),
    "Slice": sample(X, [0], [3], [1], [2]),
    "Split": sample(X, [1, 2], axis=1, results=2),
    "Squeeze": sample(IMAGE, [0]),
    "Tile": sample(X, [2, 1]),
    "TopK": sample(given([[3, 1, 2], [1, 2, 3]]), [2], results=2),
    "Trilu": sample(X, given(1)),
    "Unique": sample(given([3, 1, 0, 1]), results=4),
    "Unsqueeze": sample(X, [1]),
    "Where": sample(X, data(3), X),
    "AffineGrid": sample(data(1, 2, 3), [1, 1, 3, 5], align_corners=1),
    "CenterCropPad": sample(X, [4, 1]),
    "Col2Im": sample(data(1, 2, 3), [4], [2], numpy=overlap_pairs),
    "ConvTranspose": sample(IMAGE, data(2, 3, 2, 3), data(3), strides=[2, 2]),
    "DeformConv": sample(IMAGE, data(3, 2, 2, 2), data(1, 8, 3, 4), data(3), data(1, 4, 3, 4)),
    "DepthToSpace": sample(data(1, 8, 2, 3), blocksize=2),
    "GlobalLpPool": sample(IMAGE, numpy=lambda x: np.linalg.norm(x, axis=(2, 3), keepdims=True)),
    "GlobalMaxPool": sample(IMAGE),
    "GridSample": sample(
        IMAGE, given([[[[-1, -1], [1, 1]]]]), align_corners=1, numpy=opposite_corners
    ),
    "LpPool": sample(IMAGE, kernel_shape=[2, 2]),
    "MaxRoiPool": sample(
        IMAGE,
        given([[0, 1, 0, 3, 2]]),
        pooled_shape=[1, 1],
        numpy=lambda x, _: x[:, :, :3, 1:4].max((2, 3), keepdims=True),
    ),
    "Resize": sample(X, given([0, 0, 1, 1]), [], [4, 3], numpy=lambda x, *_: x.repeat(2, 0)),
    "RoiAlign": sample(IMAGE, given([[1, 0, 4, 3]]), given([0]), output_height=2),
    "SpaceToDepth": sample(data(1, 2, 4, 6), blocksize=2),
    "Upsample": sample(X, [1, 2], numpy=lambda x, _: x.repeat(2, 1)),
    "frit.Axpy": sample(X, data(3), alpha=2, numpy=lambda x1, x2: x1 + 2.0 * x2),
    "frit.Conv2D": sample(IMAGE, data(3, 2, 2, 3), data(3), data(3), numpy=conv2d),
    "frit.Histc": sample(
        X, bins=4, min=0, max=4, numpy=lambda x: np.histogram(x, bins=4, range=(0, 4))[0]
    ),
    "frit.OnesLike": sample(X, numpy=np.ones_like),
    **dict.fromkeys(MORE_UNARY.split(), sample(X)),
    **dict.fromkeys(["Acos", "Asin", "Atanh"], sample(given([-0.5, 0, 0.75]))),
    **dict.fromkeys(["BitwiseAnd", "BitwiseOr", "BitwiseXor", "PRelu"], sample(X, data(3))),
    **dict.fromkeys(NORMS.split(), sample(X, [1])),
    "BitCast": sample(X, to=lambda dtype: dtype, numpy=lambda x: x),
    "BitShift": sample(X, data(3), direction="LEFT"),
    "Det": sample(data(2, 3, 3)),
    # The bytes 0 and 60 are the float16 1.
    "DequantizePacked": sample(given([0, 60, *range(16)]), format="gguf:q4_0", shape=[1, 32]),
    "Expm1": sample(X),
    "GeGLU": sample(X, X, numpy=lambda a, b: gelu(a) * b),
    "Log1p": sample(X),
    "LogCumSumExp": sample(X, axis=1),
    "Pack": sample(X, bits=3),
    "SwiGLU": sample(X, X),
    "Unpack": sample(data(2, 1), 2, bits=4),
    "Einsum": sample(X, data(4, 3), equation="ij,kj->ki"),
    "GroupNormalization": sample(IMAGE, data(2), data(2), num_groups=1, numpy=group_norm),
    "HardSigmoid": sample(X, alpha=0.25),
    "HardSwish": sample(X, numpy=lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    "InstanceNormalization": sample(IMAGE, data(2), data(2)),
    "LRN": sample(IMAGE, size=3, alpha=0.5, numpy=response_norm),
    "Mean": sample(X, data(3)),
    "MeanVarianceNormalization": sample(
        X, axes=[0, 1], numpy=lambda x: (x - x.mean()) / (x.std() + 1e-9)
    ),
    "NegativeLogLikelihoodLoss": sample(X, given([2, 0]), data(3)),
    "OneHot": sample(
        given([2, 0]), 3, given([0, 1]), numpy=lambda *x: x[2][np.eye(3, dtype=int)[[2, 0]]]
    ),
    "RMSNormalization": sample(X, data(3), numpy=lambda x, scale: over_root_mean_square(x) * scale),
    "ReduceLogSum": sample(X, [1], numpy=lambda x, _: np.log(x.sum(1, keepdims=True))),
    "ReduceLogSumExp": sample(X, [1], numpy=lambda x, _: np.log(np.exp(x).sum(1, keepdims=True))),
    "Shrink": sample(X, bias=1.0, lambd=1.5),
    "SoftmaxCrossEntropyLoss": sample(X, given([2, 0]), data(3), results=2),
}
