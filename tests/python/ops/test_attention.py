"""Attention as one kernel, its caches from call to call, and what it refuses."""

import numpy as np
import onnx
import pytest

import frit
from graphs import Graph
from launches import assert_one_kernel_besides_key_ranges
from operator_case import f32, op, tensor, weights
from oracles import assert_outputs_match, onnx_reference, onnx_runtime

GROUP_QUERY = "com.microsoft.GroupQueryAttention"
MULTI_HEAD = "com.microsoft.MultiHeadAttention"

APART = f32("a", 6, "p", 32), f32("a", 2, "q", 32), f32("a", 2, "q", 32)
MERGED = f32("a", "p", 192), f32("a", "q", 64), f32("a", "q", 64)
HEADS = {"q_num_heads": 6, "kv_num_heads": 2, "opset": 24}
ONE_KERNEL = [
    op("Attention", *APART, softcap=3.0, opset=23),
    op("Attention", *MERGED, tensor("bool", "a", 1, "p", "q"), **HEADS),
    op("Attention", *MERGED, f32(6, "p", "q"), is_causal=1, **HEADS),
    op("Attention", *MERGED, "", "", "", tensor("int64", "a").between(1, 1), **HEADS),
    op("Attention", *MERGED, "", "", "", tensor("int64", "a").between(0, 1), is_causal=1, **HEADS),
    op("Attention", *APART, left_window_size=5, right_window_size=2, opset=25),
    op(
        "Attention",
        *APART,
        "",
        "",
        "",
        tensor("int64", "a").between(0, 1),
        left_window_size=5,
        opset=25,
    ),
    op(MULTI_HEAD, *[f32("a", "p", 64)] * 3, "", "", f32(1, 2, "p", "p"), num_heads=2),
    op(MULTI_HEAD, *[f32("a", "p", 64)] * 3, num_heads=2, unidirectional=1),
]


@pytest.mark.parametrize("case", ONE_KERNEL, ids=str)
def test_attention_is_one_launch_at_any_size(case):
    model, oracle = frit.load(case.model({})), case.oracle()
    for sizes in [(2, 3, 37), (1, 1, 1), (3, 70, 129)]:
        inputs = case.draw(dict(zip("apq", sizes, strict=True)))
        assert_outputs_match(model.run(inputs), oracle(inputs))
        assert model.stats.compilations == 1
        assert_one_kernel_besides_key_ranges(model, inputs)


def column(*values, dtype="float32"):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


def test_causal_queries_are_the_last_valid_keys():
    keys, values = column(0, 0, 0, 0, 0), column(1, 2, 3, 4, 99)
    for valid, means in [(4, [1.5, 2, 2.5]), (2, [0, 1, 1.5]), (0, [0, 0, 0])]:
        y = frit.ops.attention(
            column(0, 0, 0), keys, values, nonpad_kv_seqlen=np.array([valid]), is_causal=1
        )
        np.testing.assert_allclose(y.ravel(), means, rtol=1e-6)


