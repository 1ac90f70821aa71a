"""Runs clang-tidy on the project's C++ in parallel, and remembers which files were clean.

A result is kept under a hash of all that decides it: the tool, its configuration, the flags, and
the contents of the file and its headers. The checkout's own path is no part of the hash, so every
checkout on a machine shares one cache.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_includes import CHECKED_FOLDERS

# The compiler reports its own warnings, and some of its flags are unknown to clang.
TIDY_FLAGS = ["--quiet", "--extra-arg=-w", "--extra-arg=-Wno-error"]


@dataclass(frozen=True)
class Unit:
    """A file that the build compiles, and the command that does so, less the output. Most such
    files are generated, and only include the sources of one folder."""

    file: Path
    directory: Path
    command: list[str]

    def sources(self) -> list[Path]:
        """The C++ files that the unit compiles, the unit's own file included."""
        return [
            file.resolve() for file in self.files_read() or [self.file] if file.suffix == ".cpp"
        ]

    def files_read(self) -> list[Path] | None:
        """The source and all its headers; None if the source does not preprocess."""
        rule = subprocess.run(
            [*self.command, "-M"], cwd=self.directory, capture_output=True, text=True
        )
        if rule.returncode != 0:
            return None
        _target, *names = shlex.split(rule.stdout.replace("\\\n", " "))
        return [self.directory / name for name in names]


def project_units(root: Path, build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        is_source = any(file.is_relative_to(root / folder) for folder in CHECKED_FOLDERS)
        if is_source or file.name == "unit.cpp":
            command = shlex.split(entry["command"])
            output = command.index("-o")
            del command[output : output + 2]
            units.append(Unit(file, Path(entry["directory"]), command))
    return units


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def version_of(program: str) -> str:
    """The line with the version number. The program's other lines describe this machine."""
    text = subprocess.check_output([program, "--version"], text=True)
    return next(line for line in text.splitlines() if "version" in line)


@dataclass(frozen=True)
class Tidy:
    program: str
    version: str
    root: Path
    build: Path
    cache: Path

    def clean_marker(self, unit: Unit) -> Path | None:
        """The file whose existence says that this unit, as it now is, was found clean."""
        files = unit.files_read()
        if files is None:
            return None
        files += [
            config for folder in unit.file.parents if (config := folder / ".clang-tidy").exists()
        ]
        facts = [self.version, *TIDY_FLAGS, *unit.command]
        facts += [f"{file} {content_hash(file)}" for file in files]
        key = "\n".join(facts).replace(str(self.root), "")
        return self.cache / hashlib.sha256(key.encode()).hexdigest()

    def check(self, unit: Unit) -> bool:
        marker = self.clean_marker(unit)
        if marker and marker.exists():
            return True
        result = subprocess.run(
            [self.program, *TIDY_FLAGS, "-p", self.build, unit.file], capture_output=True, text=True
        )
        clean = result.returncode == 0
        findings = "" if clean else result.stdout + result.stderr
        print(f"clang-tidy {unit.file.relative_to(self.root)}\n{findings}", end="", flush=True)
        if clean and marker:
            self.cache.mkdir(parents=True, exist_ok=True)
            marker.touch()
        return clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("only", type=Path, nargs="*", help="files or folders (default: all)")
    parser.add_argument("--clang-tidy", default="clang-tidy-22", metavar="PROGRAM")
    arguments = parser.parse_args()

    root = Path(__file__).resolve().parents[1]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    program = arguments.clang_tidy
    tidy = Tidy(program, version_of(program), root, arguments.build, caches / "frit" / "clang-tidy")
    units = project_units(root, arguments.build)
    if places := [path.resolve() for path in arguments.only]:
        units = [
            unit
            for unit in units
            if any(file.is_relative_to(place) for file in unit.sources() for place in places)
        ]
    if not units:
        parser.error("the build compiles no such file")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(tidy.check, units))
    print(f"clang-tidy: {clean} of {len(units)} units are clean")
    return 0 if clean == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
