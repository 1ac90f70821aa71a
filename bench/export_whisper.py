"""Exports openai/whisper-tiny to ONNX, with a merged decoder that branches on use_cache_branch.

Needs optimum-onnx 0.1.0, optimum 2.1.0, transformers 4.57.6, torch 2.13.0, onnx 1.22.0 and
onnxruntime 1.26.0.
"""

import argparse

from optimum.exporters.onnx import main_export


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the folder to write, for the tests' FRIT_WHISPER variable")
    output = parser.parse_args().output

    task = "automatic-speech-recognition-with-past"
    main_export("openai/whisper-tiny", output, task=task, opset=18, do_validation=False)


if __name__ == "__main__":
    main()
