"""The tensor files that the frit command reads and writes, against NumPy and ONNX."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

from graphs import DTYPES, NARROW, identity, parse

VALUES = np.arange(24).reshape(2, 3, 4)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def assert_passes_through(command, contents, expected, name="x.npy"):
    Path(name).write_bytes(contents)
    command(f"run model.onnx -i x={name} -o out", identity(expected.dtype, expected.shape))
    (file,) = Path("out").iterdir()
    written = np.load(file)
    if written.dtype.kind == "V":
        written = written.view(expected.dtype)
    if written.dtype.kind == "U":
        written = written.astype(object)
    assert_array_equal(written, expected, strict=True)


# ONNX's Identity takes no float of 6 bits.
@pytest.mark.parametrize("dtype", DTYPES + [x for x in NARROW if "float6" not in x])
def test_every_dtype(command, dtype):
    assert_passes_through(command, npy(VALUES.astype(dtype)), VALUES.astype(dtype))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2)])
def test_degenerate_shapes(command, shape):
    assert_passes_through(command, npy(np.ones(shape)), np.ones(shape))


@pytest.mark.parametrize("major", [1, 2, 3])
def test_every_format_version(command, major):
    assert_passes_through(command, npy(VALUES, (major, 0)), VALUES)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("code", ["<i2", ">i2", ">f4", ">f8"])
def test_axis_order_and_byte_order(command, code, order):
    assert_passes_through(command, npy(VALUES.astype(code, order)), VALUES.astype(code[1:]))


def test_onnx_tensor(command):
    contents = onnx.numpy_helper.from_array(VALUES).SerializeToString()
    assert_passes_through(command, contents, VALUES, "x.pb")


WORDS = np.array([["naïve", "", "a\0b"], ["=1+1", "😀", "1.0"]], object)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("code", ["<U9", ">U5"])
def test_strings(command, code, order):
    assert_passes_through(command, npy(WORDS.astype(code, order)), WORDS)


def test_strings_of_bytes_are_utf8(command):
    assert_passes_through(command, npy(np.char.encode(WORDS.astype(str))), WORDS)
    np.save("x.npy", np.array([b"\xff"]))
    assert "UTF-8" in command("run model.onnx -i x=x.npy", identity(object, [1]), status=1).stderr


def test_a_printed_string_cannot_command_a_terminal(command):
    words = ["\x1b[2J", 'a"\n']
    np.save("x.npy", words)
    assert "\x1b" not in command("run model.onnx -i x=x.npy", identity(object, [2])).stdout
    (output,) = json.loads(command("run model.onnx -i x=x.npy --json").stdout)["outputs"]
    assert output["first_values"] == words


DIFFERENCE = parse("(int64[n] a, int64[n] b) => (int64[n] y) { y = Sub(a, b) }")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_arrays_by_name(command, save):
    save("all=.npz", b=[1, 2], a=[10, 30])
    command("run model.onnx -i all=.npz -o out", DIFFERENCE)
    assert_array_equal(np.load("out/y.npy"), [9, 28])

    save("some.npz", a=[10, 30])
    np.save("b.npy", [5, 5])
    command("run model.onnx -i some.npz -i b=b.npy -o out")
    assert_array_equal(np.load("out/y.npy"), [5, 25])
    assert (
        "'a' is given twice" in command("run model.onnx -i some.npz -i all=.npz", status=2).stderr
    )


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return stream.getvalue()


ARCHIVE = zipped({"a.npy": npy(np.array([0x4142])), "b.npy": npy(np.array([1]))})
MALFORMED_ARCHIVES = {
    "cut short": ARCHIVE[:-30],
    "damaged": ARCHIVE.replace(b"BA\0", b"BB\0"),
    "'a' twice": ARCHIVE.replace(b"b.npy", b"a.npy"),
    "'notes.txt', which is no .npy": zipped({"notes.txt": ""}),
    "its array 'a'": zipped({"a.npy": "text"}),
}


@pytest.mark.parametrize("complaint", MALFORMED_ARCHIVES)
def test_a_malformed_archive_is_refused(command, complaint):
    Path("x.npz").write_bytes(MALFORMED_ARCHIVES[complaint])
    result = command("run model.onnx -i x.npz", DIFFERENCE, status=1)
    assert "'x.npz'" in result.stderr
    assert complaint in result.stderr


GOOD = npy(VALUES)
MALFORMED = {
    "not a .npy file": b"1, 2, 3\n" * 4,
    "version 9": GOOD[:6] + b"\x09" + GOOD[7:],
    "within its header": GOOD[:40],
    "191 bytes of data": GOOD[:-1],
    "header is malformed": GOOD.replace(b"(2, 3, 4)", b"(2,-3, 4)"),
    "too large": GOOD.replace(b"(2, 3, 4), }" + b" " * 18, b"(4611686018427387904, 3, 4), }"),
    "dtype '<c8'": npy(np.zeros(2, np.complex64)),
    "pickled objects": npy(np.zeros(2, object)),
    "structured": npy(np.zeros(2, [("field", "f4")])),
}


@pytest.mark.parametrize("complaint", MALFORMED)
def test_malformed_file_is_refused(command, complaint):
    Path("x.npy").write_bytes(MALFORMED[complaint])
    result = command("run model.onnx -i x=x.npy", identity("int64", VALUES.shape), status=1)
    assert "'x.npy'" in result.stderr
    assert complaint in result.stderr


CONTAINERS = parse("""(seq(int64[n, 2]) s, optional(int64[2]) o)
    => (int64[m, 2] y, seq(int64[n, 2]) same) {
    all = ConcatFromSequence<axis = 0>(s)
    added = OptionalGetElement(o)
    y = Add(all, added)
    same = Identity(s)
}""")


def test_a_container_is_given_as_one_tensor_or_by_its_parts(command):
    np.savez("whole.npz", s=np.array([[1, 2], [3, 4]], order="F"), o=[10, 20])
    parts = {"s:elements": [1, 2, 3, 4], "s:shapes": [[2, 1, 2]] * 2, "o:present": True}
    np.savez("parts.npz", o=[10, 20], **parts)
    for name in ["whole", "parts"]:
        assert "seeded" not in command(f"run model.onnx -i {name}.npz -o {name}", CONTAINERS).stderr
        assert_array_equal(np.load(f"{name}/y.npy"), [[11, 22], [13, 24]])


def test_a_container_is_seeded_and_asked_for_by_its_name(command):
    printed = command("run model.onnx --dim n=3 --only same --json", CONTAINERS).stdout
    elements, shapes = json.loads(printed)["outputs"]
    assert (elements["name"], elements["shape"]) == ("same:elements", [6])
    assert shapes["first_values"] == [2, 3, 2]


def test_an_optional_sequence_is_seeded_beside_its_flag(command):
    model = parse("(optional(seq(float[4])) q) => (bool y) { y = OptionalHasElement(q) }")
    np.save("no.npy", False)
    command("run model.onnx -i q:present=no.npy -o out", model)
    assert not np.load("out/y.npy")


def test_a_sequences_raw_elements_take_its_dtype(command):
    text = """(seq(float8e4m3fn[2]) s) => (float[2] y) <int64 i = {0}> {
        first = SequenceAt(s, i)
        y = Cast<to = 1>(first)
    }"""
    np.save("s.npy", np.array([1.5, -2], "float8_e4m3fn"))
    command("run model.onnx -i s=s.npy -o out", parse(text))
    assert_array_equal(np.load("out/y.npy"), [1.5, -2])
