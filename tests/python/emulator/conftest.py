import pytest

from emulated_driver import Driver


@pytest.fixture
def uninitialised(tmp_path):
    """A new driver, before cuInit."""
    return Driver(tmp_path)


@pytest.fixture
def cuda(uninitialised):
    """A new driver, with the context of device 0 current."""
    uninitialised.call("cuInit", 0)
    uninitialised.use_device(0)
    return uninitialised
