"""Every mapped operator agrees with eager PyTorch on a sample of PyTorch's own tests, OpInfo."""

import math
import random

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from eager import all_in_frit, assert_same, check
from frit._torch.mappings import MAPPINGS

pytestmark = pytest.mark.full

OP_INFOS = {info.full_name: info for info in op_db}
SAMPLES = {torch.float32: 5, torch.int64: 1, torch.uint8: 1, torch.bool: 1, torch.bfloat16: 1}
# For these, other dtypes go to PyTorch, have ties in any order, or are summed in bfloat16 there.
FLOAT32_ALONE = ["conv", "pool", "topk", "interpolate", "grid_sampl"]

# The OpInfos that reach an operator, where none of them has the operator's own name. A name that
# starts with a dot is of torch.nn.functional.
REACHED_BY = {
    "_adaptive_avg_pool2d": ".adaptive_avg_pool2d",
    "_adaptive_avg_pool3d": ".adaptive_avg_pool3d",
    "_embedding_bag_forward_only": ".embedding_bag",
    "_log_softmax": "log_softmax",
    "_native_batch_norm_legit": ".instance_norm",
    "_native_batch_norm_legit_no_training": ".batch_norm",
    "_prelu_kernel": ".prelu",
    "_safe_softmax": "torch.ops.aten._safe_softmax.default",
    "_scaled_dot_product_flash_attention_for_cpu": ".scaled_dot_product_attention",
    "_softmax": "softmax",
    "_to_copy": "to bool byte long half",
    "_unsafe_index": ".interpolate.nearest .interpolate.linear .interpolate.bicubic",
    "_unsafe_view": "matmul",
    "alias": "alias_copy",
    "convolution": ".conv1d .conv2d .conv3d .conv_transpose1d .conv_transpose2d",
    "div": "div.no_rounding_mode div.trunc_rounding div.floor_rounding",
    "index": "__getitem__",
    "linalg_vector_norm": "linalg.vector_norm",
    "max": "max.reduction_with_dim max.reduction_no_dim",
    "max_pool2d_with_indices": ".max_pool2d",
    "max_pool3d_with_indices": ".max_pool3d",
    "min": "min.reduction_with_dim min.reduction_no_dim",
    "reflection_pad1d": ".pad.reflect",
    "reflection_pad2d": ".pad.reflect",
    "reflection_pad3d": ".pad.reflect",
    "replication_pad1d": ".pad.replicate",
    "replication_pad2d": ".pad.replicate .pad.replicate_negative",
    "replication_pad3d": ".pad.replicate",
    "round": "round round.decimals_3 round.decimals_neg_3",
    "scatter_reduce": "scatter_reduce.sum scatter_reduce.prod scatter_reduce.mean"
    " scatter_reduce.amax scatter_reduce.amin",
}


aten, prims = torch.ops.aten, torch.ops.prims
# The operators that no OpInfo reaches, each with a call on a matrix of 4 by 8.
CALLS = {
    "__lshift__": lambda x: ((9 * x).long() << 2, x.long() << (x > 0).long()),
    "__rshift__": lambda x: ((9 * x).long() >> 2, x.long() >> (x > 0).long()),
    "_batch_norm_no_update": lambda x: aten._batch_norm_no_update(
        x, x[0], x[1], x[2], x[3].exp(), 0.1, 1e-5
    )[0],
    "_embedding_bag": lambda x: aten._embedding_bag(
        x, torch.tensor([3, 0, 1, 1]), torch.tensor([0, 1, 1]), False, 1
    )[0],
    "_int_mm": lambda x: torch._int_mm((9 * x).char(), (9 * x).char().T),
    "_unsafe_index_put": lambda x: aten._unsafe_index_put(x, [torch.tensor([1, 1])], x[2:], True),
    "convert_element_type": lambda x: prims.convert_element_type(x, torch.int8),
    "copy": lambda x: x.long().copy_(x[1] * 9),
    "empty_strided": lambda x: torch.empty_strided((4, 8), (1, 4)).copy_(x),
    "iota": lambda x: prims.iota(
        8, start=3, step=-2, dtype=torch.int32, device=x.device, requires_grad=False
    ),
    "lift_fresh_copy": lambda x: x + torch.tensor([[1], [2], [3], [4]]),
    "true_divide": lambda x: functional.interpolate(x[None], scale_factor=1.5),
    "unsafe_split_with_sizes": lambda x: [y * 2 for y in x.unsafe_split_with_sizes([1, 3])],
    "zero": lambda x: aten.zero(x),
}
# These reach Frit only on CUDA, in an exported program or in a recurrent layer, or hold graphs.
# The other files of this folder have their tests.
ELSEWHERE = """
    _fused_rms_norm _scaled_dot_product_cudnn_attention _scaled_dot_product_efficient_attention
    _scaled_dot_product_flash_attention _local_scalar_dense nonzero detach
    rms_norm scaled_dot_product_attention lstm gru rnn_relu rnn_tanh mkldnn_rnn_layer cond
    while_loop
"""
# PyTorch breaks these operators into the mapped ones.
DECOMPOSED = """
    addcmul cdist diag_embed einsum index_add index_copy index_fill isclose lerp logsumexp
    nan_to_num stack take tile .cross_entropy .glu .interpolate.bilinear .logsigmoid .normalize
    .pad.circular .pixel_shuffle .rms_norm .unfold
"""


