"""Races Frit against ONNX Runtime and OpenVINO on many architectures, and ranks its kernels.

A run that is repeated measures only what is missing, unless Frit, a peer or the CPU has changed.
"""

import argparse
import json
import sys
from importlib.metadata import version
from pathlib import Path

from report import Table, describe_machine, matching, positive
from speed import latency
from speed.ratios import Record, Timings
from wide import chart, files, race, summary
from wide.architectures import HELD_ASIDE


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="wide", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="families, models or glob patterns")
    parser.add_argument("--held-aside", action="store_true", help="also run the models held aside")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every time and kernel")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speeds as SVG")
    parser.add_argument(
        "--export-python",
        type=Path,
        default=Path("build/wide/bin/python"),
        metavar="FILE",
        help="a Python that has PyTorch, torchvision, timm and transformers",
    )
    arguments = parser.parse_args()
    try:
        found = matching(arguments.names, [*dict.fromkeys(files.MODELS.values()), *files.MODELS])
    except ValueError as error:
        parser.error(str(error))
    arguments.models = [
        name
        for name, family in files.MODELS.items()
        if (name in found or family in found) and (arguments.held_aside or name not in HELD_ASIDE)
    ]
    if not arguments.models:
        parser.error("those models are held aside, so they need --held-aside")
    for path in filter(None, [arguments.json, arguments.chart]):
        if not path.parent.is_dir():
            parser.error(f"there is no folder '{path.parent}'")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    files.export_missing(arguments.models, arguments.export_python)
    setting = f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}"
    setting += f", OpenVINO {version('openvino')}"
    print(f"{setting}.\nMedians of {arguments.rounds} rounds, with quartiles.\n")
    table = Table(latency.columns(arguments.models, latency.PEERS) | {"over the faster": 15})
    records: list[Record] = []
    failures = []
    for name in arguments.models:
        for threads in arguments.threads:
            record = race.measure(name, threads, arguments.rounds, setting)
            if "failure" in record:
                failures.append(f"{name}: {record['failure']}")
                continue
            records.append(record)
            timings = Timings(name, threads, record["seconds"], record["notes"])
            table.row(*latency.cells(timings, latency.PEERS), f"{record['over_faster_peer']:.2f}")
    summary.print_means(records, arguments.threads)
    summary.print_losses(records, arguments.threads[0])
    if arguments.json:
        arguments.json.write_text(json.dumps({"setting": setting, "records": records}) + "\n")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(records))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
