"""The random numbers that a test draws. The numbers depend on the test's name alone, so a test
draws the same numbers whichever other tests run, in whatever order."""

import numpy as np

RANDOM = np.random.default_rng(0)


def reseed(name):
    RANDOM.bit_generator.state = np.random.default_rng(list(name.encode())).bit_generator.state
