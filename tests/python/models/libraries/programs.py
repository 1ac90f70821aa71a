"""Uses other projects' libraries as their own manuals do: programs.py ENGINE FOLDER NAME...

Each program reads its models and inputs from FOLDER, and its arrays go to FOLDER/ENGINE-NAME.npz.
"""

import sys
from pathlib import Path

import numpy as np

SENTENCES = ["A cat sat on the mat.", "A kitten is sitting on a very old rug.", "Rates rose."]
SEARCHES = {"greedy": {}, "beams": {"num_beams": 3}}


def feature_extraction(folder):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder / "minilm")
    model = ORTModelForFeatureExtraction.from_pretrained(folder / "minilm", file_name="model.onnx")
    for model.use_io_binding in False, True:
        for count in 3, 1:
            inputs = tokenizer(SENTENCES[:count], padding=True, return_tensors="pt")
            yield f"{count} {model.use_io_binding}", model(**inputs).last_hidden_state


def causal_generation(folder):
    """Exports a small decoder with random weights, and continues prompts of three lengths."""
    import torch
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 300, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    original = LlamaForCausalLM(LlamaConfig(**sizes, **heads, initializer_range=0.1)).eval()
    original.save_pretrained(folder / "llama")
    model = ORTModelForCausalLM.from_pretrained(folder / "llama", export=True)
    mask = torch.tensor([[1] * 7, [0] * 3 + [1] * 4, [0] * 6 + [1]])
    prompts = {"input_ids": torch.randint(3, 300, mask.shape) * mask, "attention_mask": mask}
    # 30 tokens take a cache past the room that it is first given.
    settings = {"max_new_tokens": 30, "min_new_tokens": 30, "pad_token_id": 0}
    for name, search in SEARCHES.items():
        yield f"{name} torch", original.generate(**prompts, **search, **settings)
        for model.use_io_binding in False, True:
            output = model.generate(
                **prompts, **search, **settings, return_dict_in_generate=True, output_logits=True
            )
            yield f"{name} {model.use_io_binding}", output.sequences
            yield f"{name} {model.use_io_binding} logits", torch.stack(output.logits)


def whisper(folder):
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(folder / "whisper")
    inputs = processor(np.load(folder / "speech.npy"), sampling_rate=16000, return_tensors="pt")
    model = ORTModelForSpeechSeq2Seq.from_pretrained(folder / "whisper", export=True)
    for model.use_io_binding in False, True:
        for name, search in SEARCHES.items():
            tokens = model.generate(inputs.input_features, **search, max_new_tokens=20)
            texts = processor.batch_decode(tokens, skip_special_tokens=True)
            yield f"{name} {model.use_io_binding}", texts


def embedder(folder):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder / "embedder"), backend="onnx")
    yield "embeddings", model.encode(SENTENCES)


def cross_encoder(folder):
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(folder / "cross-encoder"), backend="onnx")
    yield "scores", model.predict([("Where does the kitten sit?", each) for each in SENTENCES])


def optimizer(folder):
    """Has Optimum drive ONNX Runtime's optimiser of transformers, and runs the result."""
    import onnx
    from optimum.onnxruntime import (
        AutoOptimizationConfig,
        ORTModelForFeatureExtraction,
        ORTOptimizer,
    )
    from transformers import AutoTokenizer

    tool = ORTOptimizer.from_pretrained(folder / "minilm", file_names=["model.onnx"])
    saved = tool.optimize(AutoOptimizationConfig.O2(), folder / "optimized")
    graph = onnx.load(saved / "model_optimized.onnx").graph
    yield "operators", sorted(node.op_type for node in graph.node)
    model = ORTModelForFeatureExtraction.from_pretrained(saved, file_name="model_optimized.onnx")
    inputs = AutoTokenizer.from_pretrained(folder / "minilm")(SENTENCES[0], return_tensors="pt")
    yield "states", model(**inputs).last_hidden_state


def block_quantizer(folder):
    import onnx
    import onnxruntime
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    tool = MatMulNBitsQuantizer(onnx.load(folder / "product.onnx"), block_size=32)
    tool.process()
    model = tool.model.model
    yield "operators", [node.op_type for node in model.graph.node]
    yield "bytes", np.frombuffer(model.SerializeToString(), np.uint8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    yield "y", session.run(None, {"x": np.eye(64, dtype=np.float32)})[0]


def genai(folder):
    import onnxruntime_genai

    tensor = onnxruntime_genai.Tensor(np.float32([[1, 2, 3]]))
    yield "tensor", tensor.as_numpy().copy()


def rapidocr(folder):
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    image = Image.new("RGB", (420, 140), "white")
    for row, text in enumerate(["The morning train", "Platform 42"]):
        ImageDraw.Draw(image).text((20, 20 + 55 * row), text, "black", ImageFont.load_default(36))
    result = RapidOCR()(np.array(image))
    yield from {"texts": result.txts, "boxes": result.boxes, "scores": result.scores}.items()


if __name__ == "__main__":
    engine, folder, *names = sys.argv[1:]
    if engine == "frit":
        import frit.onnxruntime

        frit.onnxruntime.install()
    for name in names:
        arrays = {key: np.asarray(value) for key, value in globals()[name](Path(folder))}
        np.savez(Path(folder, f"{engine}-{name}"), **arrays)
        # The tools alone may open ONNX Runtime's extension.
        if engine != "frit" or name not in ("optimizer", "block_quantizer"):
            other_engine = "onnxruntime_pybind" if engine == "frit" else "libfrit"
            assert other_engine not in Path("/proc/self/maps").read_text(), name
