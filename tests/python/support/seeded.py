"""The random numbers that a test draws. They depend on the test's name alone, so a test draws the
same ones whichever others run, in whatever order."""

import numpy as np

RANDOM = np.random.default_rng(0)


def reseed(name):
    RANDOM.bit_generator.state = np.random.default_rng(list(name.encode())).bit_generator.state
