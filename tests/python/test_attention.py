"""Attention as one kernel, its caches from call to call, and what it refuses."""

import numpy as np
import onnx
import pytest

import frit
from graphs import Graph
from operator_case import f32, op, tensor, weights
from oracles import assert_outputs_match, onnx_runtime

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
    op(MULTI_HEAD, *[f32("a", "p", 64)] * 3, "", "", f32(1, 2, "p", "p"), num_heads=2),
    op(MULTI_HEAD, *[f32("a", "p", 64)] * 3, num_heads=2, unidirectional=1),
]


@pytest.mark.parametrize("case", ONE_KERNEL, ids=str)
def test_attention_is_one_launch_at_any_size(case):
    model, oracle = frit.load(case.model({})), case.oracle()
    for sizes in [(2, 3, 37), (1, 1, 1), (3, 70, 129)]:
        inputs = case.draw(dict(zip("apq", sizes, strict=True)))
        assert_outputs_match(model.run(inputs), oracle(inputs))
        assert model.stats == frit.Stats(compilations=1, launches=1)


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


def group_query_model(packed=False, extras=(), sized_by_mask=True, **attributes):
    """4 heads of size 16 on 2. As in published files, the lengths come from a mask."""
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
    return graph.finish(*graph.node(GROUP_QUERY, operands, attributes, 3))


def decode(contents, prompts, counts, capacity=0):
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
        # For a prompt's padding, ONNX Runtime gives whatever its memory held.
        is_padding = np.arange(count) >= lengths[:, None]
        for output, *_ in (actual.values(), expected.values()):
            output[is_padding] = 0
        assert_outputs_match(actual, expected, context=f"in step {step}")
        _, keys, values = actual.values()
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
}


@pytest.mark.parametrize("form", GROUP_QUERY_FORMS)
@pytest.mark.parametrize(
    ("prompts", "counts", "capacity"),
    [([5], [1, 4, 1], 0), ([7, 2, 4], [1, 1], 0), ([1, 3], [1, 1], 20)],
    ids=["growing", "padded", "fixed"],
)
def test_group_query_attention_decodes_with_one_variant(form, prompts, counts, capacity):
    model = decode(group_query_model(**GROUP_QUERY_FORMS[form]), prompts, counts, capacity)
    assert model.stats.compilations == 1


def test_group_query_attention_is_compiled_whole_when_it_loads():
    model = frit.load(group_query_model())
    assert model.stats.compilations == 1
    # The lengths, the two caches, and attention.
    assert decode(group_query_model(), [9], [1]).stats.launches <= 5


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


@pytest.mark.parametrize(
    "case",
    [
        op(*PROJECTING, num_heads=1, do_rotary=1),
        op(*PROJECTING, num_heads=1, past_present_share_buffer=1),
        op(*PROJECTING, tensor("int32", 1, 1, 2, 2), num_heads=1),
        op(MULTI_HEAD, X, X, X, "", "", "", HEAD, HEAD, LENGTH, num_heads=1),
        op(*GROUPED, num_heads=1, kv_num_heads=1, k_quant_type="PER_TENSOR"),
        op(*GROUPED[:4], *[tensor("int8", 1, 1, 2, 8)] * 2, num_heads=1, kv_num_heads=1),
        op(*GROUPED, num_heads=1, kv_num_heads=1, qk_output=1, outputs=4),
        op("com.microsoft.FusedGemm", f32(2, 2), f32(2, 2), activation="ScaledTanh"),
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
        (op(MULTI_HEAD, X, num_heads=1), "lacks its input key"),
        (op("Attention", f32(1, 3, 2, 8), *[f32(1, 2, 2, 8)] * 2, opset=23), "for each head"),
        (op("Attention", HEAD, HEAD, HEAD, f32(2, 3), opset=24), "no longer than its keys"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_an_invalid_node_is_a_model_error(case, message):
    with pytest.raises(frit.ModelError, match=message):
        frit.load(case.model({}))
