"""Prose as the models' own tokenisers give it. The texts are drawn from a few sentences, since only
their lengths bear on speed."""

from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines import Arrays
from speech import SENTENCES

QUESTIONS = [
    "when did the train leave",
    "how long does it take to reach the sea by train",
    "what was in the old man's basket",
    "why were the hills hidden",
]
PAIRS = 32
# A passage has this many sentences at the median, and this spread of the count's logarithm. As in
# the results of a search, most passages are short, and a few long ones set the batch's length.
MEDIAN_SENTENCES, SPREAD = 3.5, 0.55


def _tokenizer(path: Path) -> Any:
    # Only `make bench` installs this package, and the tests import this file.
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    return tokenizer


def _prose(random: np.random.Generator, sentences: int) -> str:
    return " ".join(random.choice(SENTENCES, sentences))


def padded_pairs(tokenizer_path: Path) -> Arrays:
    """Questions with passages, padded on the right to the longest pair."""
    random = np.random.default_rng(0)
    quantiles = [NormalDist(0, SPREAD).inv_cdf((i + 0.5) / PAIRS) for i in range(PAIRS)]
    counts = random.permutation(np.ceil(MEDIAN_SENTENCES * np.exp(quantiles)).astype(int))
    tokenizer = _tokenizer(tokenizer_path)
    tokenizer.enable_padding()
    pairs = tokenizer.encode_batch(
        [(str(random.choice(QUESTIONS)), _prose(random, count)) for count in counts]
    )
    return {
        "input_ids": np.array([pair.ids for pair in pairs], np.int64),
        "attention_mask": np.array([pair.attention_mask for pair in pairs], np.int64),
        "token_type_ids": np.array([pair.type_ids for pair in pairs], np.int64),
    }


def without_padding(batch: Arrays) -> Arrays:
    """The real tokens, cut into as many rows of one length. A remainder is left out."""
    is_real = batch["attention_mask"] == 1
    rows = len(is_real)
    count = is_real.sum() // rows * rows
    return {name: array[is_real][:count].reshape(rows, -1) for name, array in batch.items()}


def prompt(tokenizer_path: Path, length: int) -> NDArray[np.int64]:
    """One row of `length` tokens. A shorter prompt is the start of a longer one."""
    random = np.random.default_rng(0)
    tokenizer = _tokenizer(tokenizer_path)
    tokens: list[int] = []
    while len(tokens) < length:
        tokens += tokenizer.encode(" " + _prose(random, 1)).ids
    return np.array([tokens[:length]], np.int64)
