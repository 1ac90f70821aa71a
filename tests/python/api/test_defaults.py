"""An initializer that is also an input is a default, which a call may replace."""

import itertools
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime as real
import pytest
from numpy import float32 as f32
from numpy.testing import assert_allclose, assert_array_equal

import frit
import frit.backend
import frit.onnxruntime as ours
from cached_models import entries
from children import in_child, process_status


def with_defaults(text, ir_version=9, opset=20, **initializers):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}]>'
    model = onnx.parser.parse_model(f"{header} graph {text}")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, initializers.values()))
    for tensor, name in zip(model.graph.initializer, initializers, strict=True):
        tensor.name = name
    return model.SerializeToString()


def scaled(declared="float[2]", **versions):
    text = f"({declared} s, float[1] x) => (float[n] y) {{ y = Mul(x, s) }}"
    return with_defaults(text, s=f32([2, 3]), **versions)


X = {"x": f32([10])}


def y_of(model, **replaced):
    return model.run(X | replaced)["y"].tolist()


def check_scaled(model):
    assert [info.name for info in model.inputs] == ["x"]
    assert model.overridable_initializers == [frit.TensorInfo("s", np.dtype(f32), (2,))]
    assert y_of(model) == [20, 30]
    assert y_of(model, s=f32([5, 6])) == [50, 60]
    assert y_of(model) == [20, 30]


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"max_variants": 1}])
def test_a_call_may_replace_a_default(options):
    check_scaled(frit.load(scaled(), **options))


def test_new_values_compile_nothing_more():
    model = frit.load(scaled())
    model.prepare(X | {"s": f32([0, 0])})
    assert model.stats.compilations == 2
    for value in range(5):
        assert y_of(model, s=f32([value, 1])) == [10 * value, 10]
        assert y_of(model) == [20, 30]
    assert model.stats.compilations == 2
    assert "for calls that replace 's'" in model.explain()
    assert len(model.profile(X | {"s": f32([0, 0])})) == 1


def test_a_call_that_replaces_nothing_has_the_plan_of_a_constant():
    body = "=> (float[n, 80] y) { t = Abs(w) y = MatMul(x, t) }"
    w = np.random.default_rng(0).standard_normal((80, 80), f32)
    constant = frit.load(with_defaults(f"(float[n, 80] x) {body}", w=w))
    default = frit.load(with_defaults(f"(float[n, 80] x, float[80, 80] w) {body}", w=w))
    assert default.explain() == constant.explain()
    x = np.eye(80, dtype=f32)
    assert_array_equal(default.run({"x": x, "w": -2 * w})["y"], 2 * abs(w))
    assert_array_equal(default.run({"x": x})["y"], abs(w))
    assert default.stats.launches == 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (X | {"s": f32([1, 2, 3])}, "input 's' has 3 on axis 0"),
        (X | {"s": np.zeros(2)}, "input 's' has dtype float64"),
        ({"s": f32([1, 2])}, "input 'x' is missing"),
        (X | {"t": f32([1, 2])}, "no input 't'; its inputs are 'x', 's'"),
    ],
)
def test_a_replacement_is_checked_like_any_input(inputs, message):
    model = frit.load(scaled())
    with pytest.raises(frit.InputError, match=message):
        model.run(inputs)
    check_scaled(model)


@pytest.mark.parametrize(("declared", "shape"), [("float[n]", (3,)), ("float[]", (2, 1, 3))])
def test_the_declared_shape_may_be_wider_than_the_default(declared, shape):
    sessions = ours.InferenceSession(scaled(declared)), real.InferenceSession(scaled(declared))
    for inputs in X, X | {"s": np.full(shape, 7, f32)}, X | {"s": None}:
        assert_array_equal(*(session.run(None, inputs)[0] for session in sessions), strict=True)
    for method in "get_inputs", "get_overridable_initializers":
        found, expected = (
            [(port.name, port.type, port.shape) for port in getattr(session, method)()]
            for session in sessions
        )
        assert found == expected


