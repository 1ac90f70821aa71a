import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

from cuda_tools import use_emulator_unless_there_is_a_driver
from seeded import reseed

# ONNX Runtime reads this variable when it is imported, here or in a child process.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

use_emulator_unless_there_is_a_driver()

pytest.register_assert_rewrite("oracles")

# These tests import PyTorch, and run only where their folder is named: `make test-pytorch`.
collect_ignore = ["pytorch"]


def pytest_collectstart(collector):
    """A module may draw its parameters while it is imported."""
    reseed(collector.nodeid)


def pytest_runtest_setup(item):
    reseed(item.nodeid)


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """The tests keep out of the user's cache. All the tests share one cache, so a key that two
    different kernels have would show as a wrong answer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def command(pytestconfig, tmp_path, monkeypatch):
    """Runs `frit` in an empty folder, and checks its exit status. A `model` goes in model.onnx."""
    monkeypatch.chdir(tmp_path)
    # The bundle of `make gpu-check` has no build, and a wheel has the command in its package.
    program = pytestconfig.rootpath / "build" / "frit"
    if not program.exists():
        program = Path(importlib.util.find_spec("frit").origin).with_name("frit")

    def run(line, model=None, status=0):
        if model is not None:
            Path("model.onnx").write_bytes(model)
        result = subprocess.run([program, *line.split()], capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result

    return run
