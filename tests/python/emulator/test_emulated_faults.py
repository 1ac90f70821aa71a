"""A planted fault of each kind, and beside some of them the correct code that is nearest."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

from cuda_tools import assemble, emulated_environment
from emulated_driver import MAX_DYNAMIC_SHARED_SIZE_BYTES, CudaError, entry

# %r0 is the address of the thread's word of shared memory.
OWN = "mov.u32 %r0, dynamic; mad.lo.u32 %r0, %t, 4, %r0;"
WRITE = f"{OWN} st.shared.u32 [%r0], %t;"
# These read the word of the next lane, and of the same lane in the other warp.
READ_LANE = "xor.b32 %r1, %r0, 4; ld.shared.u32 %r2, [%r1];"
READ_WARP = "xor.b32 %r1, %r0, 128; ld.shared.u32 %r2, [%r1];"
READ_OWN = "ld.shared.u32 %r2, [%r0];"
COPY = f"{OWN} cp.async.ca.shared.global [%r0], [%at], 4; cp.async.commit_group;"
LOCAL = ".local .align 4 .b8 frame[8];"
FIRST_HALF = "and.b32 %r3, %t, 16; setp.eq.u32 %p0, %r3, 0;"
BLOCK = "mov.u32 %r4, %ctaid.x; setp.eq.u32 %p1, %r4, 0;"
ROWS = "and.b32 %r5, %t, 224; mul.lo.u32 %r5, %r5, 4; ldmatrix.sync.aligned.m8n8.x1.shared.b16"
PRODUCT = (
    "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
    "{%r0, %r1, %r2, %r3}, {%t, %t, %t, %t}, {%t, %t}, {%t, %t, %t, %t};"
)

# Two blocks of 64 threads run each of these with 256 bytes of shared memory. %a points at 256
# bytes of zeros, and %b at 256 bytes that nothing has written.
ADDRESS_FAULTS = {
    "global read past the end": ("ld.global.u8 %r1, [%a+256];", "offset 256 of an allocation"),
    "global write before the start": ("st.global.u32 [%at+-4], 0;", "offset -4 of an allocation"),
    "null": ("mov.u64 %d0, 0; ld.u32 %r1, [%d0];", "null or pageable"),
    "shared": (f"{OWN} st.shared.u32 [%r0+4], 0;", "out-of-bounds access to 4 bytes of shared"),
    "local": (f"{LOCAL} st.local.u32 [frame+8], 0;", "out-of-bounds access to 4 bytes of local"),
    "parameter": ("ld.param.u64 %d0, [second+8];", "out-of-bounds access to 8 bytes of parameter"),
    "cp.async": (f"{OWN} cp.async.ca.shared.global [%r0], [%at+4], 4;", "out-of-bounds"),
}
MISALIGNED = {
    "word": "ld.global.u32 %r1, [%a+2];",
    "vector": "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%a+8];",
    "shared": "st.shared.u64 [dynamic+4], %a;",
    "ldmatrix": f"{WRITE} bar.sync 0; {ROWS} {{%r1}}, [%r5+8];",
    "cp.async": "cp.async.cg.shared.global [dynamic], [%a+8], 16, 4;",
}
UNDEFINED = {
    "uninitialised global": ("ld.global.u32 %r1, [%bt];", "uninitialised read of 4 bytes of glo"),
    "one byte uninitialised": (
        "st.global.u16 [%bt], 0; st.global.u8 [%bt+3], 0; ld.global.u32 %r1, [%bt];",
        "uninitialised read",
    ),
    "uninitialised shared": (f"{OWN} {READ_OWN}", "uninitialised read of 4 bytes of shared"),
    "half of shared": (f"{OWN} st.shared.u16 [%r0], 0; {READ_OWN}", "uninitialised read"),
    "shared of the last block": (
        f"{OWN} {BLOCK} @%p1 st.shared.u32 [%r0], 0; {READ_OWN}",
        "block (1, 0, 0)",
    ),
    "uninitialised local": (f"{LOCAL} ld.local.u32 %r1, [frame];", "uninitialised read"),
    "atomic on nothing": ("red.global.add.u32 [%b], 1;", "uninitialised read"),
    "read after write by a lane": (f"{WRITE} {READ_LANE}", "race between this read"),
    "warps with only a warp barrier": (
        f"{WRITE} bar.sync 0; {WRITE} bar.warp.sync -1; {READ_WARP}",
        "race",
    ),
    "write after read": (f"{WRITE} bar.sync 0; {READ_LANE} {WRITE}", "and a read by another"),
    "write after a read by many": (
        f"{WRITE} bar.sync 0; ld.shared.u32 %r1, [dynamic+252]; {WRITE}",
        "thread (63, 0, 0)",
    ),
    "writes of one value": ("st.shared.u32 [dynamic], 1;", "race between this write"),
    "a word of a vector": (
        "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.v2.u64 [dynamic], {%a, %b};"
        "ld.shared.u32 %r1, [dynamic+12];",
        "thread (1, 0, 0)",
    ),
    "a vector of words": (f"{WRITE} ld.shared.v2.u64 {{%d0, %d1}}, [dynamic];", "race"),
    "a byte of a word": (f"{WRITE} xor.b32 %r1, %r0, 5; ld.shared.u8 %r2, [%r1];", "race"),
    "atomic and plain": (
        f"{WRITE} bar.sync 0; red.shared.add.u32 [dynamic], 1; {READ_OWN}",
        "race",
    ),
    "ldmatrix without a barrier": (f"{WRITE} {ROWS} {{%r1}}, [%r5];", "race"),
    "blocks write": (f"{BLOCK} st.global.u32 [%bt], %r4;", "a write by another block"),
    "a block reads": (
        f"{BLOCK} @%p1 st.global.u32 [%bt], 1; ld.global.u32 %r1, [%bt];",
        "a write by another block",
    ),
    "a block overwrites": (
        f"{BLOCK} @%p1 st.global.u8 [%at], 1; ld.global.u8 %r1, [%at+1];"
        "@!%p1 st.global.u8 [%at+1], 1;",
        "a read by another block",
    ),
    "threads in global memory": ("st.global.u32 [%b], %t;", "a write by another thread"),
    "stale cache": ("st.global.u32 [%bt], 1; ld.global.nc.u32 %r1, [%bt];", "non-coherent read"),
    "lanes skip a barrier": (f"{FIRST_HALF} @%p0 bar.sync 0;", "barrier: thread 16 has exited"),
    "a warp skips a barrier": ("setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0;", "32 has exited"),
    "two barriers": (
        f"{FIRST_HALF} @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;",
        "divergent barrier: thread 0 waits at line",
    ),
    "too few at a barrier": ("bar.sync 1, 96;", "too few threads"),
    "shfl": (f"{FIRST_HALF} @%p0 shfl.sync.down.b32 %r1, %t, 1, 31, -1;", "lanes 0xffff0000"),
    "lane outside its mask": ("vote.sync.ballot.b32 %r1, %p0, 255;", "not in its own mask"),
    "mma": (f"{FIRST_HALF} @%p0 {PRODUCT}", "lanes 0xffff0000 of the mask never arrive"),
    "ldmatrix": (f"{FIRST_HALF} @%p0 ret; {ROWS} {{%r1}}, [%r5];", "lanes 0xffff of the mask"),
    "cp.async without a wait": (f"{COPY} bar.sync 0; {READ_OWN}", "before the wait for its cp"),
    "cp.async of the last group": (f"{COPY} cp.async.wait_group 1; {READ_OWN}", "before the wait"),
    "cp.async without a commit": (
        f"{OWN} cp.async.ca.shared.global [%r0], [%at], 4; cp.async.wait_group 0; {READ_OWN}",
        "before the wait",
    ),
    "cp.async of another lane": (f"{COPY} bar.sync 0; cp.async.wait_all; {READ_LANE}", "race"),
    "trap": ("setp.eq.u32 %p0, %t, 37; @%p0 trap;", "trap; kernel k, block (0, 0, 0), thread (37"),
}
CORRECT = {
    "the last byte": "ld.global.u8 %r1, [%a+255];",
    "own word": f"{WRITE} {READ_OWN} {WRITE}",
    "barriers": f"{WRITE} bar.sync 0; {READ_WARP} bar.sync 0; {WRITE}",
    "warp barriers": f"{WRITE} bar.warp.sync -1; {READ_LANE} bar.warp.sync -1; {READ_OWN} {WRITE}",
    "neighbouring bytes": "st.shared.u8 [%t], 1; bar.sync 0; and.b32 %r0, %t, 60;" + READ_OWN,
    "atomics": f"{WRITE} bar.sync 0; red.shared.add.u32 [dynamic], 1; red.global.add.u32 [%a], 1;",
    "one value in global memory": "st.global.u32 [%b], 7;",
    "a volatile flag": "st.volatile.global.u32 [%a], %t; ld.volatile.global.u32 %r1, [%a];",
    "halves of a warp": f"{FIRST_HALF} @%p0 shfl.sync.bfly.b32 %r1, %t, 1, 31, 0xffff;",
    "an earlier group": f"{COPY} cp.async.commit_group; cp.async.wait_group 1; {READ_OWN}",
    "a copy that nothing needs": COPY,
    "a copy of no bytes": f"{OWN} cp.async.ca.shared.global [%r0], [%at+4096], 4, 0;",
}
FAULTS = {
    **{name: (*case, "ILLEGAL_ADDRESS") for name, case in ADDRESS_FAULTS.items()},
    **{f"misaligned {name}": (c, "misaligned", "MISALIGNED") for name, c in MISALIGNED.items()},
    **{f"undefined: {name}": (*case, "LAUNCH_FAILED") for name, case in UNDEFINED.items()},
}


def kernel(cuda, lines, directives=""):
    return cuda.function(cuda.load(entry(lines, directives)), "k")


def run_planted(cuda, lines):
    arguments = np.zeros(64, np.int32), cuda.empty(64)
    cuda.run(kernel(cuda, lines), *arguments, grid=2, block=64, shared=256)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_in_one_line(cuda, capfd, name):
    lines, words, error = FAULTS[name]
    with pytest.raises(CudaError, match=error):
        run_planted(cuda, lines)
    [report] = capfd.readouterr().err.splitlines()
    assert words in report


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_is_not_reported(cuda, name):
    run_planted(cuda, CORRECT[name])


def test_the_planted_code_is_valid_ptx():
    bodies = [lines for lines, _, _ in FAULTS.values()] + list(CORRECT.values())
    kernels = [entry(body).partition(".visible")[2] for body in bodies]
    renamed = [text.replace(" k(", f" k{index}(") for index, text in enumerate(kernels)]
    result = assemble(entry("") + "\n".join(renamed))
    assert result.returncode == 0, result.stderr


def test_a_report_names_the_kernel_the_thread_the_address_and_the_line(cuda, capfd):
    array = cuda.empty(35, np.uint8)
    with pytest.raises(CudaError):
        cuda.run(kernel(cuda, "st.global.u32 \t[%at], %t;"), array, 0)
    assert capfd.readouterr().err == (
        f"CUDA emulator: out-of-bounds access to 4 bytes at {array.address + 32:#x}, offset 32 of "
        "an allocation of 35 bytes; kernel k, block (0, 0, 0), thread (8, 0, 0), PTX line 16: "
        "st.global.u32 [%at], %t\n"
    )


def test_a_fault_sticks_to_its_context_until_a_reset(cuda):
    function = kernel(cuda, "trap;")
    cuda.launch(function, 0, 0)
    assert cuda.counter("faults") == 0
    assert cuda.status("cuCtxSynchronize") == "LAUNCH_FAILED"
    with pytest.raises(CudaError, match="LAUNCH_FAILED"):
        cuda.empty(1)
    cuda.use_device(1)
    cuda.empty(1)
    cuda.call("cuDevicePrimaryCtxReset_v2", 0)
    cuda.use_device(0)
    cuda.empty(1)
    assert cuda.counter("faults") == 1


def test_reports_of_races_can_be_turned_off(cuda, monkeypatch):
    monkeypatch.setenv("CUDA_EMULATOR_RACES", "0")
    run_planted(cuda, "st.shared.u32 [dynamic], %t; st.global.u32 [%b], %t;")


def freed(cuda):
    array = cuda.upload(np.zeros(32, np.int32))
    cuda.call("cuMemFree_v2", array)
    return array.address


def of_another_device(cuda):
    cuda.use_device(1)
    array = cuda.upload(np.zeros(32, np.int32))
    cuda.use_device(0)
    return array.address


PAGEABLE = np.zeros(32, np.int32)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (freed, "use after free"),
        (of_another_device, "which is on device 1"),
        (lambda _: PAGEABLE.ctypes.data, "pageable"),
        (lambda cuda: cuda.get("cuMemAllocAsync", 128, cuda.stream()), "before its stream-ordered"),
    ],
)
def test_a_kernel_may_only_use_its_devices_live_memory(cuda, capfd, make, words):
    cuda.launch(kernel(cuda, "st.global.u32 [%at], 1;"), make(cuda), 0)
    assert cuda.status("cuStreamSynchronize", 0) == "ILLEGAL_ADDRESS"
    assert words in capfd.readouterr().err


def test_the_host_cannot_read_device_memory():
    program = """if True:
        import ctypes as c, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        cuda, context, pointer = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p()
        assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
        assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(c.byref(pointer), 4) == 0
        c.string_at(pointer, 4)"""
    assert (
        subprocess.run([sys.executable, "-c", program], env=emulated_environment()).returncode < 0
    )


def test_copies_carry_uninitialised_bytes_along(cuda):
    source, target = cuda.empty(2), cuda.upload(np.zeros(2, np.int32))
    cuda.call("cuMemsetD32Async", source, 5, 1, 0)
    cuda.call("cuMemcpyDtoD_v2", target, source, 8)
    assert cuda.download(target).tolist() == [5, -1]
    function = kernel(cuda, "ld.global.u32 %r0, [%at];")
    cuda.run(function, target, 0, block=1)
    with pytest.raises(CudaError, match="LAUNCH_FAILED"):
        cuda.run(function, target, 0, block=2)


@pytest.mark.parametrize(
    ("directives", "launch"),
    [
        ("", {"grid": 0}),
        ("", {"grid": 2**31}),
        ("", {"grid": (1, 65536)}),
        ("", {"block": (1, 1, 65)}),
        ("", {"block": (33, 32)}),
        ("", {"shared": 48 * 1024 + 1}),
        (".maxntid 128", {"block": (43, 3)}),
        (".reqntid 64", {"block": (32, 2)}),
    ],
)
def test_a_launch_past_a_limit_is_refused(cuda, capfd, directives, launch):
    with pytest.raises(CudaError, match="INVALID_VALUE"):
        cuda.launch(kernel(cuda, "", directives), 0, 0, **launch)
    assert "launch of k past a limit" in capfd.readouterr().err
    cuda.call("cuCtxSynchronize")


def test_a_kernel_can_opt_in_to_163_kb_of_shared_memory(cuda):
    most = 163 * 1024
    function = kernel(cuda, f"st.shared.u8 [dynamic+{most - 1}], 1;")
    arguments = "cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES
    assert cuda.status(*arguments, most + 1) == "INVALID_VALUE"
    cuda.call(*arguments, most)
    cuda.run(function, 0, 0, block=1, shared=most)


@pytest.mark.parametrize(
    ("ptx", "words"),
    [
        (entry("wgmma.fence.sync.aligned;"), "PTX line 16: unknown instruction: wgmma"),
        (entry("add.quickly.u32 %r0, %t, 1;"), "unknown modifier .quickly"),
        (entry("add.rn.bf16 %h0, %h0, %h0;"), "needs sm_90"),
        (entry("add.u32 %r8, %t, 1;"), "'%r8' is not a register"),
        (entry("add.u64 %r0, %a, 1;"), "wrong type"),
        (entry("bra nowhere;"), "unknown label"),
        (entry("call.uni expf, ();"), "not in the module"),
        (entry(".shared .b8 big[49153]; st.shared.u8 [big], 0;"), "static shared memory"),
        (entry("").replace(".u64 second", ".b8 second[4089]"), "4097 bytes of parameters"),
        (entry("").replace("sm_80", "sm_90"), ".target sm_90 is above"),
        (entry("")[:-1], "expected"),
    ],
    ids=lambda value: value[:40].split("\n")[0] or "ptx",
)
def test_invalid_ptx_is_explained_in_the_log(cuda, capfd, ptx, words):
    log = ctypes.create_string_buffer(200)
    error_log_and_its_size = np.array([5, 6], np.int32)
    values = np.array([ctypes.addressof(log), len(log)], np.uint64)
    with pytest.raises(CudaError, match="INVALID_PTX"):
        cuda.get("cuModuleLoadDataEx", ptx.encode(), 2, error_log_and_its_size, values)
    assert words in log.value.decode()
    assert values[1] == len(log.value)
    assert words in capfd.readouterr().err
