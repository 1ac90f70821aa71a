"""Well-known architectures that torchvision, timm and transformers lack, from PyTorch's layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class Wired(nn.Module):  # type: ignore[misc]
    """Some layers, and a function of the input and those layers."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.layers)


def _conv(inputs: int, outputs: int, size: int = 3) -> Any:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2)


def _conv_norm_relu(inputs: int, outputs: int) -> Any:
    return nn.Sequential(_conv(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU())


def _residual(*layers: Any) -> Any:
    return Wired(lambda x, body: x + body(x), nn.Sequential(*layers))


def _recurrent(layer: Any, classes: int) -> Any:
    width = layer.hidden_size * (1 + layer.bidirectional)
    return Wired(lambda x, steps, head: head(steps(x)[0]), layer, nn.Linear(width, classes))


def unet() -> Any:
    def double(inputs: int, outputs: int) -> Any:
        return nn.Sequential(_conv_norm_relu(inputs, outputs), _conv_norm_relu(outputs, outputs))

    def level(width: int) -> Any:
        inner = [level(2 * width)] if width < 128 else []
        up = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        below = nn.Sequential(nn.MaxPool2d(2), double(width, 2 * width), *inner, up)
        return Wired(
            lambda x, below, join: join(torch.cat([x, below(x)], 1)),
            below,
            double(2 * width, width),
        )

    return nn.Sequential(double(3, 16), level(16), _conv(16, 2, 1))


def espcn() -> Any:
    layers = [_conv(3, 64, 5), nn.Tanh(), _conv(64, 32), nn.Tanh(), _conv(32, 27)]
    return nn.Sequential(*layers, nn.PixelShuffle(3))


def edsr() -> Any:
    blocks = [_residual(_conv(64, 64), nn.ReLU(), _conv(64, 64)) for _ in range(4)]
    tail = [_conv(64, 256), nn.PixelShuffle(2), _conv(64, 3)]
    return nn.Sequential(_conv(3, 64), _residual(*blocks, _conv(64, 64)), *tail)


def dense_residuals() -> Any:
    """The generator of ESRGAN, with three dense blocks."""

    def dense(x: Any, *layers: Any) -> Any:
        features = [x]
        for layer in layers[:-1]:
            features.append(nn.functional.leaky_relu(layer(torch.cat(features, 1)), 0.2))
        return x + 0.2 * layers[-1](torch.cat(features, 1))

    def block() -> Any:
        return Wired(dense, *(_conv(64 + 32 * i, 32 if i < 4 else 64) for i in range(5)))

    tail = [nn.Upsample(scale_factor=2), _conv(64, 64), nn.LeakyReLU(0.2), _conv(64, 3)]
    return nn.Sequential(_conv(3, 64), _residual(block(), block(), block()), *tail)


def separable_speech() -> Any:
    """QuartzNet's blocks: long depthwise filters along time, each with a pointwise one."""

    def separable(inputs: int, taps: int, dilation: int = 1) -> Any:
        padding = dilation * (taps // 2)
        depthwise = nn.Conv1d(inputs, inputs, taps, 1, padding, dilation, inputs, bias=False)
        return nn.Sequential(depthwise, nn.Conv1d(inputs, 256, 1), nn.BatchNorm1d(256), nn.ReLU())

    blocks = [_residual(separable(256, taps), separable(256, taps)) for taps in [33, 39, 51, 63]]
    return nn.Sequential(separable(64, 33), *blocks, separable(256, 87, 2), nn.Conv1d(256, 29, 1))


def lstm_stack() -> Any:
    return _recurrent(nn.LSTM(256, 512, 2, batch_first=True), 1000)


def bidirectional_gru() -> Any:
    return _recurrent(nn.GRU(128, 128, 2, batch_first=True, bidirectional=True), 20)


def bidirectional_lstm() -> Any:
    return _recurrent(nn.LSTM(300, 200, batch_first=True, bidirectional=True), 20)


def crnn() -> Any:
    layers = []
    for inputs, outputs, across in [(1, 32, 2), (32, 64, 2), (64, 128, 1), (128, 128, 1)]:
        layers += [_conv_norm_relu(inputs, outputs), nn.MaxPool2d((2, across))]
    return Wired(
        lambda x, features, steps: steps(features(x).flatten(1, 2).transpose(1, 2)),
        nn.Sequential(*layers),
        _recurrent(nn.LSTM(256, 128, 2, batch_first=True, bidirectional=True), 97),
    )
