"""Small graphs on a GPU, and the sample of a long list of cases that every run takes."""

import numpy as np
import pytest

import frit


def on_gpu(function, **inputs):
    """Compiles `function` of inputs that are given as a dtype and a shape. The result takes arrays
    in that order, and has the model as its attribute."""
    graph = frit.Graph()
    graph.output("y", function(*(graph.input(name, *kind) for name, kind in inputs.items())))
    model = frit.compile(graph, device="cuda")

    def run(*arrays):
        return model.run(dict(zip(inputs, arrays, strict=True)))["y"]

    run.model = model
    return run


def normal(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def sampled(cases, step, name=str):
    """Every case is in the full run, and one in `step` is in the usual run too."""
    return [
        pytest.param(case, id=name(case), marks=[pytest.mark.full] if position % step else [])
        for position, case in enumerate(cases)
    ]
