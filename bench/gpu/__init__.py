"""Frit against PyTorch on a GPU, in float16. docs/cuda.md says how to run the races."""