# Each case leaves the first of two queries no key, and the second only the first of three keys.
HIDING = {
    "bool": {"attn_mask": np.array([[0, 0, 0], [1, 0, 0]], bool)},
    "float": {"attn_mask": np.where([[0, 0, 0], [1, 0, 0]], 0, -np.inf).astype(np.float32)},
    "short": {"attn_mask": np.array([[0, 0], [1, 0]], bool)},
    "causal": {"nonpad_kv_seqlen": np.array([1]), "is_causal": 1},
    "window": {"nonpad_kv_seqlen": np.array([1]), "right_window_size": 0},
    "mask and causal": {"attn_mask": np.array([[0, 1, 1], [1, 0, 1]], bool), "is_causal": 1},
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("how", HIDING)
def test_a_query_that_sees_no_key_gives_zeros(how, dtype):
    operands = (column(*x, dtype=dtype) for x in [(np.inf, 1), (1, np.nan, 3), (5, 6, 7)])
    y, _, _, shares = frit.ops.attention(
        *operands, **HIDING[how], qk_matmul_output_mode=3, results=4
    )
    np.testing.assert_array_equal(y.ravel(), [0, 5])
    np.testing.assert_array_equal(shares[0, 0], [[0, 0, 0], [1, 0, 0]])


@pytest.mark.parametrize(
    "case",
    [
        op(
            "Attention",
            *APART,
            tensor("bool", "p", "q"),
            qk_matmul_output_mode=2,
            outputs=4,
            opset=23,
        ),
        op("Attention", *APART, f32("p", "q").among(np.finfo(np.float32).min), opset=23),
        op("Attention", *APART, scale=0.0, opset=23),
        op("Attention", *APART, left_window_size=2**63 - 1, right_window_size=2**63 - 1, opset=25),
    ],
    ids=["hidden scores", "lowest finite mask", "scale of 0", "widest window"],
)
def test_an_extreme_is_as_onnx_defines_it(case):
    contents, inputs = case.model({}), case.draw({"a": 2, "p": 3, "q": 5})
    assert_outputs_match(frit.load(contents).run(inputs), onnx_reference(contents)(inputs))


@pytest.mark.parametrize("side", ["left_window_size", "right_window_size"])
def test_a_window_is_saved_at_an_opset_that_has_it(side):
    case = op("Attention", *APART, opset=25, **{side: 1})
    inputs = case.draw({"a": 1, "p": 4, "q": 4})
    saved = frit.load_graph(case.model({})).to_bytes()
    assert_outputs_match(onnx_runtime(saved)(inputs), case.oracle()(inputs))


def test_16_bit_scores_do_not_overflow():
    x = np.array([[[[300, 300], [-300, 300]]]], np.float16)
    np.testing.assert_array_equal(frit.ops.attention(x, x, x), x)


def test_linear_attention_compiles_nothing_for_a_new_size():
    rule = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}
    case = op("LinearAttention", *[f32("a", "b", 8)] * 3, opset=27, outputs=2, **rule)
    model = frit.load(case.model({}))
    for batch, length in [(2, 3), (1, 1), (5, 0), (3, 17)]:
        model.run(case.draw({"a": batch, "b": length}))
        assert model.stats.compilations == 2, "the graph, and the step of its loop"


def group_query_model(packed=False, extras=(), sized_by_mask=True, outputs=3, **attributes):
    """4 query heads of size 16 on 2 key heads. As in published files, a mask gives the lengths."""
    graph = Graph()
    widths = {"qkv": 128} if packed else {"q": 64, "k": 32, "v": 32}
    tokens = [graph.input(name, "float32", ["batch", "new", size]) for name, size in widths.items()]
    pasts = [graph.input(name, "float32", ["batch", 2, "past", 16]) for name in ["keys", "values"]]
    mask = graph.input("mask", "int64", ["batch", "total"])
    counts = graph.op("ReduceSum", mask, np.array([1]))
    last = graph.op("Cast", graph.op("Sub", counts, np.array([1])), to=6)
    total = graph.op("Cast", graph.op("Gather", graph.op("Shape", mask), np.array(1)), to=6)
    if not sized_by_mask:
        total = graph.input("total", "int32", [])
    extras = [graph.input(*x) if isinstance(x, tuple) else x for x in extras]
    operands = [*tokens, *["", ""][: 2 * packed], *pasts, last, total, *extras]
    attributes |= {"num_heads": 4, "kv_num_heads": 2}
    return graph.finish(*graph.node(GROUP_QUERY, operands, attributes, outputs))


def decode(contents, prompts, counts, capacity=0, has_window=False):
    """Runs a padded batch of prompts, and then `counts` more tokens in turn, on both runtimes."""
    model, oracle = frit.load(contents), onnx_runtime(contents)
    random = np.random.default_rng(prompts)
    batch, lengths = len(prompts), np.array(prompts)
    keys = values = np.ones((batch, 2, capacity, 16), np.float32)
    for step, count in enumerate([max(prompts), *counts]):
        lengths += count if step else 0
        total = lengths.max()
        known = {
            "keys": keys,
            "values": values,
            "mask": (np.arange(total) < lengths[:, None]).astype(np.int64),
            "total": np.array(total, np.int32),
            "positions": random.integers(0, 20, (batch, count)),
        }
        sizes = {"batch": batch, "new": count, "total": total}
        inputs = {
            port.name: known[port.name]
            if port.name in known
            else random.standard_normal([sizes.get(x, x) for x in port.shape], np.float32)
            for port in model.inputs
        }
        actual, expected = model.run(inputs), oracle(inputs)
        # ONNX Runtime's kernels disagree on whether a window applies to a prompt's padding.
        is_unspecified = has_window & (np.arange(count) >= lengths[:, None])
        for output, _, _, *scores in (actual.values(), expected.values()):
            for rows in [output, *(x.swapaxes(1, 2) for x in scores)]:
                rows[is_unspecified] = 0
        assert_outputs_match(actual, expected, context=f"in step {step}")
        _, keys, values, *_ = actual.values()
    return model


