"""What users install, and the README's commands and snippets."""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import frit
import models
from conda_environments import environment
from graphs import parse_with_plugins
from samples import LOOKUP

ROOT = Path(__file__).resolve().parents[3]

MANYLINUX = f"manylinux_2_28_{platform.machine()}"

# All that a wheel may load: its own library, glibc, and libgcc_s.
LOADABLE = r"lib(frit|c|m|dl|rt|pthread|gcc_s)\.so|ld-linux"

# Runs a model, and sees an error cross from the library into Python.
USE_FRIT = """
import numpy
model = frit.load("model.onnx")
print(model.run({"index": numpy.array([1, 0])})["y"].tolist())
try:
    model.run({"index": numpy.array([99])})
except frit.InputError:
    print("refused")
"""

# Uses the C++ code of both PyTorch and onnx, and their exceptions.
USE_NEIGHBOURS = """
print(torch.arange(4).sum().item(), len(onnx.load("model.onnx").graph.output))
try:
    torch.ones(2) @ torch.ones(3)
except RuntimeError:
    print("mismatched")
try:
    onnx.checker.check_model(onnx.ModelProto())
except onnx.checker.ValidationError:
    print("invalid")
"""

# The tests in which exceptions cross between binaries, or the extension handles Python's objects.
BOUNDARY_TESTS = [
    "api/test_api.py",
    "api/test_arrays.py",
    "serving/test_concurrency.py",
    "api/test_errors.py",
    "serving/test_long_calls.py",
    "api/test_out.py",
    "api/test_plugins.py",
    "api/test_python_operators.py",
    "provider/test_provider_sessions.py",
]


def run(*line, **options):
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def exported(library):
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    return [line.split(maxsplit=2)[2] for line in lines]


def readme_blocks():
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)


def test_only_public_symbols_are_exported():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "frit").iterdir())
    for symbol in exported(ROOT / "build" / "libfrit.so"):
        name = re.fullmatch(r"(?:.* for )?(frit_\w+|frit::(?:op::)?(\w+)).*", symbol)
        assert name, symbol
        assert re.search(rf"\b{name[2] or name[1]}\b", headers), symbol
    (extension,) = (ROOT / "build" / "python" / "frit").glob("_core*.so")
    assert exported(extension) == ["PyInit__core"]


def test_an_installed_tree_serves_cmake_and_pkg_config_once_it_is_moved(tmp_path):
    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert run(prefix / "bin" / "frit", "--version") == f"frit {frit.__version__}\n"
    expected = run(ROOT / "build" / "examples" / "histc_c")

    (package,) = prefix.rglob("frit.pc")
    flags = run("pkg-config", "--cflags", "--libs", package).split()
    library = f"-Wl,-rpath,{package.parents[1]}"
    run("cc", ROOT / "examples" / "histc.c", *flags, library, "-o", tmp_path / "histc")
    assert run(tmp_path / "histc") == expected

    project, build = ROOT / "examples" / "plugin", tmp_path / "plugin"
    run("cmake", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert "Silu" in run(prefix / "bin" / "frit", "ops", "--plugin", build / "libexample.so")


class NewUser:
    """A clone of the working tree, and a new environment outside it."""

    def __init__(self, folder, python=sys.executable):
        self.clone, self.prefix, self.home = folder / "clone", folder / "venv", folder / "home"
        self.home.mkdir()
        (self.home / "model.onnx").write_bytes(LOOKUP)
        for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            if (ROOT / name).exists():
                shutil.copy(ROOT / name, self.clone / name)
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for line in [["init"], ["add", "."], [*author, "commit", "--message=All"]]:
            run("git", *line, cwd=self.clone)
        run(python, "-m", "venv", self.prefix)
        self.variables = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONPATH"}}
        self.variables["PATH"] = f"{self.prefix / 'bin'}:{os.environ['PATH']}"
        # With the same commands as this checkout's build, ccache has nearly every object.
        self.variables |= {"CMAKE_ARGS": "-DFRIT_WERROR=ON", "SKBUILD_BUILD_DIR": "build"}
        self.variables |= {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder), "CXX": "c++"}

    def shell(self, script, folder=None):
        return run("sh", "-ec", script, cwd=folder or self.home, env=self.variables)

    def python(self, script):
        return run(self.prefix / "bin" / "python", "-c", script, cwd=self.home, env=self.variables)

    def package(self):
        (package,) = self.prefix.glob("lib/python*/site-packages/frit")
        return package


