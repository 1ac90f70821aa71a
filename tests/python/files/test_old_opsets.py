"""Old versions of operators keep their old meanings, or are refused."""

import numpy as np
import onnx
import pytest

import frit
from graphs import parse
from nested_graphs import call, check, whole
from oracles import assert_outputs_match, onnx_runtime

# Every size is 3, so that lining up the wrong axes gives no error, only another result.
X, V, M = whole(3, 3, 3), np.float32([1, 2, 4]), whole(3, 3) + 4
INPUTS = {"x": X, "v": V, "m": M}
LARGEST = np.finfo(np.float32).max


def model_of(opset, nodes, result="float"):
    inputs = "(float[a, b, c] x, float[d] v, float[e, f] m)"
    return parse(f"{inputs} => ({result}[] y) {{ {nodes} }}", opset)


def scalars(**numbers):
    return " ".join(f"{n} = Constant<value = float {{{x}}}>()" for n, x in numbers.items())


@pytest.mark.parametrize(
    ("opset", "nodes", "expected"),
    [
        (6, "y = Add<broadcast = 1>(x, v)", X + V),
        (6, "y = Sub<broadcast = 1, axis = 0>(x, v)", X - V[:, None, None]),
        (6, "y = Mul<broadcast = 1, axis = 1>(x, v)", X * V[:, None]),
        (1, "y = Div<broadcast = 1, axis = 0, consumed_inputs = [0, 0]>(x, m)", X / M[..., None]),
        (1, "y = Pow<broadcast = 1, axis = 1>(x, v)", X ** V[:, None]),
        (6, "y = Add<axis = 1>(x, x)", X + X),
        (1, "y = Less<broadcast = 1, axis = 1>(x, v)", np.less(X, V[:, None])),
        (
            1,
            'p = Cast<to = "BOOL">(x) q = Greater(v, v) r = Not(q) y = Xor<broadcast = 1>(p, r)',
            X == 0,
        ),
        (6, "y = Gemm<broadcast = 1>(m, m, v)", M @ M + V),
        (6, "y = PRelu(x, v)", np.where(X < 0, X * V[:, None], X)),
        (6, "y = PRelu(x, x)", np.where(X < 0, X * X, X)),
        (7, "y = PRelu(x, v)", np.where(X < 0, X * V, X)),
        (1, 'y = Cast<to = "DOUBLE">(x)', X.astype(np.float64)),
        (1, "y = Reshape<shape = [0, -1]>(x)", X.reshape(3, 9)),
        (1, "y = Concat(x, x)", np.concatenate([X, X], 1)),
        (1, "y = Pad<paddings = [0, 1, 2, 0]>(m)", np.pad(M, [(0, 2), (1, 0)])),
        (1, scalars(n=2, axis=1) + " y = Tile(x, n, axis)", np.tile(X, [1, 2, 1])),
        (1, "s = Constant<value = float[2] {1, 2}>() p, y = Split<axis = 1>(x, s)", X[:, 1:]),
        (6, "y = Dropout<is_test = 1, ratio = 0.5>(x)", X),
        (7, "p, y = Dropout(x)", np.ones_like(X)),
        (1, "y, i = TopK<k = 1>(v)", V[2:]),
        (6, "z = Sub(v, v) p = Div(v, z) y = Clip<min = 0.0>(p)", np.full(3, LARGEST)),
        (
            1,
            "y = BatchNormalization<is_test = 1, epsilon = 0.0>(m, v, v, v, v)",
            (M - V) / np.sqrt(V) * V + V,
        ),
        (
            7,
            "y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, m, m, m, m)",
            (X - M) / np.sqrt(M) * M + M,
        ),
        (
            1,
            "p = Unsqueeze<axes = [0]>(x) y = Upsample<height_scale = 2.0, width_scale = 3.0>(p)",
            X[None].repeat(2, 2).repeat(3, 3),
        ),
        (1, "y = GlobalLpPool<p = 1.0>(x)", np.abs(X).sum(2, keepdims=True)),
    ],
)
def test_an_old_form_keeps_its_meaning_and_is_saved_in_todays(opset, nodes, expected):
    old = model_of(
        opset,
        nodes,
        {"b": "bool", "d": "double", "f": "float"}[expected.dtype.char.replace("?", "b")],
    )
    saved = frit.load_graph(old).to_bytes()
    for run in [frit.load(old).run, frit.load(saved).run, onnx_runtime(saved)]:
        assert_outputs_match(run(INPUTS), {"y": expected})