TABLES = [weights(64, 8), weights(64, 8) + 0.5]
GROUP_QUERY_FORMS = {
    "plain": {},
    "packed, rotary": {"packed": True, "extras": TABLES, "do_rotary": 1},
    "given positions": {
        "extras": [*TABLES, ("positions", "int64", ["batch", "new"])],
        "do_rotary": 1,
        "rotary_interleaved": 1,
    },
    "window, softcap": {"local_window_size": 3, "softcap": 1.5, "scale": 0.4},
    "bias, sink": {
        "extras": ["", "", "", ("bias", "float32", ["batch", 1, "new", "total"]), weights(4)]
    },
    "smooth": {"smooth_softmax": 1, "sized_by_mask": False},
    "not causal": {"causal": 0},
    "empty window": {"local_window_size": 0},
    "scores": {"qk_output": 1, "outputs": 4, "local_window_size": 3},
    "probabilities": {"qk_output": 2, "outputs": 4},
}


@pytest.mark.parametrize("form", GROUP_QUERY_FORMS)
@pytest.mark.parametrize(
    ("prompts", "counts", "capacity"),
    [([5], [1, 4, 1], 0), ([7, 2, 4], [1, 1], 0), ([1, 3], [1, 1], 20)],
    ids=["growing", "padded", "fixed"],
)
def test_group_query_attention_decodes_with_one_variant(form, prompts, counts, capacity):
    options = GROUP_QUERY_FORMS[form]
    has_window = "local_window_size" in options
    model = decode(group_query_model(**options), prompts, counts, capacity, has_window)
    assert model.stats.compilations == 1


def test_group_query_attention_is_compiled_whole_when_it_loads():
    model = frit.load(group_query_model())
    assert model.stats.compilations == 1
    # The launches are for the lengths, each cache's new entries and its write, and attention.
    assert decode(group_query_model(), [9], [1]).stats.launches <= 7


def grouped_case(keys, *extras, **attributes):
    """2 query heads of size 16 on 1 key head, with "q" queries and `keys` new keys."""
    tokens = f32("a", "q", 32), *[f32("a", keys, 16)] * 2
    cache = *[f32("a", 1, "h", 16)] * 2, tensor("int32", "a"), tensor("int32")
    return op(
        GROUP_QUERY, *tokens, *cache, *extras, num_heads=2, kv_num_heads=1, outputs=3, **attributes
    )


def grouped_inputs(case, lengths, total, **sizes):
    inputs = case.draw({"a": len(lengths), **sizes})
    return inputs | {"x5": np.int32(lengths) - 1, "x6": np.array(total, np.int32)}


@pytest.mark.parametrize("keys", [0, "b"], ids=["never any", "sometimes none"])
@pytest.mark.parametrize(
    "form", [{}, {"do_rotary": 1, "local_window_size": 3}, {"causal": 0}], ids=str
)
def test_group_query_attention_borrows_a_cache(keys, form):
    case = grouped_case(keys, *TABLES * ("do_rotary" in form), **form)
    model, oracle = frit.load(case.model({})), case.oracle()
    for lengths, queries, capacity in [([5, 2], 5, 5), ([5, 2], 1, 5), ([6], 3, 9), ([1], 1, 1)]:
        for added in [0, queries] if keys else [0]:
            inputs = grouped_inputs(case, lengths, max(lengths), q=queries, h=capacity, b=added)
            assert_outputs_match(
                model.run(inputs), oracle(inputs), context=f"at {lengths}, {added}"
            )
    assert model.stats.compilations == 1


def test_group_query_attention_takes_a_key_for_each_query_or_none():
    case = grouped_case("b")
    with pytest.raises(frit.InputError, match="or no keys"):
        frit.load(case.model({})).run(grouped_inputs(case, [4], 4, q=3, h=4, b=2))


def test_group_query_attention_ignores_positions_past_its_tokens():
    case = grouped_case("q", *TABLES, tensor("int64", "a", "b").between(0, 20), do_rotary=1)
    inputs = grouped_inputs(case, [4, 3], 4, q=1, h=4, b=3)
    expected = case.oracle()(inputs | {"x9": inputs["x9"][:, :1].copy()})
    assert_outputs_match(frit.load(case.model({})).run(inputs), expected)


