"""Writes the files that the fuzzers start from, into a subfolder for each fuzzer."""

import sys
from pathlib import Path

import numpy as np
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.loader import load_model_tests

MOST_BYTES = 8192


def main():
    models, arrays = (Path(sys.argv[1]) / name for name in ["onnx_reader", "npy_reader"])
    models.mkdir(parents=True, exist_ok=True)
    arrays.mkdir(exist_ok=True)
    stored = load_model_tests(kind="simple")
    files = {case.name: (Path(case.model_dir) / "model.onnx").read_bytes() for case in stored}
    files |= {case.name: case.model.SerializeToString() for case in collect_testcases()}
    for name, contents in files.items():
        if len(contents) <= MOST_BYTES:
            (models / name).write_bytes(contents)
    for major, dtype, order in [(1, "<f4", "C"), (2, ">i8", "F"), (3, "?", "C")]:
        with (arrays / f"version{major}").open("wb") as file:
            np.lib.format.write_array(file, np.ones((2, 3), dtype, order), (major, 0))


if __name__ == "__main__":
    main()
