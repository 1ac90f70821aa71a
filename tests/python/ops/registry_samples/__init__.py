"""One call of each operator in the registry, written to suit any of the operator's rows."""

from registry_samples import general, quantized, transformers

SAMPLES = general.SAMPLES | transformers.SAMPLES | quantized.SAMPLES
