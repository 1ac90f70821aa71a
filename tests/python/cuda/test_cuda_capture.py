"""Frit's work beside another library's capture of a CUDA graph."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
from children import in_cuda_child
from cuda_models import LAYERS, NEGATE, WIDTH, through_layers, whole_numbers
from device_arrays import call, counter, driver, get, new_stream, on_gpu

GLOBAL_MODE = 0


@contextlib.contextmanager
def capturing(may_break=False):
    stream = new_stream()
    with on_gpu():
        call("cuStreamBeginCapture_v2", stream, GLOBAL_MODE)
        yield
        graph = ctypes.c_void_p()
        result = driver().cuStreamEndCapture(ctypes.c_void_p(stream), ctypes.byref(graph))
    assert may_break or result == 0


@pytest.mark.parametrize("thread", ["the same", "another"])
@in_cuda_child
def test_a_models_whole_life_leaves_a_capture_intact(thread):
    def live():
        model = frit.load(LAYERS, device="cuda")
        for rows in [2, 300, 2]:
            x = whole_numbers(rows, WIDTH)
            y = model.run({"x0": frit.to_device(x, "cuda")})["x5"]
            assert_array_equal(y.numpy(), through_layers(x))
        del model, y
        frit.release_idle_memory()
        assert get("cuThreadExchangeStreamCaptureMode") == GLOBAL_MODE

    with capturing(), ThreadPoolExecutor(1) as pool:
        live() if thread == "the same" else pool.submit(live).result()


@pytest.mark.emulator
@in_cuda_child
def test_memory_that_a_capture_keeps_from_being_freed_is_freed_later():
    model = frit.load(NEGATE, device="cuda")
    model.run({"x": frit.to_device(np.ones((2, 3), np.float32), "cuda")})["y"].record_stream(-1)
    with capturing(may_break=True):
        del model
    assert counter("live_device_bytes") > 0
    frit.release_idle_memory()
    assert counter("live_device_bytes") == 0
