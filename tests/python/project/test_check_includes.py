"""The check of which layer may include which."""

import pytest

from check_includes import violations


def check(root, file, header):
    path = root / file
    path.parent.mkdir(parents=True)
    path.write_text(f"// A comment.\n#include {header}\n")
    return list(violations(root))


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/base/a.cpp", '"base/b.h"'),
        ("src/base/a.cpp", '"frit/error.h"'),
        ("src/base/a.cpp", "<fmt/core.h>"),
        ("src/ops/a.cpp", '"graph/b.h"'),
        ("src/ops/a.cpp", '"base/b.h"'),
        ("src/cpu/llvm/a.cpp", "<llvm/IR/Module.h>"),
        ("src/driver/a.cpp", '"runtime/b.h"'),
        ("src/hardware/a.cpp", '"cpu/b.h"'),
        ("src/jit/a.cpp", '"target/b.h"'),
        ("cli/a.cpp", '"frit/model.h"'),
        ("python/a.cpp", '"b.h"'),
        ("tests/sym/a.cpp", '"driver/b.h"'),
    ],
)
def test_allowed(tmp_path, file, header):
    assert check(tmp_path, file, header) == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/base/a.h", '"sym/b.h"'),
        ("src/base/a.h", "<sym/b.h>"),
        ("src/base/a.h", '"../sym/b.h"'),
        ("src/fusion/a.cpp", '"ops/b.h"'),
        ("src/graph/a.cpp", '"runtime/b.h"'),
        ("src/fusion/a.cpp", '"cpu/schedule/b.h"'),
        ("src/runtime/a.cpp", '"cpu/b.h"'),
        ("src/jit/a.cpp", '"cpu/b.h"'),
        ("src/driver/a.cpp", '"cpu/b.h"'),
        ("src/cpu/llvm/a.cpp", '"ops/b.h"'),
        ("src/cpu/a.cpp", "<llvm/IR/Module.h>"),
        ("src/driver/a.cpp", '"llvm-c/Core.h"'),
        ("tests/cpu/a.cpp", "<llvm/IR/Module.h>"),
        ("include/frit/a.h", '"base/b.h"'),
        ("src/c/a.cpp", '"base/b.h"'),
        ("cli/a.cpp", '"driver/b.h"'),
        ("python/a.cpp", '"base/b.h"'),
    ],
)
def test_refused_with_file_and_line(tmp_path, file, header):
    (violation,) = check(tmp_path, file, header)
    assert violation.startswith(f"{file}:2: includes {header[1:-1]}, but ")


def test_a_new_folder_must_be_given_its_place(tmp_path):
    (violation,) = check(tmp_path, "src/misc/a.cpp", "<vector>")
    assert "no layer" in violation
