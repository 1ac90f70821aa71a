"""The `frit` command of an installed package: hands over to the program beside this file."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("frit"), ["frit", *sys.argv[1:]])
