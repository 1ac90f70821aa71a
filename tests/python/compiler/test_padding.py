"""Padded tokens are skipped where they cannot reach an output, and only there."""

import numpy as np
import onnx
import pytest

import frit
from encoders import VOCABULARY, Encoder, random_calls, random_masks
from graphs import Graph
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime

MASKS = ["lowest", "billion", "infinity", "where", "attention", "microsoft"]
HEADS = ["last_position", "last_token", "mean", "max", "product", "masked_rows"]
PACKED = [
    *({"mask": mask} for mask in MASKS),
    *({"head": head} for head in HEADS),
    {"traits": ["expanded"], "head": "mean"},
    {"traits": ["gemm"]},
    {"traits": ["gemm"], "head": "mean"},
    {"traits": ["position bias"], "head": "mean"},
    {"traits": ["position bias", "window"]},
    {"traits": ["rotary", "causal"]},
    {"traits": ["rotary", "causal"], "head": "last_token", "mask": "billion"},
    {"traits": ["grouped", "causal"], "head": "last_token", "mask": "attention"},
    {"traits": ["window"], "head": "max", "mask": "where"},
]
# Each graph whose padding reaches an output, and what `explain` says of it.
REACHING = [
    ({"head": "rows"}, "shows the padded rows, unless skip_padding is set"),
    ({"head": "plain_mean"}, r"(ReduceMean) reads the padded rows"),
    ({"head": "running_sum"}, "a scan, a scatter or a host step reads the padded rows"),
    ({"head": "sorted"}, "a scan, a scatter or a host step reads the padded rows"),
    ({"traits": ["convolution"]}, "padding, because"),
    ({"mask": "weak"}, "no mask is known to add -1e9 or less"),
    ({"mask": "old"}, "no mask is known to add -1e9 or less"),
    ({"head": "padding_only"}, "packed tokens"),
]


def name_of(case):
    return "-".join(str(value) for value in case.values()) if isinstance(case, dict) else ""


def assert_matches_its_oracles(source, model, calls):
    """ONNX Runtime adds a mask to a score in its own ways, which shows in a sequence with no token.
    So there Frit has to give what it gives with nothing skipped."""
    oracle, plain = onnx_runtime(source), frit.load(source, optimize=False)
    for name, inputs in calls:
        expected = plain.run(inputs) if "empty" in name else oracle(inputs)
        assert_outputs_match(model.run(inputs), expected, MODEL_TOLERANCE, name)


def with_bad_padding(inputs, kept=()):
    """An id past the table is an error wherever its row is computed."""
    is_read = inputs["mask"].astype(bool)
    is_read[:, list(kept)] = True
    return inputs | {"ids": np.where(is_read, inputs["ids"], VOCABULARY)}


@pytest.mark.parametrize("case", PACKED, ids=name_of)
def test_packed_tokens_give_the_results_of_the_padded_batch(case):
    source = Encoder(**case).model
    model = frit.load(source, threads=2)
    assert_matches_its_oracles(source, model, random_calls(seed=0))

    rng = np.random.default_rng(1)
    ids = rng.integers(0, VOCABULARY, (4, 40))
    # The first and the last position are real, since some heads read them.
    for mask in random_masks(rng, 4, 40).values():
        mask[:, [0, -1]] = 1
        inputs = {"ids": ids, "mask": mask}
        assert_outputs_match(model.run(with_bad_padding(inputs)), model.run(inputs))


@pytest.mark.parametrize(("case", "reason"), REACHING, ids=name_of)
def test_padding_that_reaches_an_output_is_computed(case, reason):
    source = Encoder(**case).model
    model = frit.load(source, threads=2)
    assert_matches_its_oracles(source, model, random_calls(seed=2, sizes=[(1, 5), (4, 33)]))
    assert reason in model.explain()
    inputs = {"ids": np.zeros((1, 4), np.int64), "mask": np.array([[1, 1, 0, 1]])}
    with pytest.raises(frit.InputError, match="out of range"):
        model.run(with_bad_padding(inputs))


