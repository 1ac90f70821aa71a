// Lays out the facts that page.cpp gathers. A model's names only ever become text nodes.
"use strict";

const facts = JSON.parse(document.getElementById("facts").textContent);
const allSteps = facts.functions.flatMap((f) => f.variants).flatMap((variant) => variant.steps);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const secondsOf = (steps) => sum(steps.map((step) => step.seconds));
const totalSeconds = secondsOf(allSteps);

// The search looks for no layer of more steps than this, so that the search is linear in a model's
// length.
const LONGEST_LAYER = 200;
const EDGE_MARGIN = 110;
const SLOWEST_SHOWN = 8;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const percent = (seconds) => (seconds ? `${((100 * seconds) / totalSeconds).toFixed(1)}%` : "");
const milliseconds = (seconds) => `${(seconds * 1e3).toPrecision(4)} ms`;

function bytesText(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["bytes", "KiB", "MiB", "GiB"][power];
  return `${power ? (bytes / 1024 ** power).toFixed(1) : bytes} ${unit}`;
}

function titledList(title, lines) {
  if (!lines.length) return [];
  return [html("h3", {}, title), html("ul", {}, lines.map((line) => html("li", {}, line)))];
}

// Splits the steps into runs. A run is `times` layers in a row, each of `period` like steps.
function findRuns(steps) {
  const kinds = steps.map((step) => step.kernel ?? step.name);
  const runs = [];
  for (let start = 0; start < steps.length; ) {
    let best = { start, period: 1, times: 1 };
    for (let period = 1; period <= LONGEST_LAYER; period++) {
      let end = start + period;
      while (end < steps.length && kinds[end] === kinds[end - period]) end++;
      const times = Math.floor((end - start) / period);
      const hidden = (times - 1) * period;
      if (hidden > Math.max(1, (best.times - 1) * best.period)) best = { start, period, times };
    }
    runs.push(best);
    start += best.period * best.times;
  }
  return runs;
}

// The rows of a run. Each row has the numbers of the steps that it stands for.
function rowsOf({ start, period, times, isUnrolled }) {
  const range = (length, at) => Array.from({ length }, (_, i) => at(i));
  if (isUnrolled) return range(period * times, (i) => [start + i]);
  return range(period, (i) => range(times, (layer) => start + layer * period + i));
}

const timeBar = (seconds, longest) =>
  html("div", { class: "bar", style: `width:${(100 * seconds) / longest}%` });

function stepRow(variant, numbers, longest) {
  const steps = numbers.map((number) => variant.steps[number]);
  const [step] = steps;
  const seconds = secondsOf(steps);
  const ports = (key, arrow) =>
    step[key].map((name) => html("span", { class: "port" }, `${arrow} ${name}`));
  const refusals = variant.refusals
    .filter(([producer]) => step.nodes.includes(producer))
    .map(([producer, consumer, reason]) => `${producer} into ${consumer}: ${reason}`);
  const figures = [
    step.kernel !== null && `kernel ${step.kernel}`,
    seconds && `${milliseconds(seconds / steps.length)} each`,
    step.weights && `weights: ${bytesText(step.weights)}`,
    step.scratch && `scratch: ${step.scratch}`,
    ...(step.copies ?? []),
  ];
  const summary = html("summary", {},
    html("span", { class: "faint" }, `${numbers[0]}`),
    html("span", {},
      html("b", {}, step.name), ports("inputs", "from"), ports("outputs", "to"),
      html("span", { class: "node" }, `${count(step.nodes.length, "node")}, to ${step.nodes.at(-1)}`)),
    html("code", {}, step.results),
    html("span", {}, seconds && timeBar(seconds, longest)),
    html("span", { class: "share" }, percent(seconds)));
  return html("details", { class: "step" }, summary,
    html("div", {},
      html("p", {}, figures.filter(Boolean).join("; ")),
      titledList("Source nodes", step.nodes),
      titledList("Not fused", refusals)));
}

