"""The domain ai.onnx.ml but for its trees, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

import frit
from graphs import numbered, one_node
from oracles import assert_outputs_match, onnx_runtime

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((37, 4), np.float32)
WHOLE = RANDOM.integers(-2, 4, (37, 4))
WORDS = RANDOM.choice(np.array(["a", "é", "", "other"], object), (37, 2))
HOLES = np.where(WHOLE == 0, np.float32(np.nan), X)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def reals(count):
    return RANDOM.standard_normal(count).tolist()


def case(op, *inputs, outputs=1, **attributes):
    return pytest.param(op, inputs, outputs, attributes, id=op)


def preparation():
    for x in [X, WHOLE, WORDS, X[0], X.reshape(37, 2, 2)]:
        yield case("ArrayFeatureExtractor", x, np.array([[1, 0, 1]]))
    yield case("Binarizer", X, threshold=0.3)
    yield case("FeatureVectorizer", X, X[:, :2], X.reshape(37, 2, 2), inputdimensions=[3, 4, 4])
    yield case("FeatureVectorizer", WHOLE, inputdimensions=[4])
    yield case("Imputer", HOLES, imputed_value_floats=reals(4), replaced_value_float=np.nan)
    yield case("Imputer", WHOLE.astype(np.float32), imputed_value_floats=[9.0])
    yield case("Imputer", WHOLE, imputed_value_int64s=[5, 6, 7, 8], replaced_value_int64=-1)
    for norm in ["MAX", "L1", "L2"]:
        for x in [X, X[0], np.vstack([WHOLE, [0] * 4]), X.astype(float)]:
            yield case("Normalizer", x, norm=norm)
    for x in [X, X[0], WHOLE, X.astype(float)]:
        yield case("Scaler", x, offset=reals(4), scale=reals(4))
    yield case("Scaler", X, offset=[1.0], scale=[2.0])


def encoders():
    for x in [WORDS, WHOLE]:
        yield case(
            "CategoryMapper",
            x,
            cats_strings=["é", "a", ""],
            cats_int64s=[3, -1, 0],
            default_int64=8,
        )
        yield case("LabelEncoder", x, classes_strings=["é", "a"], ml_opset=1)
    keys = {"keys_strings": (WORDS, ["a", ""]), "keys_int64s": (WHOLE, [-2, 3])}
    keys["keys_floats"] = (np.round(HOLES), [np.nan, 0.0])
    values = {"values_strings": ["x", "ÿ"], "values_int64s": [5, 6], "values_floats": [0.5, np.nan]}
    for key, (x, listed) in keys.items():
        for value, targets in values.items():
            yield case("LabelEncoder", x, ml_opset=4, **{key: listed, value: targets})
    many = RANDOM.permutation(2000)[:777] - 1000
    yield case(
        "LabelEncoder",
        np.arange(-1001, 1001),
        ml_opset=4,
        keys_tensor=numpy_helper.from_array(many),
        values_tensor=numpy_helper.from_array(many / 3),
        default_tensor=numpy_helper.from_array(np.array([0.25])),
    )
    yield case("OneHotEncoder", WORDS, cats_strings=["é", "b", "a"])
    for x in [WHOLE, X * 2]:
        yield case("OneHotEncoder", x, cats_int64s=[2, -1, 0])


def linear_models():
    for transform in TRANSFORMS:
        for labels in [{"classlabels_ints": [7, 3, 5]}, {"classlabels_strings": ["b", "é", "a"]}]:
            yield case(
                "LinearClassifier",
                X,
                outputs=2,
                coefficients=reals(12),
                intercepts=reals(3),
                post_transform=transform,
                **labels,
            )
        yield case(
            "LinearRegressor",
            X,
            targets=2,
            coefficients=reals(8),
            intercepts=reals(2),
            post_transform=transform,
        )
    yield case(
        "LinearClassifier",
        WHOLE,
        outputs=2,
        coefficients=reals(4),
        intercepts=[0.1],
        classlabels_ints=[4, 2],
    )
    yield case("LinearRegressor", X[0], coefficients=reals(4))
    yield case(
        "LinearRegressor", X, coefficients=[0.05] * 4, intercepts=[0.5], post_transform="PROBIT"
    )


def vector_machines():
    for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]:
        common = {
            "kernel_type": kernel,
            "kernel_params": [0.2, 0.5, 3],
            "support_vectors": reals(28),
        }
        for one_class in [0, 1]:
            yield case(
                "SVMRegressor",
                X,
                n_supports=7,
                coefficients=reals(7),
                rho=[0.1],
                one_class=one_class,
                **common,
            )
        for counts in [[3, 4], [1, 4, 2], [2, 0, 4, 1]]:
            classes = len(counts)
            pairs = classes * (classes - 1) // 2
            for platt in [{}, {"prob_a": reals(pairs), "prob_b": reals(pairs)}]:
                yield case(
                    "SVMClassifier",
                    X,
                    outputs=2,
                    vectors_per_class=counts,
                    coefficients=reals(7 * (classes - 1)),
                    rho=reals(pairs),
                    classlabels_strings=[*"dcba"][:classes],
                    **common,
                    **platt,
                )
    yield case("SVMRegressor", X, coefficients=reals(4), rho=[0.1], kernel_params=[0.0] * 3)
    yield case(
        "SVMClassifier",
        X,
        outputs=2,
        coefficients=reals(12),
        rho=[0.1] * 3,
        classlabels_ints=[3, 1, 2],
        kernel_params=[0.0] * 3,
    )


CASES = [*preparation(), *encoders(), *linear_models(), *vector_machines()]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.full)])
@pytest.mark.parametrize(("op", "inputs", "outputs", "attributes"), CASES)
def test_an_operator_gives_what_onnx_runtime_gives(op, inputs, outputs, attributes, device):
    file = one_node(f"ai.onnx.ml.{op}", inputs, outputs, **attributes)
    expected = onnx_runtime(file)(numbered(inputs))
    model = frit.load(file, device=device)
    assert_outputs_match(model.run(numbered(inputs)), expected)
    assert_outputs_match(onnx_runtime(frit.load_graph(file).to_bytes())(numbered(inputs)), expected)
    if inputs[0].ndim > 1 and len(inputs) == 1:
        assert all(len(y) == 0 for y in model.run({"x0": inputs[0][:0]}).values())


def test_an_unknown_category_fails_the_call_unless_zeros_are_allowed():
    model = frit.load(one_node("ai.onnx.ml.OneHotEncoder", [X], cats_int64s=[0, 1], zeros=0))
    assert model.run({"x0": [[1.5, 0.0]]})["y0"].tolist() == [[[0, 1], [1, 0]]]
    for unknown in [2.0, np.nan]:
        with pytest.raises(frit.InputError, match="none of its categories"):
            model.run({"x0": [[unknown]]})


def test_the_last_of_equal_keys_counts():
    keys = {"keys_floats": [0.0, 1.0, -0.0], "values_int64s": [1, 2, 3]}
    assert frit.ops.call("ai.onnx.ml.LabelEncoder", np.zeros(1, np.float32), **keys) == 3


@pytest.mark.parametrize(
    ("op", "attributes", "problem"),
    [
        ("Scaler", {"offset": [1.0, 2.0], "scale": [1.0]}, "as many columns"),
        ("LinearRegressor", {"coefficients": [1.0] * 3}, "as many features"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "targets": 0}, "do not make 0 rows"),
        ("LinearRegressor", {"coefficients": [1.0] * 4, "post_transform": "X"}, "post_transform"),
        ("LabelEncoder", {"keys_floats": [1.0], "values_int64s": [1, 2]}, "as many values"),
        ("LabelEncoder", {"keys_int64s": [1], "values_int64s": [1]}, "keys of int64"),
        ("SVMRegressor", {"coefficients": [1.0] * 4, "n_supports": 2, "rho": [0.0]}, "coefficient"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(op, attributes, problem):
    with pytest.raises(frit.InputError, match=problem):
        frit.ops.call(f"ai.onnx.ml.{op}", X, **attributes)
