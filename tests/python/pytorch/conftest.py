"""These tests need PyTorch, so `make test-pytorch` runs them in the environment build/pytorch."""

import pytest
import torch

from frit._torch import segment


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def compilations(monkeypatch):
    """The graph of each model that the backend compiles, with the options."""
    compiled = []

    def compile_and_note(graph, compile=segment.compile, **options):
        compiled.append((graph, options))
        return compile(graph, **options)

    monkeypatch.setattr(segment, "compile", compile_and_note)
    return compiled