def conda_python(name):
    return environment(name) / "bin" / "python"


def portable_wheel(tags):
    wheel = ROOT / "dist" / f"frit-{frit.__version__}-{tags}-{MANYLINUX}.whl"
    assert wheel.exists(), "run `make wheel` first"
    return wheel


def check_contents(wheel, libraries=("libfrit.so", "libfrit_provider.so")):
    assert wheel.stat().st_size < 40e6
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist()}
    assert {"py.typed", "_core.pyi", "ops.pyi", "LICENSE", "NOTICE"} <= names
    assert {name for name in names if name.startswith("lib")} == set(libraries)


def check_linking(package, loadable=LOADABLE):
    library, (extension,) = package / "libfrit.so", package.glob("_core*.so")
    for binary in [extension, package / "frit", *package.glob("lib*.so")]:
        dynamic = run("readelf", "--dynamic", binary)
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            assert re.match(loadable, needed), needed
        assert re.findall(r"\((R\w*PATH)\).*\[(.*)\]", dynamic) == [("RPATH", "$ORIGIN")]
    assert ".symtab" not in run("readelf", "--sections", library)

    # Of libstdc++, the binaries show only what they must share.
    empty_message = r"std::(basic_)?string.*::_S_empty_rep_storage"
    exceptions = r"__cxa_(get_globals|(allocate|free)_(dependent_)?exception)\w*@@FRIT"
    public = r"(.* for )?frit(_|::)|FRIT$"
    for symbol in exported(library):
        assert re.match(f"{public}|{exceptions}|{empty_message}", symbol), symbol
    for symbol in exported(extension):
        assert re.match(f"PyInit__core|{empty_message}", symbol), symbol
    borrowed = run("nm", "--dynamic", "--undefined-only", extension).split()
    assert {"__cxa_get_globals@FRIT", "__cxa_free_exception@FRIT"} <= set(borrowed)


def check_imports_beside_pytorch(user):
    """The user's environment must be made from the Python of conda-forge's PyTorch."""
    (packages,) = {path.resolve() for path in environment("torch").glob("lib/*/site-packages")}
    (user.package().parent / "conda.pth").write_text(str(packages))
    user.variables["FRIT_CACHE_DIR"] = ""  # so that LLVM runs each time
    for order in ["frit, torch, onnx", "frit, onnx, torch", "torch, onnx, frit"]:
        printed = user.python(f"import {order}\n{USE_FRIT}{USE_NEIGHBOURS}")
        assert printed == "[20.0, 10.0]\nrefused\n6 1\nmismatched\ninvalid\n"


@pytest.mark.full
def test_a_wheel_from_git_needs_only_numpy_and_imports_beside_pytorch(tmp_path):
    user = NewUser(tmp_path, conda_python("torch"))
    user.shell(f"pip wheel --no-deps git+{user.clone.as_uri()}")
    shutil.rmtree(user.clone)
    (wheel,) = user.home.glob("*-cp312-abi3-*.whl")
    check_contents(wheel, ["libfrit.so"])

    user.shell(f"pip install {wheel.name}")
    assert re.findall(r"^[\w-]+", user.shell("pip freeze"), re.M) == ["frit", "numpy"]
    assert user.python(f"import frit\n{USE_FRIT}") == "[20.0, 10.0]\nrefused\n"
    assert "y: float32 [3]" in user.shell("frit run model.onnx --dim count=3")
    assert "built without ONNX Runtime's headers" in user.shell(
        "python -c 'import frit.provider; frit.provider.library_path()' 2>&1 || true"
    )
    # Only a portable wheel has RE2 linked in.
    check_linking(user.package(), rf"{LOADABLE}|libre2\.so")
    check_imports_beside_pytorch(user)


