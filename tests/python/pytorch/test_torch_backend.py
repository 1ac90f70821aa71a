"""What torch.compile promises of any backend, and what Frit's adds."""

import importlib.metadata
import subprocess
import sys
import warnings

import pytest
import torch
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.autograd import forward_ad
from torch.nn import functional

import frit
from eager import all_in_frit, assert_same, check
from frit._torch import segment
from frit._torch.builder import MAPPINGS

pytestmark = pytest.mark.full


def warnings_of(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        work()
    return [str(each.message) for each in caught if "Frit" in str(each.message)]


def test_pytorch_finds_the_backend_and_no_setting_changes():
    script = """
import sys, torch, torch._dynamo, torch._functorch.config, torch._inductor.config
def settings():
    modules = torch._dynamo.config, torch._functorch.config, torch._inductor.config
    return [each.get_config_copy() for each in modules], torch.get_num_threads()
torch.compile(torch.neg, backend="eager")(torch.ones(1))
before, state = settings(), torch.get_rng_state()
assert "frit" not in sys.modules
sys.modules["ml_dtypes"] = None
x = torch.ones(2, 2, dtype=torch.bfloat16)
print(torch.compile(lambda x: x @ x + 1, backend="frit")(x).tolist())
assert settings() == before and torch.equal(state, torch.get_rng_state())
"""
    done = run_script(script)
    assert (done.stdout, "Frit" in done.stderr) == ("[[3.0, 3.0], [3.0, 3.0]]\n", False)


def run_script(script):
    start = f"import sys; sys.path.insert(0, {frit.__path__[0].removesuffix('frit')!r})\n"
    done = subprocess.run([sys.executable, "-c", start + script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_frit_does_not_import_pytorch():
    assert run_script("import frit; print('torch' in sys.modules)").stdout == "False\n"


def test_a_wheel_has_the_entry_point_of_the_build_tree(pytestconfig):
    project = (pytestconfig.rootpath / "pyproject.toml").read_text()
    found = importlib.metadata.entry_points(group="torch_dynamo_backends")["frit"]
    assert f'[project.entry-points.{found.group}]\nfrit = "{found.value}"' in project


def test_one_compilation_serves_all_sizes(compilations):
    def function(x, count, scale):
        rows = x.shape[0] // 2
        return x[:rows].flatten() * scale + count, x.sum(0).shape[0] * rows, x.shape[1] / 4

    calls = [(torch.randn(n, n + 3), n - 9, 0.5) for n in [6, 9, 30]]
    check(function, *calls, dynamic=True)
    assert len(compilations) == 1


def test_floats_may_change_between_calls():
    calls = [(torch.randn(4), scale) for scale in [0.5, 1.5, -2.25, 0.1]]
    check(lambda x, scale: (x * scale).clamp(max=scale + 1), *calls)


def test_tensors_pass_without_copies(monkeypatch):
    lent, lend = [], segment._Port.lend

    def lend_and_note(port, tensor):
        lent.append(torch.from_dlpack(lend(port, tensor).__dlpack__()))
        return lend(port, tensor)

    monkeypatch.setattr(segment._Port, "lend", lend_and_note)
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    y = torch.compile(torch.neg, backend="frit")(x)
    assert [each.data_ptr() for each in lent] == [x.data_ptr(), y.data_ptr()]
    assert all(each.is_contiguous() for each in lent)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.to(memory_format=torch.channels_last),
        lambda x: x.permute(3, 1, 0, 2).contiguous().permute(2, 1, 3, 0),
        lambda x: x[1:, :, ::2],
        lambda x: x[:1].expand(2, -1, -1, -1),
        lambda x: x[:0],
    ],
    ids=["channels last", "permuted", "with gaps", "expanded", "empty"],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_the_strides_of_eager_mode(view, dynamic):
    def function(x):
        return x.relu(), x.transpose(1, 2) * 2, x.sum(1), torch.cat([x, x], 1), x.contiguous() + 1

    check(function, (view(torch.randn(3, 4, 5, 6)),), dynamic=dynamic)


def test_outputs_alias_as_in_eager_mode():
    def function(x):
        y = x + 1
        return x, x[1:, 2], y, y.T[1], y.clone(), x.clone(), y * y.T[1:2]

    x = torch.randn(4, 3, 3)[2]
    ours, theirs = torch.compile(function, backend="frit")(x), function(x)
    assert_same(ours, theirs)
    assert [y.storage_offset() for y in ours] == [y.storage_offset() for y in theirs]
    storages = [y.untyped_storage().data_ptr() for y in (x, *ours)]
    assert [storages.index(each) for each in storages] == [0, 0, 0, 3, 3, 5, 6, 7]


def test_an_output_is_an_ordinary_tensor():
    compiled = torch.compile(lambda x, y: torch.cat([x, y]), backend="frit", dynamic=True)
    first = compiled(torch.zeros(2), torch.ones(3))
    second = compiled(first, torch.ones(3))
    first.resize_(100).fill_(7)
    assert second.tolist() == [0, 0, *[1] * 6]


@pytest.mark.parametrize("shares_memory", [False, True])
def test_mutated_inputs_are_updated(shares_memory):
    def function(x, y):
        x[1:, ::2] += 1
        y.mul_(2)
        return x.sum() + y

    def call(function):
        whole = torch.arange(24.0).view(4, 6)
        other = whole[2] if shares_memory else torch.ones(6)
        return [function(whole[1:], other) for _ in range(2)], whole, other

    assert_same(call(torch.compile(function, backend="frit")), call(function))


def test_mutated_buffers_are_updated_and_compile_once(compilations):
    ours, theirs = nn.BatchNorm1d(4), nn.BatchNorm1d(4)
    compiled = torch.compile(nn.Sequential(ours), backend="frit")
    with all_in_frit():
        for x in torch.randn(4, 6, 4):
            assert_same(compiled(x), theirs(x))
    assert_same(ours.state_dict(), theirs.state_dict())
    assert len(compilations) == 1


@torch.library.custom_op("frit_tests::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    total += x


def test_one_warning_names_the_operators_that_run_in_pytorch():
    def function(x):
        y = (x * 2).T.lgamma() + x.T
        accumulate(y, x.T.exp())
        return torch.fft.rfft(y.cummax(0).values * x.shape[0]).abs() + 1

    def work():
        compiled = torch.compile(function, backend="frit")
        for rows in [4, 6, 8]:
            x = torch.rand(rows, 3)
            assert_same(compiled(x), function(x))

    (message,) = warnings_of(work)
    for part in [
        "aten.lgamma",
        "frit_tests.accumulate",
        "aten.cummax",
        "aten.abs.default (the dtype",
    ]:
        assert part in message
    assert "aten.mul" not in message


def test_graph_breaks_and_sizes_that_depend_on_data():
    def function(x):
        y = x[x > 0] * 2
        return y.softmax(0) * y.shape[0] + x.argmax().item()

    for fullgraph in [False, True]:
        torch.compiler.reset()
        compiled = torch.compile(function, backend="frit", fullgraph=fullgraph)
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Frit.*aten.index.Tensor .a size that depends on data"
            )
            for x in [torch.randn(9), torch.randn(9), -torch.ones(9)]:
                assert_same(compiled(x), function(x))


def test_branches_and_loops_run_in_frit():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x * x.shape[0], (x,))
        steps = torch.zeros((), dtype=torch.int64)
        return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (steps, y))

    with all_in_frit():
        compiled = torch.compile(function, backend="frit", fullgraph=True, dynamic=True)
        for x in [torch.rand(4), -torch.rand(5)]:
            y = x.exp() if x.sum() > 0 else x * len(x)
            assert_same(compiled(x), (torch.tensor(3), y * x**3))


