"""Five architectures from transformers, with random weights."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
import transformers

Tensors: TypeAlias = dict[str, torch.Tensor]


class Network(NamedTuple):
    #: The name of transformers' class, and how its configuration differs from the default.
    architecture: str
    configuration: Mapping[str, Any]
    #: Makes the inputs for a size, whose first number is the batch.
    inputs: Callable[..., Tensors]
    timed_size: tuple[int, ...]

    def build(self, **changes: Any) -> Any:
        """The same weights every time."""
        torch.manual_seed(0)
        architecture = getattr(transformers, self.architecture)
        model = architecture(architecture.config_class(**{**self.configuration, **changes})).eval()
        return model.encoder if model.config.is_encoder_decoder else model


def tokens(batch: int, length: int) -> Tensors:
    """Each text but the first has padding."""
    lengths = length - torch.arange(batch) * length // (2 * batch)
    mask = torch.arange(length) < lengths[:, None]
    return {"input_ids": torch.randint(1000, (batch, length)), "attention_mask": mask.long()}


def images(batch: int, height: int, width: int) -> Tensors:
    return {"pixel_values": torch.randn(batch, 3, height, width)}


def spectrograms(batch: int, frames: int) -> Tensors:
    return {"input_features": torch.randn(batch, 80, frames)}


# The shape of SmolLM2-135M, with 12 of its 30 layers.
_DECODER = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 12,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}

# The default configurations are those of BERT-base, ViT-B/16, ResNet-50 and Whisper tiny.
NETWORKS = {
    "bert": Network("BertModel", {}, tokens, (1, 128)),
    "vit": Network("ViTModel", {}, images, (1, 224, 224)),
    "resnet-50": Network("ResNetModel", {}, images, (1, 224, 224)),
    "whisper-encoder": Network("WhisperModel", {"decoder_layers": 0}, spectrograms, (1, 3000)),
    "llama": Network("LlamaForCausalLM", _DECODER, tokens, (1, 128)),
}