@pytest.mark.full
@pytest.mark.parametrize(
    ("python", "tags"),
    [("python3.10", "cp310-cp310"), ("python3.11", "cp311-cp311"), ("python3.12", "cp312-abi3")],
)
def test_a_portable_wheel_is_manylinux_and_runs(tmp_path, python, tags):
    wheel = portable_wheel(tags)
    check_contents(wheel)
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    glibc = re.search(r'is consistent with the following platform tag: "manylinux_2_(\d+)', verdict)
    assert glibc, verdict
    assert int(glibc[1]) <= 28

    user = NewUser(tmp_path, conda_python(python))
    user.shell(f"pip install {wheel}")
    assert user.python(f"import frit\n{USE_FRIT}") == "[20.0, 10.0]\nrefused\n"
    assert "y: float32 [3]" in user.shell("frit run model.onnx --dim count=3")
    check_linking(user.package())


@pytest.mark.full
def test_the_abi3_wheel_imports_before_and_after_pytorch(tmp_path):
    user = NewUser(tmp_path, conda_python("torch"))
    user.shell(f"pip install --no-deps {portable_wheel('cp312-abi3')}")
    check_imports_beside_pytorch(user)


@pytest.mark.full
def test_the_abi3_wheel_passes_the_tests_of_its_boundaries(tmp_path):
    """The plugins of these tests are built by the system's compiler, and use a shared libstdc++."""
    user = NewUser(tmp_path, conda_python("python3.12"))
    packages = f"{portable_wheel('cp312-abi3')} ml_dtypes onnx onnxruntime pytest"
    user.shell(f"pip install --constraint {ROOT / 'requirements-dev.txt'} {packages}")
    folders = "bench examples tests/python/support tests/python/ops"
    without_the_build = f"-o 'pythonpath={folders}' -p no:cacheprovider -m 'not full'"
    user.shell(f"pytest {without_the_build} {' '.join(BOUNDARY_TESTS)}", ROOT / "tests" / "python")

    plugin = ROOT / "build" / "test-plugins" / "libthrowing.so"
    (user.home / "model.onnx").write_bytes(
        parse_with_plugins(
            '(float[2] x) => (float[2] y) { y = org.test.Throw<what = "no message">(x) }'
        )
    )
    printed = user.shell(f"frit run model.onnx --plugin {plugin} 2>&1 || echo status $?")
    assert re.search(r"org\.test\.Throw failed: *\nstatus 1\n", printed), printed


@pytest.mark.full
def test_the_readme_works_from_top_to_bottom(tmp_path):
    user = NewUser(tmp_path)
    shutil.copy(models.minilm_path(), user.home / "model.onnx")
    (_, making), *blocks = readme_blocks()
    # The four ways in need other packages, and each has tests of its own.
    (_, installing), *uses = blocks[4:]

    # The commands run in this checkout, which is built. Only a few tests run, since the whole suite
    # includes this test.
    making = making.replace("model.onnx", str(user.home / "model.onnx"))
    few = {"PYTEST_ADDOPTS": "-k test_only_public_symbols"}
    printed = run("sh", "-ec", making, cwd=ROOT, env=os.environ | few)
    assert re.search(r"last_hidden_state: float32.*100% tests passed.*\b1 passed", printed, re.S)

    user.shell(installing, user.clone)
    printed = "".join((user.shell if kind == "sh" else user.python)(code) for kind, code in uses)
    assert "(1, 8, 384) 1\n(1, 100, 384) 1\n" in printed
    assert (user.home / "model.html").exists()
