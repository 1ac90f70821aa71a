"""Writes the files that the fuzzers start from, into a subfolder for each fuzzer."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.loader import load_model_tests

MOST_BYTES = 8192
WORDS = np.array([["a", "é"], ["", "many"]])
# ONNX's suite has no case of these operators.
OTHER_MODELS = {
    "tree_classifier": """(float[n, 2] x) => (string[n] label, seq(map(string, float)) y) {
        label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_strings = ["a", "b"],
            nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0],
            nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.5, 0.0, 0.0],
            nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0],
            class_nodeids = [1, 2], class_ids = [0, 1], class_weights = [1.0, 1.0]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(scores) }""",
    "svm": """(float[n, 2] x) => (int64[n] label, float[n, 2] y) {
        label, y = ai.onnx.ml.SVMClassifier<classlabels_ints = [0, 1], kernel_type = "RBF",
            kernel_params = [0.5, 0.0, 3.0], vectors_per_class = [1, 1], coefficients = [1.0, -1.0],
            support_vectors = [0.0, 1.0, 1.0, 0.0], rho = [0.1],
            prob_a = [1.0], prob_b = [0.0]>(x) }""",
    "dictionary": """(map(string, float) x) => (float[1, 1] y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0], intercepts = [0.5]>(row) }""",
    "tokens": """(string[n] x) => (float[n, m, 2] y) {
        words = com.microsoft.Tokenizer<mark = 0, mincharnum = 1, pad_value = "#",
            tokenexp = "[a-z]+">(x)
        y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "b"]>(words) }""",
}
HEADER = '<ir_version: 9, opset_import: ["": 20, "ai.onnx.ml": 3, "com.microsoft": 1]> seed '


def write_models(folder):
    stored = load_model_tests(kind="simple")
    files = {case.name: (Path(case.model_dir) / "model.onnx").read_bytes() for case in stored}
    files |= {case.name: case.model.SerializeToString() for case in collect_testcases()}
    for name, text in OTHER_MODELS.items():
        files[name] = onnx.parser.parse_model(HEADER + text).SerializeToString()
    for name, contents in files.items():
        if len(contents) <= MOST_BYTES:
            (folder / name).write_bytes(contents)


def write_arrays(folder):
    for major, dtype, order in [(1, "<f4", "C"), (2, ">i8", "F"), (3, "?", "C")]:
        with (folder / f"version{major}").open("wb") as file:
            np.lib.format.write_array(file, np.ones((2, 3), dtype, order), (major, 0))
    np.save(folder / "text.npy", WORDS)
    np.save(folder / "bytes.npy", np.char.encode(WORDS))


def write_archives(folder):
    np.savez(folder / "stored.npz", x=np.ones((2, 3), np.float32), words=WORDS)
    np.savez_compressed(folder / "deflated.npz", x=np.arange(100), y=np.array(True))


def main():
    writers = {
        "onnx_reader": write_models,
        "npy_reader": write_arrays,
        "npz_reader": write_archives,
    }
    for name, write in writers.items():
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)


if __name__ == "__main__":
    main()
