"""Products as a decoder has them: few rows, keys that heads share, and projections of one input.

`memory_limit` counts exactly what a call holds, so it shows that an operand is not copied."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from graphs import Graph
from oracles import assert_outputs_match, onnx_runtime

MIB = 1 << 20
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def whole_numbers(*shape, dtype="float32"):
    """Small whole numbers have exact sums in any order."""
    return RANDOM.integers(-2, 3, shape).astype(dtype)


def only_output(model, **inputs):
    (result,) = model.run(inputs).values()
    return result


def product(is_transposed, dtype="float32", **options):
    """Gives a function of two matrices. The second lies in memory as `is_transposed` says."""
    graph = Graph()
    a = graph.input("a", dtype, ["m", "k"])
    b = graph.input("b", dtype, ["n", "k"] if is_transposed else ["k", "n"])
    right = graph.op("Transpose", b) if is_transposed else b
    model = frit.load(graph.finish(graph.op("MatMul", a, right)), **options)

    def run(a, b):
        result = only_output(model, a=a, b=np.ascontiguousarray(b.T if is_transposed else b))
        assert model.stats.compilations == 1
        return result

    return run


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int32"])
def test_a_product_is_right_on_both_sides_of_few_rows(is_transposed, dtype):
    run = product(is_transposed, dtype)
    for m, k, n in itertools.product([1, 2, 3, 4, 7, 12, 13], [0, 1, 33, 64, 530], [1, 6, 64, 341]):
        a, b = whole_numbers(m, k, dtype=dtype), whole_numbers(k, n, dtype=dtype)
        assert_array_equal(run(a, b), np.float64(a) @ b, f"{m} x {k} x {n}")


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 20_000, 100), (3, 1_000_000, 3), (70, 140_000, 5)])
def test_few_rows_or_a_narrow_deep_product_need_no_copy(is_transposed, m, k, n):
    a, b = whole_numbers(m, k), whole_numbers(k, n)
    assert_array_equal(product(is_transposed, memory_limit=MIB // 8)(a, b), a @ b)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_reading_in_place_gives_the_same_bits_on_any_threads(is_transposed):
    a, b = normal(5, 1100), normal(1100, 1003)
    first, *others = (product(is_transposed, threads=count)(a, b) for count in [1, 2, 7])
    for other in others:
        assert_array_equal(other, first)


def test_arithmetic_on_the_right_operand_ignores_what_lies_past_the_depth():
    graph = Graph()
    a, b = graph.input("a", "float32", [1, "k"]), graph.input("b", "float32", ["n", "k"])
    inverses = graph.op("Div", np.float32(2), graph.op("Transpose", b))
    model = frit.load(graph.finish(graph.op("MatMul", a, inverses)))
    ones = np.ones((5, 3), np.float32)
    assert_array_equal(only_output(model, a=ones[:1], b=ones), np.full((1, 5), 6))


def repeated_attention(key_heads, group, size):
    """Attention as PyTorch exports it, with the keys and values repeated for each group."""
    graph = Graph()
    q = graph.input("q", "float32", ["batch", key_heads * group, "queries", size])
    k, v = (graph.input(name, "float32", ["batch", key_heads, "keys", size]) for name in "kv")
    mask = graph.input("mask", "float32", ["batch", 1, "queries", "keys"])
    batch, keys = (graph.op("Shape", k, start=axis, end=axis + 1) for axis in [0, 2])

    def repeated(x):
        groups = graph.op("Concat", batch, [key_heads, group], keys, [size], axis=0)
        heads = graph.op("Concat", batch, [key_heads * group], keys, [size], axis=0)
        return graph.op("Reshape", graph.op("Expand", graph.op("Unsqueeze", x, [2]), groups), heads)

    scale = np.float32(size**-0.25)
    turned = graph.op("Mul", graph.op("Transpose", repeated(k), perm=[0, 1, 3, 2]), scale)
    scores = graph.op("Add", graph.op("MatMul", graph.op("Mul", q, scale), turned), mask)
    heads = graph.op("MatMul", graph.op("Softmax", scores), repeated(v))
    return graph.finish(
        graph.op("Reshape", graph.op("Transpose", heads, perm=[0, 2, 1, 3]), [0, 0, -1])
    )


def attention_inputs(model, **sizes):
    return {x.name: normal(*(sizes.get(size, size) for size in x.shape)) for x in model.inputs}


@pytest.mark.parametrize(("key_heads", "group"), [(3, 3), (2, 7), (1, 4)])
def test_repeated_keys_are_never_copied(key_heads, group):
    contents = repeated_attention(key_heads, group, 24)
    model, oracle = frit.load(contents), onnx_runtime(contents)
    for batch, queries, keys in [(1, 1, 1), (1, 1, 700), (2, 2, 33), (2, 41, 50)]:
        inputs = attention_inputs(model, batch=batch, queries=queries, keys=keys)
        assert_outputs_match(model.run(inputs), oracle(inputs))
        # The first launch finds the keys that the mask hides.
        assert model.stats == frit.Stats(compilations=1, launches=2)


def test_a_decoding_step_copies_no_keys():
    contents = repeated_attention(2, 2, 96)
    # One head of keys takes 3 MiB.
    model = frit.load(contents, memory_limit=2 * MIB, threads=1)
    inputs = attention_inputs(model, batch=1, queries=1, keys=8192)
    assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))


# A thread packs 4 MiB for a head of 260 with 2,048 keys, and reads 8,192 such keys in place.
@pytest.mark.parametrize(
    ("declared", "size", "keys", "mebibytes"),
    [("size", 8, 2048, 5), ("size", 260, 8192, 5), (260, 260, 8192, 5), (260, 260, 2048, 14)],
)
@pytest.mark.parametrize("is_spelled_out", [False, True])
def test_attention_takes_linear_memory_for_any_head_size(
    declared, size, keys, mebibytes, is_spelled_out
):
    graph = Graph()
    q = graph.input("q", "float32", [1, "queries", declared])
    k, v = (graph.input(name, "float32", [1, "keys", declared]) for name in "kv")
    if is_spelled_out:
        scores = graph.op("MatMul", q, graph.op("Transpose", k, perm=[0, 2, 1]))
        result = graph.op("MatMul", graph.op("Softmax", graph.op("Div", scores, np.float32(16))), v)
    else:
        result = graph.op("com.microsoft.MultiHeadAttention", q, k, v, num_heads=1)
    contents = graph.finish(result)
    # All the scores would take 16 MiB.
    model = frit.load(contents, memory_limit=mebibytes * MIB, threads=2)
    inputs = attention_inputs(model, queries=4 * MIB // keys, keys=keys, size=size)
    assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))


def float_projection(graph, x, depth, columns):
    return graph.op("MatMul", x, normal(depth, columns) / 8)


def four_bit_projection(graph, x, depth, columns, **attributes):
    packed = RANDOM.integers(0, 256, (columns, depth // 32, 16), np.uint8)
    scales = normal(columns * depth // 32) / 64
    attributes |= {"K": depth, "N": columns, "bits": 4, "block_size": 32}
    return graph.op("com.microsoft.MatMulNBits", x, packed, scales, **attributes)


def integer_projection(graph, x, depth, columns):
    return four_bit_projection(graph, x, depth, columns, accuracy_level=4)


def queries_keys_and_values(graph, project):
    q, k, v = (project(columns) for columns in [200, 48, 7])
    heads = graph.op("Reshape", graph.op("Add", q, normal(200)), [0, 0, 5, 40])
    return [graph.op("Transpose", heads, perm=[0, 2, 1, 3]), graph.op("Relu", k), v]


def gated(graph, project):
    gate, up = project(1000), project(1000)
    return [graph.op("Mul", graph.op("Mul", gate, graph.op("Sigmoid", gate)), up)]


def gated_with_the_gate_shown(graph, project):
    gate, up = project(70), project(70)
    return [graph.op("Mul", gate, up), gate]


def projections(layer, projection):
    graph = Graph()
    x = graph.input("x", "float32", ["batch", "length", 96])
    return graph.finish(*layer(graph, lambda columns: projection(graph, x, 96, columns)))


@pytest.mark.parametrize(
    ("layer", "projection"),
    [
        *itertools.product(
            [queries_keys_and_values, gated],
            [float_projection, four_bit_projection, integer_projection],
        ),
        (gated_with_the_gate_shown, float_projection),
    ],
)
def test_projections_of_one_input_are_one_launch(layer, projection):
    contents = projections(layer, projection)
    oracle = onnx_runtime(contents)
    alone, together = (frit.load(contents, threads=count) for count in [1, 3])
    for shape in [(1, 1), (2, 3), (0, 4), (3, 150)]:
        # Each block has a 127, so that rounding the input to bytes loses nothing.
        x = whole_numbers(*shape, 96) * 32
        x[..., ::32] = 127
        inputs = {"x": x / 128}
        outputs = alone.run(inputs)
        assert_outputs_match(outputs, oracle(inputs))
        for name, output in together.run(inputs).items():
            assert_array_equal(output, outputs[name])
    # The first launch rounds the input. Heads of 40 end inside vectors, so a copy turns them.
    others = (projection is integer_projection) + (layer is queries_keys_and_values)
    assert alone.stats.launches == 1 + others


@pytest.mark.parametrize("shift", ["Transpose", "Slice"])
def test_a_projection_that_reads_another_at_other_points_comes_after_it(shift):
    graph = Graph()
    x = graph.input("x", "float32", [200, 16])
    first, second = (float_projection(graph, x, 16, 200) for _ in range(2))
    backwards = ([-1], [-1000], [1], [-1]) if shift == "Slice" else ()
    contents = graph.finish(graph.op("Mul", second, graph.op(shift, first, *backwards)))
    inputs = {"x": normal(200, 16)}
    assert_outputs_match(frit.load(contents).run(inputs), onnx_runtime(contents)(inputs))


def test_attention_with_a_softmax_in_base_two_takes_linear_memory():
    graph = Graph()
    q, k, v = (graph.input(name, "float32", [1, "length", "size"]) for name in "qkv")
    scores = graph.op("MatMul", q, graph.op("Transpose", k, perm=[0, 2, 1]))
    keys = np.array([-1])
    powers = graph.op(
        "Pow", np.float32(2), graph.op("Sub", scores, graph.op("ReduceMax", scores, keys))
    )
    weights = graph.op("Div", powers, graph.op("ReduceSum", powers, keys))
    contents = graph.finish(graph.op("MatMul", weights, v))
    # All the scores would take 16 MiB.
    model = frit.load(contents, memory_limit=5 * MIB, threads=2)
    inputs = attention_inputs(model, length=2048, size=8)
    assert_outputs_match(model.run(inputs), onnx_runtime(contents)(inputs))