@pytest.mark.parametrize("positions", ["", tensor("int64", "a", "q").between(0, 20)], ids=str)
def test_group_query_attention_takes_padded_chunks(positions):
    case = grouped_case(
        "q", *TABLES, positions, *[""] * 6, tensor("int32", "a"), do_rotary=1, local_window_size=4
    )
    model, oracle = frit.load(case.model({})), case.oracle()
    for lengths, counts, total, capacity in [
        ([6, 1, 4], [3, 1, 0], 9, 9),
        ([3, 2], [1, 2], 3, 6),
        ([4], [1], 8, 3),
    ]:
        inputs = grouped_inputs(case, lengths, total, q=3, h=capacity) | {"x16": np.int32(counts)}
        actual, expected = model.run(inputs), oracle(inputs)
        # The schema leaves the padding's rows unspecified.
        for output, *_ in (actual.values(), expected.values()):
            output[np.arange(3) >= np.c_[counts]] = 0
        assert_outputs_match(actual, expected, context=f"at {lengths}")
    for count in [-1, 0, 4]:
        with pytest.raises(frit.InputError, match="query_seqlens"):
            model.run(inputs | {"x16": np.int32([count])})


def test_group_query_attention_normalises_each_head_before_it_rotates():
    """ONNX Runtime normalises heads only on GPUs, so it is given the heads normalised."""
    scales = {"x0": weights(16) + 1, "x1": weights(16) - 1}
    case = grouped_case(
        "q",
        *TABLES,
        *[""] * 5,
        *scales.values(),
        do_rotary=1,
        qk_norm_epsilon=0.5,
        k_norm_epsilon=2.0,
    )
    inputs = grouped_inputs(case, [5], 5, q=3, h=2)
    normalised = dict(inputs)
    for name, epsilon in [("x0", 0.5), ("x1", 2)]:
        heads = inputs[name].reshape(1, 3, -1, 16)
        heads = heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * scales[name]
        normalised[name] = heads.reshape(1, 3, -1)
    expected = grouped_case("q", *TABLES, do_rotary=1).oracle()(normalised)
    assert_outputs_match(frit.load(case.model({})).run(inputs), expected)


def test_a_prompts_padding_sees_only_the_real_tokens_in_its_window():
    zeros, values = np.zeros((1, 4, 1), np.float32), column(1, 2, 99, 99)[0]
    operands = zeros, zeros, values, None, None, np.int32([1]), np.array(4, np.int32)
    y = frit.ops.call(GROUP_QUERY, *operands, num_heads=1, kv_num_heads=1, local_window_size=2)
    np.testing.assert_array_equal(y.ravel(), [1, 1.5, 2, 0])


def test_a_grouped_query_that_sees_no_key_gives_zeros():
    case = grouped_case("q", "", "", "", np.float32([[[[-np.inf] * 3, [0, -np.inf, 1]]]]))
    inputs = grouped_inputs(case, [3], 3, q=2, h=1)
    actual = frit.load(case.model({})).run(inputs)
    np.testing.assert_array_equal(next(iter(actual.values()))[0, 0], 0)
    assert_outputs_match(actual, case.oracle()(inputs))


@pytest.mark.parametrize(
    ("last", "total", "message"),
    [(4, 4, "seqlens_k"), (0, 4, "seqlens_k"), (3, 9, "past that holds"), (0, 1, "includes its")],
)
def test_group_query_attention_refuses_lengths_that_do_not_fit(last, total, message):
    x, past = np.ones((1, 2, 8), np.float32), np.ones((1, 1, 2, 8), np.float32)
    lengths = np.array([last], np.int32), np.array(total, np.int32)
    with pytest.raises(frit.InputError, match=message):
        frit.ops.call(GROUP_QUERY, x, x, x, past, past, *lengths, num_heads=1, kv_num_heads=1)


@pytest.mark.parametrize("start", [-1, 4, 2**63 - 1, -(2**63)])
def test_a_write_outside_the_cache_is_refused(start):
    with pytest.raises(frit.InputError, match="writes outside its cache"):
        frit.ops.tensor_scatter(np.zeros((1, 5, 3)), np.ones((1, 2, 3)), np.array([start]))


