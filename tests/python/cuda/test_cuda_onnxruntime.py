"""frit.onnxruntime with CUDAExecutionProvider."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import frit
import frit.onnxruntime as ort
from device_arrays import Allocation, ForeignArray, new_stream
from samples import SUM_AND_DIFFERENCE, x_and_y

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
INPUTS = x_and_y(2)
X, Y = INPUTS.values()


def on_gpu(array, index=0):
    return ort.OrtValue.ortvalue_from_numpy(array, "cuda", index)


def cuda_session(**options):
    return ort.InferenceSession(SUM_AND_DIFFERENCE, providers=[(CUDA, options), CPU])


def test_the_provider_chooses_the_device():
    assert (ort.get_available_providers(), ort.get_device()) == ([CUDA, CPU], "GPU")
    session = ort.InferenceSession(SUM_AND_DIFFERENCE)
    assert session.get_providers() == [CPU]
    with pytest.raises(frit.InputError, match="model is on cpu"):
        session.run(None, {"x": on_gpu(X), "y": Y})
    session.set_providers([CUDA])
    for each in session, pickle.loads(pickle.dumps(session)):
        assert each.get_provider_options() == {CUDA: {"device_id": "0"}, CPU: {}}
        outputs = each.run(None, {"x": on_gpu(X), "y": Y})
        assert all(isinstance(output, np.ndarray) for output in outputs)
        assert_array_equal(outputs, [X + Y, X - Y])
    with pytest.raises(frit.ResourceError, match="no cuda:99"):
        cuda_session(device_id=99)


@pytest.mark.emulator
def test_device_id_names_the_gpu():
    session = ort.InferenceSession(SUM_AND_DIFFERENCE, None, [CUDA], [{"device_id": 1}])
    (result,) = session.run_with_ort_values(["sum"], {"x": on_gpu(X, 1), "y": on_gpu(Y, 1)})
    assert result.device_name() == "cpu"
    assert_array_equal(result.numpy(), X + Y)
    with pytest.raises(frit.InputError, match="model is on cuda:1"):
        session.run(None, {"x": on_gpu(X), "y": Y})


@pytest.mark.parametrize("are_inputs_on_gpu", [False, True])
def test_each_output_goes_where_it_is_bound(are_inputs_on_gpu):
    session = cuda_session()
    binding = session.io_binding()
    x = on_gpu(X) if are_inputs_on_gpu else ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding.bind_ortvalue_input("x", x)
    binding.bind_cpu_input("y", Y)
    binding.bind_output("sum", "cuda")
    binding.bind_output("difference")
    session.run_with_iobinding(binding)
    values = binding.get_outputs()
    assert [value.device_name() for value in values] == ["cuda", "cpu"]
    assert_array_equal(binding.copy_outputs_to_cpu(), [X + Y, X - Y])
    x.update_inplace(X + 5)
    session.run_with_iobinding(binding)
    assert_array_equal([value.numpy() for value in values], [X + Y + 5, X - Y + 5])


@pytest.mark.parametrize("order", ["synchronize_inputs", "user_compute_stream"])
def test_addresses_are_read_after_the_programs_stream(order):
    stream = new_stream()
    session = cuda_session(**{order: stream} if order == "user_compute_stream" else {})
    binding = session.io_binding()
    x, result, y = Allocation(np.zeros_like(X)), Allocation(np.zeros_like(X)), Y.copy()
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, x.address)
    binding.bind_input("y", "cpu", 0, np.float32, Y.shape, y.ctypes.data)
    y[:] = 0
    binding.bind_output("sum", "cuda", 0, np.float32, X.shape, result.address)
    # The first call loads the kernels, which may wait for the whole GPU.
    session.run_with_iobinding(binding)
    x.fill_later(Allocation(X).address, stream)
    if order == "synchronize_inputs":
        binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    assert_array_equal(result.read(), X + Y)
    assert binding.get_outputs()[0].data_ptr() == result.address


def test_a_host_address_that_is_bound_as_the_gpus_is_refused_unless_it_is_empty():
    session = cuda_session()
    binding = session.io_binding()
    binding.bind_output("sum", "cuda")
    for name in INPUTS:
        binding.bind_input(name, "cuda", 0, np.float32, [0, 3], X.ctypes.data)
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].shape == (0, 3)
    for name in INPUTS:
        binding.bind_input(name, "cuda", 0, np.float32, X.shape, X.ctypes.data)
    with pytest.raises(frit.InputError, match="input 'x'"):
        session.run_with_iobinding(binding)


def test_values_are_copied_and_shared_on_the_gpu():
    value = ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32, "cuda")
    value.update_inplace(on_gpu(X))
    value.update_inplace(value)
    host = ort.OrtValue.ortvalue_from_shape_and_type([6], np.float32)
    ort.copy_tensors([value], [host])
    assert_array_equal(host.numpy(), X.ravel())
    assert value.__dlpack_device__() == (2, 0)
    assert ort.OrtValue.from_dlpack(value).data_ptr() == value.data_ptr()
    assert_array_equal(frit.ops.neg(value).numpy(), -X.reshape(3, 2))
    foreign = ForeignArray(X)
    shared = ort.OrtValue.from_dlpack(foreign)
    assert_array_equal(shared.numpy(), X)
    shared.update_inplace(Y)
    assert_array_equal(foreign.numpy(), Y)
    del shared  # The producer of these tests owns its deleter, and so has to go last.