@pytest.mark.parametrize("declared", ["float[3]", "float[1, 2]", "double[2]"])
def test_a_default_that_contradicts_its_declaration_gives_the_type(declared):
    check_scaled(frit.load(scaled(declared)))


def test_before_ir_version_4_an_initializer_is_a_constant():
    source = scaled(ir_version=3, opset=9)
    for session in ours.InferenceSession(source), real.InferenceSession(source):
        assert session.get_overridable_initializers() == []
        assert session.run(None, X)[0].tolist() == [20, 30]
        with pytest.raises(Exception, match=r"no input 's'|Invalid input name: s"):
            session.run(None, X | {"s": f32([5, 6])})


# Each graph has `d` in a place where the compiler makes use of a constant.
USES = {
    "a shape": ("int64[2] d", "y = Reshape(x, d)", [3, 2], [1, 6]),
    "axes": ("int64[1] d", "y = ReduceSum(x, d)", [0], [1]),
    "an exponent": ("float d", "y = Pow(x, d)", f32(2), f32(0.5)),
    "an output": ("float[?] d", "y = Identity(d)", f32([1, 2]), f32([3])),
    "no use": ("float d", "y = Neg(x)", f32(1), f32(2)),
    "a condition": (
        "bool d",
        """y = If(d) <then_branch = t() => (float[] a) { a = Neg(x) },
                      else_branch = e() => (float[] b) { b = Transpose(x) }>""",
        True,
        False,
    ),
    "a body's capture": (
        "float d",
        """n = Constant<value = int64 {3}>()
           y = Loop(n, "", x) <body = b(int64 i, bool go, float[] v) => (bool on, float[] w) {
               on = Identity(go)
               w = Add(v, d)
           }>""",
        f32(1),
        f32(10),
    ),
    "a place in a sequence": (
        "int64 d",
        "n = Neg(x) s = SequenceConstruct(x, n) y = SequenceAt(s, d)",
        0,
        1,
    ),
}


@pytest.mark.parametrize("use", USES)
def test_any_use_of_a_default_follows_the_call(use):
    declared, body, default, replacement = USES[use]
    text = f"(float[2, 3] x, {declared}) => (float[] y) {{ {body} }}"
    source = with_defaults(text, d=np.array(default))
    x = {"x": np.arange(6, dtype=f32).reshape(2, 3)}
    for model in frit.load(source), frit.load(frit.load_graph(source).to_bytes()):
        for inputs in x | {"d": np.array(replacement)}, x:
            expected = real.InferenceSession(source).run(None, inputs)[0]
            assert_allclose(model.run(inputs)["y"], expected, rtol=1e-6, strict=True)


def test_a_python_number_takes_the_declared_dtype():
    text = "(float[1] x, float s) => (float[1] y) { y = Mul(x, s) }"
    assert y_of(frit.load(with_defaults(text, s=np.array(2, f32))), s=3) == [30]


def test_old_statistics_for_each_channel_may_be_defaults():
    text = """(float[1, 2, 2] x, float[2] one, float[2] zero) => (float[] y) {
        y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, one, zero, zero, one)
    }"""
    model = frit.load(with_defaults(text, 4, 8, one=f32([1, 1]), zero=f32([0, 0])))
    x = f32([[[1, 2], [3, 4]]])
    assert_array_equal(model.run({"x": x})["y"], x)


def test_a_default_survives_saving_and_pickling():
    graph = frit.load_graph(scaled())
    assert [info.name for info in graph.inputs] == ["x"]
    saved = graph.to_bytes()
    onnx.checker.check_model(saved, full_check=True)
    assert real.InferenceSession(saved).run(None, X | {"s": f32([5, 6])})[0].tolist() == [50, 60]
    check_scaled(frit.load(saved))
    check_scaled(frit.compile(graph))
    check_scaled(pickle.loads(pickle.dumps(frit.load(scaled()))))


def test_the_backend_takes_a_replacement_by_name():
    prepared = frit.backend.prepare(scaled())
    assert prepared.run([X["x"]])[0].tolist() == [20, 30]
    assert prepared.run(X | {"s": f32([5, 6])})[0].tolist() == [50, 60]


