"""What `frit compile` writes, and what loading makes of it."""

import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import frit
from cached_models import check_layers, entries, layers, mapped_files, weights
from children import in_child
from graphs import Graph, parse
from oracles import assert_outputs_match, onnx_runtime

COMPILE = "compile model.onnx --cache-dir folder"

BRANCHING = parse("""
    (float[n] x, int64 mode) => (float[n] y) <int64 one = {1}> {
        is_one = Equal(mode, one)
        y = If(is_one) <then_branch = t() => (float[n] a) { a = Exp(x) },
                        else_branch = e() => (float[n] b) { b = Neg(x) }>
    }
""")

WITH_HOST_STEPS = parse("""
    (float[n] x) => (float[k] y, float[n] z) <int64 times = {3}, int64[1] flat = {-1}> {
        found = NonZero(x)
        places = Reshape(found, flat)
        y = Gather(x, places)
        z = Loop(times, "", x) <body = b(int64 i, bool go, float[n] v) => (bool on, float[n] w) {
            on = Identity(go)
            w = Tanh(v)
        }>
    }
""")


def load(**options):
    return frit.load("model.onnx", cache_dir="folder", **options)


def test_a_moved_folder_serves_as_it_is_and_its_weights_are_mapped(command):
    assert json.loads(command(f"{COMPILE} --json", layers()).stdout)["variants"] == 1
    shutil.copytree("folder", "moved")
    shutil.rmtree("folder")
    before = entries("moved")
    for source in ["model.onnx", layers()]:
        model = frit.load(source, cache_dir="moved", threads=1)
        check_layers(model)
        assert model.stats.compilations == 1
        assert mapped_files(".") == {
            str(path) for path in Path("moved/weights").absolute().iterdir()
        }
        plan, _ = model.explain().split("loaded from a compiled folder")
    assert plan.replace("hits: 1", "hits: 0") == frit.load(source).explain()
    assert entries("moved") == before
    del model
    assert not mapped_files(".")


def test_a_stored_plan_keeps_its_checks(command):
    command(COMPILE, layers())
    with pytest.raises(frit.InputError, match="out of range"):
        load().run({"ids": np.array([96])})


def test_each_compile_adds_the_variant_of_its_inputs(command):
    for mode in [1, 5]:
        np.save("mode.npy", np.int64(mode))
        command(f"{COMPILE} -i mode=mode.npy", BRANCHING)
    before, model, x = entries("folder"), load(), np.float32([0, 0])
    assert model.stats.compilations == 2
    assert [model.run({"x": x, "mode": mode})["y"][0] for mode in [1, 7]] == [1, 0]
    assert (model.stats.compilations, entries("folder")) == (2, before)


def test_bodies_and_the_parts_after_cuts_are_restored_too(command):
    stored = json.loads(command(f"{COMPILE} --json", WITH_HOST_STEPS).stdout)["variants"]
    before, model, inputs = entries("folder"), load(), {"x": np.float32([0, 2, 0, -1, 3])}
    assert model.stats.compilations == stored > 2
    assert_outputs_match(model.run(inputs), onnx_runtime(WITH_HOST_STEPS)(inputs))
    assert (model.stats.compilations, entries("folder")) == (stored, before)


def test_a_folder_keeps_no_values_of_a_call_but_those_that_it_was_planned_for(command):
    source = parse("""
        (int64[4] x, int64 mode) => (int64[1, k] y) <int64 one = {1}> {
            is_one = Equal(mode, one)
            y = If(is_one) <then_branch = t() => (int64[1, k] a) { a = NonZero(x) },
                            else_branch = e() => (int64[1, k] b) { b = Unsqueeze(x, one) }>
        }
    """)
    secret = np.frombuffer(b"a private thing, in 32 letters..", np.int64)
    np.save("x.npy", secret)
    np.save("mode.npy", np.int64(1))
    stored = json.loads(command(f"{COMPILE} -i x=x.npy -i mode=mode.npy --json", source).stdout)
    files = [path for path in Path("folder").rglob("*") if path.is_file()]
    assert files
    assert not any(b"a privat" in path.read_bytes() for path in files)
    model = load()
    assert model.run({"x": np.int64([0, 5, 0, 5]), "mode": 1})["y"].tolist() == [[1, 3]]
    assert model.stats.compilations == stored["variants"]