@pytest.mark.filterwarnings("ignore:Frit leaves")
def test_random_operators_draw_the_numbers_of_eager_mode():
    def function(x):
        noise = torch.randn_like(x) + torch.rand(x.shape) + torch.bernoulli(x.sigmoid())
        y = functional.dropout(x + noise, 0.3)[None, None]
        attended = functional.scaled_dot_product_attention(y, y, y, dropout_p=0.5)
        return attended, functional.dropout2d(y, 0.2), torch.randperm(9), torch.empty(3).normal_()

    x, results = torch.randn(6, 8), []
    for each in [torch.compile(function, backend="frit"), function]:
        torch.manual_seed(1)
        results.append([each(x), each(x)])
    assert_same(*results)


def test_calls_that_need_gradients_run_in_pytorch_and_say_so_once():
    module = nn.Linear(4, 4)

    def function(x):
        y = module(x)
        torch._dynamo.graph_break()
        return y.tanh().sum()

    @torch.enable_grad()
    def work():
        for x in [torch.randn(2, 4), torch.randn(3, 4)]:
            gradients = [torch.autograd.grad(f(x), module.weight) for f in (compiled, function)]
            assert_same(*gradients)

    compiled = torch.compile(function, backend="frit")
    (message,) = warnings_of(work)
    assert "gradients" in message
    with all_in_frit() as targets:
        assert_same(compiled(torch.ones(2, 4)), function(torch.ones(2, 4)))
    assert targets


def test_gradients_that_no_output_needs_do_not_count():
    module = nn.Linear(4, 4)
    with torch.enable_grad():
        check(lambda x: module(x).argmax(1), (torch.randn(3, 4),))
        check(torch.no_grad()(lambda x: module(x)), (torch.randn(3, 4),))


def test_autocast_is_followed():
    module = nn.Sequential(nn.Conv1d(4, 8, 3), nn.Linear(6, 16), nn.LayerNorm(16), nn.Softmax(-1))
    with torch.autocast("cpu", torch.bfloat16):
        check(module, (torch.randn(2, 4, 8),))
    check(module, (torch.randn(2, 4, 8),))


