"""Tensors of strings and their operators, against ONNX Runtime and Python."""

import pickle
import re

import numpy as np
import onnx
import pytest

import frit
import graphs
from graphs import numbered, one_node
from oracles import assert_outputs_match, onnx_runtime

TEXTS = ["", "a", "Straße", "a\0b", "日本語 と 😀", " two  words ", "'); <b>\x1b[0m", "a"]


def strings(values):
    return np.array(values, object)


def assert_as_in_onnx_runtime(op, *inputs, output_count=1, **attributes):
    model = one_node(op, inputs, output_count, **attributes)
    expected = onnx_runtime(model)(numbered(inputs))
    for each in [model, frit.load_graph(model).to_bytes()]:
        assert_outputs_match(frit.load(each).run(numbered(inputs)), expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "given",
    [
        strings(TEXTS),
        np.array(TEXTS),
        np.array(TEXTS, ">U20"),
        np.array(TEXTS, np.dtypes.StringDType()),
        np.array([text.encode() for text in TEXTS]),
        strings(TEXTS * 2)[::-1][:8][::-1],
        TEXTS,
    ],
    ids=["object", "unicode", "big-endian", "variable", "bytes", "strided", "list"],
)
def test_strings_come_back_as_the_same_text(given, device):
    (y,) = frit.load(graphs.identity(object, ["n"]), device=device).run({"x": given}).values()
    assert y.dtype == object
    assert y.tolist() == TEXTS


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ([b"\xff"], "not valid UTF-8"),
        ([b"\xed\xa0\x80"], "not valid UTF-8"),
        (["\ud800"], "not valid UTF-8"),
        (["a", None], "NoneType among its strings"),
        (np.zeros(2), "needs string"),
    ],
)
def test_an_input_that_is_not_text_is_refused(given, problem):
    with pytest.raises(frit.InputError, match=f"input 'x'.*{problem}"):
        frit.load(graphs.identity(object, ["n"])).run({"x": given})


def test_invalid_utf8_in_a_file_is_refused():
    graph = graphs.Graph()
    constant = graph.finish(graph.constant(strings(["mark"])))
    attribute = one_node("StringNormalizer", [strings(["a"])], stopwords=["mark"])
    for model in [constant, attribute]:
        with pytest.raises(frit.ModelError, match="not valid UTF-8"):
            frit.load(model.replace(b"mark", b"ma\xc3("))


def test_a_models_own_strings_survive_the_cache_and_a_pickle(tmp_path):
    graph = graphs.Graph()
    words = graph.op("Concat", strings(["é", "b"]), strings(["c"]), axis=0)
    picked = graph.op("Gather", words, graph.input("i", "int64", ["n"]))
    file = graph.finish(graph.op("StringConcat", picked, strings("!")))
    first = frit.load(file, cache_dir=tmp_path)
    for model in [first, frit.load(file, cache_dir=tmp_path), pickle.loads(pickle.dumps(first))]:
        (y,) = model.run({"i": [2, 0]}).values()
        assert y.tolist() == ["c!", "é!"]


def test_a_string_input_may_have_a_default():
    model = frit.load(
        graphs.with_constants(
            "(string[1] x, string[1] end) => (string[1] y) { y = StringConcat(x, end) }",
            end=strings(["."]),
        )
    )
    assert model.run({"x": ["a"]})["y"] == "a."
    assert model.run({"x": ["a"], "end": ["?"]})["y"] == "a?"


def test_guards_read_strings_and_remove_branches():
    graph = frit.Graph()
    x, mode = graph.input("x", "float32", ["n"]), graph.input("mode", "string", [])
    graph.output("y", frit.cond(mode, lambda: x + 1, lambda: x - 1))
    graph.output("z", frit.cond(frit.ops.equal(mode, "fast"), lambda: x + 2, lambda: x - 2))
    for model in [frit.compile(graph), frit.load(graph.to_bytes())]:
        for text, expected in [("", [-1, -2]), ("0", [1, -2]), ("\0", [1, -2]), ("fast", [1, 2])]:
            outputs = model.run({"x": [0.0], "mode": text})
            assert [y[0] for y in outputs.values()] == expected
        assert model.stats.compilations == 3
        assert model.stats.launches <= 2


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_loop_carries_strings(device):
    graph = frit.Graph()
    start = graph.input("x", "string", [])
    (text,) = frit.while_loop(
        lambda s: frit.ops.regex_full_match(s, pattern=".{0,6}"),
        lambda s: [frit.ops.string_concat(s, s)],
        [start],
    )
    graph.output("y", text)
    assert frit.compile(graph, device=device).run({"x": "é"})["y"] == "é" * 8


def test_strings_count_against_the_memory_limit():
    graph = frit.Graph()
    (text,) = frit.while_loop(
        lambda s: s, lambda s: [frit.ops.string_concat(s, s)], [graph.input("x", "string", [])]
    )
    graph.output("y", text)
    with pytest.raises(frit.ResourceError, match="memory"):
        frit.compile(graph, memory_limit=1 << 20).run({"x": "a"})


def test_unique_sorts_by_text():
    assert_as_in_onnx_runtime("Unique", strings(TEXTS), output_count=4)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64", "float32", "float64"])