def test_packed_heads_are_attended_as_separate_ones_are():
    packed = np.random.default_rng(0).standard_normal((2, 5, 3, 3, 4), np.float32)
    separate = op(
        MULTI_HEAD, *(packed[:, :, :, i].reshape(2, 5, 12) for i in range(3)), num_heads=3
    )
    (expected,) = separate.oracle()({}).values()
    for operands in [[packed], [separate.operands[0], packed[:, :, :, 1:]]]:
        actual = frit.ops.call(MULTI_HEAD, *operands, num_heads=3)
        assert_outputs_match({"y": actual}, {"y": expected})


@pytest.mark.parametrize("name", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_a_skip_norm_gives_its_sum_after_a_gap_in_one_launch(name):
    graph = Graph()
    operands = [graph.input(name, "float32", ["a", "b", 24]) for name in "xy"]
    first, _, _, last = graph.node(f"com.microsoft.{name}", [*operands, weights(24)], {}, 4)
    proto = onnx.load_from_string(graph.finish(first, last))
    proto.graph.node[0].output[1:3] = ["", ""]
    contents = proto.SerializeToString()
    model, inputs = frit.load(contents), {"x": weights(2, 3, 24), "y": weights(2, 3, 24) + 1}
    assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))
    assert model.stats.launches == 1


X, HEAD, LENGTH = f32(1, 2, 8), f32(1, 1, 2, 8), tensor("int32", 1)
PROJECTING = "com.microsoft.Attention", X, f32(8, 24), ""
GROUPED = GROUP_QUERY, X, X, X, "", "", LENGTH, np.array(2, np.int32)
ONE_HEAD = {"q_num_heads": 1, "kv_num_heads": 1}


@pytest.mark.parametrize(
    "case",
    [
        op(*PROJECTING, num_heads=1, do_rotary=1),
        op(*PROJECTING, tensor("int32", 1, 1, 2, 2), num_heads=1),
        op(*GROUPED, num_heads=1, kv_num_heads=1, k_quant_type="PER_TENSOR"),
        op(*GROUPED[:4], *[tensor("int8", 1, 1, 2, 8)] * 2, num_heads=1, kv_num_heads=1),
        op("com.microsoft.LinearAttention", X, X, X, outputs=2, state_window=2, **ONE_HEAD),
        op("com.microsoft.CausalConvWithState", X, f32(2, 1, 3), outputs=2, state_window=2),
        op("com.microsoft.CausalConvWithState", HEAD, f32(1, 1, 3, 3), outputs=2, ndim=2),
        op("com.microsoft.GatedAdd", X, X, X, f32(8, 1)),
    ],
    ids=str,
)
def test_a_form_that_frit_lacks_is_refused(case):
    with pytest.raises(frit.UnsupportedError):
        frit.load(case.model({}))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op(*PROJECTING, num_heads=0), "num_heads of at least 1"),
        (op(*PROJECTING, num_heads=3), "divides into its heads"),
        (op(*PROJECTING, tensor("int32", 3), num_heads=1), "positions in its mask"),
        (op(*GROUPED[:4], num_heads=1, kv_num_heads=1), "lacks its input total_sequence_length"),
        (op(*GROUPED, num_heads=1, kv_num_heads=1, do_rotary=1), "lacks its input cos_cache"),
        (op(*GROUPED, num_heads=1, kv_num_heads=1, outputs=4), "qk_output of 1 or 2"),
        (op(*GROUPED, num_heads=1, kv_num_heads=1, causal=0, local_window_size=1), "not causal"),
        (op(*GROUPED, num_heads=1, kv_num_heads=1, sliding_window_cache=1), "and a past"),
        (op(MULTI_HEAD, X, X, X, "", "", "", HEAD, HEAD, np.int32([1]), num_heads=1), "with room"),
        (op("Attention", HEAD, HEAD, HEAD, left_window_size=-2, opset=25), "window sizes"),
        (op(MULTI_HEAD, X, num_heads=1), "lacks its input key"),
        (op("Attention", f32(1, 3, 2, 8), *[f32(1, 2, 2, 8)] * 2, opset=23), "for each head"),
        (op("Attention", HEAD, HEAD, HEAD, f32(2, 3), opset=24), "no longer than its keys"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_an_invalid_node_is_a_model_error(case, message):
    with pytest.raises(frit.ModelError, match=message):
        frit.load(case.model({}))
