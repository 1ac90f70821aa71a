"""Mixtures of experts against NumPy, and what a call of one reads and holds."""

import numpy as np
import pytest

import frit
from cases_experts import SWIGLU, packed
from operator_case import f32, op, tensor, weights
from oracles import MODEL_TOLERANCE, assert_outputs_match

MOE, QMOE = "com.microsoft.MoE", "com.microsoft.QMoE"
EXPERTS, HIDDEN, INNER = 5, 32, 48
X, SCORES = f32("n", HIDDEN), f32("n", EXPERTS)
FIRST, THIRD = weights(EXPERTS, INNER, HIDDEN), weights(EXPERTS, INNER, HIDDEN)[::-1] / 2
LAST, BIAS = weights(EXPERTS, HIDDEN, INNER) / 4, weights(EXPERTS, INNER)
FUSED = np.concatenate([FIRST, THIRD], 1)
everywhere = pytest.mark.parametrize(
    "options", [{}, {"optimize": False}, {"device": "cuda"}], ids=["optimized", "plain", "cuda"]
)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


def best_two(scores):
    chosen = np.argsort(-scores)[:2]
    return chosen, softmax(scores[chosen])


def mixture(activation, route=best_two, matrices=(FIRST, THIRD, LAST), bias=0 * BIAS):
    """`activation` takes the results of fc1 and fc3."""
    first, third, last = (matrix.astype(float) for matrix in matrices)

    def run(x, scores):
        y = np.zeros_like(x)
        for token, row in enumerate(x):
            for e, share in zip(*route(scores[token]), strict=True):
                y[token] += share * last[e] @ activation(first[e] @ row, third[e] @ row + bias[e])
        return y

    return run


def check(case, counts=(0, 1, 7, 70), **options):
    model, oracle = frit.load(case.model({}), **options), case.oracle()
    for count in counts:
        inputs = case.draw({"n": count})
        assert_outputs_match(model.run(inputs), oracle(inputs), context=f"for {count} tokens")
    assert model.stats.compilations == 1
    return model


def moe(expected, *operands, **attributes):
    attributes = {"k": 2, "normalize_routing_weights": 1} | attributes
    return op(MOE, X, SCORES, *operands, numpy=expected, **attributes)


def swiglu(gate, linear):
    gate = np.minimum(gate, 1)
    return gate * sigmoid(2 * gate) * (np.clip(linear, -1, 1) + 0.5)


def limited_afterwards(gate, linear):
    return np.minimum(gate * sigmoid(2 * gate), 1) * (np.clip(linear, -1, 1) + 0.5)


def geglu(gate, linear):
    return gate / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (gate + 0.044715 * gate**3))) * linear


def silu_gate(gate, linear):
    return gate * sigmoid(gate) * linear


LIMITED = {"activation_type": "swiglu", "activation_alpha": 2.0, "activation_beta": 0.5}
LIMITED["swiglu_limit"] = 1.0
APART, TOGETHER = (FIRST, "", LAST, "", THIRD), (FUSED, "", LAST)
ACTIVATIONS = {
    "silu with fc3": moe(mixture(silu_gate, bias=BIAS), *APART, BIAS, activation_type="silu"),
    "swiglu with fc3": moe(mixture(swiglu), *APART, **LIMITED),
    "swiglu in halves": moe(mixture(swiglu), *TOGETHER, swiglu_fusion=2, **LIMITED),
    "limit afterwards": moe(
        mixture(limited_afterwards), *APART, swiglu_limit_after_activation=1, **LIMITED
    ),
    "geglu": moe(mixture(geglu), *TOGETHER, swiglu_fusion=2, activation_type="geglu"),
    "relu2": moe(mixture(lambda x, _: np.maximum(x, 0) ** 2), *APART[:3], activation_type="relu2"),
}


@everywhere
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_follows_the_schema(name, options):
    check(ACTIVATIONS[name], **options)


