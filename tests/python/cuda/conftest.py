"""These tests use whichever driver the process finds: the emulator, or a real one."""

import pytest

from device_arrays import counter, is_emulated


@pytest.fixture(autouse=True)
def emulator_reports_no_fault(request):
    if not is_emulated():
        if request.node.get_closest_marker("emulator"):
            pytest.skip("needs the emulator's counters or variables")
        yield
        return
    faults = counter("faults")
    yield
    assert counter("faults") == faults
