"""Races Frit's execution provider, inside ONNX Runtime, against `frit.load`."""

from importlib.metadata import version

from engines import PROVIDER
from report import Table, argument_parser, describe_machine, positive, timing_cells
from speed import cases
from speed.contest import Options, against

CASES = ["minilm-1x16", "minilm-1x128", "minilm-8x128", "minilm-trace", "resnet50"]


def main() -> None:
    parser = argument_parser(__doc__, cases.MODELS)
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2])
    parser.set_defaults(cases=CASES)
    arguments = parser.parse_args()
    options = Options(arguments.threads, arguments.rounds, open_sizes=True)
    chosen = [cases.load(name) for name in arguments.cases]
    print(f"{describe_machine()}; ONNX Runtime {version('onnxruntime')}.")
    print(f"Medians of {arguments.rounds} rounds. The ratio is the provider's time over Frit's.\n")
    table = Table(
        {"case": -14, "threads": 7, "Frit ms": 8, "provider ms": 11, "ratio": 5, "quartiles": 9}
    )
    for case in chosen:
        for threads in arguments.threads:
            with against([PROVIDER], case, threads, options) as contest:
                direct, provided = contest.race(options.rounds).seconds.values()
            rounds = list(zip(direct, provided, strict=True))
            table.row(case.name, threads, *timing_cells(rounds, 1e3))


if __name__ == "__main__":
    main()
