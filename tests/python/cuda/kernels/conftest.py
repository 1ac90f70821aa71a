import hashlib
import re

import pytest

from cuda_tools import assemble

ARCHITECTURES = ["sm_80", "sm_90"]
assembled = set()


def assert_assembles(ptx):
    """ptxas takes the module, and spills no register of a kernel that multiplies tiles."""
    for architecture in ARCHITECTURES:
        result = assemble(ptx, architecture)
        assert result.returncode == 0, result.stderr
        if "cp.async.commit_group" in ptx:
            assert set(re.findall(r"(\d+) bytes spill", result.stderr)) == {"0"}, result.stderr


@pytest.fixture(autouse=True)
def every_kernel_assembles(tmp_path_factory, monkeypatch):
    """The emulator writes each module that a test loads into a folder. A real driver writes none,
    and has assembled the module itself."""
    folder = tmp_path_factory.mktemp("ptx")
    monkeypatch.setenv("CUDA_EMULATOR_PTX_DIR", str(folder))
    yield
    for path in folder.iterdir():
        digest = hashlib.sha256(path.read_bytes()).digest()
        if digest not in assembled:
            assert_assembles(path.read_text())
            assembled.add(digest)
        path.unlink()
