"""Layers that take a large image band by band, so that the values between them stay small."""

import numpy as np
import pytest

import frit
from image_networks import Network, check_network, image_input

BANDS = "band by band"


def inverted_residual(size=3, **window):
    net = Network(16)
    wide = net.relu(net.conv(net.conv(net.x, 16), 96))
    narrow = net.conv(net.relu(net.depthwise(wide, size, **window)), 16)
    return net.finish(net.op("GlobalMaxPool", narrow), net.op("Neg", narrow))


def winograd_layers():
    net = Network(16)
    return net.finish(net.conv(net.relu(net.conv(net.conv(net.x, 32), 32, 3)), 32, 3))


def pooled_stem():
    net = Network(16)
    stem = net.pool("MaxPool", net.conv(net.x, 64, 3, stride=2), 3, 2)
    return net.finish(net.conv(net.pool("AveragePool", stem, 3), 16))


NETWORKS = {
    "3x3": inverted_residual,
    "strided": lambda: inverted_residual(5, stride=2),
    "dilated": lambda: inverted_residual(3, dilation=3),
    "stride beyond the window": lambda: inverted_residual(2, stride=3),
    "one-sided padding": lambda: inverted_residual(7, pads=[6, 0, 0, 6]),
    "padding beyond the window": lambda: inverted_residual(3, pads=[5, 1, 4, 1]),
    "winograd": winograd_layers,
    "pools": pooled_stem,
}
# Many bands; bands that cross from image to image; rows that are each larger than a band; one band.
SHAPES = [(1, 16, 151, 90), (7, 16, 23, 61), (300, 16, 2, 9), (2, 16, 3, 3001), (1, 16, 4, 4)]


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("name", NETWORKS)
def test_bands_give_the_whole_images_answer(name, threads):
    model = check_network(NETWORKS[name](), SHAPES, threads=threads)
    assert BANDS in model.explain()
    assert model.stats.compilations == 1


@pytest.mark.parametrize("name", NETWORKS)
def test_bands_give_the_same_bits_on_any_number_of_threads(name):
    source, inputs = NETWORKS[name](), image_input(3, 16, 77, 93)
    alone, together = (frit.load(source, threads=count).run(inputs) for count in [1, 3])
    for output, array in alone.items():
        np.testing.assert_array_equal(array, together[output])


def test_the_wide_values_are_never_whole_in_memory():
    source, inputs = inverted_residual(), image_input(1, 16, 400, 400)
    wide_bytes = 96 * 400 * 400 * 4
    frit.load(source, threads=2, memory_limit=wide_bytes * 3 // 4).run(inputs)
    whole = frit.load(source, memory_limit=wide_bytes, disable_passes=["sweep-bands"])
    assert BANDS not in whole.explain()
    with pytest.raises(frit.ResourceError, match="limit"):
        whole.run(inputs)


def test_winograds_tiles_are_never_whole_in_memory():
    net = Network(32)
    source = net.finish(net.op("GlobalMaxPool", net.conv(net.x, 32, 3)))
    image_bytes = 32 * 512 * 512 * 4
    # The tiles alone would take 2.25 times the image, and their products as much again.
    frit.load(source, threads=2, memory_limit=image_bytes * 9 // 2).run(
        image_input(1, 32, 512, 512)
    )


@pytest.mark.parametrize("reader", ["output", "later layer", "flipped"])
def test_a_value_that_is_needed_whole_stays_whole(reader):
    net = Network(16)
    wide = net.relu(net.conv(net.conv(net.x, 16), 96))
    rows = net.op("Slice", wide, [-1], [-(2**31)], [2], [-1]) if reader == "flipped" else wide
    narrow = net.conv(net.depthwise(rows, 3), 16)
    extra = {"output": wide, "later layer": net.op("Mul", wide, net.op("ReduceMax", narrow))}
    check_network(net.finish(narrow, extra.get(reader, net.x)), [(2, 16, 101, 90)], threads=2)


def test_an_empty_batch_has_no_bands():
    model = frit.load(inverted_residual())
    assert [y.shape for y in model.run(image_input(0, 16, 200, 200)).values()] == [
        (0, 16, 1, 1),
        (0, 16, 200, 200),
    ]