# What is called in the place of an OpInfo's own function.
OPERATORS = {
    # Its own function sets the seed, which breaks the graph.
    "nn.functional.scaled_dot_product_attention": functional.scaled_dot_product_attention,
    # An input's offset in its storage is unknown, and a copy's is known.
    "as_strided": lambda x, *rest, **keywords: x.clone().as_strided(*rest, **keywords),
}


def name_of(target):
    return target.__name__.partition(".")[0]


def op_infos(names):
    full_names = (f"nn.functional{name}" if name[0] == "." else name for name in names.split())
    return [OP_INFOS.get(name) or OP_INFOS[f"nn.functional.{name}"] for name in full_names]


def is_comparable(info, dtype, arguments, keywords):
    """Leaves out what goes to PyTorch, and what PyTorch leaves open or sums in bfloat16."""
    name = info.name
    if dtype != torch.float32 and any(part in name for part in FLOAT32_ALONE):
        return False
    if name.endswith(("avg_pool2d", "avg_pool3d")) and "adaptive" not in name:
        window = dict(enumerate(arguments[1:])) | keywords
        has_divisor = window.get("divisor_override", window.get(5)) is not None
        return not (has_divisor and window.get("ceil_mode", window.get(3)))
    if name in ("native_group_norm", "native_layer_norm"):
        return 0 not in arguments[0].shape
    if name == "arange" and not dtype.is_floating_point:
        return all(isinstance(bound, int) for bound in arguments)
    if name == "__getitem__":
        return all(
            getattr(each, "dtype", None) != torch.bool for each in pytree.tree_leaves(arguments[1:])
        )
    return not keywords.get("dropout_p") and keywords.get("max_norm") is None


def samples_of(info):
    """The same samples every time. Samples share tensors, which some operators write to."""
    chosen, generator = [], random.Random(0)
    for dtype, count in SAMPLES.items():
        if dtype not in info.supported_dtypes("cpu"):
            continue
        calls = [((x.input, *x.args), x.kwargs) for x in info.sample_inputs("cpu", dtype)]
        calls = [call for call in calls if is_comparable(info, dtype, *call)]
        generator.shuffle(calls)
        # One sample of each rank comes first, since some ranks have operators of their own.
        firsts = {getattr(call[0][0], "ndim", None): index for index, call in enumerate(calls)}
        order = dict.fromkeys([*firsts.values(), *range(len(calls))])
        chosen += [calls[index] for index in order][:count]
    return [pytree.tree_map_only(torch.Tensor, torch.clone, call) for call in chosen]


def read(result):
    """An output that is a view is made by PyTorch, so Frit has to copy it to see the view."""
    return pytree.tree_map_only(torch.Tensor, torch.clone, result)


def run_samples(info, **options):
    operator = OPERATORS.get(info.name, info.op)

    def function(calls):
        return [read(operator(*arguments, **keywords)) for arguments, keywords in calls]

    torch.compiler.reset()
    with all_in_frit() as targets:
        actual = torch.compile(function, backend="frit", **options)(samples_of(info))
    expected = function(samples_of(info))
    if "empty" in info.name:
        actual, expected = ([x.zero_() for x in results] for results in (actual, expected))
    assert_same(actual, expected, strides=False)
    return targets


