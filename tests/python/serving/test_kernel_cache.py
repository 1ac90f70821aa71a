"""The kernels that every process keeps on disk."""

import os
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import pytest

import frit
from cached_models import check_layers, entries, layers
from children import in_child


@pytest.fixture
def default_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("FRIT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "frit" / "compiled"


def test_the_default_folder_is_private_and_saves_compiling(default_folder):
    frit.load(layers())
    assert {path.parts[0] for path in entries(default_folder)} == {"kernels", "plans"}
    assert stat.S_IMODE(default_folder.stat().st_mode) == 0o700
    first = entries(default_folder / "kernels")
    check_layers(frit.load(layers(seed=3)), seed=3)
    assert entries(default_folder / "kernels") == first
    check_layers(frit.load(layers(slope=0.5)), slope=0.5)
    assert len(entries(default_folder / "kernels")) > len(first)


def test_a_default_folder_that_others_could_write_is_not_used(default_folder):
    default_folder.mkdir(parents=True)
    default_folder.chmod(0o777)
    check_layers(frit.load(layers()))
    assert not entries(default_folder)


def test_the_option_comes_before_the_variable(default_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frit.load(layers(), cache_dir="")
    assert not entries(tmp_path)
    monkeypatch.setenv("FRIT_CACHE_DIR", "variable")
    frit.load(layers(), cache_dir="option")
    assert {path.parts[0] for path in entries(tmp_path)} == {"option"}
    frit.load(layers())
    assert {path.parts[0] for path in entries(tmp_path)} == {"option", "variable"}
    with pytest.raises(frit.InputError, match="cache_dir must be a path"):
        frit.load(layers(), cache_dir=False)


@in_child
def test_the_least_used_entries_go_when_it_is_full(default_folder):
    default_folder.mkdir(parents=True, mode=0o700)
    (default_folder / "kernels").mkdir()
    for age in range(20):
        path = default_folder / "kernels" / f"aged{age}"
        path.touch()
        os.truncate(path, 10 << 20)
        os.utime(path, (1e9 - age, 1e9 - age))
    frit.load(layers())
    kept = {path.name for path in entries(default_folder)}
    assert {name for name in kept if "aged" in name} == {f"aged{age}" for age in range(12)}
    assert len(kept) > 12


@in_child
def test_single_calls_use_it_too(default_folder):
    assert frit.ops.exp(np.zeros(1)) == 1
    assert entries(default_folder)


@in_child
def test_a_full_disk_costs_only_the_compiling(tmp_path):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    check_layers(frit.load(layers(), cache_dir=tmp_path))
    assert not entries(tmp_path)


def test_a_folder_that_cannot_be_made_costs_only_the_compiling(tmp_path):
    (tmp_path / "file").touch()
    for folder in [tmp_path / "file", tmp_path / "file" / "below", Path("/proc/self/cache")]:
        check_layers(frit.load(layers(), cache_dir=folder))


def test_kernels_that_differ_in_a_nan_are_kept_apart(tmp_path):
    for bits in [0x7FC00000, 0x7FC00123, 0xFFC00000]:
        graph = frit.Graph()
        x = graph.input("x", "float32", ["n"])
        graph.output("y", frit.ops.where(frit.ops.is_inf(x), np.uint32(bits).view(np.float32), x))
        outputs = frit.compile(graph, cache_dir=tmp_path).run({"x": np.float32([np.inf])})
        assert outputs["y"].view(np.uint32) == bits
