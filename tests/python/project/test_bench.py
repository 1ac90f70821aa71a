"""The benchmark's arithmetic, its verdicts on answers, and its chains. Nothing here is timed."""

from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import frit
from engines import Setup
from graphs import parse
from speed import chart, decoders, groups, model_files, texts
from speed.chains import ATTENTION, CHAINS
from speed.contest import is_borne_out, take_turns
from speed.decoding import logits_distance
from speed.limits import model_share
from speed.padding import real_rows
from speed.ratios import Timings, paired_ratio, summarise
from speed.sizes import fresh_lengths


def test_a_ratio_pairs_the_times_of_each_round():
    # The ratios are 1, 2, 3, 4 and 5, while the ratio of the two medians is 4.
    assert paired_ratio([10, 2, 3, 4, 50], [10, 1, 1, 1, 10]) == (3, 2, 4)


def test_the_faster_peer_is_chosen_for_each_case():
    results = [
        Timings("a", 1, {"Frit": [1], "one": [2], "other": [8]}),
        Timings("b", 1, {"Frit": [2], "one": [8], "other": [1]}),
        Timings("c", 1, {"Frit": [1], "one": [8]}, {"other": "fails"}),
        Timings("a", 2, {"Frit": [100], "one": [1], "other": [1]}),
    ]
    summary = summarise(results, threads=1)
    assert summary.over_peer == {"one": (pytest.approx(4), 3), "other": (pytest.approx(2), 2)}
    assert summary.over_faster_peer == pytest.approx((2 * 0.5 * 8) ** (1 / 3))
    assert summary.lowest is results[1]
    assert results[2].time_cell("other") == "fails"


def test_the_share_is_of_the_tighter_limit():
    limits, seconds = [(100.0, 10.0)], [4.0]
    assert model_share(200, 10, limits, seconds) == (0.5, "FMA")
    assert model_share(200, 30, limits, seconds) == (0.75, "memory")


def test_each_round_has_another_engine_first():
    clock = iter(range(9))
    turns = take_turns(dict.fromkeys("abc", clock.__next__), rounds=3)
    assert turns == {"a": [0, 5, 7], "b": [1, 3, 8], "c": [2, 4, 6]}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 1, 1], [True, True, True]),
        ([1, 1, 2], [True, True, False]),
        ([2, 1, 1], [False, True, True]),
        ([np.nan, np.nan], [False, False]),
        ([1], [False]),
    ],
)
def test_an_answer_needs_another_that_agrees(values, expected):
    answers = {str(index): {"y": np.float32([value])} for index, value in enumerate(values)}
    assert [is_borne_out(name, answers, 1e-4) for name in answers] == expected


def test_no_fresh_length_comes_twice():
    lengths = [length for lengths in fresh_lengths(128, rounds=1000) for length in lengths]
    assert sorted([*lengths, 128]) == list(range(5, 301))


def test_names_choose_groups_and_cases():
    assert groups.select(["callers", "*-decode-*", "rotary"]) == {
        "models": ["distilgpt2-decode-200", "distilgpt2-decode-1000"],
        "chains": ["rotary"],
        "callers": ["callers-minilm-1x128"],
    }
    with pytest.raises(ValueError, match="there is no 'resnet'"):
        groups.select(["resnet"])


def test_sizes_are_read_from_a_file_and_fixed_in_it(tmp_path):
    path, fixed = tmp_path / "open.onnx", tmp_path / "fixed.onnx"
    path.write_bytes(
        parse("(float[n, m] a, float[n, m] b) => (float[] y) { y = Concat<axis=1>(a, b) }")
    )
    inputs = {"a": np.ones((2, 3), np.float32), "b": np.ones((2, 4), np.float32)}
    assert model_files.sizes_of(path, inputs) == ({"a": (2, 3), "b": (2, 4)}, {"n": 2})
    model_files.save_with_fixed_sizes(path, inputs, fixed)
    assert [info.shape for info in frit.load(fixed).inputs] == [(2, 3), (2, 4)]


def test_a_batch_loses_its_padding():
    mask = np.array([[1, 1, 1, 1], [1, 0, 0, 0]])
    batch = {"input_ids": np.array([[1, 2, 3, 4], [5, 0, 0, 0]]), "attention_mask": mask}
    unpadded = {name: array.tolist() for name, array in texts.without_padding(batch).items()}
    assert unpadded == {"input_ids": [[1, 2], [3, 4]], "attention_mask": [[1, 1], [1, 1]]}
    compared = real_rows(batch, {"hidden": batch["input_ids"][..., None], "score": mask[:, :1]})
    assert compared["hidden"].tolist() == [[1], [2], [3], [4], [5]]
    assert compared["score"].tolist() == [[1], [1]]


