"""IOBinding and OrtValue. A test that takes `ort` runs on the stand-in and on ONNX Runtime."""

import copy
import gc
import weakref

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as real
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import frit
import frit.onnxruntime as ours
from decoders import PASTS, next_inputs, no_past, with_concat, with_group_query
from graphs import DTYPES, identity, onnx_type, parse
from samples import SUM_AND_DIFFERENCE, x_and_y

f32 = np.float32


@pytest.fixture(params=[ours, real], ids=["frit", "onnxruntime"])
def ort(request):
    return request.param


def by_address(bind, name, array, element_type=None):
    bind(name, "cpu", 0, element_type or array.dtype, array.shape, array.ctypes.data)


def bound(ort, inputs, model=SUM_AND_DIFFERENCE):
    session = ort.InferenceSession(model)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    return session, binding


@pytest.mark.parametrize("dtype", DTYPES)
def test_addresses_take_numpys_types_and_onnxs(ort, dtype):
    session, binding = bound(ort, {}, identity(dtype, [3]))
    x = np.array([1, 0, 1], dtype)
    for element_type in [onnx_type(dtype)] + ([] if dtype == "bfloat16" else [x.dtype.type]):
        y = np.zeros_like(x)
        by_address(binding.bind_input, "x", x, element_type)
        by_address(binding.bind_output, session.get_outputs()[0].name, y, element_type)
        session.run_with_iobinding(binding)
        assert_array_equal(y, x)
        assert binding.get_outputs()[0].data_ptr() == y.ctypes.data
        assert binding.get_outputs()[0].element_type() == onnx_type(dtype)
        assert binding.get_outputs()[0].data_type() == session.get_outputs()[0].type


def test_outputs_keep_the_order_of_their_first_binding(ort):
    inputs = x_and_y(2)
    session, binding = bound(ort, inputs)
    for name in "difference", "sum", "difference":
        binding.bind_output(name)
    assert [value.has_value() for value in binding.get_outputs()] == [False, False]
    binding.synchronize_inputs()
    session.run_with_iobinding(binding, ort.RunOptions())
    binding.synchronize_outputs()
    x, y = inputs.values()
    assert_array_equal(binding.copy_outputs_to_cpu(), [x - y, x + y])
    binding.clear_binding_outputs()
    assert binding.get_outputs() == []


def test_a_call_reads_the_inputs_as_they_are_and_writes_to_the_same_outputs(ort):
    inputs = x_and_y(2)
    x, y = inputs.values()
    session, binding = bound(ort, inputs)
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    (value,), (copied,), first = binding.get_outputs(), binding.copy_outputs_to_cpu(), x + y
    view, address = value.numpy(), value.data_ptr()
    x += 100
    session.run_with_iobinding(binding)
    assert_array_equal(view, first + 100)
    assert_array_equal(copied, first)
    assert binding.get_outputs()[0].data_ptr() == address
    binding.bind_output("sum")
    x += 100
    session.run_with_iobinding(binding)
    assert_array_equal(view, first + 100)
    assert_array_equal(binding.get_outputs()[0].numpy(), first + 200)


def test_an_allocated_output_may_change_its_shape():
    """ONNX Runtime refuses the second call."""
    session, binding = bound(ours, {})
    binding.bind_output("sum")
    values = []
    for batch in 2, 3:
        for name, array in x_and_y(batch).items():
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        values += binding.get_outputs()
    for batch, value in zip([2, 3], values, strict=True):
        assert_array_equal(value.numpy(), sum(x_and_y(batch).values()))


def test_a_state_may_be_its_own_output(ort):
    session, binding = bound(ort, {"y": np.ones((2, 3), f32)})
    state = ort.OrtValue.ortvalue_from_numpy(np.zeros((2, 3), f32))
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("sum", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert_array_equal(state.numpy(), np.full((2, 3), 3))


def test_an_empty_input_may_have_no_address(ort):
    session, binding = bound(ort, {})
    for name in "x", "y":
        binding.bind_input(name, "cpu", 0, f32, [0, 3], 0)
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].shape() == [0, 3]


