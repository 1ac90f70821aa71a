"""One call of each operator in the registry, written to suit any of the operator's rows."""

import inspect
import math
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
import onnx

import frit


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


erf = np.vectorize(math.erf)

X = data(2, 3)
IMAGE = data(1, 2, 4, 5)

UNARY = """Abs Ceil Cos Exp Floor Identity IsNaN LeakyRelu Log LogSoftmax Neg NonZero Not
    Reciprocal Relu Round Shape Sigmoid Sign Sin Size Softmax Sqrt Tanh Transpose"""
BINARY = """Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Sub
    Sum Xor"""
REDUCTIONS = "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"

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
    "Gelu": sample(X, numpy=lambda x: x * (1 + erf(x / 2**0.5)) / 2),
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
}


def gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def fast_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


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


def rotated(x, positions, cosines, sines):
    points = (x[..., :2] + 1j * x[..., 2:]) * (cosines + 1j * sines)[positions]
    return np.concatenate([points.real, points.imag], -1)


TOKENS = data(1, 3, 4)
ONE_HEAD = data(1, 1, 3, 4)


def two_taps(x, taps, _, past):
    return np.concatenate([past, x[..., :-1]], -1) * taps[..., 0] + x * taps[..., 1], x[..., -1:]


def best_expert(x, scores, first, last):
    """A mixture of one expert for each token, whose activation changes nothing."""
    chosen = scores.argmax(1)
    return (last[chosen] @ first[chosen] @ x[..., None])[..., 0]


EARLIER = np.tri(3, dtype=bool)

SAMPLES |= {
    "Attention": sample(ONE_HEAD, ONE_HEAD, ONE_HEAD, given(EARLIER), numpy=attended),
    "CausalConvWithState": sample(TOKENS, data(3, 1, 2), data(3), data(1, 3, 1), results=2),
    "LinearAttention": sample(
        *[TOKENS] * 3,
        q_num_heads=1,
        kv_num_heads=1,
        update_rule="linear",
        results=2,
    ),
    "RotaryEmbedding": sample(ONE_HEAD, data(5, 2), data(5, 2), given([[4, 0, 2]])),
    "TensorScatter": sample(TOKENS, data(1, 1, 4), given([1])),
    "SimplifiedLayerNormalization": sample(
        X, data(3), epsilon=0.5, numpy=lambda x, scale: root_mean_square_norm(x, scale, 0.5)
    ),
    "com.microsoft.Attention": sample(
        given(np.eye(3)[None]),
        data(3, 12),
        num_heads=1,
        numpy=lambda x, weights: attended(*np.split(x @ weights, 3, -1)),
    ),
    "com.microsoft.BiasGelu": sample(X, data(3), numpy=lambda x, bias: gelu(x + bias)),
    "com.microsoft.CausalConvWithState": sample(
        TOKENS, data(3, 1, 2), None, data(1, 3, 1), numpy=two_taps
    ),
    "com.microsoft.EmbedLayerNormalization": sample(
        given([[1, 0]]),
        given([[0, 0]]),
        *[X] * 3,
        *[data(3)] * 2,
        numpy=lambda ids, segments, words, places, kinds, scale, shift: standardised(
            words[ids] + places + kinds[segments], scale, shift
        ),
    ),
    "com.microsoft.FastGelu": sample(X, data(3), numpy=lambda x, bias: fast_gelu(x + bias)),
    "com.microsoft.FusedConv": sample(
        IMAGE,
        data(3, 2, 2, 2),
        data(3),
        activation="Relu",
        numpy=lambda *operands: conv2d(*operands, None),
    ),
    "com.microsoft.FusedGemm": sample(
        X, data(3, 4), alpha=-1.0, activation="Relu", numpy=lambda a, b: np.maximum(-a @ b, 0)
    ),
    "com.microsoft.FusedMatMul": sample(X, X, transB=1, alpha=0.5, numpy=lambda a, b: a @ b.T / 2),
    "com.microsoft.GatedAdd": sample(X, X, data(2, 1), numpy=lambda x, y, gate: x + y * gate),
    "com.microsoft.GatedRMSNorm": sample(
        X,
        data(3),
        X,
        numpy=lambda x, scale, gate: over_root_mean_square(x) * scale * gate / (1 + np.exp(-gate)),
    ),
    "com.microsoft.Gelu": sample(X, numpy=gelu),
    "com.microsoft.GroupQueryAttention": sample(
        *[TOKENS] * 3,
        *[data(1, 1, 0, 4)] * 2,
        given([2]),
        3,
        num_heads=1,
        kv_num_heads=1,
        numpy=lambda query, key, value, *_: attended(query, key, value, EARLIER),
    ),
    "com.microsoft.LinearAttention": sample(
        *[TOKENS] * 3,
        q_num_heads=1,
        kv_num_heads=1,
        update_rule="linear",
        numpy=lambda q, k, v: ((q @ k.mT * EARLIER) @ v / 2, (k.mT @ v)[None]),
    ),
    "com.microsoft.LinearAttentionGate": sample(
        TOKENS, data(4), data(4), numpy=lambda a, bias, scale: scale * np.log1p(np.exp(a + bias))
    ),
    "com.microsoft.MoE": sample(
        *(X, given([[1, 3], [2, 1]]), data(2, 4, 3), None, data(2, 3, 4)),
        normalize_routing_weights=1,
        numpy=lambda x, scores, first, _, last: best_expert(x, scores, first, last),
    ),
    "com.microsoft.QMoE": sample(
        *(X, given([[1, 3], [2, 1]]), data(2, 4, 3), data(2, 4), None),
        *(data(2, 3, 4), given([[2**-10] * 3] * 2)),
        expert_weight_bits=8,
        activation_type="identity",
        numpy=lambda x, scores, first, s, _, last, t: best_expert(
            x, scores, (first - 128.0) * s[..., None], (last - 128.0) * t[..., None]
        ),
    ),
    "com.microsoft.MRotaryEmbedding": sample(
        *(TOKENS, given([[[4, 0, 2]]] * 3), data(5, 2), data(5, 2)),
        mrope_section=[1, 0, 1],
        num_heads=1,
        numpy=lambda x, positions, *tables: rotated(x, positions[0], *tables),
    ),
    "com.microsoft.MultiHeadAttention": sample(*[TOKENS] * 3, num_heads=1, numpy=attended),
    "com.microsoft.QuickGelu": sample(X, numpy=lambda x: x / (1 + np.exp(-1.702 * x))),
    "com.microsoft.RotaryEmbedding": sample(
        TOKENS, given([[4, 0, 2]]), data(5, 2), data(5, 2), numpy=rotated
    ),
    "com.microsoft.SkipLayerNormalization": sample(
        X, X, data(3), data(3), numpy=lambda x, skip, *rest: standardised(x + skip, *rest)
    ),
    "com.microsoft.SkipSimplifiedLayerNormalization": sample(
        X, X, data(3), numpy=lambda x, skip, scale: root_mean_square_norm(x + skip, scale, 1e-12)
    ),
}


