"""The wide benchmark's list of models, its arithmetic and its chart. Nothing here is timed."""

from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from wide import chart, files, race, summary
from wide.architectures import ARCHITECTURES, FAMILIES, HELD_ASIDE


def test_a_quarter_of_at_least_80_architectures_is_held_aside():
    assert len(ARCHITECTURES) == sum(map(len, FAMILIES.values())) >= 80
    assert len(HELD_ASIDE) / len(ARCHITECTURES) == pytest.approx(0.25, abs=0.03)


def test_a_changed_architecture_gets_another_file(monkeypatch):
    before = files.path_of("resnet18")
    monkeypatch.setitem(ARCHITECTURES, "resnet18", ARCHITECTURES["resnet18"]._replace(shape=(2,)))
    assert files.path_of("resnet18") != before


def test_a_kernel_loses_its_time_beyond_the_nearer_limit():
    kernels = [
        {"name": "Conv -> float32[1]", "seconds": 4, "flops": 30, "bytes": 1},
        {"name": "Conv -> float32[2]", "seconds": 4, "flops": 10, "bytes": 2},
        {"name": "Relu -> float32[2]", "seconds": 2, "flops": 0, "bytes": 5},
    ]
    shares = summary.lost_shares({"kernels": kernels}, SimpleNamespace(flops=10, bytes=1))
    assert shares == pytest.approx({"Conv": 0.3, "Relu": 0})


def test_a_model_is_measured_again_only_in_another_setting(tmp_path, monkeypatch):
    counts = iter(range(9))
    monkeypatch.setattr(files, "path_of", lambda name: tmp_path / name)
    monkeypatch.setattr(race, "_measure", lambda *_: {"count": next(counts)})
    runs = [(1, 5, "a"), (1, 5, "a"), (2, 5, "a"), (1, 5, "a"), (1, 7, "a"), (1, 7, "b")]
    assert [race.measure("model", *run)["count"] for run in runs] == [0, 0, 1, 0, 2, 3]


def test_the_chart_has_a_dot_for_each_model_on_a_logarithmic_axis():
    speeds = {"resnet18": 0.5, "densenet121": 1, "googlenet": 2}
    records = [{"case": name, "threads": 1, "over_faster_peer": speeds[name]} for name in speeds]
    dots = ElementTree.fromstring(chart.draw(records)).findall("{*}circle")[-3:]
    left, middle, right = (float(dot.get("cx")) for dot in dots)
    assert 0 < middle - left == pytest.approx(right - middle, abs=0.2)
    assert [dot.get("fill") == "none" for dot in dots] == [name in HELD_ASIDE for name in speeds]
