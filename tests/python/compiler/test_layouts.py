"""Values that lie where their readers want them: transposing copies, and Concats in place."""

import re

import numpy as np
import pytest

import frit
from image_networks import Image, Network, check_network, image_input, step_titles
from oracles import assert_outputs_match, onnx_reference
from seeded import RANDOM

SHAPES = [(1, 32, 1, 1), (3, 32, 7, 5), (1, 32, 20, 37)]


def test_a_concat_of_convolutions_moves_nothing():
    net = Network(32)
    x = net.conv(net.x, 32)
    parts = [net.relu(net.conv(x, 48)), net.depthwise(x, 3), net.pool("MaxPool", x, 3)]
    model = check_network(net.finish(net.conv(net.concat(*parts), 32)), SHAPES)
    assert not [title for title in step_titles(model, *SHAPES[1]) if "Concat" in title]


def twice(net, part):
    return [net.conv(net.concat(part, part), 32)]


def in_two_concats(net, part):
    other = net.conv(net.x, 40)
    return [net.conv(net.concat(part, other), 32), net.conv(net.concat(other, part), 32)]


def beside_the_input(net, part):
    return [net.conv(net.concat(net.x, part), 32)]


def also_an_output(net, part):
    whole = net.concat(part, net.depthwise(part, 3))
    return [part, whole, net.conv(whole, 32)]


def densely_connected(net, part):
    for _ in range(3):
        part = net.concat(part, net.conv(net.relu(net.batch_norm(part)), 32, 3))
    return [net.conv(part, 32)]


def flattened_for_a_product(net, part):
    pixels = net.op("Transpose", part, perm=[0, 2, 3, 1])
    flat = net.op("Flatten", pixels)
    gram = net.op("MatMul", flat, net.op("Transpose", flat))
    return [net.depthwise(net.concat(part, net.conv(net.x, 32)), 3), net.op("Sqrt", gram)]


def along_the_rows(net, part):
    return [net.conv(net.op("Concat", part, net.depthwise(part, 3), axis=2), 32, 3)]


@pytest.mark.parametrize(
    "use",
    [
        twice,
        in_two_concats,
        beside_the_input,
        also_an_output,
        densely_connected,
        flattened_for_a_product,
        along_the_rows,
    ],
)
def test_a_part_keeps_its_value_for_its_other_readers(use):
    net = Network(32)
    check_network(net.finish(*use(net, net.relu(net.conv(net.x, 32)))), SHAPES)


@pytest.mark.parametrize("groups", [2, 3, 8])
def test_a_window_reads_shuffled_channels_from_a_copy(groups):
    net = Network(32)
    shuffled = net.shuffle(net.concat(net.conv(net.x, 24), net.conv(net.x, 24)), groups)
    model = check_network(net.finish(net.conv(net.depthwise(shuffled, 3), 32)), SHAPES)
    assert any("Concat" in title for title in step_titles(model, *SHAPES[1]))
    assert "Conv 3x3 depthwise" in step_titles(model, *SHAPES[1])


@pytest.mark.parametrize("groups", [1, 4, 32])
def test_an_exported_group_norm_between_convolutions(groups):
    net = Network(32)
    check_network(net.finish(net.conv(net.group_norm(net.conv(net.x, 32), groups), 32, 3)), SHAPES)


@pytest.mark.parametrize(
    ("mode", "scale"),
    [("nearest", 2), ("nearest", 0.4), ("linear", 8), ("linear", (1.5, 0.3)), ("cubic", 2)],
)
@pytest.mark.parametrize("classes", [1, 19])
def test_a_resize_to_an_output_and_between_convolutions(classes, mode, scale):
    net = Network(32)
    scores = net.conv(net.x, classes)
    inner = net.conv(net.resize(net.conv(net.x, 32), scale, mode), 16)
    check_network(net.finish(net.resize(scores, scale, mode), inner), [(2, 32, 7, 5), SHAPES[2]])


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "reflection"])
@pytest.mark.parametrize("channels", [8, 37])
def test_sampling_many_channels(channels, padding, mode):
    net = Network(32)
    grid = RANDOM.uniform(-1.2, 1.2, (1, 9, 5, 2)).astype(np.float32)
    images = net.channels(net.x, 0, channels), net.conv(net.x, channels)
    samples = [net.op("GridSample", x, grid, mode=mode, padding_mode=padding) for x in images]
    check_network(net.finish(samples[0], net.conv(samples[1], 16)), [SHAPES[2]])


def test_a_resize_takes_its_batch_for_unchanged_until_a_call_changes_it():
    net = Network(3)
    source = net.finish(net.op("Resize", net.x, "", "", [1, 3, 6, 6], mode="linear"))
    assert check_network(source, [(1, 3, 9, 4), (1, 3, 2, 20)]).stats.compilations == 1
    inputs = image_input(2, 3, 9, 4)
    assert_outputs_match(frit.load(source).run(inputs), onnx_reference(source)(inputs))


def test_layers_that_differ_in_their_resolution_share_kernels():
    def kernels(halvings):
        net = Network(32)
        x = net.x
        for _ in range(halvings):
            x = net.relu(net.conv(net.depthwise(x, 3, stride=2), 32))
        explained = frit.load(net.finish(x), disable_passes=["sweep-bands"]).explain()
        return re.search(r"(\d+) distinct kernels", explained)[1]

    assert kernels(4) == kernels(7)


def test_tokens_that_become_an_image_and_tokens_again():
    net = Network(32, (6, 10))
    graph = net.graph
    tokens = graph.op("Reshape", net.conv(net.x, 48).name, [0, 48, 60])
    normal = graph.op("Transpose", tokens, perm=[0, 2, 1])
    normal = graph.op("LayerNormalization", normal, np.ones(48, np.float32))
    image = graph.op("Reshape", graph.op("Transpose", normal, perm=[0, 2, 1]), [0, 48, 6, 10])
    mixed = graph.op("Reshape", net.depthwise(Image(image, 48), 3).name, [0, 48, 60])
    source = graph.finish(graph.op("Add", graph.op("Transpose", mixed, perm=[0, 2, 1]), normal))
    check_network(source, [(1, 32, 6, 10), (3, 32, 6, 10)])
