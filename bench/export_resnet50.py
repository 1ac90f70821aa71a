"""Exports microsoft/resnet-50 to ONNX with any batch size. Needs torch, transformers and onnx."""

import argparse

import torch
from transformers import ResNetForImageClassification


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the .onnx file to write, for compare.py --resnet")
    output = parser.parse_args().output

    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50", return_dict=False)
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 3, 224, 224),),
        output,
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_axes={"pixel_values": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
