"""Runs real models in Frit and in ONNX Runtime, and prints a table. Fails if any claim does."""

import argparse
import sys
from importlib.metadata import version

import frit
from report import Table, describe_machine, matching
from zoo.catalog import CATALOG, FRESH_SIZES, Entry
from zoo.files import PYTHON_VARIABLE
from zoo.measure import Result, failures, measure

COLUMNS = {
    "model": -25,
    "sizes": -28,
    "largest error": 13,
    "compilations": 12,
    "added": 5,
    "launches": 8,
    "attention": 9,
    "verdict": -7,
}


def chosen_names() -> list[str]:
    parser = argparse.ArgumentParser(
        prog="zoo",
        description=__doc__,
        epilog=f"{PYTHON_VARIABLE} may name a Python that has the packages for exporting.",
    )
    parser.add_argument(
        "models", nargs="*", default=["*"], help=f"names or glob patterns: {', '.join(CATALOG)}"
    )
    try:
        return matching(parser.parse_args().models, CATALOG)
    except ValueError as error:
        parser.error(str(error))


def figures(entry: Entry, result: Result) -> list[object]:
    attention = f"{result.attentions} of {entry.attentions}" if entry.attentions else ""
    largest = f"{result.error.largest:.1e}"
    return [largest, result.compilations, result.added, result.launches, attention]


def print_ratios(results: dict[str, Result]) -> None:
    rows = []
    for name, result in results.items():
        if peer := result.peer_error:
            rows += [
                (name, "root mean square", result.error.root_mean_square, peer.root_mean_square),
                (name, "largest", result.error.largest, peer.largest),
            ]
    if rows:
        print("\nErrors against the float32 model:\n")
        table = Table({"model": -22, "error": -16, "Frit": 8, "ONNX Runtime": 12, "ratio": 5})
        for name, kind, ours, peers in rows:
            table.row(name, kind, f"{ours:.2e}", f"{peers:.2e}", f"{ours / peers:.2f}")


def main() -> int:
    names = chosen_names()
    for name in names:
        CATALOG[name].path()  # What downloads and exports print should not break up the table.
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(
        f"Compilations after one call per branch, and those added by {FRESH_SIZES} fresh sizes.\n"
    )
    table = Table(COLUMNS)
    results, errors, status = {}, [], 0
    for name in names:
        entry = CATALOG[name]
        try:
            results[name] = result = measure(entry)
            cells, failed = figures(entry, result), failures(entry, result)
        except frit.Error as error:
            errors.append(f"{name}: {error}")
            cells, failed = [""] * 5, [type(error).__name__]
        sizes = ", ".join("x".join(map(str, size)) for size in entry.sizes)
        table.row(name, sizes, *cells, ", ".join(failed) or "ok")
        status |= bool(failed)
    print_ratios(results)
    for message in errors:
        print(message, file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
