"""Compiles a pipelined matrix product with Triton, for sm_80 and without a GPU.

The arguments are the operands' type, the result's type, and whether B is stored transposed. The
output is JSON with the PTX and what a launch needs."""

import json
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def matmul(a, b, c, rows, columns, depth, tile: tl.constexpr, transposed: tl.constexpr):
    row = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    column = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    sums = tl.zeros((tile, tile), c.dtype.element_ty)
    for start in range(0, depth, tile):
        k = start + tl.arange(0, tile)
        in_b = column * depth + k[:, None] if transposed else k[:, None] * columns + column
        left = tl.load(a + row * depth + k[None, :], (row < rows) & (k[None, :] < depth), 0)
        right = tl.load(b + in_b, (column < columns) & (k[:, None] < depth), 0)
        sums = tl.dot(left, right, sums, out_dtype=c.dtype.element_ty)
    tl.store(c + row * columns + column, sums, (row < rows) & (column < columns))


def main(operand, result, transposed):
    signature = {"a": f"*{operand}", "b": f"*{operand}", "c": f"*{result}"}
    signature |= dict.fromkeys(["rows", "columns", "depth"], "i32")
    constants = {"tile": 64, "transposed": transposed == "True"}
    signature |= dict.fromkeys(constants, "constexpr")
    # Aligned pointers and row lengths let Triton use cp.async.
    aligned = {(index,): [["tt.divisibility", 16]] for index in (0, 1, 2, 4, 5)}
    source = triton.compiler.ASTSource(matmul, signature, constants, aligned)
    kernel = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": 4, "num_stages": 3})
    threads = 32 * kernel.metadata.num_warps
    launch = {"ptx": kernel.asm["ptx"], "block": threads, "shared": kernel.metadata.shared}
    json.dump(launch | {"tile": constants["tile"]}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