def test_the_first_selu_has_shorter_constants():
    y = frit.load(model_of(1, "y = Selu(v)")).run(INPUTS)["y"]
    np.testing.assert_array_equal(y, np.float32(1.0507) * V)


def test_lining_up_axes_launches_nothing_and_pins_no_size():
    model = frit.load(model_of(6, "y = Mul<broadcast = 1, axis = 1>(x, v)"))
    for size in [3, 0, 1, 5]:
        x, v = whole(2, size, 4), whole(size)
        np.testing.assert_array_equal(model.run({"x": x, "v": v, "m": M})["y"], x * v[:, None])
    assert (model.stats.compilations, model.stats.launches) == (1, 1)


@pytest.mark.parametrize(
    ("opset", "nodes", "error", "words"),
    [
        (6, "y = Dropout(x)", frit.UnsupportedError, "is_test"),
        (6, "y = BatchNormalization<is_test = 0>(x, v, v, v, v)", frit.UnsupportedError, "is_test"),
        (9, "y, p, q, r, s = BatchNormalization(x, v, v, v, v)", frit.UnsupportedError, "saved"),
        (6, "y = Add<broadcast = 1, axis = -2>(x, v)", frit.UnsupportedError, "negative axis"),
        (6, "y = Add<broadcast = 1, axis = 2>(x, m)", frit.ModelError, "Add"),
        (7, "y = Add<broadcast = 1>(x, v)", frit.ModelError, "broadcast"),
        (1, 'y = Cast<to = "REAL">(x)', frit.ModelError, "REAL"),
        (1, 'y = Cast<to = "COMPLEX64">(x)', frit.UnsupportedError, "complex64"),
        (1, "y = Reshape(x)", frit.ModelError, "shape"),
        (1, "y = Tile(x, v)", frit.ModelError, "input 2"),
        (1, "y = GlobalLpPool<p = 1.5>(x)", frit.UnsupportedError, "whole number"),
    ],
)
def test_an_old_form_that_cannot_be_kept_is_refused(opset, nodes, error, words):
    with pytest.raises(error, match=words):
        frit.load(model_of(opset, nodes))


def test_a_file_from_before_opsets_has_the_first():
    model = onnx.load_from_string(model_of(1, "y = Concat(x, x)"))
    model.ClearField("opset_import")
    model.ir_version = 2
    assert frit.load(model.SerializeToString()).run(INPUTS)["y"].shape == (3, 6, 3)


@pytest.mark.parametrize("direction", [0, 1])
@pytest.mark.parametrize("lengths", ['""', "lengths"])
def test_the_first_scan_runs_each_member_of_a_batch(lengths, direction):
    contents = parse(
        f"""(int64[n] lengths, float[n, 2] start, float[n, t, 2] x)
                => (float[n, 2] last, float[n, t, 2] all) {{
            last, all = Scan({lengths}, start, x) <num_scan_inputs = 1, directions = [{direction}],
                body = step (float[2] state, float[2] row) => (float[2] next, float[2] shown) {{
                    doubled = Add(state, state)
                    next = Add(doubled, row)
                    shown = Neg(next)
                }}>
        }}""",
        8,
    )
    calls = [
        call(lengths=given, start=whole(len(given), 2), x=whole(len(given), max(given), 2))
        for given in [[3, 1], [2], [1, 4, 2]]
    ]
    _, compilations = check(contents, calls)
    assert compilations[0] == compilations[-1]
    check(frit.load_graph(contents).to_bytes(), calls)