@pytest.mark.parametrize("name", sorted(set(map(name_of, MAPPINGS)) - set(ELSEWHERE.split())))
def test_a_mapped_operator_agrees(name):
    if name in CALLS:
        # PyTorch's interpolation divides this way only by a symbolic size.
        targets = check(CALLS[name], (torch.randn(4, 8),), dynamic=name == "true_divide")
    else:
        targets = set().union(*map(run_samples, op_infos(REACHED_BY.get(name, name))))
    assert name in map(name_of, targets)


@pytest.mark.parametrize("name", DECOMPOSED.split())
def test_a_decomposed_operator_agrees(name):
    assert run_samples(*op_infos(name))


SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.1,
    0.5,
    -2.5,
    3.0,
    8.0,
    1e-30,
    1e30,
    math.inf,
    -math.inf,
    math.nan,
]
UNARY = """
    abs neg sign signbit ceil floor round trunc sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10
    log1p atan asinh acosh atanh tanh erf sigmoid relu isnan isinf logical_not
"""
ACTIVATIONS = "silu mish softplus elu leaky_relu hardtanh hardsigmoid"
BINARY = """
    add mul div floor_divide remainder fmod pow atan2 copysign maximum minimum fmax fmin eq ne lt ge
    logical_xor
"""


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_infinities_nan_and_zeros_agree(dtype):
    unary = [getattr(torch, name) for name in UNARY.split()]
    unary += [getattr(functional, name) for name in ACTIVATIONS.split()]
    binary = [getattr(torch, name) for name in BINARY.split()]

    def function(x, y):
        powers = {exponent: x**exponent for exponent in [0, 0.5, -0.5, -1, 3, 1.5]}
        return {f: f(x) for f in unary}, {f: f(x, y) for f in binary}, powers

    # The divisors leave out 1e-30, since PyTorch's vectorised fmod gives NaN for a huge quotient.
    x, y = (torch.tensor(values, dtype=dtype) for values in (SPECIAL, SPECIAL[:9] + SPECIAL[10:]))
    with all_in_frit():
        actual = torch.compile(function, backend="frit", fullgraph=True)(x, y[:, None])
    torch.testing.assert_close(actual, function(x, y[:, None]), equal_nan=True)


def test_nan_and_ties_are_ordered_as_in_pytorch():
    def function(x):
        extremes = x.max(1), x.min(1), x.argmax(), x.argmin(1), x.amax(0), x.clamp(0, 1)
        orders = x.sort(stable=True), x.sort(stable=True, descending=True), x.topk(2).values
        return extremes, orders, functional.max_pool1d(x, 2), x.softmax(1), x.cumsum(1)

    nan, inf = math.nan, math.inf
    rows = [[1, nan, 3, nan], [2, 2, -0.0, 0.0], [-inf, -inf, -inf, -inf], [0.0, -0.0, inf, inf]]
    check(function, (torch.tensor(rows),))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64], ids=str)
def test_integer_division_has_pytorchs_signs(dtype):
    def function(x, y):
        quotients = x // y, x.div(y, rounding_mode="trunc"), x / y, x // -3, 7 // y
        return quotients, x % y, x.fmod(y), x % -3, x**y, x >> y.abs(), x.sum(), x.prod()

    check(
        function, (torch.arange(-7, 8, dtype=dtype), torch.tensor([[-3], [-1], [2]], dtype=dtype))
    )


def test_dtypes_are_promoted_as_in_pytorch():
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int64, torch.float16, torch.float64]
    vectors = [torch.tensor([0, 1, -3, 100]).to(dtype) for dtype in dtypes]

    def function(vectors):
        others = [*vectors[1::2], vectors[3][3], vectors[5][2], True, -3, 0.1]
        return (
            [(x + y, x < y, torch.where(x > 0, x, y * y)) for x in vectors for y in others[:5]],
            [(x * y, x == y) for x in vectors for y in others[5:]],
            (vectors[5] * 1.5).to(torch.uint8),
        )

    check(function, (vectors,))


def test_a_logarithm_that_is_rounded_keeps_its_exact_values():
    def function(x):
        return (torch.log(x / 8) / math.log(16) * 8).long(), x.log2().ceil(), x.log10().floor()

    check(function, (torch.arange(1.0, 1100),))


