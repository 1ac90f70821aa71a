"""Seeded convolutional networks, against ONNX Runtime. FRIT_TEST_SEEDS=0:2000 picks other seeds."""

import os

import pytest

from image_networks import Network, check_network
from seeded import RANDOM

SEEDS = range(*map(int, os.environ.get("FRIT_TEST_SEEDS", "0:40").split(":")))
WIDTHS = [1, 3, 8, 16, 24, 32, 40, 64, 96]


def pick(*choices):
    return choices[RANDOM.integers(len(choices))]


def a_divisor(number):
    return pick(*(each for each in range(1, number + 1) if number % each == 0))


def window(net):
    return pick(2, 3, 3, 3, 5, 7, [pick(1, 3, 9) for _ in range(net.rank)])


def grouped(net, x):
    groups = a_divisor(x.channels)
    outputs = groups * pick(1, 2, 4, x.channels // groups)
    return net.conv(x, min(outputs, 128 // groups * groups or groups), pick(1, 3), group=groups)


def gated(net, x):
    squeezed = net.relu(net.conv(net.op("GlobalAveragePool", x), 8))
    return net.op("Mul", x, net.op("Sigmoid", net.conv(squeezed, x.channels)))


def some_channels(net, x):
    start = int(RANDOM.integers(x.channels))
    return net.channels(x, start, int(RANDOM.integers(start, x.channels)) + 1)


def residual(net, x):
    return net.op("Add", x, net.conv(layers(net, x, 2), x.channels))


def branches(net, x):
    return net.concat(*(layers(net, x, pick(0, 1, 2)) for _ in range(pick(2, 2, 3))))


# Each of these keeps the image's size.
SIMPLE_LAYERS = [
    lambda net, x: net.conv(x, pick(*WIDTHS)),
    lambda net, x: net.relu(net.conv(x, pick(32, 64, 96))),
    lambda net, x: net.conv(x, pick(*WIDTHS[:6]), 3),
    lambda net, x: net.conv(x, pick(*WIDTHS[:4]), window(net), dilation=pick(1, 1, 2)),
    lambda net, x: net.depthwise(x, window(net), dilation=pick(1, 1, 2, 6)),
    lambda net, x: net.op("HardSwish", net.depthwise(x, 3)),
    lambda net, x: net.pool(pick("MaxPool", "AveragePool"), x, pick(3, 5, 9)),
    lambda net, x: net.relu(net.batch_norm(x)),
    lambda net, x: net.shuffle(x, a_divisor(x.channels)),
    lambda net, x: net.group_norm(x, a_divisor(x.channels)),
    lambda net, x: net.op("Softmax", x, axis=1),
    grouped,
    gated,
    some_channels,
]
# Each of these changes the image's size, and leaves a side at least 1.
RESAMPLING_LAYERS = [
    lambda net, x: net.conv(x, pick(*WIDTHS), window(net), stride=pick(2, 3)),
    lambda net, x: net.depthwise(x, window(net), stride=2),
    lambda net, x: net.pool(pick("MaxPool", "AveragePool"), x, 3, 2),
    lambda net, x: net.resize(x, pick(2, 1.25), pick("nearest", "linear")),
    lambda net, x: net.op(
        "Pad", x, [0, 0, *[pick(0, 2)] * net.rank] * 2, mode=pick("constant", "edge")
    ),
]


def layers(net, x, count):
    for _ in range(count):
        x = pick(*SIMPLE_LAYERS)(net, x)
    return x


@pytest.mark.parametrize("number", SEEDS)
def test_a_random_network(number):
    rank, channels = pick(1, 2, 2, 2, 2, 3), pick(3, 16, 32)
    large = [int(RANDOM.integers(2, {1: 6000, 2: 110, 3: 20}[rank])) for _ in range(rank)]
    is_fixed = number % 4 == 0
    net = Network(channels, large if is_fixed else "dhw"[-rank:])
    values = [net.x]
    for _ in range(pick(3, 5, 7)):
        layer = pick(*SIMPLE_LAYERS, *RESAMPLING_LAYERS, *[residual, branches] * 3)
        values.append(layer(net, values[-1]))
    outputs = dict.fromkeys([values[-1], pick(*values[1:], *[values[-1]] * len(values))])
    shapes = [(pick(1, 1, 3), channels, *large)]
    if not is_fixed:
        shapes.append((pick(1, 2), channels, *(pick(1, 2, 5, 12) for _ in range(rank))))
    check_network(net.finish(*outputs), shapes, threads=pick(1, 2, 3))