@pytest.mark.parametrize("shape", [(1, 24), (3, 24), (24, 24), (1, "length"), ("batch", 24)])
def test_fixed_sizes_are_packed_too(shape):
    source = Encoder(head="mean", traits=["gemm", "position bias"], shape=shape).model
    model = frit.load(source)
    batch = shape[0] if isinstance(shape[0], int) else 2
    assert_matches_its_oracles(source, model, random_calls(seed=3, sizes=[(batch, 24)]))
    assert "packed tokens" in model.explain()


@pytest.mark.parametrize("head", ["mean", "rows"])
@pytest.mark.parametrize("size", [(0, 5), (2, 0), (0, 0)])
def test_an_empty_batch_gives_an_empty_or_zero_result(head, size):
    source = Encoder(head=head).model
    inputs = {"ids": np.zeros(size, np.int64), "mask": np.zeros(size, np.int64)}
    (result,) = frit.load(source, skip_padding=True).run(inputs).values()
    np.testing.assert_array_equal(
        result, np.zeros((size[0], 32) if head == "mean" else (*size, 32))
    )


def test_a_new_mask_compiles_nothing_and_threads_change_no_bit():
    source = Encoder(head="mean", traits=["causal"]).model
    one, three = frit.load(source, threads=1), frit.load(source, threads=3)
    for _, inputs in random_calls(seed=4, sizes=[(2, 9), (40, 90)]):
        for got, wanted in zip(three.run(inputs).values(), one.run(inputs).values(), strict=True):
            np.testing.assert_array_equal(got, wanted)
    assert one.explain().count("variant ") == 1


@pytest.mark.parametrize("options", [{}, {"max_variants": 1}, {"disable_passes": ["pack-tokens"]}])
@pytest.mark.parametrize("mask", ["lowest", "infinity", "attention"])
def test_skip_padding_makes_zeros_of_the_padded_rows_alone(mask, options):
    source = Encoder(mask=mask, head="rows_and_first").model
    model, plain = frit.load(source, skip_padding=True, **options), frit.load(source)
    for name, inputs in random_calls(seed=5):
        expected = plain.run(inputs)
        rows = next(iter(expected))
        expected[rows] = np.where(inputs["mask"][..., None] == 1, expected[rows], np.float32(0))
        assert_outputs_match(model.run(inputs), expected, MODEL_TOLERANCE, name)
    assert "padded rows, which are zeros" in model.explain()


def test_asking_for_the_pooled_output_alone_skips_the_padding():
    source = Encoder(head="rows_and_first").model
    inputs = {"ids": np.ones((2, 4), np.int64), "mask": np.array([[1, 1, 0, 0], [1, 0, 0, 1]])}
    expected = onnx_runtime(source)(inputs)
    pooled = list(expected)[1]
    result = frit.load(source).run(with_bad_padding(inputs), outputs=[pooled])
    assert_outputs_match(result, {pooled: expected[pooled]}, MODEL_TOLERANCE)


def test_dynamic_quantisation_sees_padding_unless_it_is_skipped():
    source = Encoder(head="rows", traits=["bytes"]).model
    ids = np.random.default_rng(6).integers(0, VOCABULARY, (1, 30))
    padded = {"ids": ids, "mask": (np.arange(30) < 11).astype(np.int64)[None]}
    (alone,) = frit.load(source).run({name: x[:, :11] for name, x in padded.items()}).values()
    (skipped,) = frit.load(source, skip_padding=True).run(with_bad_padding(padded)).values()
    np.testing.assert_allclose(skipped[:, :11], alone, **MODEL_TOLERANCE)
    assert not skipped[:, 11:].any()

    classifier = frit.load(Encoder(traits=["bytes"]).model)
    assert "for a range to quantise, unless skip_padding is set" in classifier.explain()


