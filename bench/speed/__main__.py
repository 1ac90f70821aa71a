"""Measures Frit against ONNX Runtime and OpenVINO, and prints Markdown tables."""

import argparse
import json
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from report import describe_machine, positive
from speed import chart
from speed.contest import Options, WrongAnswerError
from speed.groups import GROUPS, select
from speed.ratios import Record

PACKAGES = {"ONNX Runtime": "onnxruntime", "GenAI": "onnxruntime-genai", "OpenVINO": "openvino"}


def parse_arguments() -> argparse.Namespace:
    cases = "; ".join(f"{name}: {', '.join(group.cases)}" for name, group in GROUPS.items())
    parser = argparse.ArgumentParser(prog="speed", description=__doc__, epilog=cases)
    parser.add_argument("names", nargs="*", default=["*"], help="groups, cases or glob patterns")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=7)
    parser.add_argument("--open-sizes", action="store_true", help="do not tell the peers the sizes")
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="DIR",
        help="another checkout's build/python, to race on the batches with no padding",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every round's times")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the models as SVG")
    arguments = parser.parse_args()
    try:
        arguments.groups = select(arguments.names)
    except ValueError as error:
        parser.error(str(error))
    if arguments.chart and "models" not in arguments.groups:
        parser.error("--chart needs a case of the models group")
    if arguments.baseline and not (arguments.baseline / "frit").is_dir():
        parser.error(f"'{arguments.baseline}' has no package frit")
    for path in filter(None, [arguments.json, arguments.chart]):
        if not path.parent.is_dir():
            parser.error(f"there is no folder '{path.parent}'")
    return arguments


def describe_run(options: Options) -> str:
    try:
        peers = ", ".join(f"{name} {version(package)}" for name, package in PACKAGES.items())
    except PackageNotFoundError as error:
        sys.exit(f"{error.name} is missing; `make bench` installs it")
    sizes = "open" if options.open_sizes else "fixed where a case has one size"
    return (
        f"{describe_machine()}; {peers}.\n"
        f"Medians of {options.rounds} rounds, with quartiles. The peers' sizes are {sizes}."
    )


def main() -> None:
    arguments = parse_arguments()
    options = Options(arguments.threads, arguments.rounds, arguments.open_sizes, arguments.baseline)
    description = describe_run(options)
    print(description)
    records: dict[str, list[Record]] = {}
    try:
        for name, cases in arguments.groups.items():
            print(f"\n### {name}\n\n{GROUPS[name].caption}\n", flush=True)
            for record in GROUPS[name].run(cases, options):
                records.setdefault(name, []).append(record)
    except WrongAnswerError as error:
        sys.exit(str(error))
    finally:  # A run that stops early keeps what it has measured.
        if arguments.json:
            contents = {"description": description, "groups": records}
            arguments.json.write_text(json.dumps(contents, indent=1) + "\n")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(records["models"]))


if __name__ == "__main__":
    main()