@everywhere
def test_the_sparse_mixer_shares_among_nearly_equal_scores(options):
    def route(scores):
        chosen, shares, left = np.argsort(-scores)[:2], [], scores.astype(float)
        for expert in chosen:
            is_far = (scores[expert] - scores) / np.maximum(abs(scores), scores[expert]) > 0.02
            shares.append(softmax(np.where(is_far, -np.inf, left))[expert])
            left[expert] = -np.inf
        return chosen, shares

    expected = mixture(lambda x, _: np.maximum(x, 0), route)
    close = SCORES.between(1, 1.1)
    check(op(MOE, X, close, *APART[:3], k=2, use_sparse_mixer=1, numpy=expected), **options)


@pytest.mark.parametrize("inner", [16, 32, 48])
def test_matrices_may_be_declared_with_their_sizes_swapped(inner):
    first, last = weights(EXPERTS, HIDDEN, 2 * inner), weights(EXPERTS, inner, HIDDEN) / 4
    check(moe(None, first, "", last, activation_type="swiglu", swiglu_fusion=1), counts=(1, 7))


def test_a_scale_for_each_row_may_have_a_third_axis():
    first = packed(EXPERTS, INNER * 2, HIDDEN // 2), weights(EXPERTS, INNER * 2, 1) / 16
    last = packed(EXPERTS, HIDDEN, INNER // 2), weights(EXPERTS, HIDDEN, 1) / 16
    check(
        op(QMOE, X, SCORES, *first, "", *last, k=2, activation_type="swiglu", swiglu_fusion=1),
        counts=(1, 7),
    )


def quantized_layer(columns, depth, bits, experts=EXPERTS):
    """The bytes, the scales and the zero points, and the weights that they stand for."""

    def fields(bytes_):
        each = bytes_[..., None] >> np.arange(0, 8, bits) & (2**bits - 1)
        return each.reshape(experts, columns, -1)

    values, blocks = packed(experts, columns, depth * bits // 8), depth // 16
    scales = weights(experts, columns, blocks) / 2**bits
    points = packed(experts, columns, -(-blocks * bits // 8))
    centred = fields(values) - fields(points)[..., :blocks].repeat(16, -1)
    return values, scales, points, centred * scales.repeat(16, -1)


@everywhere
def test_each_quantised_layer_may_have_its_own_bits(options):
    """ONNX Runtime rounds the activations to int8 beside blocks of 8-bit weights."""
    first, third = quantized_layer(INNER, HIDDEN, 8), quantized_layer(INNER, HIDDEN, 2)
    last = quantized_layer(HIDDEN, INNER, 4)
    operands = *first[:2], "", *last[:2], "", *third[:2], BIAS, first[2], last[2], third[2]
    expected = mixture(silu_gate, matrices=(first[3], third[3], last[3]), bias=BIAS)
    attributes = {"fc1_expert_weight_bits": 8, "fc3_expert_weight_bits": 2, "block_size": 16}
    case = op(QMOE, X, SCORES, *operands, k=2, activation_type="silu", numpy=expected, **attributes)
    check(case, **options)


@everywhere
def test_an_expert_that_is_not_chosen_has_no_effect(options):
    spoiled = [matrix.copy() for matrix in (FIRST, LAST)]
    for matrix in spoiled:
        matrix[[0, 3]] = np.nan
    case = moe(mixture(lambda x, _: np.maximum(x, 0)), spoiled[0], "", spoiled[1])
    inputs = case.draw({"n": 30})
    inputs["x1"][:, [0, 3]] = -np.inf
    assert_outputs_match(frit.load(case.model({}), **options).run(inputs), case.oracle()(inputs))


@everywhere
def test_a_score_of_nan_spoils_only_its_own_token(options):
    case = ACTIVATIONS["relu2"]
    inputs = case.draw({"n": 4})
    (expected,) = case.oracle()(inputs).values()
    inputs["x1"][1, 2] = inputs["x1"][3] = expected[[1, 3]] = np.nan
    (actual,) = frit.load(case.model({}), **options).run(inputs).values()
    assert_outputs_match({"y": actual}, {"y": expected})


def test_large_quantised_experts_stay_narrow_and_are_not_copied():
    """The limit has room for the stored weights, but for no layer of them in float32."""
    first, last = quantized_layer(1024, 512, 4, 8), quantized_layer(512, 512, 4, 8)
    operands = *first[:2], "", *last[:2], "", "", "", "", first[2], last[2]
    case = op(QMOE, f32("n", 512), f32("n", 8), *operands, k=2, block_size=16, **SWIGLU)
    model, oracle = frit.load(case.model({}), memory_limit=last[3].size * 4), case.oracle()
    for count in [1, 60]:
        inputs = case.draw({"n": count})
        assert_outputs_match(model.run(inputs), oracle(inputs), MODEL_TOLERANCE)


@pytest.mark.parametrize(
    "stack",
    [
        FIRST,
        f32(EXPERTS, INNER, HIDDEN),
        op("DequantizeLinear", packed(9, 256, 32), weights(9, 256, 2), axis=2, block_size=16),
    ],
    ids=["constant", "input", "quantised"],
)
def test_the_rows_of_one_group_share_a_contraction(stack):
    case = op("GroupedMatMul", X, stack, tensor("int64", "n", 2), transB=1, opset=29)
    assert "contract -> " in frit.load(case.model({})).explain()


@everywhere
@pytest.mark.parametrize("count", [1, 8, 9, 192, 193, 500])
def test_any_spread_of_rows_over_the_groups_fits_the_tiles(count, options):
    case = op("GroupedMatMul", f32("n", 6), weights(5, 6, 7), tensor("int64", "n", 2), opset=29)
    model, oracle = frit.load(case.model({}), **options), case.oracle()
    inputs, places = case.draw({"n": count}), np.arange(count * 2).reshape(count, 2)
    for groups in [places * 0 + 4, places % 5, np.minimum(places, 4), places % 2 * 3]:
        inputs["x2"] = groups
        assert_outputs_match(model.run(inputs), oracle(inputs))


@everywhere
@pytest.mark.parametrize("index", [-1, EXPERTS, 2**40])
def test_a_group_that_does_not_exist_is_an_input_error(index, options):
    case = op("GroupedMatMul", X, FIRST, tensor("int64", "n", 2), BIAS, transB=1, opset=29)
    inputs = case.draw({"n": 2}) | {"x2": np.array([[0, 1], [index, 2]])}
    with pytest.raises(frit.InputError, match="out of range"):
        frit.load(case.model({}), **options).run(inputs)


def qmoe(*rest, **attributes):
    first, last = quantized_layer(INNER, HIDDEN, 4), quantized_layer(HIDDEN, INNER, 4)
    return op(QMOE, X, SCORES, *first[:2], "", *last[:2], *rest, **attributes)


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        (moe(None, *TOGETHER, k=6), frit.InputError, "at least k experts"),
        (moe(None, *APART, k=0), frit.ModelError, "for its k"),
        (moe(None, FIRST), frit.ModelError, "lacks its input fc2_experts_weights"),
        (moe(None, *TOGETHER), frit.InputError, "fitting shape for fc2_experts_weights"),
        (moe(None, *TOGETHER, activation_type="swiglu"), frit.ModelError, "swiglu_fusion"),
        (moe(None, *APART, **SWIGLU), frit.ModelError, "swiglu_fusion and an fc3"),
        (moe(None, *APART, activation_type="tanh"), frit.ModelError, "activation_type"),
        (moe(None, *APART, use_sparse_mixer=1), frit.UnsupportedError, "use_sparse_mixer"),
        (qmoe(), frit.InputError, "fitting shape for fc1_scales"),
        (qmoe(block_size=32), frit.InputError, "fitting shape for fc1_scales"),
        (qmoe(expert_weight_bits=3), frit.UnsupportedError, "3 bits"),
        (qmoe(quant_type="fp4"), frit.UnsupportedError, "quant_type"),
        (qmoe(weights_prepacked=1), frit.UnsupportedError, "packed for ONNX Runtime's CUDA"),
        (
            op(QMOE, X, SCORES, packed(EXPERTS, HIDDEN, INNER // 2), weights(EXPERTS, INNER)),
            frit.UnsupportedError,
            "packed for ONNX Runtime's CUDA",
        ),
        (qmoe(*[""] * 8, weights(EXPERTS)), frit.UnsupportedError, "fc1_global_scale"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_node_that_cannot_be_computed_is_refused(case, error, message):
    with pytest.raises(error, match=message):
        frit.load(case.model({})).run(case.draw({"n": 1}))