# The logits are the sum of all tokens so far, the position, and the mask's length.
TOY_DECODER = """(int64[1, 1] input_ids, int64[1, 1] position_ids, int64[1, m] attention_mask,
                  float[1, 1, n, 1] "past_key_values.0.key")
              => (float[1, 1, 3] logits, float[1, 1, m, 1] "present.0.key") {
    last = Constant<value_ints = [-1]>()
    inner = Constant<value_ints = [2, 3]>()
    token = Cast<to = 1>(input_ids)
    key = Unsqueeze(token, inner)
    "present.0.key" = Concat<axis = 2>("past_key_values.0.key", key)
    total = ReduceSum<keepdims = 0>("present.0.key", inner)
    length = ReduceSum(attention_mask, last)
    counts = Concat<axis = 1>(position_ids, length)
    reals = Cast<to = 1>(counts)
    row = Concat<axis = 1>(total, reals)
    first = Constant<value_ints = [0]>()
    logits = Unsqueeze(row, first)
}"""


@pytest.mark.parametrize("engine", [decoders.FRIT, decoders.FRIT_IN_VIEWS, decoders.ONNX_RUNTIME])
def test_a_decoder_feeds_its_cache_back_and_rewinds(tmp_path, engine):
    path = tmp_path / "decoder.onnx"
    path.write_bytes(parse(TOY_DECODER))
    context = decoders.per_token(np.array([[1, 2, 10, 20]]), start=0)
    del context["cache_position"]
    context["past_key_values.0.key"] = np.float32([1, 2]).reshape(1, 1, 2, 1)
    decoder = engine.load(Setup(path, threads=1))
    assert [logits.tolist() for logits in decoder(context)] == [[13, 2, 3], [33, 3, 4]]
    decoder.rewind()
    decoder.generate()
    assert decoder.read(100).tolist() == [113, 3, 4]


def test_logits_are_as_far_apart_as_their_worst_step():
    expected = {"0": np.array([-2, 2]), "1": np.array([-2, 2])}
    assert logits_distance({"0": np.array([8, 12]), "1": np.array([-3, 3])}, expected) == 0.5
    assert np.isnan(logits_distance(expected | {"1": np.array([np.nan, 2])}, expected))


def test_the_chart_draws_bars_to_scale():
    records = [{"case": "a", "threads": n, "over_faster_peer": n} for n in [1, 2]]
    image = ElementTree.fromstring(chart.draw(records))
    *_, short, long, line = (path.get("d") for path in image.findall("{*}path"))
    unit = (chart.RIGHT - chart.LEFT) // 2
    assert f"h{unit}v" in short
    assert f"h{2 * unit}v" in long
    assert line.startswith(f"M{chart.LEFT + unit} ")


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def rms_norm(x, epsilon):
    return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + epsilon)


def masked_softmax(scores, mask):
    powers = np.exp(scores / 8) * mask[:, None, None]
    return powers / powers.sum(-1, keepdims=True)


def mean_pooling(x, mask):
    means = np.array([rows[kept == 1].mean(0) for rows, kept in zip(x, mask, strict=True)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


FORMULAS = {
    "bias-gelu": lambda x, bias: gelu(x + bias),
    "swiglu": lambda gate, up: gate / (1 + np.exp(-gate)) * up,
    "residual-rms-norm": lambda x, residual, scale: rms_norm(x + residual, 1e-6) * scale,
    "layer-norm": lambda x, scale, bias: rms_norm(x - x.mean(-1)[..., None], 1e-5) * scale + bias,
    "masked-softmax": masked_softmax,
    "rotary": lambda x, cos, sin: x * cos + np.roll(x, 64, -1) * np.repeat([-1, 1], 64) * sin,
    "mean-pooling": mean_pooling,
    "transposed-add": lambda a, b: a + b.T,
    "column-mean": lambda x: x.mean(0),
    "attention": lambda queries, keys, values, mask: (
        masked_softmax(queries @ keys.swapaxes(2, 3), mask) @ values
    ),
}


@pytest.mark.parametrize("name", [*CHAINS, "attention"])
def test_a_chain_computes_what_its_name_says(name):
    chain = CHAINS.get(name, ATTENTION)
    onnx.checker.check_model(chain.model(), full_check=True)
    inputs = chain.inputs(dict(zip(chain.sizes, [5, 9], strict=False)))
    assert "mask" not in inputs or not inputs["mask"].all()
    actual = frit.load(chain.model().SerializeToString()).run(inputs)["y"]
    operands = {key: x.astype(np.float64) for key, x in (inputs | chain.weights()).items()}
    np.testing.assert_allclose(actual, FORMULAS[name](**operands), rtol=1e-4, atol=1e-5)
