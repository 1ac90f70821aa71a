"""The frit command."""

import json
from pathlib import Path

import numpy as np
import pytest

import frit
import tiny_transformer
from graphs import DTYPES, identity, parse
from samples import ANY_RANK, LOOKUP, SUM_AND_DIFFERENCE, UNKNOWN_OPERATORS, x_and_y


def shapes(result):
    return [output["shape"] for output in json.loads(result.stdout)["outputs"]]


def test_version_is_the_librarys(command):
    assert command("--version").stdout == f"frit {frit.__version__}\n"


def test_run_reads_inputs_and_shows_outputs(command):
    for name, array in x_and_y(1).items():
        np.save(name, array)
    result = command("run -i x=x.npy model.onnx -i y=y.npy", SUM_AND_DIFFERENCE)
    words = "sum: float32 [1, 3] [0, 2, 6] difference: float32 [1, 3] [0, 0, -2]"
    assert " ".join(result.stdout.split()) == words
    assert "seeded" not in result.stderr


def test_run_seeds_a_missing_input_to_match_the_others(command):
    np.save("x", x_and_y(5)["x"])
    result = command("run model.onnx -i x=x.npy --json", SUM_AND_DIFFERENCE)
    assert shapes(result) == [[5, 3], [5, 3]]
    assert "input 'y' gets seeded data: float32 [batch=5, 3]" in result.stderr


@pytest.mark.parametrize("dtype", DTYPES)
def test_seeded_data_is_small_varied_and_repeatable(command, dtype):
    reports = [command("run model.onnx -o . --json", identity(dtype, [999])) for _ in range(2)]
    (first,), (second,) = (json.loads(report.stdout)["outputs"] for report in reports)
    values = np.load(first["file"]).view(dtype).astype(np.float64)
    assert first["first_values"] == second["first_values"] == values[:8].tolist()
    if "float" in dtype:
        assert -1 <= values.min() < -0.9
        assert 0.9 < values.max() < 1
    else:
        assert set(values) == {0, 1}


@pytest.mark.parametrize(
    ("declared", "options", "expected"),
    [
        (["batch_size", "sequence_length"], "", [1, 16]),
        (["N", 3, "H", "W"], "", [1, 3, 224, 224]),
        (["batch", "seq"], "--dim seq=5 --dim batch=0", [0, 5]),
        ([None, 2], "--dim x:0=7", [7, 2]),
    ],
)
def test_open_sizes_come_from_dim_or_a_guess(command, declared, options, expected):
    result = command(f"run model.onnx --json {options}", identity("float32", declared))
    assert shapes(result) == [expected]


def test_shape_sets_axes_that_have_one_name(command):
    model = identity("float32", ["n", 3, "?", "?"])
    assert shapes(command("run model.onnx --json --shape x=2,3,48,192", model)) == [[2, 3, 48, 192]]
    assert shapes(command("run model.onnx --json --shape x=4,0", ANY_RANK)) == [[4, 0]]


def test_shape_sizes_the_other_seeded_inputs_too(command):
    result = command("run model.onnx --json --shape y=5,3", SUM_AND_DIFFERENCE)
    assert shapes(result) == [[5, 3], [5, 3]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape x", "takes NAME=SIZE,SIZE"),
        ("--shape x=2,-3", "takes NAME=SIZE,SIZE"),
        ("--shape z=2,3", "no input 'z' to seed; its inputs are 'x', 'y'"),
        ("--shape x=2", "has 1 sizes, but input 'x' has 2 axes"),
        ("--shape x=2,4", "axis 1 of 'x' is 3"),
        ("--shape x=2,3 --shape x=2,3", "twice"),
        ("--shape x=2,3 --dim batch=5", "'batch' is 2"),
        ("--shape x=1,3 -i x=x.npy", "both a file and a --shape"),
    ],
)
def test_a_shape_that_cannot_be_is_wrong_usage(command, options, message):
    np.save("x", x_and_y(1)["x"])
    assert message in command(f"run model.onnx {options}", SUM_AND_DIFFERENCE, status=2).stderr


@pytest.mark.parametrize("line", ["run", "bench", "profile", "verify", "explain --html page.html"])
def test_an_error_on_seeded_inputs_suggests_the_options(command, line):
    model = parse("(float[n] x) => (float[7, m] y) <int64[2] to = {7, -1}> { y = Reshape(x, to) }")
    assert "--shape NAME=SIZES" in command(f"{line} model.onnx", model, status=1).stderr
    np.save("x", np.ones(3, np.float32))
    assert "--shape" not in command(f"{line} model.onnx -i x=x.npy", status=1).stderr


def test_seeded_inputs_suit_a_transformer_and_options_reach_the_compiler(command):
    model = tiny_transformer.build_model().SerializeToString()
    fused, plain = (
        json.loads(command(f"run model.onnx --json {options}", model).stdout)
        for options in ["--threads 1 --max-variants 2", "--no-optimize"]
    )
    assert fused["launches"] < plain["launches"]
    values = [report["outputs"][0]["first_values"] for report in (fused, plain)]
    np.testing.assert_allclose(*values, rtol=1e-3, atol=1e-4)


def test_seed_starts_the_random_operators(command):
    noise = parse("() => (float[4] y) { y = RandomUniform<shape = [4]>() }")
    report = json.loads(command("run model.onnx --seed 5 --json", noise).stdout)
    drawn = np.float32(report["outputs"][0]["first_values"])
    np.testing.assert_array_equal(drawn, frit.load(noise, seed=5).run({})["y"])
    assert not np.array_equal(drawn, frit.load(noise).run({})["y"])