def test_numbers_become_strings(dtype):
    x = np.array([0, 1, 100])
    if dtype.startswith("float"):
        x = np.array([0, -0.0, 0.1, 314.15926, 1e20, 1e-7, np.nan, np.inf, -np.inf])
    elif dtype != "bool":
        x = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    assert_as_in_onnx_runtime("Cast", x.astype(dtype), to=onnx.TensorProto.STRING)


@pytest.mark.parametrize(
    ("dtype", "texts"),
    [
        ("float32", ["3.14", "1E8", "-1e-5", "+INF", "-inf", "NaN", " 2", "1e60", ".5"]),
        ("int64", ["-9223372036854775807", "100.5", "+7", "007"]),
        ("uint64", ["18446744073709551615"]),
    ],
)
def test_strings_become_numbers(dtype, texts):
    assert_as_in_onnx_runtime("Cast", strings(texts), to=graphs.onnx_type(dtype))


@pytest.mark.parametrize("text", ["", "abc", "1 2", "1,5", "1\0", "+-1"])
def test_a_string_that_is_no_number_is_refused(text):
    for dtype in ["int32", "float32"]:
        with pytest.raises(frit.InputError, match="as a number"):
            frit.ops.cast(strings([text]), to=dtype)


@pytest.mark.parametrize("maxsplit", [{}, {"maxsplit": 0}, {"maxsplit": 1}])
@pytest.mark.parametrize("delimiter", [{}, {"delimiter": "--"}, {"delimiter": "語"}])
def test_splitting(delimiter, maxsplit):
    x = strings([*TEXTS, "--a---b--", "   "]).reshape(2, 5)
    assert_as_in_onnx_runtime("StringSplit", x, output_count=2, **delimiter, **maxsplit)


def test_case_follows_unicode():
    x = strings(["École", "ΩΜΈΓΑ", "THE", "ß😀"])
    lower = frit.ops.string_normalizer(x, case_change_action="LOWER", stopwords=["the", "éCOLE"])
    assert lower.tolist() == ["ωμέγα", "ß😀"]
    assert frit.ops.string_normalizer(x[:1], case_change_action="UPPER") == "ÉCOLE"
    with pytest.raises(frit.UnsupportedError, match="tr_TR"):
        frit.ops.string_normalizer(x, locale="tr_TR")


@pytest.mark.parametrize("pattern", ["a|a.b", r"\pL+", "(?i)STRA.E", r".*\s.*", ""])
def test_matching(pattern):
    assert_as_in_onnx_runtime("RegexFullMatch", strings(TEXTS), pattern=pattern)


def test_a_pattern_that_would_backtrack_for_ever_is_matched():
    assert not frit.ops.regex_full_match("a" * 100_000 + "!", pattern="(a+)+$")


@pytest.mark.parametrize("pattern", [r"(a*)*\1", "(?=a)a", "(", "((a{1000}){1000}){1000}"])
def test_a_pattern_that_needs_backtracking_or_is_malformed_is_refused(pattern):
    with pytest.raises(frit.ModelError, match=re.escape(pattern)):
        frit.load(one_node("RegexFullMatch", [strings(["a"])], pattern=pattern))


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": "[a-zA-Z0-9_]+", "mincharnum": 1},
        {"tokenexp": r"\pL|\pL+", "mincharnum": 2},
        {"separators": [" ", "[;<>]"], "mincharnum": 2},
        {"separators": [""], "mincharnum": 1},
    ],
    ids=str,
)
def test_tokenizing(attributes, mark):
    x = strings([text.replace("\0", "-") for text in TEXTS]).reshape(2, 4)
    assert_as_in_onnx_runtime("com.microsoft.Tokenizer", x, mark=mark, pad_value="#", **attributes)


@pytest.mark.parametrize("attributes", [{"tokenexp": "a*"}, {"separators": ["b*"]}])
def test_a_tokenizer_whose_pattern_matches_nothing_ends(attributes):
    y = frit.ops.call(
        "com.microsoft.Tokenizer",
        strings(["aabéba"]),
        mark=0,
        mincharnum=1,
        pad_value="",
        **attributes,
    )
    assert y[0].tolist() == (["aa", "a"] if "tokenexp" in attributes else ["aa", "é", "a"])


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("least", "most", "skips"), [(1, 1, 2), (1, 3, 0), (2, 3, 2), (1, 2, 50)])
def test_ngrams_of_strings(mode, least, most, skips):
    random = np.random.default_rng(0)
    pool = ["a", "b", "é", *"ab", *"ba", *"aa", *"abc", *"aéa"]
    assert_as_in_onnx_runtime(
        "TfIdfVectorizer",
        random.choice(strings([*"abcé", ""]), (40, 12)),
        mode=mode,
        min_gram_length=least,
        max_gram_length=most,
        max_skip_count=skips,
        pool_strings=pool,
        ngram_counts=[0, 3, 9],
        ngram_indexes=random.permutation(8).tolist(),
        weights=random.random(8).tolist(),
    )


def test_strings_cannot_be_written_into_a_given_array():
    model = frit.load(graphs.identity(object, ["n"]))
    with pytest.raises(frit.InputError, match="cannot take strings"):
        model.run({"x": ["a"]}, out={model.outputs[0].name: strings([""])})
