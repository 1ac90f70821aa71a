"""Recurrent layers, whole, so that the length of a sequence stays symbolic."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from frit import ops
from frit._errors import UnsupportedError
from frit._torch.builder import Builder, Operand, maps, static


class _Cell(NamedTuple):
    layer: Callable[..., Any]
    #: For each gate in ONNX's order, its place in PyTorch's weights.
    gates: Sequence[int]
    activation: str | None = None


_LSTM = _Cell(ops.lstm, [0, 3, 1, 2])
_CELLS = {
    "lstm.input": _LSTM,
    "gru.input": _Cell(functools.partial(ops.gru, linear_before_reset=1), [1, 0, 2]),
    "rnn_tanh.input": _Cell(ops.rnn, [0], "Tanh"),
    "rnn_relu.input": _Cell(ops.rnn, [0], "Relu"),
}


def _layer(
    b: Builder,
    cell: _Cell,
    x: Any,
    states: Sequence[Any],
    directions: Sequence[Sequence[Operand]],
    is_reversed: bool = False,
) -> list[Any]:
    """Gives the sequence and the last states. Each direction has two weights, and maybe biases."""
    (width,) = static("hidden size", directions[0][1].shape[1])

    def stacked(*positions: int) -> Any:
        rows = [
            b.slice(weights[position].value, 0, gate * width, (gate + 1) * width)
            for weights in directions
            for position in positions
            for gate in cell.gates
        ]
        shape = [len(directions), -1, *directions[0][positions[0]].shape[1:]]
        return b.reshaped(ops.concat(rows, axis=0), shape)

    biases = stacked(2, 3) if len(directions[0]) == 4 else None
    way = "bidirectional" if len(directions) == 2 else "reverse" if is_reversed else "forward"
    sequence, *last = cell.layer(
        *(x, stacked(0), stacked(1), biases, None, *states),
        direction=way,
        hidden_size=width,
        activations=cell.activation and [cell.activation] * len(directions),
        results=1 + len(states),
    )
    sequence = ops.reshape(
        ops.transpose(sequence, perm=[0, 2, 1, 3]), [0, 0, len(directions) * width]
    )
    return [sequence, *last]


def _network(
    cell: _Cell,
    b: Builder,
    x: Operand,
    initial: Operand | Sequence[Operand],
    weights: Sequence[Operand],
    has_biases: bool,
    layers: int,
    dropout: float,
    is_training: bool,
    is_bidirectional: bool,
    is_batch_first: bool,
) -> Any:
    ways, each = 1 + is_bidirectional, 4 if has_biases else 2
    if is_training and dropout != 0:
        raise UnsupportedError("dropout")
    if len(weights) != layers * ways * each:
        raise UnsupportedError("proj_size")
    initial = [initial] if isinstance(initial, Operand) else initial
    directions = [weights[start : start + each] for start in range(0, len(weights), each)]
    value = ops.transpose(x.value, perm=[1, 0, 2]) if is_batch_first else x.value
    last_states = []
    for first in range(0, layers * ways, ways):
        states = [b.slice(state.value, 0, first, first + ways) for state in initial]
        value, *last = _layer(b, cell, value, states, directions[first : first + ways])
        last_states.append(last)
    value = ops.transpose(value, perm=[1, 0, 2]) if is_batch_first else value
    return [value, *(ops.concat(list(parts), axis=0) for parts in zip(*last_states, strict=True))]


for _name, _cell in _CELLS.items():
    maps(_name)(functools.partial(_network, _cell))


@maps("mkldnn_rnn_layer")
def lstm_of_onednn(b: Builder, x: Operand, *arguments: Any) -> Any:
    """One direction of one layer, to which torch.compile reduces an LSTM on the CPU."""
    weights, states, is_reversed = arguments[:4], arguments[4:6], arguments[6]
    has_biases = arguments[11]
    initial = [b.reshape(state, (1, *state.shape[-2:])).value for state in states]
    directions = [weights if has_biases else weights[:2]]
    sequence, *last = _layer(b, _LSTM, x.value, initial, directions, is_reversed)
    return [sequence, *(b.reshaped(x, state.shape) for x, state in zip(last, states, strict=True))]
