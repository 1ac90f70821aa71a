"""A decoder's cache, fed back from call to call, in each of its spellings."""

import ctypes
import gc

import numpy as np
import pytest

import frit
import frit.onnxruntime
from decoders import PASTS, SPELLINGS, address, next_inputs, no_past, with_concat, with_group_query
from oracles import assert_outputs_match, onnx_runtime
from seeded import RANDOM

# ONNX Runtime rounds to float16 between operators, where Frit keeps float32.
TOLERANCES = {"float32": None, "float16": {"rtol": 2**-7, "atol": 2**-7}}


class Decoder:
    """Checks each step against ONNX Runtime, and that no earlier output has changed."""

    def __init__(self, contents, **options):
        self.model, self.oracle = frit.load(contents, **options), onnx_runtime(contents)
        self.history = []

    def step(self, pasts, count=1, lengths=None):
        inputs = next_inputs(self.model, pasts, count, lengths)
        expected = self.oracle({name: array.copy() for name, array in inputs.items()})
        outputs = self.model.run(inputs)
        assert_outputs_match(outputs, expected, TOLERANCES[pasts[0].dtype.name])
        for array, snapshot in self.history:
            np.testing.assert_array_equal(array, snapshot)
        presents = list(outputs.values())[1:]
        self.history += [(array, array.copy()) for array in presents]
        return presents

    def start(self, batch=1, length=5, dtype="float32"):
        """A cache that has been fed back, and so has room to grow."""
        return self.step(self.step(no_past(batch, dtype), length - 1))


def is_in_place(pasts, presents):
    return list(map(address, pasts)) == list(map(address, presents))


@pytest.fixture(params=SPELLINGS)
def decoder(request):
    return Decoder(SPELLINGS[request.param]())


