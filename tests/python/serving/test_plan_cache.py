"""The plans that every process keeps on disk, beside the kernels."""

import numpy as np
import pytest

import frit
from cached_models import check_layers, entries, layers, weights
from graphs import parse
from image_networks import Network, check_network, step_titles

BRANCH = parse(
    """(float[n] x, bool up) => (float[n] y) {
        y = If(up) <then_branch = a() => (float[n] u) { u = Exp(x) },
                    else_branch = b() => (float[n] v) { v = Neg(x) }>
    }"""
)


def plans(folder):
    return {path: inode for path, inode in entries(folder).items() if path.parts[0] == "plans"}


def test_a_second_load_plans_nothing_and_is_the_same_model(tmp_path):
    first = frit.load(layers(), cache_dir=tmp_path, threads=1)
    stored = entries(tmp_path)
    second = frit.load(layers(), cache_dir=tmp_path, threads=2)
    assert second.explain() == first.explain()
    check_layers(second)
    assert len(plans(tmp_path)) == 1
    assert entries(tmp_path) == stored


def test_a_plan_holds_no_weights(tmp_path):
    frit.load(layers(), cache_dir=tmp_path)
    (path,) = plans(tmp_path)
    assert (tmp_path / path).stat().st_size < weights(0).nbytes
    assert weights(0)[0].tobytes() not in (tmp_path / path).read_bytes()


def test_filters_that_planning_transformed_are_made_again(tmp_path):
    net = Network(32)
    source = net.finish(net.conv(net.batch_norm(net.conv(net.x, 64, 3)), 64, 3))
    check_network(source, [(1, 32, 20, 20)], cache_dir=tmp_path)
    stored = plans(tmp_path)
    model = check_network(source, [(2, 32, 9, 30)], cache_dir=tmp_path)
    assert any("Winograd" in title for title in step_titles(model, 1, 32, 20, 20))
    assert stored
    assert plans(tmp_path) == stored


@pytest.mark.parametrize(
    "options", [{"optimize": False}, {"disable_passes": ["fold-constants"]}, {"max_variants": 1}]
)
def test_other_options_get_their_own_plan(tmp_path, options):
    frit.load(layers(), cache_dir=tmp_path)
    model = frit.load(layers(), cache_dir=tmp_path, **options)
    assert len(plans(tmp_path)) == 2
    assert model.explain() == frit.load(layers(), cache_dir="", **options).explain()


def test_a_plan_that_another_call_made_serves_only_the_calls_that_pass_its_guards(tmp_path):
    x = np.float32([1, 2])
    for order in [(True, False), (False, True), (False, True), (True, True)]:
        model = frit.load(BRANCH, cache_dir=tmp_path)
        for up in order:
            (y,) = model.run({"x": x, "up": np.array(up)}).values()
            np.testing.assert_allclose(y, np.exp(x) if up else -x, rtol=1e-6)
        assert model.stats.compilations == len(set(order))
    assert len(plans(tmp_path)) == 2


def test_a_call_whose_named_sizes_differed_leaves_the_variants_of_later_processes_alone(tmp_path):
    source = parse("""(float[n] x, float[n] y, int64[1] axis) => (float[1] a, float[1] b) {
        a = ReduceSum(x, axis)
        b = ReduceSum(y, axis)
    }""")

    def explained(lengths, cache_dir):
        model = frit.load(source, cache_dir=cache_dir)
        for length in lengths:
            model.run({"x": np.ones(3, "f"), "y": np.ones(length, "f"), "axis": np.array([0])})
        return model.explain()

    explained([4], tmp_path)
    assert explained([3, 4], tmp_path) == explained([3, 4], "")


def test_a_plan_that_folded_less_for_lack_of_memory_is_not_kept(tmp_path):
    source = parse("""(float[n] x) => (float[n] y)
        <int64[2] shape = {1000, 1000}, int64 axis = {0}, float[1] one = {1}> {
        ones = Expand(one, shape)
        counts = CumSum(ones, axis)
        most = ReduceMax<keepdims = 0>(counts)
        y = Add(x, most)
    }""")
    roomy = frit.load(source, cache_dir="").explain()
    assert frit.load(source, cache_dir=tmp_path, memory_limit=100_000).explain() != roomy
    assert frit.load(source, cache_dir=tmp_path).explain() == roomy


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_a_damaged_plan_is_made_again(tmp_path, damage):
    frit.load(layers(), cache_dir=tmp_path)
    (path,) = (tmp_path / name for name in plans(tmp_path))
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(damage(whole))
    check_layers(frit.load(layers(), cache_dir=tmp_path))
    assert path.read_bytes() != damage(whole)