// Draws an arc for each result that passes from one row to another. An arc that points up goes to
// the next layer.
function drawEdges(canvas, variant, rowOfStep) {
  const top = canvas.getBoundingClientRect().top;
  const heights = new Map([...new Set(rowOfStep)].map((row) => {
    const box = row.firstChild.getBoundingClientRect();
    return [row, box.top + box.height / 2 - top];
  }));
  const arcs = new Map();
  variant.steps.forEach((step, number) => {
    for (const earlier of step.after) {
      const rows = [rowOfStep[earlier], rowOfStep[number]];
      const [from, to] = rows.map((row) => heights.get(row));
      if (from === to || arcs.has(`${from} ${to}`)) continue;
      const x = EDGE_MARGIN - Math.min(EDGE_MARGIN * 1.3, 5 * Math.abs(to - from) ** 0.5 - 16);
      const d = `M${EDGE_MARGIN},${from} C${x},${from} ${x},${to} ${EDGE_MARGIN},${to}`;
      const arc = svg("path", { d, "stroke-dasharray": to < from ? "4 3" : "none" });
      arcs.set(`${from} ${to}`, Object.assign(arc, { rows }));
    }
  });
  const dots = [...heights.values()].map((cy) => svg("circle", { cx: EDGE_MARGIN, cy, r: 3 }));
  canvas.replaceChildren();
  fill(canvas, {}, [[...arcs.values()], dots]);
}

function graphOf(variant, arena) {
  const graph = html("div", { class: "graph" });
  const canvas = svg("svg", { class: "edges" });
  const runs = findRuns(variant.steps);
  const rowOfStep = [];

  function light(row) {
    for (const arc of canvas.children) arc.classList.toggle("lit", !!arc.rows?.includes(row));
    for (const block of arena?.children ?? []) {
      block.classList.toggle("lit", rowOfStep[block.firstStep] === row);
    }
  }

  function repeatBox(run, rows) {
    const end = run.start + run.period * run.times;
    const share = percent(secondsOf(variant.steps.slice(run.start, end)));
    const button = html("button", {}, run.isUnrolled ? "show once" : "show each");
    button.onclick = () => {
      run.isUnrolled = !run.isUnrolled;
      layOut();
    };
    const title = `${run.times} × ${count(run.period, "step")}${share && `: ${share} of the time`}`;
    return html("div", { class: "repeat" }, html("p", {}, html("b", {}, title), button), rows);
  }

  function layOut() {
    const timeOf = (numbers) => secondsOf(numbers.map((number) => variant.steps[number]));
    const longest = runs.flatMap(rowsOf).map(timeOf).reduce((a, b) => Math.max(a, b), 0);
    const parts = runs.flatMap((run) => {
      const rows = rowsOf(run).map((numbers) => {
        const row = stepRow(variant, numbers, longest);
        row.onmouseenter = () => light(row);
        for (const number of numbers) rowOfStep[number] = row;
        return row;
      });
      return run.times > 1 ? [repeatBox(run, rows)] : rows;
    });
    graph.replaceChildren();
    fill(graph, {}, [canvas, parts]);
  }

  layOut();
  graph.redraw = () => drawEdges(canvas, variant, rowOfStep);
  new ResizeObserver(graph.redraw).observe(graph);
  return graph;
}

function arenaOf({ arena, steps }) {
  if (!arena?.bytes) return null;
  const scale = 1000 / arena.bytes;
  const blocks = arena.blocks.map((block) => {
    const attributes = {
      class: block.scratch ? "scratch" : "",
      x: block.first,
      width: block.last - block.first + 1,
      y: 1000 - (block.offset + block.bytes) * scale,
      height: block.bytes * scale,
    };
    const title = `${bytesText(block.bytes)}, from step ${block.first}: ${steps[block.first].name}`;
    return Object.assign(svg("rect", attributes, svg("title", {}, title)), { firstStep: block.first });
  });
  const frame = { class: "arena", viewBox: `0 0 ${steps.length} 1000`, preserveAspectRatio: "none" };
  return svg("svg", frame, blocks);
}