def test_sizes_may_be_arguments_and_negative():
    def function(x):
        rows, columns = x.shape
        y = x.clone()
        y[1:-1, ::2] = x[2:, ::2] * 2
        y[-1] = rows
        y[torch.tensor([-2, 0]), torch.tensor([[1], [-1]])] = 5.0
        y[y > 1] = 1
        padded = functional.pad(y[None], (2, -columns % 4 - 1), "reflect")
        parts = y[-rows + 1 :, -2], y.roll(-columns // 2, 1), y.flip(0).diagonal(-1), *y.chunk(2)
        return [part + 1 for part in parts], padded, y.unfold(0, 2, 2).sum(-1), y.triu(rows - 6)

    check(function, *[(torch.randn(shape),) for shape in [(5, 7), (8, 6), (9, 13)]], dynamic=True)


@pytest.mark.parametrize("shape", [(2, 3, 5, 8), (3, 5, 8)], ids=["flash", "math"])
@pytest.mark.parametrize("hidden", [None, -math.inf, torch.finfo(torch.float32).min])
def test_a_row_that_is_wholly_masked_agrees(shape, hidden):
    mask = torch.rand(5, 5) > 0.5
    mask[2] = False
    mask = mask if hidden is None else torch.where(mask, 0, hidden)
    inputs = (*torch.randn(3, *shape), mask)
    check(lambda *inputs: functional.scaled_dot_product_attention(*inputs), inputs)


def test_windows_may_follow_the_sizes():
    weight = nn.Parameter(torch.randn(4, 3, 3, 3))

    def function(x):
        y = functional.conv2d(x, weight, padding=(x.shape[2] % 3, 1))
        return functional.avg_pool2d(y, y.shape[2:]), functional.max_pool2d(y, y.shape[2:])

    check(function, *[(torch.randn(2, 3, n, n + 2),) for n in [7, 8, 12]], dynamic=True)


def test_a_size_that_a_view_states_stays_a_number(compilations):
    def function(x):
        x = functional.pad(x, (0, -x.shape[1] % 7))
        return x.view(len(x), x.shape[1] // 7, 7).transpose(0, 1).softmax(2)

    check(function, *[(torch.randn(3, n),) for n in [20, 30]], dynamic=True)
    assert [graph.outputs[0].shape[2] for graph, _ in compilations] == [7]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_an_operand_is_rounded_to_16_bits_where_pytorch_rounds_it(dtype):
    def function(x, i):
        rounded = x % 0.3, x.fmod(torch.tensor(0.1)), 1.01 ** (x / 8), x - 2049, 2049 - x
        return rounded, x - i, i % (x + 1), i // (x + 1), x // 0.3, x / 1e5, x * 1e-8 * 1e5

    check(function, (torch.arange(2000, 2100).to(dtype), torch.arange(2000, 2100)))


def test_many_bools_add_up_to_true():
    def function(x, index, entries):
        return x.index_put((index,), entries, accumulate=True), x.scatter_add(0, index, entries)

    check(function, (torch.zeros(2).bool(), torch.zeros(256).long(), torch.ones(256).bool()))


def test_distances_treat_nan_as_in_pytorch():
    x = torch.tensor([[1, math.nan, 3], [1, 2, math.inf], [0, 0.5, 4]])
    check(lambda x: [torch.cdist(x, 2 * x, order) for order in [0, 1, math.inf]], (x,))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_an_interpolation_that_pytorch_decomposes_wrongly_stays_whole(layout):
    def function(x, image):
        modes = [(1.05, "nearest"), (2.05, "nearest"), ((1.05, 3), "bilinear")]
        scaled = [functional.interpolate(x, None, *each) for each in modes]
        return scaled, [functional.interpolate(image, (13, 7), mode=x) for x in smooth]

    def work():
        for rows in [30, 31, 10]:
            x = torch.rand(1, 3, rows, 24).to(memory_format=layout)
            assert_same(compiled(x, (x * 256).byte()), function(x, (x * 256).byte()))

    smooth, compiled = ["bilinear", "bicubic"], torch.compile(function, backend="frit")
    with pytest.warns(UserWarning, match="Frit leaves.*eager_interpolate"):
        work()


def test_other_fractional_scales_run_in_frit():
    calls = [(torch.randn(1, 2, rows, 24),) for rows in [30, 41]]
    check(lambda x: functional.interpolate(x, scale_factor=1.05), *calls, dynamic=True)
