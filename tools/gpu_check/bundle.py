"""Gathers a wheel, the CUDA tests and the benchmarks in a folder, for a machine with a GPU."""

import argparse
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 50_000_000

# These keep their places, so that pyproject.toml tells pytest where they are.
CONTENTS = [
    "bench",
    "examples/tiny_transformer.py",
    "pyproject.toml",
    "tests/python/conftest.py",
    "tests/python/cuda",
    "tests/python/generated",
    "tests/python/ops",
    "tests/python/support",
    "tools/gpu_check",
]
# This file only runs ptxas on what the emulator loads. A real driver assembles the PTX itself.
LEFT_OUT = "tests/python/cuda/kernels/conftest.py"

ENTRY_SCRIPT = """#!/usr/bin/env python3
import pathlib
import sys

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent / "tools"))

from gpu_check.check import main

main()
"""


def gather(wheel: Path, folder: Path) -> None:
    """Raises FileExistsError if the folder exists."""
    folder.mkdir(parents=True)
    shutil.copy(wheel, folder)
    for name in CONTENTS:
        source, target = ROOT / name, folder / name
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    (folder / LEFT_OUT).unlink()
    (folder / "check.py").write_text(ENTRY_SCRIPT)
    (folder / "check.py").chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path, help="the bundle's folder, which must be new")
    arguments = parser.parse_args()
    folder = arguments.folder
    gather(arguments.wheel, folder)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if size >= MOST_BYTES:
        sys.exit(f"{folder} has {size / 1e6:.1f} MB, but must be under {MOST_BYTES / 1e6:.0f} MB.")
    print(f"{folder} has {size / 1e6:.1f} MB. Copy it to the GPU's machine, and there run:")
    print(f"  python3 {folder.name}/check.py --help")


if __name__ == "__main__":
    main()
