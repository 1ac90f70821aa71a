"""Real models through the provider."""

import functools
import json
import subprocess
import sys

import pytest

import frit.provider
from providers import open_session, parts_of, run
from zoo import files
from zoo.catalog import CATALOG
from zoo.measure import Comparison

pytestmark = [pytest.mark.provider, pytest.mark.full]

GENERATE = """
import sys
import onnxruntime_genai as genai

folder, *plugin = sys.argv[1:]
genai.disable_telemetry_events()
config = genai.Config(folder)
if plugin:
    name, library, overlay = plugin
    genai.register_execution_provider_library(name, library)
    config.append_provider(name)
    config.overlay(overlay)
model = genai.Model(config)
tokenizer, parameters = genai.Tokenizer(model), genai.GeneratorParams(model)
parameters.set_search_options(max_length=32)
generator = genai.Generator(model, parameters)
generator.append_tokens(tokenizer.encode("The capital of France is"))
while not generator.is_done():
    generator.generate_next_token()
print(tokenizer.decode(generator.get_sequence(0)))
"""

REGISTER_TWICE = """
import sys
import onnxruntime
import onnxruntime_genai as genai

genai.disable_telemetry_events()
onnxruntime.register_execution_provider_library(*sys.argv[1:])
genai.register_execution_provider_library(*sys.argv[1:])
"""


@pytest.mark.parametrize("name", CATALOG)
def test_a_model_of_the_zoo_is_one_part_and_is_accurate(name):
    entry = CATALOG[name]
    with files.one_at_a_time():
        path, *_ = (make() for make in [entry.path, entry.original] if make)
    session = open_session(path)
    assert len(parts_of(session)) == 1
    comparison = Comparison(
        entry,
        functools.partial(run, session),
        lambda other: functools.partial(run, open_session(other)),
    )
    for size in entry.sizes:
        entry.workload(comparison, size)
    assert comparison.is_accurate, (comparison.error, comparison.peer_error)


def test_a_second_copy_of_onnx_runtime_is_refused():
    command = [
        sys.executable,
        "-c",
        REGISTER_TWICE,
        frit.provider.NAME,
        frit.provider.library_path(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "serves another copy of ONNX Runtime" in done.stderr


def test_genai_generates_the_same_text():
    with files.one_at_a_time():
        folder = files.from_genai("fp32").parent

    def generate(*plugin):
        return subprocess.check_output([sys.executable, "-c", GENERATE, folder, *plugin], text=True)

    only_frit = {"session.disable_cpu_ep_fallback": "1"}
    overlay = json.dumps({"model": {"decoder": {"session_options": only_frit}}})
    text = generate(frit.provider.NAME, frit.provider.library_path(), overlay)
    assert "Paris" in text
    assert text == generate()