def test_misuse_of_a_binding_raises(ort):
    session, binding = bound(ort, x_and_y(2))
    flat = np.zeros(6, f32)
    with pytest.raises(RuntimeError, match="output"):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError, match="zz"):
        binding.bind_cpu_input("zz", flat)
    with pytest.raises(RuntimeError):
        binding.bind_cpu_input("x", [[1.0, 2, 3]])
    with pytest.raises(RuntimeError):
        binding.bind_output("sum", "cpu", 0, f32, [2, 3], 0)
    with pytest.raises(ValueError, match="element_type"):
        binding.bind_output("sum", buffer_ptr=flat.ctypes.data)
    by_address(binding.bind_output, "sum", flat)
    with pytest.raises(RuntimeError, match="sum"):
        session.run_with_iobinding(binding)
    binding.bind_output("sum")
    with pytest.raises(ValueError, match="session"):
        ort.InferenceSession(SUM_AND_DIFFERENCE).run_with_iobinding(binding)
    binding.clear_binding_inputs()
    with pytest.raises(RuntimeError, match=r"(?i)missing"):
        session.run_with_iobinding(binding)


def test_a_copy_of_a_binding_has_nothing_bound():
    session, binding = bound(ours, x_and_y(2))
    binding.bind_output("sum")
    session, binding = copy.deepcopy((session, binding))
    with pytest.raises(RuntimeError, match="no output is bound"):
        session.run_with_iobinding(binding)


def test_what_frit_lacks_is_refused():
    _, binding = bound(ours, {})
    for element_type in onnx.TensorProto.INT4, onnx.TensorProto.STRING:
        with pytest.raises(frit.UnsupportedError, match="lays out"):
            binding.bind_input("x", "cpu", 0, element_type, [2], 64)
    with pytest.raises(frit.InputError, match="element type"):
        binding.bind_input("x", "cpu", 0, np.complex64, [2], 64)
    with pytest.raises(frit.InputError, match="negative"):
        binding.bind_input("x", "cpu", 0, f32, [-1, 3], 64)
    with pytest.raises(frit.UnsupportedError, match="'dml'"):
        binding.bind_output("sum", "dml")


def test_a_value_shares_a_contiguous_array(ort):
    x = np.arange(6, dtype=f32).reshape(2, 3)
    value = ort.OrtValue.ortvalue_from_numpy(x)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes()) == ("cpu", 24)
    assert value.has_value()
    assert (value.is_tensor(), value.is_tensor_sequence()) == (True, False)
    assert value.data_ptr() == np.asarray(value).ctypes.data == x.ctypes.data
    assert not np.shares_memory(np.array(value), x)
    turned = ort.OrtValue.ortvalue_from_numpy(x.T)
    assert turned.numpy().flags.c_contiguous
    assert_array_equal(turned.numpy(), x.T)
    assert ort.OrtValue.ortvalue_from_numpy(np.array(3)).shape() == []
    for wrong in [1, 2], np.array(["a"], object):
        with pytest.raises(RuntimeError):
            ort.OrtValue.ortvalue_from_numpy(wrong)


def test_update_inplace_keeps_the_address(ort):
    value = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], f32)
    address, x = value.data_ptr(), np.arange(6, dtype=f32)
    value.update_inplace(x.reshape(3, 2).T)
    assert value.numpy().tolist() == [[0, 2, 4], [1, 3, 5]]
    value.update_inplace(ort.OrtValue.ortvalue_from_numpy(x))
    assert value.numpy().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert value.data_ptr() == address
    with pytest.raises(RuntimeError):
        value.update_inplace(x[:5])
    with pytest.raises(TypeError):
        value.update_inplace(x.tolist())


