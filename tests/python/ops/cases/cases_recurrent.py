"""Recurrent layers, and batches of padded sequences."""

from operator_case import f32, op, tensor, weights

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# "h" is at least 7.
LENGTHS = tensor("int32", "q").between(0, 7)
BOTH = "bidirectional"


def layer(kind, length, *, lengths="", peepholes=False, width=19, **attributes):
    directions = 2 if attributes.get("direction") == BOTH else 1
    rows = GATES[kind] * width
    states = [f32(directions, "q", width)] * (2 if kind == "LSTM" else 1)
    operands = [f32(length, "q", 6), weights(directions, rows, 6), weights(directions, rows, width)]
    operands += [weights(directions, 2 * rows), lengths, *states]
    operands += [weights(directions, 3 * width)] if peepholes else []
    return op(
        kind,
        *operands,
        outputs=1 + len(states),
        hidden_size=width,
        guarded=length != 1,
        **attributes,
    )


def lstms():
    for length in [1, "h"]:
        yield layer("LSTM", length)
        yield layer("LSTM", length, direction=BOTH, peepholes=True)
    yield layer("LSTM", "h", direction="reverse", clip=0.5, opset=7)
    yield layer("LSTM", "h", input_forget=1, width=1)
    yield layer("LSTM", "h", direction=BOTH, lengths=LENGTHS)
    yield op("LSTM", f32(1, "q", 3), f32(1, 8, 3), f32(1, 8, 2), hidden_size=2)
    yield layer(
        "LSTM",
        1,
        direction=BOTH,
        activations=["HardSigmoid", "Softsign", "Affine", "sigmoid", "Elu", "ScaledTanh"],
        activation_alpha=[0.3, 0.5, 0.7, 1.5],
        activation_beta=[0.4, 0.1, 0.6],
    )


def grus():
    for late in [0, 1]:
        yield layer("GRU", 1, linear_before_reset=late, clip=0.5)
        yield layer("GRU", "h", linear_before_reset=late, direction=BOTH, lengths=LENGTHS)
    yield layer("GRU", 1, activations=["HardSigmoid", "LeakyRelu"], opset=7)
    yield op(
        "GRU", f32(1, "q", 3), f32(1, 6, 3), f32(1, 6, 2), hidden_size=2, linear_before_reset=1
    )


def rnns():
    yield layer("RNN", "h", direction="reverse", lengths=LENGTHS)
    yield layer("RNN", 1, direction=BOTH, activations=["Relu", "Softplus"], clip=1.0)
    yield layer("RNN", 1, activations=["Sigmoid", "Sigmoid"], opset=7)


def reversals():
    lengths = tensor("int64", "p").between(1, 7)
    yield op("ReverseSequence", f32("h", "p", "q"), lengths)
    yield op("ReverseSequence", tensor("int8", "p", "h"), lengths, batch_axis=0, time_axis=1)
    # For a length of 0, ONNX Runtime leaves the sequence unwritten.
    yield op("ReverseSequence", f32("b", "a"), tensor("int64", "a").among(0), numpy=lambda x, _: x)


CASES = [*lstms(), *grus(), *rnns(), *reversals()]
