"""Einsum, determinants, and matrices that are made from indices."""

import numpy as np

from graphs import onnx_type
from operator_case import f32, ints, op, tensor, weights


def einsum(equation, *operands):
    return op("Einsum", *operands, equation=equation, numpy=lambda *xs: np.einsum(equation, *xs))


def einsums():
    yield einsum("bhid,bhjd->bhij", f32("a", 2, "p", "b"), f32("a", 2, "q", "b"))
    yield einsum("bhwc,hkc->bhwk", f32("a", "h", "w", "p"), f32("h", "q", "p"))
    yield einsum("bchw,bqc->bqhw", f32("a", "p", "h", "w"), f32("a", "b", "p"))
    yield einsum("i,j->ji", f32("a"), f32("b"))
    yield einsum("...ii->...i", f32("a", "b", "b"))
    yield einsum("iji", f32("a", "b", "a"))
    yield einsum(" b A ", f32("a", "b"))
    yield einsum("...ij,...jk", f32("a", 1, "p", "q"), f32("b", "q", 3))
    yield einsum("ij,jk->ik", f32("p", 1), f32("b", "q"))
    yield einsum("ij,kl,jk,lm,->i", f32("a", "p"), f32("q", 3), f32("p", "q"), f32(3, "b"), f32())
    yield einsum("ij,ij,ij->j", *[tensor("int8", "a", "b").between(-100, 100)] * 3)
    yield op("Einsum", f32("a", "p", 8), weights(4, 5, 8), equation="bsd,hed->bhse")
    halves = tensor("float16", "p", "q")
    yield op("Einsum", halves, halves, equation="ij,kj->ik")


def determinants():
    yield op("Det", f32("a", "p", "p").between(-0.6, 0.6), opset=11)
    yield op("Det", tensor("float64", "b", "a", "a").among(0, 0, 1, -1), numpy=np.linalg.det)


def indicators():
    yield op("EyeLike", f32("a", "b"), k=-1, opset=9)
    yield op("EyeLike", tensor("int32", "a", "b"), k=2, dtype=onnx_type("float64"))
    yield op("OneHot", tensor("int64", "p", "q").between(-6, 6), ints(4), f32(2), opset=11)
    yield op("OneHot", f32("p", "q").among(*range(7)), np.float32(5.5), f32(2), axis=1, opset=9)
    # ONNX Runtime traps on no indices, and does not truncate indices that are floats.
    rows = np.eye(3, dtype=bool)
    fractions = f32("a", "b").between(0, 2.9)
    yield op("OneHot", fractions, ints(3), rows[1, :2], numpy=lambda x: rows[x.astype(int)])
    yield op("OneHot", tensor("int64", "p"), np.int64(3), tensor("int64", 2), axis=0)


CASES = [*einsums(), *determinants(), *indicators()]