def test_bits_may_stand_for_bfloat16(ort):
    model = parse("(bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }")
    bits = np.array([1.5, -2], ml_dtypes.bfloat16).view(np.uint16)
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    again = ort.OrtValue.from_dlpack(value)
    value.update_inplace(bits[::-1].copy())
    assert ort.InferenceSession(model).run(None, {"x": again})[0].tolist() == [-2, 1.5]


def test_dlpack_shares_memory_both_ways(ort):
    x = np.arange(6).reshape(2, 3)
    for source in x, x.__dlpack__(), ort.OrtValue.ortvalue_from_numpy(x)._ortvalue.to_dlpack():
        value = ort.OrtValue.from_dlpack(source)
        assert value.__dlpack_device__() == (1, 0)
        assert value.data_ptr() == np.from_dlpack(value).ctypes.data == x.ctypes.data
        assert_array_equal(value.numpy(), x, strict=True)


def test_dlpack_keeps_memory_for_as_long_as_it_is_used():
    x = np.arange(6)
    alive = weakref.ref(x)
    shared = np.from_dlpack(ours.OrtValue.from_dlpack(x.__dlpack__()))
    del x
    gc.collect()
    assert alive() is not None
    assert shared.tolist() == list(range(6))
    del shared
    assert alive() is None


def test_values_go_in_and_come_out(ort):
    session, (x, y) = ort.InferenceSession(SUM_AND_DIFFERENCE), x_and_y(2).values()
    values = {"x": ort.OrtValue.ortvalue_from_numpy(x), "y": ort.OrtValue.ortvalue_from_numpy(y)}
    assert_array_equal(session.run(None, values | {"y": y}), [x + y, x - y])
    (result,) = session.run_with_ort_values(["difference"], values)
    assert_array_equal(result.numpy(), x - y)


def test_a_value_may_hold_a_sequence(ort):
    pack = parse("(float[n] x) => (seq(float[n]) y) { y = SequenceConstruct(x, x) }")
    join = parse("(seq(float[n]) y) => (float[m] z) { z = ConcatFromSequence<axis = 0>(y) }")
    session, binding = bound(ort, {"x": f32([1, 2])}, pack)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    (value,) = binding.get_outputs()
    assert (value.is_tensor(), value.is_tensor_sequence()) == (False, True)
    assert value.data_type() == "seq(tensor(float))"
    assert_array_equal(binding.copy_outputs_to_cpu(), [[[1, 2], [1, 2]]])
    (joined,) = ort.InferenceSession(join).run_with_ort_values(None, {"y": value})
    assert joined.numpy().tolist() == [1, 2, 1, 2]


def test_a_device_describes_itself(ort):
    gpu, state = ort.OrtDevice.make("cuda", 1), ort.capi._pybind_state
    assert (gpu.device_id(), gpu.device_type(), gpu.device_vendor_id()) == (1, 1, 0x10DE)
    host = state.OrtDevice(state.OrtDevice.cpu(), state.OrtDevice.default_memory(), 0)
    value = ort.OrtValue(state.OrtValue.ortvalue_from_numpy(x := f32([1, 2]), host))
    assert value.data_ptr() == x.ctypes.data


def decoding_steps(source, count, batch=2):
    """Each step's inputs without the pasts, and ONNX Runtime's outputs for the step."""
    session, model, pasts = real.InferenceSession(source), frit.load(source), no_past(batch)
    for _ in range(count):
        inputs = next_inputs(model, pasts)
        outputs = session.run(None, inputs)
        pasts = outputs[1:]
        yield {name: x for name, x in inputs.items() if name not in PASTS}, outputs


