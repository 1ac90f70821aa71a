"""Frit against ONNX Runtime and OpenVINO. `make bench` runs it; docs/performance.md says how."""