def test_skip_padding_leaves_the_rows_inside_a_branch_alone():
    inner = onnx.load_from_string(Encoder(head="rows").model)
    body = onnx.helper.make_graph(
        inner.graph.node, "body", [], inner.graph.output, inner.graph.initializer
    )
    g = Graph(opset=23)
    ids, _ = (g.input(name, np.int64, ["batch", "length"]) for name in ["ids", "mask"])
    # A condition that a kernel computes leaves the branch to run time.
    total = g.op("ReduceSum", g.op("MatMul", ids, g.op("Transpose", ids)), keepdims=0)
    rows = g.op("If", g.op("Greater", total, np.int64(0)), then_branch=body, else_branch=body)
    source = g.finish(g.op("ReduceMean", rows, np.array([1])))
    inputs = {"ids": np.ones((2, 4), np.int64), "mask": np.array([[1, 1, 0, 0], [1, 0, 0, 1]])}
    expected = frit.load(source, optimize=False).run(inputs)
    assert_outputs_match(
        frit.load(source, skip_padding=True).run(inputs), expected, MODEL_TOLERANCE
    )


def test_skip_padding_changes_no_other_reader_of_an_output():
    source = Encoder(head="rows_and_sorted").model
    inputs = {"ids": np.arange(8).reshape(2, 4), "mask": np.array([[1, 1, 0, 0], [1, 0, 0, 1]])}
    expected = onnx_runtime(source)(inputs)
    next(iter(expected.values()))[inputs["mask"] == 0] = 0
    model = frit.load(source, skip_padding=True)
    assert_outputs_match(model.run(inputs), expected, MODEL_TOLERANCE)
    assert "padded rows, because no axis of the output" in model.explain()


def test_a_position_bias_is_not_copied_for_each_sequence():
    source = Encoder(head="mean", traits=["position bias"]).model
    inputs = {"ids": np.ones((64, 160), np.int64), "mask": np.ones((64, 160), np.int64)}
    # A bias for each sequence would take 25 MiB.
    result = frit.load(source, memory_limit=16 << 20).run(inputs)
    assert_outputs_match(result, onnx_runtime(source)(inputs), MODEL_TOLERANCE)


def test_skip_padding_keeps_a_general_variant_where_it_gives_no_zeros():
    g = Graph()
    x, y = (g.input(name, np.float32, [f"{name}0", f"{name}1"]) for name in "xy")
    model = frit.load(g.finish(g.op("Add", x, y)), skip_padding=True, max_variants=1)
    for a, b in [((2, 3), (2, 3)), ((1, 3), (2, 1)), ((2, 1), (1, 3))]:
        (total,) = model.run({"x": np.ones(a, np.float32), "y": np.ones(b, np.float32)}).values()
        np.testing.assert_array_equal(total, np.full((2, 3), 2))
    assert model.stats.compilations == 1


def test_zeros_do_not_depend_on_an_earlier_call_that_took_another_branch():
    def body(source):
        graph = onnx.load_from_string(source).graph
        return onnx.helper.make_graph(graph.node, "body", [], graph.output, graph.initializer)

    lookup = Graph(23)
    table = np.ones((VOCABULARY, 32), np.float32)
    rows = lookup.op("Gather", table, lookup.input("ids", np.int64, None))
    g = Graph(23)
    ids, _ = (g.input(name, np.int64, ["batch", "length"]) for name in ["ids", "mask"])
    chosen = g.op(
        "If",
        g.op("Greater", g.op("Shape", ids, start=1), np.array([1])),
        then_branch=body(Encoder(head="rows").model),
        else_branch=body(lookup.finish(rows)),
    )
    model = frit.load(g.finish(chosen), skip_padding=True, max_variants=1)
    inputs = {"ids": np.ones((2, 4), np.int64), "mask": np.array([[1, 1, 0, 0], [1, 0, 0, 1]])}
    model.run({name: array[:, :1] for name, array in inputs.items()})
    (result,) = model.run(inputs).values()
    np.testing.assert_array_equal(result.any(axis=-1), inputs["mask"] == 1)