def test_a_swamped_tile_finds_the_filter_for_its_direct_sum(command):
    graph = Graph()
    x = graph.input("x", "float32", [1, 32, 16, 16])
    source = graph.finish(graph.op("Conv", x, weights(0).reshape(32, 32, 3, 3), pads=[1] * 4))
    command(COMPILE, source)
    inputs = {"x": np.ones((1, 32, 16, 16), np.float32)}
    inputs["x"][0, 0, 0, 0] = np.inf
    assert_outputs_match(load().run(inputs), onnx_runtime(source)(inputs))


@pytest.mark.parametrize("change", [{"seed": 9}, {"slope": 0.5}])
def test_a_changed_model_gets_its_own_answer(command, change):
    command(COMPILE, layers())
    Path("model.onnx").write_bytes(layers(**change))
    check_layers(load(), **change)


def test_changed_external_data_gets_its_own_answer(command):
    def save(seed):
        Path("data").unlink(missing_ok=True)
        model = onnx.load_from_string(layers(seed))
        onnx.save(model, "model.onnx", save_as_external_data=True, location="data")
        os.utime("data", (0, 0))

    save(0)
    command(COMPILE)
    save(9)
    check_layers(load(), seed=9)


@pytest.mark.parametrize("options", [{"optimize": False}, {"disable_passes": ["fold-constants"]}])
def test_other_options_get_their_own_variants(command, options):
    command(COMPILE, layers())
    assert load(**options).explain() == frit.load("model.onnx", **options).explain()
    assert load(**options).explain() != load().explain()


def test_a_rebuilt_plugin_is_heeded(command, pytestconfig):
    """The same name means one thing in the plugin, and another in the process that loads."""
    build = pytestconfig.rootpath / "build"
    project = pytestconfig.rootpath / "examples" / "plugin"
    subprocess.run(["cmake", "-S", project, "-B", "plugin", f"-Dfrit_DIR={build}"], check=True)
    subprocess.run(["cmake", "--build", "plugin"], check=True)
    graph = Graph()
    source = graph.finish(graph.op("com.example.Silu", graph.input("x", "float32", ["n"])))
    command(f"{COMPILE} --plugin plugin/libexample.so", source)
    load_with_another_silu()


@in_child
def load_with_another_silu():
    @frit.op(domain="com.example", name="Silu")
    def silu(x, *, beta=1.0):
        return x + 100

    (y,) = load().run({"x": np.float32([1])}).values()
    assert y == 101


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.chmod(0o644)
    path.write_bytes(contents)


def replace_with(make):
    return lambda path: (path.unlink(), make(path))