function variantSection(variant, isOpen) {
  const arena = arenaOf(variant);
  const kernels = new Set(variant.steps.map((step) => step.kernel).filter((k) => k !== null));
  const share = percent(secondsOf(variant.steps));
  const heading =
    `Variant ${variant.number}${variant.general ? " (general)" : ""}: ` +
    `${count(variant.steps.length, "step")}, ${count(kernels.size, "distinct kernel")}` +
    (share && `, ${share} of the time`);
  const folded = (title, lines) =>
    lines.length && html("details", {},
      html("summary", {}, `${title} (${lines.length})`),
      html("ul", {}, lines.map((line) => html("li", {}, line))));
  return html("details", isOpen ? { class: "variant", open: "" } : { class: "variant" },
    html("summary", {}, heading),
    variant.cause && html("p", {}, `Compiled because ${variant.cause}`),
    titledList("Guards", variant.guards.length ? variant.guards : ["none"]),
    folded("Requirements", variant.requirements),
    folded("Named sizes", variant.sizes),
    arena && [
      html("h3", {}, `Arena: ${bytesText(variant.arena.bytes)}`),
      html("p", { class: "faint" }, "Steps go right and addresses up. Scratch is orange."),
      arena,
    ],
    html("h3", {}, "Kernels, in the order in which they run"),
    html("p", { class: "faint" }, "Click one for its source nodes, and for what did not fuse."),
    graphOf(variant, arena));
}

// Steps that have one name and one type of results share a row, as a model's layers do.
function slowestSection() {
  const rows = new Map();
  for (const step of allSteps.filter((each) => each.seconds)) {
    const key = JSON.stringify([step.name, step.results]);
    if (!rows.has(key)) rows.set(key, []);
    rows.get(key).push(step);
  }
  if (!rows.size) return null;
  const slowest = [...rows.values()].sort((a, b) => secondsOf(b) - secondsOf(a));
  const row = (steps) => {
    const [step] = steps;
    const seconds = secondsOf(steps);
    return html("div", { class: "slow" },
      html("span", { class: "faint" }, `${steps.length} ×`),
      html("span", {},
        html("b", {}, step.name),
        html("span", { class: "node" }, `${milliseconds(seconds)}, to ${step.nodes.at(-1)}`)),
      html("code", {}, step.results),
      html("span", {}, timeBar(seconds, secondsOf(slowest[0]))),
      html("span", { class: "share" }, percent(seconds)));
  };
  return html("section", {}, html("h2", {}, "Slowest kernels"), slowest.slice(0, SLOWEST_SHOWN).map(row));
}

function functionSection({ role, variants }, number) {
  const hasRun = (variant) => variant.arena !== null;
  const isOpen = (variant) => hasRun(variant) || !variants.some(hasRun);
  return html("section", {},
    facts.functions.length > 1 && html("h2", {}, `Function ${number}: ${role}`),
    variants.length ? variants.map((each) => variantSection(each, isOpen(each))) : "Not run yet.");
}

const call = facts.inputs.map(({ name, dtype, shape }) => `${name}: ${dtype}[${shape.join(", ")}]`);
const place = facts.device === "cpu" ? `up to ${count(facts.threads, "thread")}` : facts.device;
fill(document.body, {}, [
  html("h1", {}, document.title),
  html("p", {}, facts.timed
    ? `One call takes ${milliseconds(totalSeconds)} on ${place}, in Frit ${facts.version}. ` +
      "The times and the arena are for:"
    : `This machine lacks ${facts.device}, so nothing is timed. Frit ${facts.version} compiled for:`),
  html("ul", {}, call.map((line) => html("li", {}, line))),
  slowestSection(),
  facts.functions.map(functionSection),
]);
for (const graph of document.querySelectorAll(".graph")) graph.redraw();