def test_threads_follow_pytorch_unless_an_option_names_them(compilations):
    before, x = torch.get_num_threads(), torch.ones(3)
    compiled = torch.compile(lambda x: x + 1, backend="frit")
    try:
        for threads in [2, 1]:
            torch.set_num_threads(threads)
            compiled(x)
    finally:
        torch.set_num_threads(before)
    torch.compile(lambda x: x + 2, backend="frit", options={"threads": 3, "optimize": False})(x)
    assert [options["threads"] for _, options in compilations] == [2, 1, 3]
    assert compilations[-1][1]["optimize"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"thread": 2}}, "no option 'thread'"),
        ({"options": {"disable_passes": ["fast"]}}, "fast"),
        ({"options": {"pack_weights": "no"}}, "must be a bool"),
        ({"mode": "max-autotune"}, "is for Inductor"),
    ],
)
def test_wrong_options_are_refused(arguments, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(torch.neg, backend="frit", **arguments)(torch.ones(2))


def test_a_failure_is_not_swallowed(monkeypatch):
    def fail(*_):
        raise frit.InternalError("planted")

    monkeypatch.setitem(MAPPINGS, torch.ops.aten.neg.default, fail)
    with pytest.raises(BackendCompilerFailed, match="planted"):
        torch.compile(torch.neg, backend="frit")(torch.ones(2))
    compiled = torch.compile(lambda x: (x @ x) @ x, backend="frit", options={"memory_limit": 1000})
    with pytest.raises(frit.ResourceError):
        compiled(torch.ones(64, 64))


@pytest.mark.parametrize(
    ("function", "wrong"),
    [
        (lambda x, i: x[i], 3),
        (lambda x, i: functional.embedding(i, x), -1),
        (lambda x, i: x.index_select(0, i), -1),
        (lambda x, i: x[0].gather(0, i), -1),
        (lambda x, i: x[0].scatter(0, i, 1.0), -1),
        (lambda x, i: x.long() // i, 0),
    ],
)
def test_what_eager_mode_refuses_is_refused_with_its_class(function, wrong):
    x, compiled = torch.randn(3, 3), torch.compile(function, backend="frit")
    with pytest.raises((IndexError, RuntimeError)) as eager:
        function(x, torch.tensor([wrong]))
    with pytest.raises(eager.type):
        compiled(x, torch.tensor([wrong]))
    assert_same(compiled(x, torch.tensor([1])), function(x, torch.tensor([1])))


def test_a_graph_need_not_come_from_dynamo():
    module, x = torch.fx.symbolic_trace(lambda x: ((x @ x.T).relu(),)), torch.randn(4, 3)
    with all_in_frit() as targets:
        assert_same(torch._dynamo.lookup_backend("frit")(module, [x])(x), module(x))
    assert targets


@pytest.mark.parametrize("starts", [[(0, 4), (0, 2), (4, 0)], [(0, 2), (0, 1), (1, 3), (0, 4)]])
def test_mutated_inputs_may_overlap_otherwise_than_in_the_trace(starts):
    def function(x, y):
        x.add_(1)
        return y * 2

    def call(function, first, second):
        whole = torch.arange(8.0)
        return function(whole[first : first + 4], whole[second : second + 4]), whole

    def work():
        for each in starts:
            assert_same(call(compiled, *each), call(function, *each))

    compiled = torch.compile(function, backend="frit")
    assert sum("overlaps" in message for message in warnings_of(work)) == 1


def test_mutated_inputs_that_lie_apart_may_move():
    """PyTorch cannot tell that such views with gaps lie apart, and merges them."""

    def function(x, y):
        x.add_(1)
        return y * 2

    def call(function, first, second):
        whole = torch.arange(48.0).view(4, 3, 4)
        return function(whole[first, :, ::2], whole[second, :, ::2]), whole

    compiled = torch.compile(function, backend="frit")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Frit")
        for each in [(0, 1), (2, 3), (1, 0)]:
            assert_same(call(compiled, *each), call(function, *each))


def test_forward_mode_gradients_run_in_pytorch():
    x, compiled = torch.randn(3), torch.compile(lambda x: x.sin() * 2, backend="frit")
    compiled(x)
    with forward_ad.dual_level(), pytest.warns(UserWarning, match="Frit.*forward-mode"):
        tangent = forward_ad.unpack_dual(compiled(forward_ad.make_dual(x, torch.ones(3)))).tangent
    assert_same(tangent, x.cos() * 2)


def test_a_warning_that_is_an_error_is_raised_by_every_call():
    compiled = torch.compile(lambda x: x.lgamma() + 1, backend="frit")
    for _ in range(2):
        with all_in_frit(), pytest.raises(BackendCompilerFailed, match="lgamma"):
            compiled(torch.ones(2))