def test_a_past_and_its_present_may_share_a_buffer(ort):
    source = with_group_query()
    session, binding = bound(ort, {}, source)
    result, *presents = (port.name for port in session.get_outputs())
    buffers = [np.zeros((2, x.shape[1], 8, x.shape[3]), f32) for x in no_past(2)]
    binding.bind_output(result)
    for past, present, buffer in zip(PASTS, presents, buffers, strict=True):
        by_address(binding.bind_input, past, buffer)
        by_address(binding.bind_output, present, buffer)
    for step, (inputs, expected) in enumerate(decoding_steps(source, 4)):
        for name, array in inputs.items():
            binding.bind_cpu_input(name, np.asarray(array))
        session.run_with_iobinding(binding)
        assert_allclose(binding.copy_outputs_to_cpu()[0], expected[0], atol=1e-5)
        assert_allclose(buffers[0][:, :, : step + 1], expected[1], atol=1e-5)


@pytest.mark.parametrize("route", ["values", "their addresses", "arrays' addresses", "numpy"])
def test_a_grown_cache_comes_back_by_any_route(ort, route):
    """Two of every three steps feed the cache straight back, so that it grows in place."""
    source = with_concat()
    session, binding = bound(ort, {}, source)
    value_of = ort.OrtValue.ortvalue_from_numpy
    uses_arrays = route in ("arrays' addresses", "numpy")
    pasts = no_past(2) if uses_arrays else list(map(value_of, no_past(2)))
    for step, (inputs, expected) in enumerate(decoding_steps(source, 9)):
        feed = inputs | dict(zip(PASTS, pasts, strict=True))
        if step % 3 < 2 and uses_arrays:
            outputs = session.run(None, feed)
        elif step % 3 < 2:
            values = {name: value_of(x) if name in inputs else x for name, x in feed.items()}
            outputs = session.run_with_ort_values(None, values)
        else:
            for name, x in feed.items():
                if name in inputs:
                    binding.bind_cpu_input(name, x)
                elif route == "values":
                    binding.bind_ortvalue_input(name, x)
                elif route == "their addresses":
                    binding.bind_input(name, "cpu", 0, f32, x.shape(), x.data_ptr())
                elif route == "numpy":
                    feed[name] = value = value_of(x)
                    binding.bind_input(name, "cpu", 0, f32, x.shape, value.data_ptr())
                else:
                    by_address(binding.bind_input, name, x)
            for port in session.get_outputs():
                binding.bind_output(port.name)
            session.run_with_iobinding(binding)
            outputs = binding.copy_outputs_to_cpu() if uses_arrays else binding.get_outputs()
        assert_allclose(np.asarray(outputs[0]), expected[0], atol=1e-5)
        pasts = outputs[1:]
    assert_allclose(np.asarray(pasts[0]), expected[1], atol=1e-5)


def test_a_grown_cache_is_never_misread_or_overwritten():
    source = with_concat()
    session, binding = bound(ours, {}, source)
    pasts = no_past(2)
    for inputs, _ in decoding_steps(source, 3):
        pasts = session.run(None, inputs | dict(zip(PASTS, pasts, strict=True)))[1:]
    cache, before = pasts[0], pasts[0].copy()
    assert not cache.flags.c_contiguous
    with pytest.raises(frit.InputError, match="has gaps"):
        by_address(binding.bind_input, PASTS[0], cache[1:])
    with pytest.raises(frit.InputError, match="read-only"):
        by_address(binding.bind_output, session.get_outputs()[1].name, cache)
    one_head = cache[1:, 1:2]
    by_address(binding.bind_input, PASTS[0], one_head)
    for part in cache, one_head:
        ours.OrtValue.ortvalue_from_numpy(part).update_inplace(np.zeros_like(part))
    assert_array_equal(cache, before)


SQUARE = parse("(float[n] x) => (float[n] y) { y = Mul(x, x) }")