def test_bench_times_a_range_of_sizes_on_one_compilation(command):
    result = command("bench model.onnx --dim batch=1..512 --runs 20 --json", SUM_AND_DIFFERENCE)
    report = json.loads(result.stdout)
    assert (report["runs"], report["compilations"]) == (20, 1)
    assert 0 < report["median_ms"] <= report["p99_ms"]
    assert report["load_ms"] > 0
    assert report["peak_memory_bytes"] > 2**20


def test_bench_as_text(command):
    text = command("bench model.onnx --runs 1", SUM_AND_DIFFERENCE).stdout
    assert all(label in text for label in ["load", "median", "p99", "peak memory"])


def test_explain_prints_what_python_returns(command):
    expected = frit.load(SUM_AND_DIFFERENCE).explain()
    assert command("explain model.onnx", SUM_AND_DIFFERENCE).stdout.strip() == expected.strip()
    assert json.loads(command("explain model.onnx --json").stdout)["text"] == expected


def test_explain_prepares_a_variant_for_the_given_inputs(command):
    np.save("x", np.ones(2, np.float32))
    for options, compilations in [("", 0), ("-i x=x.npy", 1)]:
        result = command(f"explain model.onnx --json {options}", ANY_RANK)
        assert json.loads(result.stdout)["compilations"] == compilations


def test_explain_seeds_a_call_for_a_model_that_branches_on_an_input(command):
    model = parse(
        """(float[n] x, bool flag) => (float[n] y) {
            y = If(flag) <then_branch = a () => (float[n] p) { p = Abs(x) },
                          else_branch = b () => (float[n] q) { q = Neg(x) }>
        }"""
    )
    assert "flag is" in command("explain model.onnx", model).stdout
    assert "then_branch" in command("explain model.onnx --dump imported").stdout


@pytest.mark.parametrize(
    ("stage", "word"), [("imported", "Add"), ("kernels", "add"), ("llvm", "fadd"), ("asm", "ret")]
)
def test_explain_dumps_a_stage(command, stage, word):
    assert word in command(f"explain model.onnx --dump {stage}", SUM_AND_DIFFERENCE).stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "Usage"),
        ("frobnicate", "frobnicate"),
        ("run", "MODEL"),
        ("run model.onnx --frobnicate", "--frobnicate"),
        ("run model.onnx --threads -1", "--threads"),
        ("run model.onnx --max-variants 0", "--max-variants"),
        ("run model.onnx --disable-pass no-such-pass", "no-such-pass"),
        ("run model.onnx -i x.npy", "NAME=FILE"),
        ("run model.onnx -i x=x.npy -i x=x.npy", "twice"),
        ("run model.onnx --dim seq=4", "no open dimension 'seq'; they have 'batch'"),
        ("run model.onnx --dim batch", "NAME=SIZE"),
        ("run model.onnx --dim batch=-1", "NAME=SIZE"),
        ("run model.onnx --dim batch=1..4", "frit bench"),
        ("run model.onnx --dim batch=4 -i x=x.npy", "contradicts"),
        ("bench model.onnx --dim batch=4..1", "LEAST..GREATEST"),
        ("bench model.onnx --runs 0", "--runs"),
        ("explain model.onnx --dump nonsense", "kernels"),
    ],
)
def test_wrong_usage_exits_with_2(command, line, words):
    np.save("x", x_and_y(2)["x"])
    result = command(line, SUM_AND_DIFFERENCE, status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_an_input_of_unknown_rank_must_be_given(command):
    assert "-i x=FILE" in command("run model.onnx", ANY_RANK, status=2).stderr


@pytest.mark.parametrize(
    ("line", "model", "words"),
    [
        pytest.param("run absent.onnx", None, "absent.onnx", id="missing model"),
        pytest.param("run model.onnx", b"not a model\n", "ONNX", id="not ONNX"),
        pytest.param("run model.onnx", UNKNOWN_OPERATORS, "Frobnicate", id="unknown operator"),
        pytest.param("run model.onnx -i index=absent.npy", LOOKUP, "absent.npy", id="missing file"),
        pytest.param("run model.onnx -i other=five.npy", LOOKUP, "'other'", id="name"),
        pytest.param("run model.onnx -i x=five.npy", ANY_RANK, "int64", id="dtype"),
        pytest.param("run model.onnx -i x=five.npy", identity("int64", [2]), "'x'", id="shape"),
        pytest.param("run model.onnx -i index=five.npy", LOOKUP, "range", id="index"),
        pytest.param("run model.onnx -o five.npy", LOOKUP, "five.npy", id="output folder"),
    ],
)
def test_failure_exits_with_1(command, line, model, words):
    np.save("five", np.array([5]))
    result = command(line, model, status=1)
    assert words in result.stderr.partition("frit: error: ")[2]
    assert result.stdout == ""


def test_any_output_name_gets_its_own_file_inside_the_folder(command):
    names = ["a/b", "a_b", "a:b", "../up", "x" * 300]
    outputs = ", ".join(f'int64 "{name}"' for name in names)
    body = "\n".join(f'"{name}" = Constant<value_int = {i}>()' for i, name in enumerate(names))
    result = command("run model.onnx -o out --json", parse(f"() => ({outputs}) {{ {body} }}"))
    files = [Path(output["file"]) for output in json.loads(result.stdout)["outputs"]]
    assert sorted(files) == sorted(Path("out").iterdir())
    assert [np.load(file) for file in files] == list(range(len(names)))
    assert files[1].name == "a_b.npy"