def test_the_command_takes_a_replacement(command):
    np.save("x", X["x"])
    np.save("s", f32([5, 6]))
    for replacement, expected in ("", [20, 30]), ("-i s=s.npy", [50, 60]):
        result = command(f"run model.onnx -i x=x.npy {replacement} --json", scaled())
        assert json.loads(result.stdout)["outputs"][0]["first_values"] == expected
    text = "(float[n] x, float[n] s) => (float[n] y) { y = Mul(x, s) }"
    result = command("run model.onnx -i s=s.npy", with_defaults(text, s=f32([1])))
    assert "input 'x' gets seeded data: float32 [n=2]" in result.stderr


def test_a_compiled_folder_keeps_the_variant_for_a_replacement(command):
    np.save("s", f32([5, 6]))
    result = command("compile model.onnx --cache-dir folder -i s=s.npy --json", scaled())
    assert json.loads(result.stdout)["variants"] == 2
    before = entries("folder")
    model = frit.load("model.onnx", cache_dir="folder")
    assert model.stats.compilations == 2
    check_scaled(model)
    assert (model.stats.compilations, entries("folder")) == (2, before)
    wider = frit.load(scaled("float[n]"), cache_dir="folder")
    assert y_of(wider, s=f32([1, 2, 3])) == [10, 20, 30]


def chain(op, declared, defaults):
    """Applies each default to `x` in turn."""
    inputs = "".join(f", {declared} {name}" for name in defaults)
    steps = " ".join(f"v{i + 1} = {op}(v{i}, {name})" for i, name in enumerate(defaults))
    text = f"""(float[1, n] x{inputs}) => (float[1, n] y) {{
        v0 = Identity(x) {steps} y = Identity(v{len(defaults)})
    }}"""
    return with_defaults(text, **defaults)


def test_the_subsets_of_small_defaults_stop_compiling():
    defaults = {f"d{i}": np.array(2**i, f32) for i in range(6)}
    model = frit.load(chain("Add", "float", defaults), max_variants=3)

    def check(names):
        y = model.run({"x": f32([[0]])} | dict.fromkeys(names, 0))["y"]
        assert y == sum(value for name, value in defaults.items() if name not in names)

    subsets = [names for size in range(7) for names in itertools.combinations(defaults, size)]
    for names in subsets:
        check(names)
    compilations = model.stats.compilations
    assert compilations <= 1 + 3 + len(defaults)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, subsets))
    assert model.stats.compilations == compilations


def test_invalid_calls_evict_no_variant():
    defaults = {f"d{i}": np.ones((1, 1), f32) for i in range(4)}
    model = frit.load(chain("Add", "float[1, 1]", defaults), max_variants=2)
    x = {"x": f32([[0]])}
    valid = [x | {name: f32([[3]])} for name in ["d0", "d1"]]
    for inputs in valid:
        model.run(inputs)
    compilations = model.stats.compilations
    for name in ["d2", "d3"]:
        with pytest.raises(frit.InputError, match="rank"):
            model.run(x | {name: f32([3])})
    for inputs in valid:
        assert model.run(inputs)["y"] == 6
    assert model.stats.compilations == compilations


@in_child
def test_replacing_each_weight_in_turn_unpacks_no_other():
    count, width = 24, 512
    eye = np.eye(width, dtype=f32)
    # Each default rotates by another amount, so that no two defaults share memory.
    defaults = {f"w{i}": np.roll(eye, i, axis=1) for i in range(count)}
    model = frit.load(chain("MatMul", f"float[{width}, {width}]", defaults), threads=1)
    x = np.arange(width, dtype=f32)[None]
    model.run({"x": x, "w0": eye})
    before = process_status("VmRSS")
    for i in range(count):
        y = model.run({"x": x, f"w{i}": eye})["y"]
        assert_array_equal(y, np.roll(x, sum(range(count)) - i))
    assert process_status("VmRSS") - before < count * eye.nbytes / 3