def test_the_inner_binding_takes_a_device_and_no_id(ort):
    session, binding = bound(ort, {}, SQUARE)
    native = ort.capi._pybind_state.OrtDevice
    host, x, y = native(native.cpu(), native.default_memory(), 0), f32([1, 2, 3]), np.zeros(3, f32)
    binding._iobinding.bind_input("x", host, f32, [3], x.ctypes.data)
    binding._iobinding.bind_output("y", host, f32, [3], y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_array_equal(y, [1, 4, 9])


def total(declared, keepdims):
    return parse(f"(float[n] x) => ({declared} y) {{ y = ReduceSum<keepdims = {keepdims}>(x) }}")


@pytest.mark.parametrize(
    ("declared", "keepdims", "shape"),
    [("float", 0, (1,)), ("float", 0, ()), ("float", 1, (1,)), ("float[1]", 0, ())],
)
def test_an_output_of_one_element_goes_to_a_buffer_of_one_element(ort, declared, keepdims, shape):
    session, binding = bound(ort, {"x": f32([1, 2, 3])}, total(declared, keepdims))
    y = np.zeros(shape, f32)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    session.run_with_iobinding(binding)
    assert y == 6


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SQUARE, np.zeros(1, f32), "does not fit"),
        (total("float", 0), np.zeros(1, np.int32), "does not fit"),
        (total("float", 0), np.frombuffer(bytes(4), f32), "read-only"),
    ],
    ids=["size", "dtype", "read-only"],
)
def test_a_buffer_of_one_element_is_checked(model, y, message):
    session, binding = bound(ours, {"x": f32([1, 2, 3])}, model)
    binding.bind_ortvalue_output("y", ours.OrtValue.ortvalue_from_numpy(y))
    with pytest.raises(RuntimeError, match=message):
        session.run_with_iobinding(binding)
    assert y == 0


def test_an_output_of_one_element_cannot_lie_in_another_output():
    model = parse("(float[n] x) => (float y, float[n] z) { y = ReduceSum(x) z = Neg(x) }")
    (session, binding), z = bound(ours, {"x": f32([1, 2, 3])}, model), np.zeros(4, f32)
    by_address(binding.bind_output, "z", z[:3])
    by_address(binding.bind_output, "y", z[2:3])
    with pytest.raises(RuntimeError, match="share memory"):
        session.run_with_iobinding(binding)
    by_address(binding.bind_output, "y", z[3:])
    session.run_with_iobinding(binding)
    assert_array_equal(z, [-1, -2, -3, 6])


def test_a_copy_of_the_inner_binding_has_nothing_bound():
    binding = ours.capi._pybind_state.SessionIOBinding(ours.InferenceSession(SQUARE))
    binding.bind_output("y", ours.OrtDevice.make("cpu", 0))
    assert (len(binding.get_outputs()), len(copy.copy(binding).get_outputs())) == (1, 0)


def test_a_strided_array_is_copied_when_it_is_bound(ort):
    x = f32([1, 2, 3])
    session, binding = bound(ort, {"x": x[::2]}, SQUARE)
    x[:] = 0
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), [[1, 9]])


def test_output_names_may_be_an_iterator(ort):
    assert_array_equal(ort.InferenceSession(SQUARE).run(map(str, ["y"]), {"x": f32([3])}), [[9]])


def test_a_subclass_may_have_private_methods_of_its_own(ort):
    class Squarer(ort.InferenceSession):
        def __init__(self, model):
            super().__init__(model)
            self._device, self._model, self._output_names = "abacus", "square", ["root"]

        def _load(self):
            return f32([3])

        def _fit(self):
            return self.run(None, {"x": self._load()})

    assert_array_equal(Squarer(SQUARE)._fit(), [[9]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "arguments",
    [
        (["CUDAExecutionProvider", "CPUExecutionProvider"], [{"device_id": 0}]),
        (["CPUExecutionProvider"], ["fast"]),
        ([("CPUExecutionProvider", None)],),
        ([["CPUExecutionProvider"]],),
        ([None],),
    ],
)
def test_sloppy_options_leave_a_new_session_on_the_cpu(ort, arguments):
    options = ort.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "true")
    session = ort.InferenceSession(SQUARE, options, *arguments)
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.raises(ValueError, match="provider"):
        session.set_providers(*arguments)
    with pytest.raises(ValueError, match="provider"):
        ort.InferenceSession(SQUARE, options, *arguments, enable_fallback=False)
