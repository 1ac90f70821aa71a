"""`frit explain --html`, and the progress that a terminal sees."""

import json
import os
import pty
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import models
from cached_models import WIDTH, weights
from graphs import Graph, parse
from samples import SHOWN, named_model


def blocks(count):
    graph = Graph()
    x = graph.input("x", "float32", ["rows", WIDTH])
    for layer in range(count):
        x = graph.op("Softmax", graph.op("MatMul", x, weights(layer)))
    return graph.finish(x)


def facts():
    page = Path("page.html").read_text()
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


class Shown(HTMLParser):
    """The page once a browser has run its script."""

    def __init__(self):
        super().__init__()
        self.elements, self.text = [], ""
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
        page = Path("page.html").absolute().as_uri()
        line = [*browser, "--user-data-dir=browser", "--enable-logging=stderr", "--dump-dom", page]
        done = subprocess.run(line, capture_output=True, text=True, check=True, timeout=300)
        assert "CONSOLE" not in done.stderr
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.elements.append(f"{tag}.{dict(attributes).get('class') or ''}")

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


def test_the_page_has_each_step_with_its_time_and_memory(command):
    command("explain model.onnx --html page.html --dim rows=50", blocks(3))
    assert not re.search(r"\b(src|href)=|url\(|@import", Path("page.html").read_text())
    (variant,) = facts()["functions"][0]["variants"]
    steps = variant["steps"]
    assert [step["kernel"] for step in steps] == [0, 1] * 3
    assert [step["after"] for step in steps] == [[], [0], [1], [2], [3], [4]]
    assert (steps[0]["inputs"], steps[0]["nodes"]) == (["x"], ["'matmul0' (MatMul)"])
    assert (steps[0]["results"], steps[0]["weights"]) == ("float32[rows, 96]", 4 * 96 * 96)
    assert all(step["seconds"] > 0 for step in steps)
    arrays = [block for block in variant["arena"]["blocks"] if not block["scratch"]]
    assert [(a["first"], a["last"], a["bytes"]) for a in arrays] == [
        (step, step + 1, 50 * 96 * 4) for step in range(5)
    ]


def test_a_page_that_cannot_be_written_is_a_failure(command):
    result = command("explain model.onnx --html missing/page.html", blocks(1), status=1)
    assert "cannot write" in result.stderr


@pytest.mark.full
def test_a_browser_shows_repeated_layers_once(command):
    command(f"explain {models.minilm_path()} --html page.html --dim sequence_length=64")
    shown = Shown()
    assert "6 \N{MULTIPLICATION SIGN} 7 steps" in shown.text
    assert shown.elements.count("details.step") == 45 - 5 * 7
    assert shown.elements.count("path.") > 12
    assert shown.elements.count("div.slow") == 8
    assert shown.text.index("Slowest kernels") < shown.text.index("7 steps")
    assert shown.elements.count("rect.") > 50
    for text in ["float32[batch_size, sequence_length, 1536]", "Not fused", "Guards", "Arena"]:
        assert text in shown.text


@pytest.mark.full
def test_a_browser_shows_each_function(command):
    source = "(float[n] x) => (float[1, k] y) { found = NonZero(x) y = Cast<to = 1>(found) }"
    command("explain model.onnx --html page.html", parse(source))
    assert re.search("native kernel.*cut: function 1.*Function 1", Shown().text, re.DOTALL)


@pytest.mark.full
def test_a_browser_shows_names_as_text(command):
    command(
        "explain model.onnx --html page.html", named_model().replace(b"forged/..", b"</script>")
    )
    shown = Shown()
    assert SHOWN.replace("forged/..", "</script>") in shown.text
    assert shown.elements.count("script.") == 2


def test_only_a_terminal_sees_progress(command, pytestconfig):
    endless = """(float x) => (float y) <bool yes = {1}> {
        y = Loop("", yes, x) <body = b(int64 i, bool go, float v) => (bool on, float w) {
            on = Identity(go)
            w = Neg(v)
        }>
    }"""
    Path("model.onnx").write_bytes(parse(endless))
    reader, terminal = pty.openpty()
    line = [pytestconfig.rootpath / "build" / "frit", "run", "model.onnx", "--cache-dir", ""]
    with subprocess.Popen(line, stderr=terminal) as process:
        os.close(terminal)
        seen = b""
        try:
            while not re.search(
                rb"\rfrit: running for [\d.]+ s, (\d+) of \1 kernels compiled", seen
            ):
                seen += os.read(reader, 1000)
                assert len(seen) < 100_000
        finally:
            process.kill()
            os.close(reader)
    assert "\r" not in command("run model.onnx", blocks(1)).stderr
