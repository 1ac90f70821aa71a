"""When a cached clang-tidy result may be trusted. `true` and `false` stand in for the tool."""

import pytest

from tidy import Tidy, Unit, content_hash

FILES = {"a.cpp": '#include "a.h"\n', "a.h": "int a();\n", ".clang-tidy": "Checks: '-*'\n"}


def check(folder, checkout, program, files=FILES, flags=()):
    root = folder / checkout
    root.mkdir(exist_ok=True)
    for name, text in files.items():
        (root / name).write_text(text)
    content_hash.cache_clear()
    unit = Unit(root / "a.cpp", root, ["c++", f"-I{root}", *flags, "-c", str(root / "a.cpp")])
    return Tidy(program, "22", root, root, folder / "cache").check(unit)


def test_a_clean_result_serves_another_checkout(tmp_path):
    assert check(tmp_path, "first", "true")
    assert check(tmp_path, "second", "false")


def test_a_finding_is_not_remembered_as_clean(tmp_path):
    assert not check(tmp_path, "first", "false")
    assert not check(tmp_path, "first", "false")


@pytest.mark.parametrize("name", FILES)
def test_a_changed_file_is_checked_again(tmp_path, name):
    assert check(tmp_path, "first", "true")
    assert not check(tmp_path, "first", "false", FILES | {name: FILES[name] + "\n"})


def test_changed_flags_are_checked_again(tmp_path):
    assert check(tmp_path, "first", "true")
    assert not check(tmp_path, "first", "false", flags=["-DNEW"])
