"""Tree ensembles that scikit-learn, LightGBM and XGBoost fit to seeded data."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FEATURES = 40
TRAINING_ROWS = 10_000
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "frit" / "ensembles"


def draw_rows(count: int, seed: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal((count, FEATURES), np.float32)


def _targets(rows: NDArray[np.float32], classes: int) -> NDArray[Any]:
    """A noisy function of all the features, cut into classes of one size unless there are none."""
    random = np.random.default_rng(1)
    hidden = np.tanh(rows @ random.standard_normal((FEATURES, 8)) / 3)
    values = hidden @ random.standard_normal(8) + 0.3 * random.standard_normal(len(rows))
    bounds = np.quantile(values, np.arange(1, classes) / max(classes, 1))
    return np.asarray(np.digitize(values, bounds) if classes else values)


def convert(estimator: Any, features: int, *, zip_map: bool) -> bytes:
    """The file that the estimator's usual converter writes. XGBoost's has no ZipMap."""
    import onnxmltools
    import skl2onnx
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("x", FloatTensorType([None, features]))]
    library = type(estimator).__module__.partition(".")[0]
    if library == "lightgbm":
        model = onnxmltools.convert_lightgbm(estimator, initial_types=types, zipmap=zip_map)
    elif library == "xgboost":
        model = onnxmltools.convert_xgboost(estimator, initial_types=types)
    else:
        options = {"zipmap": zip_map} if hasattr(estimator, "predict_proba") else None
        model = skl2onnx.to_onnx(
            estimator,
            initial_types=[("x", skl2onnx.common.data_types.FloatTensorType([None, features]))],
            options=options,
        )
    return bytes(model.SerializeToString())


def _lightgbm(classes: int, **settings: Any) -> Any:
    import lightgbm

    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    return kind(verbose=-1, random_state=0, **settings)


def _xgboost(classes: int, **settings: Any) -> Any:
    import xgboost

    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    return kind(learning_rate=0.05, random_state=0, **settings)


def _forest(classes: int, **settings: Any) -> Any:
    from sklearn import ensemble

    kind = ensemble.RandomForestClassifier if classes else ensemble.RandomForestRegressor
    return kind(max_features="sqrt", n_jobs=-1, random_state=0, **settings)


def _boosting(classes: int, **settings: Any) -> Any:
    from sklearn import ensemble

    kind = ensemble.GradientBoostingClassifier if classes else ensemble.GradientBoostingRegressor
    return kind(max_features="sqrt", random_state=0, **settings)


class Ensemble(NamedTuple):
    make: Callable[..., Any]
    #: 0 for a regressor.
    classes: int
    settings: dict[str, int]


#: A name ends in the number of trees. A boosted model of several classes has trees for each class.
ENSEMBLES = {
    "lightgbm-binary-100": Ensemble(_lightgbm, 2, {"n_estimators": 100}),
    "lightgbm-regressor-1000": Ensemble(_lightgbm, 0, {"n_estimators": 1000}),
    "lightgbm-5-classes-500": Ensemble(_lightgbm, 5, {"n_estimators": 100}),
    "lightgbm-255-leaves-200": Ensemble(_lightgbm, 0, {"n_estimators": 200, "num_leaves": 255}),
    "xgboost-regressor-100": Ensemble(_xgboost, 0, {"n_estimators": 100}),
    "xgboost-binary-1000": Ensemble(_xgboost, 2, {"n_estimators": 1000}),
    "xgboost-depth-10-300": Ensemble(_xgboost, 2, {"n_estimators": 300, "max_depth": 10}),
    "boosting-depth-3-500": Ensemble(_boosting, 0, {"n_estimators": 500}),
    "forest-regressor-100": Ensemble(_forest, 0, {"n_estimators": 100}),
    "forest-5-classes-100": Ensemble(_forest, 5, {"n_estimators": 100}),
    "forest-depth-8-1000": Ensemble(_forest, 3, {"n_estimators": 1000, "max_depth": 8}),
}


def file_of(name: str) -> Path:
    """The ensemble's file, which is made once."""
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        make, classes, settings = ENSEMBLES[name]
        rows = draw_rows(TRAINING_ROWS, seed=0)
        estimator = make(classes, **settings).fit(rows, _targets(rows, classes))
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(convert(estimator, FEATURES, zip_map=False))
        partial.replace(path)
    return path
