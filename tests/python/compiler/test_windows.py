"""Depthwise, grouped and narrow convolutions, and pools, in one to three dimensions."""

import numpy as np
import pytest

import frit
from image_networks import Network, check_network, image_input, step_titles
from oracles import assert_outputs_match, onnx_runtime

# Rows that are shorter than a block of windows, that end in a part of one, and that have many.
SIZES = {
    1: [(1,), (7,), (150,)],
    2: [(1, 1), (5, 3), (9, 14), (3, 41)],
    3: [(1, 2, 1), (4, 5, 11)],
}


def check_layer(layer, channels, rank=2):
    """Checks the layer alone, and between pointwise convolutions that put the channels last."""
    net = Network(channels, "dhw"[-rank:])
    inner = net.conv(net.relu(layer(net, net.conv(net.x, channels))), 16)
    shapes = [(2, channels, *sizes) for sizes in SIZES[rank]]
    return check_network(net.finish(layer(net, net.x), inner), shapes)


@pytest.mark.parametrize(
    ("rank", "size", "stride", "dilation"),
    [
        (1, 3, 1, 1),
        (1, 31, 1, 1),
        (1, 75, 2, 2),
        (2, 3, 2, 1),
        (2, 4, 1, 1),
        (2, 5, 1, 2),
        (2, 7, 3, 1),
        (2, 13, 1, 1),
        (2, (1, 11), 1, 1),
        (2, (11, 1), (2, 1), 1),
        (2, 3, 1, 12),
        (3, 3, 1, 1),
        (3, (5, 1, 3), 2, 1),
    ],
)
@pytest.mark.parametrize("channels", [3, 40])
def test_depthwise_convolutions(channels, rank, size, stride, dilation):
    check_layer(
        lambda net, x: net.depthwise(x, size, stride=stride, dilation=dilation), channels, rank
    )


@pytest.mark.parametrize(
    ("groups", "inputs", "outputs"),
    [(12, 1, 2), (12, 2, 1), (10, 4, 4), (5, 8, 8), (6, 3, 3), (2, 16, 24), (1, 9, 1), (1, 5, 3)],
)
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (5, 2)])
def test_groups_of_few_channels(groups, inputs, outputs, size, stride):
    check_layer(
        lambda net, x: net.conv(x, groups * outputs, size, stride=stride, group=groups),
        groups * inputs,
    )


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("rank", "size", "stride"), [(1, 9, 4), (2, 3, 2), (2, 13, 1), (3, 5, 1)])
def test_pools(kind, rank, size, stride):
    check_layer(lambda net, x: net.pool(kind, x, size, stride), 24, rank)


def test_a_large_pool_takes_one_axis_at_a_time():
    net = Network(16)
    source, inputs = net.finish(net.pool("MaxPool", net.x, 13)), image_input(1, 16, 40, 40)
    models = [frit.load(source, disable_passes=names) for names in ([], ["choose-algorithms"])]
    apart, whole = (sum(step.flops for step in model.profile(inputs)) for model in models)
    assert apart < whole / 3


def test_taps_that_meet_only_padding_are_left_out():
    net = Network(128)
    source = net.finish(net.conv(net.x, 32, 3, dilation=12))
    model = check_network(source, [(1, 128, *sizes) for sizes in [(1, 1), (12, 13), (5, 40)]])
    flops = sum(step.flops for step in model.profile(image_input(1, 128, 12, 12)))
    assert flops < 2 * (2 * 128 * 32 * 12 * 12)


@pytest.mark.parametrize(("size", "dilation"), [(13, 200), ((3, 31), 3000)])
def test_a_long_window_makes_no_copy_of_wide_padding(size, dilation):
    net = Network(16)
    source = net.finish(net.depthwise(net.x, size, dilation=dilation))
    check_network(source, [(1, 16, 20, 20)], memory_limit=1 << 20)


def test_wide_padding_before_many_channels_takes_no_result_for_each_tap():
    net = Network(128)
    source = net.finish(net.conv(net.x, 512, 3, dilation=6))
    check_network(source, [(1, 128, 48, 48)], memory_limit=4 * (512 * 48 * 48 * 4))


def test_an_infinite_weight_still_meets_the_padding():
    net, weights = Network(128), np.ones((16, 128, 3, 3), np.float32)
    weights[3, 5, 0, 0] = np.inf
    source = net.finish(net.op("Conv", net.x, weights, dilations=[12, 12], pads=[12] * 4))
    inputs = {"x": np.ones((1, 128, 6, 6), np.float32)}
    assert_outputs_match(frit.load(source).run(inputs), onnx_runtime(source)(inputs))


def test_a_kernel_has_the_name_that_a_user_would_give_it():
    net = Network(16)
    wide = net.relu(net.depthwise(net.conv(net.x, 32), 3))
    titles = step_titles(frit.load(net.finish(net.conv(wide, 16))), 1, 16, 8, 8)
    assert "Conv 3x3 depthwise + Relu" in titles
    assert "Conv 1x1" in titles
