"""Races Frit against PyTorch on a GPU, in float16, with inputs and outputs on the GPU.

Fails if an answer is wrong. A missed target is only reported.
"""

import argparse
import functools
import sys
import traceback
from collections.abc import Callable, Iterator

import torch

from gpu.encoders import ENCODERS, race_encoder
from gpu.kernels import race_chain, race_product
from gpu.race import Result, add_row, results_table
from gpu.setting import ON_A_GPU, REHEARSAL, Setting
from report import describe_machine, matching
from speed.chains import CHAINS

CASES: dict[str, Callable[[Setting], Iterator[Result]]] = {
    "product": race_product,
    **{f"chain-{name}": functools.partial(race_chain, name) for name in CHAINS},
    **{name: functools.partial(race_encoder, name) for name in ENCODERS},
}


def run(names: list[str], setting: Setting) -> list[str]:
    """Prints each result as it comes, and gives the cases that failed."""
    failed, table = [], None
    for name in names:
        if name in ENCODERS:
            table = None  # An encoder prints other figures before its results.
        torch.manual_seed(0)
        try:
            for result in CASES[name](setting):
                table = table or results_table()
                add_row(table, result)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"glob patterns for {', '.join(CASES)}")
    parser.add_argument(
        "--rehearse", action="store_true", help="uses tiny sizes, and PyTorch on the CPU"
    )
    arguments = parser.parse_args()
    try:
        names = matching(arguments.cases or ["*"], CASES)
    except ValueError as error:
        parser.error(str(error))

    if arguments.rehearse:
        setting, gpu = REHEARSAL, "A rehearsal, whose figures mean nothing"
    elif torch.cuda.is_available():
        setting, gpu = ON_A_GPU, torch.cuda.get_device_name()
    else:
        sys.exit(f"PyTorch {torch.__version__} finds no GPU.")
    print(f"{gpu}; {describe_machine()}; PyTorch {torch.__version__}.")
    print(f"Times are medians of {setting.rounds} rounds. Speed is the peer's time over Frit's.")
    torch.set_grad_enabled(False)
    if failed := run(names, setting):
        sys.exit(f"These cases failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
