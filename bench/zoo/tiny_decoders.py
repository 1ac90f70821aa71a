"""Makes small decoders with random weights, and converts them with ONNX Runtime GenAI's builder.

This file needs the packages of requirements.txt and genai-requirements.txt, and runs in their
environment. One process makes all the models, since importing those packages takes the longest.
"""

import argparse
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
import torch
import transformers

VOCABULARY = 160
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
HEADS = SIZES | {"head_dim": 32}
# The window is shorter than the tests' prompts.
WINDOW = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
CONVOLUTION = {"layer_types": ["conv", "full_attention"]}
DELTA_NET = HEADS | {
    "head_dim": 64,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 10000.0,
        "partial_rotary_factor": 0.25,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
# A sequence that passes 16 tokens changes to the long factors.
LONG_ROPE = {
    "original_max_position_embeddings": 16,
    "rope_parameters": {
        "rope_type": "longrope",
        "type": "longrope",
        "rope_theta": 10000.0,
        "short_factor": [1.0 + i / 16 for i in range(16)],
        "long_factor": [2.0 + i for i in range(16)],
    },
}

#: For each family, its class in transformers and that class's configuration.
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "qwen3": ("Qwen3ForCausalLM", HEADS),
    "gemma3": ("Gemma3ForCausalLM", HEADS | WINDOW),
    "phi3": ("Phi3ForCausalLM", SIZES | LONG_ROPE),
    "lfm2": ("Lfm2ForCausalLM", SIZES | CONVOLUTION),
    "lfm2-moe": ("Lfm2MoeForCausalLM", SIZES | CONVOLUTION | EXPERTS | {"num_dense_layers": 1}),
    "gpt-oss": (
        "GptOssForCausalLM",
        HEADS | WINDOW | {"num_local_experts": 8, "num_experts_per_tok": 2},
    ),
    "qwen3.5": (
        "Qwen3_5ForConditionalGeneration",
        {"text_config": DELTA_NET, "vision_config": VISION},
    ),
    "qwen3.5-moe": (
        "Qwen3_5MoeForConditionalGeneration",
        {
            "text_config": DELTA_NET | EXPERTS | {"shared_expert_intermediate_size": 64},
            "vision_config": VISION,
        },
    ),
}
#: The builder's arguments. Its default for int4 rounds the activations to int8 too.
FORMS = {
    "fp32": ["-p", "fp32"],
    "int4": ["-p", "int4"],
    "int4-floats": ["-p", "int4", "--extra_options", "accuracy_level=1"],
}


def add_mxfp4_experts(path: Path) -> None:
    """The builder quantises gpt-oss from experts in MXFP4, as its published checkpoints have."""
    tensors = safetensors.torch.load_file(path)
    for name in [name for name in tensors if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, depth, columns = tensors[name].shape
        blocks = (experts, columns, depth // 32)
        tensors[f"{name}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
        # A scale is 2 to the power of its byte less 127.
        tensors[f"{name}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


def add_older_rope_settings(path: Path) -> None:
    """The builder wants flat settings for Gemma 3's angles, as transformers 4 had them."""
    config = json.loads(path.read_text())
    rope = config["rope_parameters"]
    rope |= rope["full_attention"]
    rope["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
    path.write_text(json.dumps(config))


def save_random(family: str, folder: Path) -> None:
    """Every parameter is drawn anew, since transformers starts many at 0 or 1."""
    name, settings = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * 0.08
    model.save_pretrained(folder)
    if family == "gpt-oss":
        add_mxfp4_experts(folder / "model.safetensors")
    if family == "gemma3":
        add_older_rope_settings(folder / "config.json")
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w0")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    tokenizer.save_pretrained(folder)


def convert(builder: Path, source: Path, form: str, folder: Path) -> None:
    paths = ["-i", source, "-o", folder, "-c", source / "cache"]
    sys.argv = [*map(str, [builder, *paths]), "-e", "cpu", *FORMS[form]]
    sys.path.insert(0, str(builder.parent))
    runpy.run_path(str(builder), run_name="__main__")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builder", type=Path, help="the file builder.py of GenAI")
    parser.add_argument("folder", type=Path, help="gets a folder FAMILY-FORM for each model")
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    arguments = parser.parse_args()
    for family in arguments.families:
        with tempfile.TemporaryDirectory() as source:
            save_random(family, Path(source))
            for form in FORMS:
                folder = arguments.folder / f"{family}-{form}"
                convert(arguments.builder, Path(source), form, folder)


if __name__ == "__main__":
    main()
