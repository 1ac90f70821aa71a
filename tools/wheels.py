"""Builds the manylinux wheels, with the compiler and the libraries of cmake/conda-packages.txt."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from conda_environments import environment, packages_by_environment

ROOT = Path(__file__).resolve().parents[1]
# Every wheel is built in this folder in turn, so the library is compiled once for all the wheels.
BUILD = ROOT / "build" / "wheel"
# The glibc of the toolchain's sysroot.
POLICY = f"manylinux_2_28_{platform.machine()}"
# conda-forge has neither protozero nor zlib's minizip, so the system's copies serve. The first is
# only headers, and the second is plain C in a static library.
SYSTEM_HEADERS = [Path("/usr/include/protozero"), Path("/usr/include/minizip")]
MINIZIP = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libminizip.a")
ONNXRUNTIME_HEADERS = "include/onnxruntime/core/session"


def run(*line: str | Path, variables: dict[str, str] | None = None) -> None:
    subprocess.run(line, env=os.environ | (variables or {}), check=True)


def build_variables(toolchain: Path) -> dict[str, str]:
    """The environment variables that make CMake use the toolchain, and nothing of the system's."""
    tool = f"{toolchain}/bin/{platform.machine()}-conda-linux-gnu"
    # GCC's own specs undo conda's, which write the toolchain's folder into every binary's RPATH.
    specs = BUILD / "gcc.specs"
    specs.write_bytes(subprocess.check_output([f"{tool}-gcc", "-dumpspecs"]))
    headers = BUILD / "include"
    for folder in SYSTEM_HEADERS:
        shutil.copytree(folder, headers / folder.name, dirs_exist_ok=True)
    return {
        "CC": f"{tool}-gcc",
        "CXX": f"{tool}-g++",
        "CXXFLAGS": f"-isystem {headers}",
        "LDFLAGS": f"-specs={specs}",
        "CMAKE_PREFIX_PATH": str(toolchain),
        "CMAKE_INCLUDE_PATH": str(headers),
        "CMAKE_ARGS": f"-DRE2_LIBRARY={toolchain}/lib/libre2.a -DMINIZIP_LIBRARY={MINIZIP}"
        f" -DONNXRUNTIME_INCLUDE_DIR={environment('onnxruntime') / ONNXRUNTIME_HEADERS}",
        "SKBUILD_BUILD_DIR": str(BUILD / "cmake"),
        # Checkouts at different paths share their objects.
        "CCACHE_BASEDIR": str(ROOT),
        "CCACHE_NOHASHDIR": "1",
    }


def build_wheel(python: Path, folder: Path, variables: dict[str, str]) -> None:
    pip: list[str | Path] = [python, "-I", "-m", "pip"]
    # An isolated build would put nanobind's headers at a new path each time, and so miss ccache.
    pins = f"--constraint={ROOT / 'requirements-dev.txt'}"
    run(
        *pip,
        "install",
        "--quiet",
        "--root-user-action=ignore",
        pins,
        "nanobind",
        "scikit-build-core",
    )
    options = ["--no-build-isolation", "--no-deps", f"--wheel-dir={folder}"]
    run(*pip, "wheel", *options, ROOT, variables=variables)


def main() -> None:
    pythons = [name for name in packages_by_environment() if name.startswith("python")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the wheels go")
    parser.add_argument("--only", choices=pythons, help="builds the wheel for this Python alone")
    arguments = parser.parse_args()
    folder = arguments.folder

    toolchain = environment("toolchain")
    untagged = BUILD / "untagged"
    shutil.rmtree(untagged, ignore_errors=True)
    untagged.mkdir(parents=True)
    variables = build_variables(toolchain)
    for name in [arguments.only] if arguments.only else pythons:
        build_wheel(environment(name) / "bin" / "python", untagged, variables)

    # auditwheel gives the tag only to a wheel that meets the policy. auditwheel needs patchelf.
    options = [f"--plat={POLICY}", "--only-plat", f"--wheel-dir={folder}"]
    path = {"PATH": f"{toolchain / 'bin'}:{os.environ['PATH']}"}
    run(sys.executable, "-m", "auditwheel", "repair", *options, *untagged.iterdir(), variables=path)


if __name__ == "__main__":
    main()
