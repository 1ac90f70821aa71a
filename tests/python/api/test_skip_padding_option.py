"""The option `skip_padding` reaches the compiler from every interface."""

import pickle

import pytest

import frit
import frit.onnxruntime as ort
from cached_models import check_layers, layers

FROM_FOLDER = "loaded from a compiled folder"


@pytest.mark.parametrize("is_stored_with_it", [False, True])
def test_a_stored_variant_serves_only_the_same_option(command, monkeypatch, is_stored_with_it):
    flag = "--skip-padding" * is_stored_with_it
    # A saved graph is the same graph for `load` and for `compile`.
    command(f"compile model.onnx --cache-dir folder {flag}", frit.load_graph(layers()).to_bytes())
    monkeypatch.setenv("FRIT_CACHE_DIR", "folder")
    for skips in False, True:
        options = ort.SessionOptions()
        options.add_session_config_entry("frit.skip_padding", str(int(skips)))
        loaded = frit.load("model.onnx", skip_padding=skips)
        for model in (
            loaded,
            pickle.loads(pickle.dumps(loaded)),
            frit.compile(frit.load_graph("model.onnx"), skip_padding=skips),
            ort.InferenceSession("model.onnx", options)._frit_model,
        ):
            check_layers(model)
            assert (FROM_FOLDER in model.explain()) == (skips == is_stored_with_it)


def test_the_configuration_entry_is_0_or_1():
    options = ort.SessionOptions()
    options.add_session_config_entry("frit.skip_padding", "yes")
    with pytest.raises(frit.InputError, match="must be '0' or '1', not 'yes'"):
        ort.InferenceSession(layers(), options)
