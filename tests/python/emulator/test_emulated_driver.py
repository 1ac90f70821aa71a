"""The emulated driver's calls: contexts, memory, the order of work, and graphs."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emulated_driver import CudaError, Parameters, entry

LEGACY, PER_THREAD = 1, 2
POISON = -1
# Appends the digit in %b to the decimal number at %a, so the number tells the order of launches.
APPEND = """
    ld.global.u32 %r0, [%a]; cvt.u32.u64 %r1, %b;
    mad.lo.u32 %r0, %r0, 10, %r1; st.global.u32 [%a], %r0;"""
# Sets the second word at %a, and then spins until the first word is not 0.
SPIN = """
    st.volatile.global.u32 [%a+4], 1;
  again:
    ld.volatile.global.u32 %r0, [%a]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;"""


class Log:
    """A number in pinned memory, to which kernels append digits."""

    def __init__(self, cuda):
        self.cuda = cuda
        self.function = cuda.function(cuda.load(entry(APPEND)), "k")
        self.memory = cuda.pinned([0])

    def append(self, digit, stream):
        self.cuda.launch(self.function, self.memory, digit, block=1, stream=stream)

    def after_waiting_for(self, stream):
        self.cuda.call("cuStreamSynchronize", stream)
        return self.memory[0]

    def node(self, digit):
        """A CUDA_KERNEL_NODE_PARAMS_v2, which is valid until the next one is made."""
        self.parameters = Parameters([self.memory, digit])
        fields = (self.function, [1, 1, 1, 1, 1, 1, 0], self.parameters.pointers.ctypes.data, 0)
        return np.array(fields, np.dtype("u8, 7u4, u8, 3u8", align=True))


@pytest.fixture
def log(cuda):
    return Log(cuda)


def test_calls_fail_before_cuinit_and_without_devices(uninitialised, monkeypatch):
    assert uninitialised.status("cuCtxSynchronize") == "NOT_INITIALIZED"
    monkeypatch.setenv("CUDA_EMULATOR_DEVICES", "0")
    assert uninitialised.status("cuInit", 0) == "NO_DEVICE"


def test_the_devices_are_two_of_sm_80(cuda, monkeypatch):
    def capability():
        return [cuda.get("cuDeviceGetAttribute", name, 1) for name in (75, 76)]

    assert cuda.get("cuDeviceGetCount") == 2
    assert capability() == [8, 0]
    with pytest.raises(CudaError, match="INVALID_DEVICE"):
        cuda.get("cuDeviceGet", 2)
    monkeypatch.setenv("CUDA_EMULATOR_CAPABILITY", "75")
    assert capability() == [7, 5]


def test_each_thread_has_its_own_stack_of_contexts(cuda):
    with ThreadPoolExecutor() as pool, pytest.raises(CudaError, match="INVALID_CONTEXT"):
        pool.submit(cuda.empty, 1).result()
    second = cuda.get("cuDevicePrimaryCtxRetain", 1)
    cuda.call("cuCtxPushCurrent_v2", second)
    assert cuda.get("cuCtxGetDevice") == 1
    assert cuda.get("cuCtxPopCurrent_v2") == second
    assert cuda.get("cuCtxGetDevice") == 0


def test_streams_and_functions_belong_to_one_context(cuda, log):
    stream = cuda.stream()
    cuda.use_device(1)
    for handle in (stream, cuda.stream()):
        with pytest.raises(CudaError, match="INVALID_HANDLE"):
            log.append(1, handle)


def test_the_last_release_destroys_a_context(cuda, log):
    cuda.empty(100)
    stream = cuda.stream()
    log.append(1, stream)
    cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
    assert cuda.counter("live_device_bytes") == 0
    assert cuda.status("cuStreamSynchronize", stream) == "INVALID_HANDLE"
    assert cuda.status("cuCtxSynchronize") == "CONTEXT_IS_DESTROYED"


def test_running_out_of_memory_is_not_sticky(cuda, monkeypatch):
    monkeypatch.setenv("CUDA_EMULATOR_MEMORY", "1000")
    first = cuda.empty(150)
    with pytest.raises(CudaError, match="OUT_OF_MEMORY"):
        cuda.empty(150)
    cuda.call("cuMemFree_v2", first)
    assert cuda.status("cuMemFree_v2", first) == "INVALID_VALUE"
    cuda.empty(250)


def test_pointers_tell_their_memory(cuda):
    memory_type, ordinal, start, size = 2, 9, 11, 12
    cuda.use_device(1)
    array = cuda.empty(10)
    names = memory_type, ordinal, start, size
    values = [cuda.get("cuPointerGetAttribute", name, array.address + 39) for name in names]
    assert values == [2, 1, array.address, 40]
    assert cuda.get("cuPointerGetAttribute", memory_type, cuda.pinned([0])) == 1
    with pytest.raises(CudaError, match="INVALID_VALUE"):
        cuda.get("cuPointerGetAttribute", memory_type, np.zeros(1))


def test_a_copy_past_its_allocation_is_refused(cuda):
    assert cuda.status("cuMemcpyHtoD_v2", cuda.empty(2), np.zeros(9, np.int8), 9) == "INVALID_VALUE"


def test_a_copy_onto_part_of_itself_is_refused(cuda):
    array = cuda.empty(3)
    assert cuda.status("cuMemcpyDtoD_v2", array, array.address + 4, 8) == "INVALID_VALUE"


def test_asynchronous_copies_touch_the_host_only_at_the_wait(cuda):
    stream, array, source, target = (
        cuda.stream(),
        cuda.empty(1),
        np.ones(1, "i4"),
        np.zeros(1, "i4"),
    )
    cuda.call("cuMemcpyHtoDAsync_v2", array, source, 4, stream)
    cuda.call("cuMemcpyDtoHAsync_v2", target, array, 4, stream)
    source[0] = 2
    assert target == 0
    cuda.call("cuStreamSynchronize", stream)
    assert target == 2
    names = ["copies_to_device", "bytes_to_host", "synchronizations", "cuMemAlloc", "cuGraphLaunch"]
    assert list(map(cuda.counter, names)) == [1, 4, 1, 1, 0]


def test_a_synchronous_copy_from_pageable_memory_returns_before_it_lands(cuda):
    stream, array, host = cuda.stream(), cuda.empty(1), np.ones(1, np.int32)
    cuda.call("cuMemcpyHtoD_v2", array, host, 4)
    cuda.call("cuMemcpyDtoHAsync_v2", host, array, 4, stream)
    cuda.call("cuStreamSynchronize", stream)
    assert host == POISON
    assert cuda.download(array) == 1


def test_a_copy_of_rows(cuda):
    source = cuda.upload(np.arange(20, dtype=np.int32).reshape(4, 5))
    target = cuda.empty((3, 3))
    device_memory = 2
    sides = [4, 1, device_memory, 0, source.address, 0, 20, 0, 0, device_memory, 0, target.address]
    cuda.call("cuMemcpy2DAsync_v2", np.array([*sides, 0, 12, 8, 3], np.uint64), 0)
    assert cuda.download(target).tolist() == [[6, 7, POISON], [11, 12, POISON], [16, 17, POISON]]


def test_a_wait_runs_only_what_it_depends_on(cuda, log):
    first, second, third = cuda.stream(), cuda.stream(), cuda.stream()
    log.append(1, first)
    event = cuda.record(first)
    log.append(2, first)
    log.append(3, second)
    cuda.call("cuStreamWaitEvent", third, event, 0)
    log.append(4, third)
    assert log.memory[0] == 0
    assert log.after_waiting_for(second) == 3
    assert log.after_waiting_for(third) == 314
    assert log.after_waiting_for(first) == 3142


def test_streams_without_an_order_run_last_first(cuda, log):
    for digit in (1, 2, 3):
        stream = cuda.stream()
        log.append(digit, stream)
        cuda.call("cuStreamDestroy_v2", stream)
    cuda.call("cuCtxSynchronize")
    assert log.memory[0] == 321


def test_the_legacy_stream_and_blocking_streams_wait_for_each_other(cuda, log):
    log.append(9, cuda.stream())
    log.append(1, cuda.stream(0))
    log.append(2, LEGACY)
    log.append(3, PER_THREAD)
    assert log.after_waiting_for(PER_THREAD) == 123


def test_a_free_waits_unless_it_is_stream_ordered(cuda, log):
    stream = cuda.stream()
    log.append(1, stream)
    cuda.call("cuMemFreeAsync", cuda.get("cuMemAllocAsync", 4, stream), stream)
    assert log.memory[0] == 0
    cuda.call("cuMemFree_v2", cuda.empty(1))
    assert (log.memory[0], cuda.counter("live_device_bytes")) == (1, 0)


def test_a_long_queue_needs_no_deep_recursion(cuda):
    stream, array = cuda.stream(), cuda.empty(1)
    for value in range(50_000):
        cuda.library.cuMemsetD32Async(ctypes.c_uint64(array.address), value, 1, stream)
    cuda.call("cuStreamSynchronize", stream)
    assert cuda.download(array) == 49_999


def test_events_have_a_time_once_they_are_done(cuda, log):
    start = cuda.record(0)
    log.append(1, 0)
    end = cuda.record(0)
    with pytest.raises(CudaError, match="NOT_READY"):
        cuda.get("cuEventElapsedTime", start, end, kind=ctypes.c_float)
    cuda.call("cuEventSynchronize", end)
    assert cuda.get("cuEventElapsedTime", start, end, kind=ctypes.c_float) > 0


def test_one_thread_can_poll_a_kernel_and_cancel_it(cuda):
    flags, stream = cuda.pinned([0, 0]), cuda.stream()
    cuda.launch(cuda.function(cuda.load(entry(SPIN)), "k"), flags, 0, stream=stream)
    assert [cuda.status("cuStreamQuery", stream) for _ in range(3)] == ["NOT_READY"] * 3
    assert flags[1] == 1
    flags[0] = 1
    while (status := cuda.status("cuStreamQuery", stream)) == "NOT_READY":
        pass
    assert status == "SUCCESS"


def test_other_threads_work_while_one_waits_for_a_kernel(cuda, log):
    flags, stream = cuda.pinned([0, 0]), cuda.stream()
    cuda.launch(cuda.function(cuda.load(entry(SPIN)), "k"), flags, 0, stream=stream)
    waiter = threading.Thread(target=cuda.call, args=("cuStreamSynchronize", stream))
    waiter.start()
    try:
        while flags[1] == 0:
            pass
        log.append(1, 0)
        assert log.after_waiting_for(0) == 1
    finally:
        flags[0] = 1
        waiter.join()


def end_capture(cuda, stream):
    graph = ctypes.c_uint64()
    cuda.call("cuStreamEndCapture", stream, ctypes.byref(graph))
    return graph.value


def captured(cuda, log, digits):
    stream = cuda.stream()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    for digit in digits:
        log.append(digit, stream)
    return end_capture(cuda, stream)


def test_a_captured_graph_replays_and_can_be_updated(cuda, log):
    executable = cuda.get("cuGraphInstantiateWithFlags", captured(cuda, log, [1, 2]), 0)
    information = np.zeros(3, np.uint64)
    cuda.call("cuGraphLaunch", executable, 0)
    cuda.call("cuGraphExecUpdate_v2", executable, captured(cuda, log, [3, 4]), information)
    cuda.call("cuGraphLaunch", executable, 0)
    status = cuda.status("cuGraphExecUpdate_v2", executable, captured(cuda, log, [5]), information)
    assert status == "GRAPH_EXEC_UPDATE_FAILURE"
    cuda.call("cuGraphExecDestroy", executable)
    assert log.after_waiting_for(0) == 1234
    assert (cuda.counter("launches"), cuda.counter("graph_launches")) == (0, 2)


@pytest.mark.parametrize("joins", [True, False])
def test_a_stream_that_forks_from_a_capture_must_join_it(cuda, log, joins):
    main, side = cuda.stream(), cuda.stream()
    cuda.call("cuStreamBeginCapture_v2", main, 0)
    log.append(1, main)
    cuda.call("cuStreamWaitEvent", side, cuda.record(main), 0)
    log.append(2, side)
    if not joins:
        with pytest.raises(CudaError, match="UNJOINED"):
            end_capture(cuda, main)
        return
    cuda.call("cuStreamWaitEvent", main, cuda.record(side), 0)
    log.append(3, main)
    cuda.call(
        "cuGraphLaunch", cuda.get("cuGraphInstantiateWithFlags", end_capture(cuda, main), 0), 0
    )
    assert log.after_waiting_for(0) == 123


@pytest.mark.parametrize("action", ["wait", "allocate"])
def test_a_forbidden_call_invalidates_a_capture(cuda, log, action):
    stream = cuda.stream()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    with pytest.raises(CudaError, match="STREAM_CAPTURE_UNSUPPORTED"):
        log.after_waiting_for(stream) if action == "wait" else cuda.empty(1)
    with pytest.raises(CudaError, match="STREAM_CAPTURE_INVALIDATED"):
        end_capture(cuda, stream)
    cuda.empty(1)


def test_a_built_graph_keeps_only_the_order_that_it_was_given(cuda, log):
    graph = cuda.get("cuGraphCreate", 0)

    def add(digit, *after):
        nodes = np.array(after, np.uint64)
        return cuda.get("cuGraphAddKernelNode_v2", graph, nodes, len(after), log.node(digit))

    last = add(3, add(1), add(2))
    executable = cuda.get("cuGraphInstantiateWithFlags", graph, 0)
    cuda.call("cuGraphLaunch", executable, cuda.stream())
    cuda.call("cuGraphExecKernelNodeSetParams_v2", executable, last, log.node(7))
    cuda.call("cuGraphLaunch", executable, 0)
    assert log.after_waiting_for(0) == 213217
    cuda.call("cuGraphDestroy", graph)
    status = cuda.status("cuGraphExecKernelNodeSetParams_v2", executable, last, log.node(8))
    assert status == "INVALID_HANDLE"


def test_loaded_modules_are_saved_on_request(cuda, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_EMULATOR_PTX_DIR", str(tmp_path / "ptx"))
    for lines in (APPEND, SPIN, APPEND):
        cuda.call("cuModuleUnload", cuda.load(entry(lines)))
    saved = [path.read_text() for path in (tmp_path / "ptx").iterdir()]
    assert sorted(saved) == sorted([entry(APPEND), entry(SPIN)])