def group_norm(x, scale, bias):
    return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * scale[:, None, None] + bias[:, None, None]


def response_norm(x):
    return x / (1 + (x**2).sum(1, keepdims=True) * 0.5 / 3) ** 0.75


MORE_UNARY = """Acosh Asinh Atan BitwiseNot Celu Cosh Elu EyeLike Hardmax IsInf
    LpNormalization Mish Selu Sinh Softplus Softsign Swish Tan ThresholdedRelu"""
NORMS = "ReduceL1 ReduceL2 ReduceSumSquare"

SAMPLES |= {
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


def through_cond(x):
    return frit.cond(x, lambda: 1.0, lambda: 2.0)


def through_case(x):
    return frit.case(x, [lambda: 2.0, lambda: 1.0, lambda: 2.0])


def through_while(x):
    return frit.while_loop(lambda _, n: n < 1, lambda kept, n: (kept, n + 1), (x, 0.0))[1]


# The operators with bodies. Given a scalar 1 of any of its dtypes, each operator gives 1.
BUILT_WITH_BODIES = {
    "frit.Cond": through_cond,
    "frit.Case": through_case,
    "frit.While": through_while,
    "If": through_cond,
}

# These operators come only from a file, so the builder gets them from `load_graph`.
LOADED_WITH_BODIES = {
    "Loop": """(bool x) => (float y) <int64 once = {1}, float zero = {0}> {
        y = Loop(once, x, zero) <body = step (int64 i, bool go, float n) => (bool again, float m) {
            again = Identity(go)
            m = Exp(n)
        }>
    }""",
    "Scan": """(bool x) => (float y) <float zero = {0}, float[1] ones = {1}> {
        y = Scan(zero, ones) <num_scan_inputs = 1, body = step (float n, float one) => (float m) {
            m = Add(n, one)
        }>
    }""",
}


@dataclass(frozen=True)
class Typed(Data):
    """Data that keeps its dtype, for a variadic input whose operands differ in dtype."""

    dtype: str = ""

    def array(self, dtype, seed):
        return super().array(self.dtype, seed)


def quantized(x, scale, zero_point):
    steps, zero = x / scale.astype(float), zero_point.astype(float)
    if "float" in zero_point.dtype.name:
        return (steps + zero).astype(zero_point.dtype)
    limits = ml_dtypes.iinfo(zero_point.dtype)
    return np.clip(np.rint(steps) + zero, limits.min, limits.max)


def first_lstm_step(gates):
    i, o = (1 / (1 + np.exp(-gates[..., k : k + 1])) for k in (0, 1))
    return (o * np.tanh(i * np.tanh(gates[..., 3:])))[None]


def real(values, scale, zero_point):
    return (values.astype(float) - zero_point) * scale


def integer_conv(x, w, of_x, of_w):
    return conv2d(real(x, 1, of_x), real(w, 1, of_w), np.zeros(len(w)), None)


def qlinear_conv(x, x_scale, of_x, w, w_scale, of_w, y_scale, of_y, bias):
    sums = integer_conv(x, w, of_x, of_w) + bias[:, None, None]
    return quantized(sums * x_scale * w_scale, y_scale, of_y)


def qlinear_matmul(*operands):
    return quantized(real(*operands[:3]) @ real(*operands[3:6]), *operands[6:])


def packed_matmul(a, packed, scales, zero_points, groups, bias):
    values = np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)
    return a @ real(values, scales[:, groups], zero_points[:, groups]).T + bias


