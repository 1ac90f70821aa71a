"""What skl2onnx and onnxmltools write, against ONNX Runtime."""

import importlib

import numpy as np
import pytest

import frit
from classical.ensembles import convert
from oracles import MODEL_TOLERANCE, assert_outputs_match, onnx_runtime

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

FEATURES = 6
NAMES = np.array(["ash", "élm", "oak", "yew"])

# A step is a class, with its settings. Each pipeline ends in a classifier or a regressor.
SCALE = "sklearn.preprocessing.StandardScaler", {}
CLASSIFIERS = {
    "logistic": [
        ("sklearn.impute.SimpleImputer", {}),
        SCALE,
        ("sklearn.linear_model.LogisticRegression", {}),
    ],
    "ridge": [
        ("sklearn.preprocessing.MinMaxScaler", {}),
        ("sklearn.linear_model.RidgeClassifier", {}),
    ],
    "sgd": [
        ("sklearn.preprocessing.RobustScaler", {}),
        ("sklearn.linear_model.SGDClassifier", {"loss": "log_loss"}),
    ],
    "linear-svc": [("sklearn.svm.LinearSVC", {})],
    "svc": [SCALE, ("sklearn.preprocessing.Normalizer", {}), ("sklearn.svm.SVC", {})],
    "svc-probabilities": [("sklearn.svm.SVC", {"probability": True, "kernel": "poly"})],
    "nu-svc": [("sklearn.svm.NuSVC", {"probability": True, "kernel": "sigmoid"})],
    "bayes": [("sklearn.preprocessing.Binarizer", {}), ("sklearn.naive_bayes.BernoulliNB", {})],
    "neighbours": [
        ("sklearn.decomposition.PCA", {"n_components": 3}),
        ("sklearn.neighbors.KNeighborsClassifier", {}),
    ],
    "perceptron": [("sklearn.neural_network.MLPClassifier", {"max_iter": 20})],
    "tree": [
        ("sklearn.preprocessing.KBinsDiscretizer", {"encode": "onehot-dense"}),
        ("sklearn.tree.DecisionTreeClassifier", {}),
    ],
    "forest": [("sklearn.ensemble.RandomForestClassifier", {"n_estimators": 32})],
    "extra-trees": [("sklearn.ensemble.ExtraTreesClassifier", {"n_estimators": 16})],
    "boosting": [("sklearn.ensemble.GradientBoostingClassifier", {"n_estimators": 20})],
    "histogram-boosting": [("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 20})],
    "adaboost": [("sklearn.ensemble.AdaBoostClassifier", {"n_estimators": 8})],
    "lightgbm": [("lightgbm.LGBMClassifier", {"verbose": -1})],
    "xgboost": [("xgboost.XGBClassifier", {})],
}
REGRESSORS = {
    "linear": [SCALE, ("sklearn.linear_model.LinearRegression", {})],
    "svr": [("sklearn.svm.SVR", {})],
    "one-class": [("sklearn.svm.OneClassSVM", {})],
    "forest": [("sklearn.ensemble.RandomForestRegressor", {"n_estimators": 20})],
    "boosting": [("sklearn.ensemble.GradientBoostingRegressor", {})],
    "lightgbm": [("lightgbm.LGBMRegressor", {"verbose": -1})],
    "xgboost": [("xgboost.XGBRegressor", {})],
}
WITH_MISSING_VALUES = ["logistic", "histogram-boosting", "lightgbm", "xgboost"]


def make(path, settings):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)(**settings)


def pipeline(steps):
    made = [make(*step) for step in steps]
    return (
        made[0]
        if len(made) == 1
        else importlib.import_module("sklearn.pipeline").make_pipeline(*made)
    )


def table(seed, has_holes=False, count=400):
    """Rows whose first feature is a category, and a number for each row."""
    random = np.random.default_rng(seed)
    rows = random.standard_normal((count, FEATURES), np.float32)
    rows[:, 0] = random.integers(8, size=count)
    values = rows[:, 1] * rows[:, 2] + rows[:, 3] + rows[:, 0] % 3
    if has_holes:
        rows[random.random(rows.shape) < 0.1] = np.nan
    return rows, values


def classes_of(values, count):
    return np.digitize(values, np.quantile(values, np.arange(1, count) / count))


def assert_as_in_onnx_runtime(file, inputs):
    model, oracle = frit.load(file), onnx_runtime(file)
    for count in [len(next(iter(inputs.values()))), 1]:
        part = {name: x[:count] for name, x in inputs.items()}
        assert_outputs_match(model.run(part), oracle(part), MODEL_TOLERANCE)
    assert_outputs_match(onnx_runtime(frit.load_graph(file).to_bytes())(inputs), oracle(inputs))


def fit(name, steps, rows, targets):
    settings = {"categorical_feature": [0]} if name == "lightgbm" else {}
    return pipeline(steps).fit(rows, targets, **settings)


@pytest.mark.parametrize("zip_map", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier(name, classes, zip_map):
    rows, values = table(0, name in WITH_MISSING_VALUES)
    labels = classes_of(values, classes)
    estimator = fit(
        name, CLASSIFIERS[name], rows, NAMES[labels] if zip_map and name != "xgboost" else labels
    )
    file = convert(estimator, FEATURES, zip_map=zip_map)
    assert_as_in_onnx_runtime(file, {"x": table(1, name in WITH_MISSING_VALUES)[0]})


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor(name):
    estimator = fit(name, REGRESSORS[name], *table(0, name in WITH_MISSING_VALUES))
    file = convert(estimator, FEATURES, zip_map=False)
    assert_as_in_onnx_runtime(file, {"x": table(1, name in WITH_MISSING_VALUES)[0]})


@pytest.mark.parametrize("encoder", ["OneHotEncoder", "OrdinalEncoder"])
def test_columns_of_strings(encoder):
    import skl2onnx

    random = np.random.default_rng(0)
    words = random.choice(NAMES, (300, 3)).astype(object)
    unknown = {"handle_unknown": "ignore"} if encoder == "OneHotEncoder" else {}
    steps = [(f"sklearn.preprocessing.{encoder}", unknown), CLASSIFIERS["forest"][0]]
    estimator = pipeline(steps).fit(words, np.where(words[:, 0] < words[:, 2], "yes", "no"))
    file = skl2onnx.to_onnx(estimator, words[:1].astype(str)).SerializeToString()
    words[::7, 1] = "unseen" if unknown else "oak"
    assert_as_in_onnx_runtime(file, {"X": words})


def test_documents():
    import skl2onnx
    from skl2onnx.common.data_types import StringTensorType

    random = np.random.default_rng(0)
    vocabulary = ["The", "cat", "sat", "on", "a", "mat,", "dogs", "BARK!", "2x"]
    documents = np.array(
        [" ".join(random.choice(vocabulary, n % 9 + 1)) for n in range(200)], object
    )
    steps = [
        ("sklearn.feature_extraction.text.TfidfVectorizer", {"ngram_range": (1, 2)}),
        ("sklearn.linear_model.LogisticRegression", {}),
    ]
    estimator = pipeline(steps).fit(documents, ["cat" in text for text in documents])
    # ONNX Runtime needs the locale that the file names to be on the machine.
    options = {id(estimator[0]): {"locale": "C"}}
    model = skl2onnx.to_onnx(
        estimator, initial_types=[("x", StringTensorType([None, 1]))], options=options
    )
    assert_as_in_onnx_runtime(model.SerializeToString(), {"x": documents[:, None]})


def test_dicts_of_features():
    import skl2onnx
    from skl2onnx.common import data_types as types

    rows, values = table(0)
    dicts = [{f"f{i}": float(x) for i, x in enumerate(row) if x > 0} for row in rows]
    steps = [
        ("sklearn.feature_extraction.DictVectorizer", {"sparse": False}),
        REGRESSORS["forest"][0],
    ]
    declared = types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([]))
    file = skl2onnx.to_onnx(
        pipeline(steps).fit(dicts, values), initial_types=[("x", declared)]
    ).SerializeToString()
    model, oracle = frit.load(file), onnx_runtime(file)
    for each in filter(None, dicts[:20]):
        assert_outputs_match(model.run({"x": each}), oracle({"x": each}))


def test_the_leaves_and_paths_of_a_forest():
    import skl2onnx

    rows, values = table(0)
    forest = make(*CLASSIFIERS["forest"][0]).fit(rows, classes_of(values, 3))
    options = {"zipmap": False, "decision_leaf": True, "decision_path": True}
    file = skl2onnx.to_onnx(forest, rows[:1], options=options).SerializeToString()
    assert_as_in_onnx_runtime(file, {"X": table(1)[0]})


def test_neighbours_by_their_distances():
    import skl2onnx

    rows, values = table(0)
    neighbours = make("sklearn.neighbors.KNeighborsRegressor", {}).fit(rows, values)
    file = skl2onnx.to_onnx(neighbours, rows[:1], options={"optim": "cdist"}).SerializeToString()
    assert_as_in_onnx_runtime(file, {"X": table(1)[0]})
