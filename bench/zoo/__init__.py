"""Real models against ONNX Runtime. `make zoo` runs it, and docs/models.md gives the method."""

import os

# ONNX Runtime reads this variable when it is imported, here or in an exporter's process.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