def dynamic_matmul(a, b, scale, zero_point, bias):
    """DynamicQuantizeMatMul, for an A with no negative element."""
    step = a.max() / 255
    return np.rint(a / step) * step @ real(b, scale, zero_point) + bias


def qgemm(*operands):
    """QGemm, for scales of 1."""
    return quantized(real(*operands[:3]) @ real(*operands[3:6]) + operands[6], *operands[7:])


def qlinear(function, *operands, **attributes):
    """Each operand is a tensor, a scale and a zero point, and `function` works on real values."""

    def expected(*arrays):
        values = [real(*arrays[i : i + 3]) for i in range(0, len(arrays) - 2, 3)]
        return quantized(function(*values), *arrays[-2:])

    flat = [part for operand in operands for part in operand]
    return sample(*flat, *FINE_GRID, numpy=expected, **attributes)


# A scale and a zero point.
GRID = (given(1), given(1))
FINE_GRID = (given(0.0713), given(2))
QUANTIZED = (X, given(0.3), given(1))
QUANTIZED_IMAGE = (IMAGE, given(0.3), given(1))

SAMPLES |= {
    "QuantizeLinear": sample(X, given(2), given(1), numpy=quantized),
    "DequantizeLinear": sample(X, data(3), data(3), numpy=real),
    "DynamicQuantizeLinear": sample(given([-1, 0.25, 1.75]), results=3),
    "MatMulInteger": sample(X, data(3, 4), given(2), data(4)),
    "ConvInteger": sample(IMAGE, data(3, 2, 2, 2), given(2), given(1), numpy=integer_conv),
    "QLinearMatMul": sample(
        X, *GRID, data(3, 4), *GRID, given(0.5), given(3), numpy=qlinear_matmul
    ),
    "QLinearConv": sample(
        IMAGE, *GRID, data(3, 2, 2, 2), *GRID, *FINE_GRID, data(3), numpy=qlinear_conv
    ),
    "com.microsoft.QLinearConv": sample(
        IMAGE, *GRID, data(3, 2, 2, 2), *GRID, *FINE_GRID, data(3), numpy=qlinear_conv
    ),
    "com.microsoft.NhwcMaxPool": sample(
        data(1, 2, 2, 3), kernel_shape=[2, 2], numpy=lambda x: x.max((1, 2), keepdims=True)
    ),
    "com.microsoft.CDist": sample(X, data(4, 3), numpy=lambda a, b: ((a[:, None] - b) ** 2).sum(2)),
    "com.microsoft.MurmurHash3": sample(given([0]), numpy=hash_of_zero),
    "com.microsoft.QuantizeLinear": sample(X, given(2), given(1), numpy=quantized),
    "com.microsoft.DequantizeLinear": sample(X, data(3), data(3), numpy=real),
    "com.microsoft.DynamicQuantizeMatMul": sample(
        X, data(3, 4), data(4), data(4), data(4), numpy=dynamic_matmul
    ),
    "com.microsoft.DynamicQuantizeLSTM": sample(
        *(
            data(1, 1, 3),
            data(1, 3, 4),
            data(1, 1, 4),
            *[None] * 5,
            *[given([0.125]), given([1])] * 2,
        ),
        results=1,
        numpy=lambda x, w, *_: first_lstm_step(x @ real(w, 0.125, 1)),
    ),
    "com.microsoft.QAttention": sample(
        *(given(np.eye(3)[None]), data(3, 12), data(12), given(1), given(0.5)),
        num_heads=1,
        numpy=lambda x, w, bias, *_: attended(*np.split(x @ (w * 0.5) + bias, 3, -1)),
    ),
    "com.microsoft.MatMulIntegerToFloat": sample(
        *(X, data(3, 4), given(2), data(4), given(1), data(4), data(4)),
        numpy=lambda a, b, s, t, of_a, of_b, bias: real(a, s, of_a) @ real(b, t, of_b) + bias,
    ),
    "com.microsoft.MatMulNBits": sample(
        *(data(2, 16), data(3, 1, 8), data(3, 1), data(3, 1), given([0] * 16), data(3)),
        K=16,
        N=3,
        block_size=16,
        numpy=packed_matmul,
    ),
    "com.microsoft.GatherBlockQuantized": sample(
        *(data(3, 16), given([2, 0]), data(3, 1)),
        bits=lambda dtype: 8 if dtype == np.uint8 else 4,
        block_size=16,
        numpy=lambda table, rows, scales: real(
            table, scales, np.array(128 * (table.dtype == np.uint8))
        )[rows],
    ),
    # In FP4, the codes 3 and 5 stand for 1 and 0.5.
    "com.microsoft.MatMulBnb4": sample(
        *(data(2, 16), given([0x35] * 24), data(3)),
        K=16,
        N=3,
        block_size=16,
        quant_type=0,
        numpy=lambda a, _, scales: a @ np.outer([1, 0.5] * 8, scales),
    ),
    "com.microsoft.QEmbedLayerNormalization": sample(
        *(given([[1, 0]]), given([[0, 0]]), *[X] * 3, *[data(3)] * 2, given([[1, 1]])),
        *[given(0.5)] * 5,
        *[given(0)] * 5,
        numpy=lambda ids, segments, words, places, kinds, scale, shift, *_: standardised(
            (words[ids] + places + kinds[segments]) / 2, scale / 2, shift / 2
        ),
    ),
    "com.microsoft.QGemm": sample(X, *GRID, data(3, 4), *GRID, data(4), *FINE_GRID, numpy=qgemm),
    "com.microsoft.QLinearAdd": qlinear(np.add, QUANTIZED, (data(3), *GRID)),
    "com.microsoft.QLinearMul": qlinear(np.multiply, QUANTIZED, (data(3), *GRID)),
    "com.microsoft.QLinearSigmoid": qlinear(lambda x: 1 / (1 + np.exp(-x)), QUANTIZED),
    "com.microsoft.QLinearLeakyRelu": qlinear(lambda x: np.maximum(x, x / 100), QUANTIZED),
    "com.microsoft.QLinearSoftmax": qlinear(
        lambda x: np.exp(x) / np.exp(x).sum(), QUANTIZED, opset=11, axis=0
    ),
    "com.microsoft.QLinearGlobalAveragePool": qlinear(
        lambda x: x.mean((2, 3), keepdims=True), QUANTIZED_IMAGE
    ),
    "com.microsoft.QLinearAveragePool": qlinear(
        lambda x: windows(x, [2, 2]).mean((4, 5)), QUANTIZED_IMAGE, kernel_shape=[2, 2]
    ),
    "com.microsoft.QLinearWhere": sample(
        *(data(2, 3), *QUANTIZED, data(3), *GRID, *FINE_GRID),
        numpy=lambda condition, *x: quantized(
            np.where(condition, real(*x[:3]), real(*x[3:6])), *x[6:]
        ),
    ),
    "com.microsoft.QLinearConcat": sample(
        *FINE_GRID,
        *(Typed((2, 3), dtype="uint8"), Typed((), (0.3,), "float32"), Typed((), (1,), "uint8")),
        axis=0,
        numpy=lambda scale, zero_point, *part: quantized(real(*part), scale, zero_point),
    ),
}