@pytest.mark.parametrize(("batch", "dtype"), [(1, "float32"), (3, "float32"), (2, "float16")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_cache_seldom_moves_and_compiles_nothing(spelling, batch, dtype):
    decoder = Decoder(SPELLINGS[spelling](dtype))
    pasts = decoder.step(no_past(batch, dtype), 20)
    compilations, moves = decoder.model.stats.compilations, 0
    for _ in range(60):
        presents = decoder.step(pasts)
        moves += not is_in_place(pasts, presents)
        pasts = presents
    assert moves == 2
    assert decoder.model.stats.compilations == compilations == 1


@pytest.mark.parametrize("spelling", ["Concat", "Attention", "MultiHeadAttention"])
def test_a_step_in_place_needs_no_memory_for_the_cache(spelling):
    """Neither the presents nor a dense copy of a past would fit the limit."""
    contents = SPELLINGS[spelling]()
    pasts = Decoder(contents).start(batch=8, length=100)
    frugal = Decoder(contents, threads=1, memory_limit=pasts[0].nbytes - 1)
    assert is_in_place(pasts, frugal.step(pasts))
    with pytest.raises(frit.ResourceError):
        frugal.step([past.copy() for past in pasts])


def test_several_tokens_may_come_at_once(decoder):
    pasts = decoder.start()
    presents = decoder.step(pasts, 7)
    assert is_in_place(pasts, presents)
    assert not is_in_place(presents, decoder.step(presents, 100))


def test_an_empty_cache_may_be_fed_back():
    decoder = Decoder(with_concat())
    empty = list(decoder.model.run(next_inputs(decoder.model, no_past(), 1)).values())[1:]
    pasts = decoder.step([array[:, :, :0] for array in empty], 3)
    assert is_in_place(pasts, decoder.step(pasts))


def test_two_continuations_are_both_right(decoder):
    root = decoder.start(batch=2)
    first, second = decoder.step(root), decoder.step(root)
    assert is_in_place(root, first)
    assert not is_in_place(root, second)
    for branch in first, second:
        assert is_in_place(branch, decoder.step(branch))


def test_the_room_of_a_dropped_continuation_serves_again(decoder):
    root = decoder.start()
    decoder.model.run(next_inputs(decoder.model, root, 3))
    assert is_in_place(root, decoder.step(root))


def test_a_slice_holds_the_entries_that_it_shows(decoder):
    root = decoder.start()
    outputs = list(decoder.model.run(next_inputs(decoder.model, root)).values())
    newest = outputs[1][:, :, -1]
    expected = newest.copy()
    del outputs
    decoder.step(root)
    np.testing.assert_array_equal(newest, expected)


def test_a_cache_may_be_rolled_back(decoder):
    pasts = decoder.step(decoder.start(), 4)
    pasts = decoder.step([past[:, :, :-3] for past in pasts], 2)
    assert is_in_place(pasts, decoder.step(pasts))


VIEWS = {
    "a sliding window": lambda past: past[:, :, 1:],
    "the first items": lambda past: past[:2],
    "the last items": lambda past: past[1:],
    "every other item": lambda past: past[::2],
    "reversed items": lambda past: past[::-1],
    "one item repeated": lambda past: np.broadcast_to(past[:1], past.shape),
    "reversed heads": lambda past: past[:, ::-1],
    "every other entry": lambda past: past[:, :, ::2],
    "a dense copy": np.ascontiguousarray,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("length", [5, 80], ids=["small", "large"])
@pytest.mark.parametrize("spelling", ["Concat", "GroupQueryAttention"])
def test_any_view_of_a_cache_may_be_fed_back(spelling, length, view):
    decoder = Decoder(SPELLINGS[spelling]())
    pasts = decoder.start(batch=3, length=length)
    for _ in range(2):
        pasts = decoder.step([VIEWS[view](past) for past in pasts])


def test_beam_search_reorders_a_cache(decoder):
    pasts = decoder.start(batch=4)
    for step in range(12):
        beams = RANDOM.integers(0, 4, 4)
        pasts = decoder.step([past[beams] for past in pasts] if step % 4 == 0 else pasts)


def test_one_cache_may_be_both_pasts(decoder):
    keys, _ = decoder.start()
    decoder.step(decoder.step([keys, keys]))


def test_the_pasts_may_change_places(decoder):
    pasts = decoder.start()[::-1]
    assert is_in_place(pasts, decoder.step(pasts))


def test_a_ragged_batch_leaves_earlier_outputs_alone():
    """A shorter item's new entry lies among the zeros that the past shows."""
    decoder = Decoder(with_group_query())
    pasts = decoder.start(batch=2)
    for step in range(1, 4):
        pasts = decoder.step(pasts, lengths=[5 + step, 2 + step])


def test_a_cache_that_is_not_fed_back_is_an_ordinary_array(decoder):
    pasts = no_past(2)
    for _ in range(4):
        pasts = decoder.step([past.copy() for past in pasts])
        assert all(past.flags.writeable and past.flags.c_contiguous for past in pasts)


def test_a_write_to_a_first_output_reaches_no_later_one(decoder):
    first = decoder.step(no_past(), 4)
    later = decoder.step(decoder.step(first))
    decoder.history = decoder.history[2:]
    first[0][:] = 0
    decoder.step(later)


def test_a_shared_cache_refuses_writes(decoder):
    pasts = decoder.start()
    with pytest.raises(ValueError, match="read-only"):
        pasts[0][0, 0, 0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        pasts[0].setflags(write=True)
    name = decoder.model.outputs[1].name
    with pytest.raises(frit.InputError, match="read-only"):
        decoder.model.run(next_inputs(decoder.model, no_past(), 5), out={name: pasts[0]})


def through_another_library(array):
    """As `torch.from_numpy(array).numpy()`: a writable array that has only the address and the
    strides in common with `array`, and not even the strides of axes of size 1."""
    length = sum((size - 1) * step for size, step in zip(array.shape, array.strides, strict=True))
    memory = (ctypes.c_byte * (length + array.itemsize)).from_address(address(array))
    strides = [0 if size == 1 else s for size, s in zip(array.shape, array.strides, strict=True)]
    return np.ndarray(array.shape, array.dtype, memory, strides=strides)


@pytest.mark.parametrize("convert", [through_another_library, np.from_dlpack])
def test_a_cache_is_known_by_its_address(decoder, convert):
    pasts = decoder.step([convert(past) for past in decoder.step(no_past(), 4)])
    assert is_in_place(pasts, decoder.step([convert(past) for past in pasts]))


def test_a_cache_outlives_its_model():
    pasts = Decoder(with_concat()).start()
    gc.collect()
    assert is_in_place(pasts, Decoder(with_concat()).step(pasts))


def test_a_session_grows_its_cache_too():
    session, model = frit.onnxruntime.InferenceSession(with_concat()), frit.load(with_concat())
    pasts = no_past()
    for _ in range(3):
        inputs = next_inputs(model, pasts)
        _, *pasts = session.run(None, inputs)
    assert is_in_place([inputs[name] for name in PASTS], pasts)


def test_a_stored_model_grows_its_cache(tmp_path, command):
    command(f"compile model.onnx --cache-dir {tmp_path / 'compiled'}", with_group_query())
    decoder = Decoder(with_group_query(), cache_dir=tmp_path / "compiled")
    pasts = decoder.start()
    assert is_in_place(pasts, decoder.step(pasts))
    assert "loaded from a compiled folder" in decoder.model.explain()


@pytest.mark.parametrize("options", [{"disable_passes": ["grow-caches"]}, {"optimize": False}])
def test_without_the_pass_every_output_is_an_ordinary_array(options):
    decoder = Decoder(with_group_query(), **options)
    assert all(array.flags.writeable for array in decoder.step(decoder.start()))


def test_a_general_variant_grows_its_cache():
    decoder = Decoder(with_concat(), max_variants=1)
    pasts = decoder.start(batch=2)
    assert is_in_place(pasts, decoder.step(pasts))


def test_a_profile_shows_whether_a_cache_is_copied(decoder):
    pasts = decoder.start()

    def cache_steps(pasts):
        steps = decoder.model.profile(next_inputs(decoder.model, pasts))
        return [step.name.partition(" ->")[0] for step in steps if "cache" in step.name]

    assert cache_steps(pasts) == ["cache in place"] * 2
    assert cache_steps([past.copy() for past in pasts]) == ["cache copy"] * 2


def test_a_call_may_ask_for_some_of_the_caches(decoder):
    pasts = decoder.start(length=80)
    result, name, _ = (info.name for info in decoder.model.outputs)
    inputs = next_inputs(decoder.model, pasts)
    expected = decoder.oracle({name: array.copy() for name, array in inputs.items()})
    outputs = decoder.model.run(inputs, [name, result])
    assert_outputs_match(outputs, {each: expected[each] for each in [name, result]})
    assert address(outputs[name]) == address(pasts[0])