DAMAGES = {
    "a flipped bit": flip_a_bit,
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "empty": lambda path: os.truncate(path, 0),
    "gone": Path.unlink,
    "another entry": lambda path: shutil.copy("other", path),
    "a folder": replace_with(Path.mkdir),
    "a pipe": replace_with(os.mkfifo),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("group", ["kernels", "weights", "variants"])
def test_damage_costs_only_a_compile(command, group, damage):
    command(COMPILE, layers())
    files = sorted(Path("folder", group, path) for path in entries(f"folder/{group}"))
    assert files
    shutil.copyfile(files[0], "other")
    for path in files:
        path.chmod(0o644)
        DAMAGES[damage](path)
    check_layers(load())


def test_compiling_again_mends_a_folder(command):
    command(COMPILE, layers())
    whole = {path: Path("folder", path).read_bytes() for path in entries("folder")}
    for path in whole:
        flip_a_bit("folder" / path)
    command(COMPILE)
    assert {path: Path("folder", path).read_bytes() for path in entries("folder")} == whole


def test_a_folders_files_are_read_only_and_compile_still_replaces_them(command):
    """The mode is what makes `cp` fail. Root ignores it, so no write is tried here."""
    command(COMPILE, layers())
    before = entries("folder")
    for path in before:
        assert Path("folder", path).stat().st_mode & 0o222 == 0
        flip_a_bit("folder" / path)
    command(COMPILE)
    command(COMPILE, layers(seed=9))
    assert set(entries("folder")) > set(before)
    assert not any(Path("folder", path).stat().st_mode & 0o222 for path in entries("folder"))


def test_racing_and_killed_writers_leave_a_usable_folder(command, pytestconfig):
    Path("model.onnx").write_bytes(layers())
    line = [pytestconfig.rootpath / "build" / "frit", *COMPILE.split()]
    victim, *rivals = (subprocess.Popen(line, stdout=subprocess.DEVNULL) for _ in range(4))
    while not Path("folder/kernels").exists() and victim.poll() is None:
        pass
    victim.kill()
    victim.wait()
    check_layers(load())
    assert [rival.wait() for rival in rivals] == [0, 0, 0]
    before = entries("folder")
    check_layers(load())
    assert entries("folder") == before


def test_compile_says_when_it_cannot_write(command):
    Path("folder").touch()
    assert "cannot write" in command(COMPILE, layers(), status=1).stderr
    assert "--cache-dir" in command("compile model.onnx", status=2).stderr


OLDER_CPU, RARE_CPU = (
    ("x86-64", "bdver4") if platform.machine() == "x86_64" else ("generic", "a64fx")
)


def test_a_folder_for_an_older_cpu_serves_this_one(command):
    command(f"{COMPILE} --cpu {OLDER_CPU}", layers())
    before, model = entries("folder"), load()
    check_layers(model)
    assert mapped_files("folder")
    assert entries("folder") == before
    assert f"from a compiled folder, for {OLDER_CPU}" in model.explain()
    assert "%ymm" not in command("explain model.onnx --cache-dir folder --dump asm").stdout


def test_a_folder_for_a_cpu_that_this_one_cannot_stand_for_is_passed_over(command):
    command(f"{COMPILE} --cpu {RARE_CPU}", layers())
    before = entries("folder")
    check_layers(load())
    assert len(entries("folder")) > len(before)


# What kernels can use of each CPU, as /proc/cpuinfo names it. Each CPU also has extensions that few
# virtual machines show, such as pconfig, wbnoinvd, pku or mwaitx.
AVX2 = {"avx2", "fma", "f16c", "bmi1", "bmi2", "movbe", "abm"}
AVX512 = AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
NEEDS = {
    "skylake": AVX2,
    "znver2": AVX2 | {"sse4a"},
    "cascadelake": AVX512 | {"avx512_vnni"},
    "icelake-server": AVX512 | {"avx512_vnni", "avx512vbmi", "avx512_vbmi2", "gfni"},
    "sapphirerapids": AVX512 | {"avx512_fp16", "avx512_bf16", "avx_vnni", "gfni"},
}


@pytest.mark.parametrize("cpu", NEEDS if platform.machine() == "x86_64" else [])
def test_a_folder_serves_a_cpu_that_has_what_its_kernels_can_use(command, cpu):
    command(f"{COMPILE} --cpu {cpu}", layers())
    model = load()
    check_layers(model)
    has_all = NEEDS[cpu] <= set(Path("/proc/cpuinfo").read_text().split())
    assert (f"from a compiled folder, for {cpu}" in model.explain()) == has_all


@pytest.mark.parametrize("name", ["z80", "i386"])
def test_an_unknown_cpu_is_wrong_usage(command, name):
    assert f"no CPU '{name}'" in command(f"{COMPILE} --cpu {name}", layers(), status=2).stderr


def test_the_continuations_of_many_cuts_share_their_small_constants(command):
    graph = Graph()
    y = graph.input("x", "float32", ["n", 16])
    for layer in range(40):
        y = graph.op("MatMul", y, np.eye(16, dtype=np.float32) * (1 + layer))
        y = graph.op(
            "Compress", y, graph.op("ReduceMax", graph.op("Equal", y, y), [1], keepdims=0), axis=0
        )
    command(COMPILE, graph.finish(y))
    # The constants take 40 KiB. A copy for each continuation that holds them would take 820 KiB.
    assert sum(path.stat().st_size for path in Path("folder").glob("variants*/*")) < 400 << 10
