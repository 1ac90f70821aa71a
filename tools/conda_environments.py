"""Makes the conda-forge environments of cmake/conda-packages.txt.

The environments lie in the user's cache, where every checkout finds them at the same path. So
ccache can share what the environments' compiler builds.
"""

import argparse
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGE_LIST = Path(__file__).resolve().parents[1] / "cmake" / "conda-packages.txt"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "frit" / "conda"
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}


def packages_by_environment() -> dict[str, list[str]]:
    text = PACKAGE_LIST.read_text().replace("{platform}", CONDA_PLATFORMS[platform.machine()])
    text = text.replace("{python}", sysconfig.get_python_version())
    packages: dict[str, list[str]] = {}
    for line in text.splitlines():
        if line and not line.startswith("#"):
            name, *row = line.split()
            packages.setdefault(name, []).extend(row)
    return packages


def install(packages: list[str], folder: Path) -> None:
    if shutil.which("micromamba") is None:
        sys.exit(
            "Portable wheels are built and tested with packages from conda-forge, which needs "
            "micromamba on the PATH. `pip wheel .` builds a wheel for this system without it."
        )
    print(f"Installing {' '.join(packages)} into {folder}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    subprocess.run(["micromamba", "create", *options, f"--prefix={folder}", *packages], check=True)


def environment(name: str) -> Path:
    """The environment's folder, named after the packages so that a new list gets a new folder."""
    packages = packages_by_environment()[name]
    folder = CACHE / f"{name}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            install(packages, folder)
            (folder / ".complete").touch()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=packages_by_environment())
    parser.add_argument("link", type=Path, help="a symbolic link to make to the environment")
    arguments = parser.parse_args()
    folder = environment(arguments.name)
    arguments.link.unlink(missing_ok=True)
    arguments.link.symlink_to(folder)


if __name__ == "__main__":
    main()
