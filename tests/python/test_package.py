"""What users install, and the README's commands and snippets."""

import os
import re
import shutil
import subprocess
import venv
import zipfile
from pathlib import Path

import pytest

import frit
import models
from samples import LOOKUP

ROOT = Path(__file__).resolve().parents[2]

# Every Linux with glibc has these.
SYSTEM_LIBRARIES = r"lib(c|m|gcc_s|stdc\+\+)\.so|ld-linux|linux-vdso"

SCRIPT = """
import frit, numpy
print(frit.load("model.onnx").run({"index": numpy.array([1, 0])})["y"].tolist())
"""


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

    def __init__(self, folder):
        self.clone, self.prefix, self.home = folder / "clone", folder / "venv", folder / "home"
        self.home.mkdir()
        for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            if (ROOT / name).exists():
                shutil.copy(ROOT / name, self.clone / name)
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for line in [["init"], ["add", "."], [*author, "commit", "--message=All"]]:
            run("git", *line, cwd=self.clone)
        venv.create(self.prefix, with_pip=True)
        self.variables = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONPATH"}}
        self.variables["PATH"] = f"{self.prefix / 'bin'}:{os.environ['PATH']}"
        # With the same commands as this checkout's build, ccache has nearly every object.
        self.variables |= {"CMAKE_ARGS": "-DFRIT_WERROR=ON", "SKBUILD_BUILD_DIR": "build"}
        self.variables |= {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder), "CXX": "c++"}

    def shell(self, script, folder=None):
        return run("sh", "-ec", script, cwd=folder or self.home, env=self.variables)

    def python(self, script):
        return run(self.prefix / "bin" / "python", "-c", script, cwd=self.home, env=self.variables)


@pytest.mark.full
def test_a_wheel_from_git_needs_only_numpy(tmp_path):
    user = NewUser(tmp_path)
    user.shell(f"pip wheel --no-deps git+{user.clone.as_uri()}")
    shutil.rmtree(user.clone)
    (wheel,) = user.home.glob("*.whl")
    assert wheel.stat().st_size < 40e6
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist()}
    assert {"py.typed", "_core.pyi", "ops.pyi", "LICENSE", "NOTICE"} <= names

    user.shell(f"pip install {wheel.name}")
    assert re.findall(r"^[\w-]+", user.shell("pip freeze"), re.M) == ["frit", "numpy"]
    (user.home / "model.onnx").write_bytes(LOOKUP)
    assert user.python(SCRIPT) == "[20.0, 10.0]\n"
    assert "y: float32 [3]" in user.shell("frit run model.onnx --dim count=3")

    (package,) = user.prefix.glob("lib/python*/site-packages/frit")
    for binary in [package / "frit", *package.glob("*.so")]:
        for line in run("ldd", binary).splitlines():
            assert str(package) in line or re.search(SYSTEM_LIBRARIES, line), line
    assert ".symtab" not in run("readelf", "--sections", package / "libfrit.so")


@pytest.mark.full
def test_the_readme_works_from_top_to_bottom(tmp_path):
    user = NewUser(tmp_path)
    shutil.copy(models.minilm_path(), user.home / "model.onnx")
    (_, making), (_, installing), *uses = readme_blocks()

    # In this checkout, which is built, and with few tests: this is one of them.
    making = making.replace("model.onnx", str(user.home / "model.onnx"))
    few = {"PYTEST_ADDOPTS": "-k test_only_public_symbols"}
    printed = run("sh", "-ec", making, cwd=ROOT, env=os.environ | few)
    assert re.search(r"last_hidden_state: float32.*100% tests passed.*\b1 passed", printed, re.S)

    user.shell(installing, user.clone)
    printed = "".join((user.shell if kind == "sh" else user.python)(code) for kind, code in uses)
    assert "(1, 8, 384) 1\n(1, 100, 384) 1\n" in printed
    assert (user.home / "model.html").exists()
