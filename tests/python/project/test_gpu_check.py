"""How the bundle of `make gpu-check` meets failures. `make gpu-rehearsal` runs the whole bundle."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpu_check import bundle, parts
from gpu_check.processes import run_together

# A kernel reads an address that no allocation has, which leaves its context unusable.
FAULTY_TESTS = """
import numpy, frit
from dlpack_producers import Producer

class Wild(Producer):
    def __dlpack__(self, **_):
        return self.export(self.array, 0, is_versioned=True)

def test_faults():
    frit.ops.neg(Wild(numpy.ones(4, "float32"), data=1 << 20, device_type=2))

def test_later():
    assert frit.ops.neg(frit.to_device(numpy.ones(1), "cuda")).numpy() == -1
"""


def run_scripts(folder, seconds=60, **scripts):
    lines = []
    commands = {label: [sys.executable, "-uc", script] for label, script in scripts.items()}
    failure = run_together(commands, seconds, folder, os.environ, lines.append)
    return failure, [line for line in lines if "] $ " not in line]


def run_tests(folder, source, *options, workers=0):
    (folder / "test_it.py").write_text(source)
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    inherited = {name: value for name, value in os.environ.items() if "XDIST" not in name}
    line = parts.pytest("-v", *options, workers=workers)
    return subprocess.run(
        line, cwd=folder, env=inherited | variables, capture_output=True, text=True
    )


def test_one_failed_command_fails_its_part(tmp_path):
    assert run_scripts(tmp_path, a="print(1)") == (None, ["[a] 1"])
    failure, lines = run_scripts(tmp_path, a="print(1)", b="exit('wrong')")
    assert (failure, sorted(lines)) == ("b ended with status 1", ["[a] 1", "[b] wrong"])


def test_a_missing_program_fails_its_part(tmp_path):
    failure = run_together({"": ["./absent"]}, 60, tmp_path, os.environ, print)
    assert failure == "there is no ./absent"


def test_a_deadline_keeps_the_output_and_ends_a_stubborn_child(tmp_path):
    script = """import os, signal, time
if os.fork() == 0:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print(os.getpid())
time.sleep(1000)"""
    failure, lines = run_scripts(tmp_path, seconds=2, a=script)
    assert failure == "ran out of time"
    status = Path("/proc", lines[0].removeprefix("[a] "), "status")
    assert not status.exists() or not re.search(r"State:\s+S", status.read_text())


def test_any_beginning_of_a_run_samples_every_test(tmp_path):
    source = """import pytest, time
@pytest.mark.parametrize("n", range(4))
def test_a(n): time.sleep(1.1 * (n == 2))
def test_b(): pass"""
    output = run_tests(tmp_path, source, "--sample-seconds=1").stdout
    assert re.findall(r"::test_(\S+) PASSED", output) == ["a[0]", "b", "a[2]"]


@pytest.mark.full
def test_a_kernels_fault_fails_only_its_own_test(tmp_path):
    result = run_tests(tmp_path, FAULTY_TESTS, workers=1)
    assert result.returncode == 1
    assert re.search(r"FAILED.*test_faults(.|\n)*PASSED.*test_later", result.stdout), result.stdout


def test_a_bundle_has_what_its_parts_name_and_a_bounded_size(tmp_path, monkeypatch):
    wheel, folder = tmp_path / "frit.whl", tmp_path / "bundle"
    wheel.touch()
    os.truncate(wheel, 49_900_000)
    monkeypatch.setattr(sys, "argv", ["bundle", str(wheel), str(folder)])
    with pytest.raises(SystemExit, match="must be under 50 MB"):
        bundle.main()
    assert all((folder / path).exists() for path in [*parts.SANITIZED_TESTS, parts.TORCH_TESTS])
    assert "bert-base" in subprocess.check_output([folder / "check.py", "--help"], text=True)
