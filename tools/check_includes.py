"""Checks that each C++ file includes only what its layer may see."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Each folder of src/, and the folders that it builds on. A folder may also include whatever those
# folders may include.
LAYERS: dict[str, list[str]] = {
    "base": [],
    "os": ["base"],
    "tensor": ["os"],
    "sym": ["os"],
    "loop": ["sym", "tensor"],
    "exec": ["loop"],
    "runtime": ["exec"],
    "graph": ["exec"],
    "ops": ["graph"],
    "reflection": ["ops"],
    "containers": ["graph"],
    "onnx": ["containers"],
    "specialize": ["graph"],
    "passes": ["ops"],
    "fusion": ["graph"],
    "target": ["fusion", "runtime"],
    "codegen": ["loop"],
    "cpu": ["target", "codegen"],
    "cuda": ["target", "codegen"],
    "hardware": ["cpu", "cuda"],
    "jit": ["specialize", "passes", "hardware"],
    "builder": ["reflection", "onnx", "specialize"],
    "plugin": ["builder"],
    "eager": ["jit", "reflection"],
    "explain": ["jit"],
    "driver": ["builder", "explain", "eager"],
    "c": [],
}
# Only the folders that name a target in LAYERS see that target. Other folders reach the target
# through `target`.
TARGETS = {"cpu", "cuda"}
CHECKED_FOLDERS = ["cli", "include", "provider", "python", "src", "tests", "tools"]
# The provider writes ONNX, and this header has only the numbers of that format.
ONNX_FIELDS = "onnx/fields.h"
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def visible_from(layer: str) -> set[str]:
    indirect = set[str]().union(*map(visible_from, LAYERS[layer]))
    return {layer, *LAYERS[layer]} | (indirect - TARGETS)


def objection(file: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `file`, a path from the project's root, may not include `header`; None if it may."""
    folder = header.parts[0]
    if header.is_absolute() or ".." in header.parts:
        return "name a header by its path from src/ or include/"
    if folder in ("llvm", "llvm-c"):
        return None if file.match("src/*/llvm/*") else "only src/*/llvm sees LLVM's headers"
    if folder not in LAYERS or file.parts[0] == "tests":
        return None
    if file.parts[0] == "provider" and str(header) == ONNX_FIELDS:
        return None
    if file.parts[0] != "src":
        return f"{file.parts[0]}/ sees only the public headers"
    layer = file.parts[1]
    return None if folder in visible_from(layer) else f"{layer} does not build on {folder}"


def violations_in(file: PurePosixPath, text: str) -> Iterator[str]:
    if file.parts[0] == "src" and file.parts[1] not in LAYERS:
        yield f"{file}: is in no layer that {Path(__file__).name} lists"
        return
    for number, line in enumerate(text.splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and (reason := objection(file, PurePosixPath(match[1]))):
            yield f"{file}:{number}: includes {match[1]}, but {reason}"


def violations(root: Path) -> Iterator[str]:
    for folder in CHECKED_FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".cpp", ".h"):
                file = PurePosixPath(path.relative_to(root))
                yield from violations_in(file, path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1])) or 0)
