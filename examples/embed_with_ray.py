"""Embeds each line of a text file, with Ray Data actors that share one compiled model.

    pip install "ray[data]" tokenizers
    frit compile minilm/model.onnx --cache-dir compiled
    python examples/embed_with_ray.py minilm compiled lines.txt embeddings.npy

The model's folder has model.onnx and tokenizer.json, as in Xenova/all-MiniLM-L6-v2. This starts a
cluster on this machine, unless RAY_ADDRESS names one. Each of its machines then needs both folders
at the same paths.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import frit

Batch = dict[str, NDArray[Any]]

LONGEST_TEXT = 256
LINES_IN_A_BATCH = 32


class Embedder:
    """The actors of one machine map the same weights, and none of them compiles."""

    def __init__(self, folder: Path, compiled: Path) -> None:
        self.model = frit.load(folder / "model.onnx", cache_dir=compiled, threads=1)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.enable_truncation(LONGEST_TEXT)
        self.tokenizer.no_padding()

    def __call__(self, batch: Batch) -> Batch:
        return {"line": batch["line"], "embedding": np.stack([*map(self.embed, batch["text"])])}

    def embed(self, text: str) -> NDArray[Any]:
        """A new length costs nothing, so no line is padded, and none depends on its batch."""
        ids = np.array([self.tokenizer.encode(str(text)).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.model.run(inputs)["last_hidden_state"][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))


def embed_on_cluster(lines: list[str], folder: Path, compiled: Path, actors: int) -> NDArray[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    ray.init(include_dashboard=False)
    items = [{"line": number, "text": text} for number, text in enumerate(lines)]
    embedded = ray.data.from_items(items).map_batches(
        Embedder,
        fn_constructor_args=(folder.absolute(), compiled.absolute()),
        batch_size=LINES_IN_A_BATCH,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=1,
    )
    rows = sorted(embedded.take_all(), key=lambda row: row["line"])
    return np.stack([row["embedding"] for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ["model", "compiled", "text", "result"]:
        parser.add_argument(name, type=Path)
    parser.add_argument("--actors", type=int, default=2, help="0 embeds in this process")
    arguments = parser.parse_args()

    lines = arguments.text.read_text(encoding="utf-8-sig").splitlines()
    if not lines:
        parser.error(f"{arguments.text} is empty")
    if arguments.actors > 0:
        embeddings = embed_on_cluster(lines, arguments.model, arguments.compiled, arguments.actors)
    else:
        embeddings = np.stack([*map(Embedder(arguments.model, arguments.compiled).embed, lines)])
    np.save(arguments.result, embeddings)


if __name__ == "__main__":
    main()
