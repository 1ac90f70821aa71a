"""Real models against ONNX Runtime. `make zoo` runs it, and docs/models.md gives the method."""
