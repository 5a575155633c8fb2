// The first page: a verdict, what needs attention, and the trees.

import { h } from "./dom.js";
import { duration, plural, rate, UNKNOWN } from "./format.js";
import { isSilent, lagText, largest, linkTo, stateOf, tile, toneOf } from "./nodes.js";
import { problemItem, problemsOf } from "./problems.js";
import { drawTree, holdsSought } from "./tree.js";

const MOST_PROBLEMS = 4;

export function verdictOf(status) {
  const names = (nodes) => new Set(nodes.map((node) => node.name)).size;
  const unhealthy = names(status.nodes.filter((node) => !node.healthy));
  const all = plural(names(status.nodes), "node");
  if (unhealthy > 0) return { tone: "bad", text: `${unhealthy} of ${all} ${unhealthy === 1 ? "is" : "are"} unhealthy` };
  if (status.bottleneck) return { tone: "warn", text: "Healthy, but behind" };
  const tones = new Set(status.nodes.map(toneOf));
  if (tones.has("warn") || status.fileError) return { tone: "warn", text: "Healthy, with warnings" };
  if (tones.has("busy")) return { tone: "busy", text: "Healthy, but not yet current" };
  return { tone: "good", text: `All ${all} are healthy` };
}

// Every view has it, as no command works until the file is mended.
export function drawFileError({ fileError }) {
  if (!fileError) return null;
  const text = `The topology file cannot be read: ${fileError}`;
  const remedy = "No command works with it, and no node can start. The monitor goes on with the file as it was.";
  return h("ul.problems", { id: "file-error" }, problemItem({ tone: "bad", text, remedy }));
}

export function drawOverview(status, view) {
  const verdict = verdictOf(status);
  const origins = status.origins.filter((origin) => holdsSought(origin, view.sought));
  return [
    h(
      `section.summary.${verdict.tone}`,
      h("h1.verdict", { "aria-live": "polite" }, verdict.text),
      drawTiles(status),
      drawProblems(status, view),
    ),
    origins.map((origin) => h("section.panel", h("h2", `Stream ${origin.stream}`), drawTree(origin, view))),
    origins.length === 0 && h("p.empty", `No node has “${view.sought}” in its name.`),
  ];
}

function drawTiles(status) {
  const sinks = status.nodes.filter((node) => node.role === "sink");
  const isExcused = (node) => (isSilent(node) && node.healthy) || node.state === "paused" || node.delay_seconds > 0;
  const prompt = sinks.filter((node) => !isExcused(node));
  const streaming = sinks.filter((node) => node.healthy && node.state === "streaming");
  const origins = status.origins.filter((node) => !isSilent(node));
  const changes = origins.length > 0 ? origins.reduce((sum, node) => sum + node.changes_per_second, 0) : null;
  return h(
    "dl.tiles",
    tile("Sinks streaming", `${streaming.length} of ${sinks.length}`, othersThan(streaming, sinks)),
    drawLargestLag(prompt),
    tile("Changes", rate(changes), status.origins.length > 1 ? "from all sources" : "from the source"),
    drawBottleneck(status, origins.length > 0),
  );
}

function drawLargestLag(sinks) {
  if (sinks.length === 0) return tile("Largest lag", UNKNOWN, "no sink is following");
  const lag = largest(sinks, "lag_seconds");
  const unknown = sinks.filter((node) => node.lag_seconds === null).length;
  const place = lag >= 1 ? ["at ", linkTo(sinks.find((node) => node.lag_seconds === lag))] : "of the sinks that follow";
  return tile("Largest lag", lagText(lag), [place, lag !== null && unknown > 0 && `; unknown for ${unknown}`]);
}

function othersThan(streaming, sinks) {
  const counts = new Map();
  for (const node of sinks.filter((sink) => !streaming.includes(sink))) {
    const state = stateOf(node) === "error" ? "with an error" : stateOf(node);
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  return [...counts].map(([state, number]) => `${number} ${state}`).join(", ");
}

function drawBottleneck({ bottleneck, nodes }, isKnown) {
  if (!bottleneck) return tile("Bottleneck", isKnown ? "none" : UNKNOWN, isKnown ? "no stage adds over 2 s" : "");
  const node = nodes.find(({ name, stream }) => name === bottleneck.name && stream === bottleneck.stream);
  const place = bottleneck.stage === "link" ? `from ${node.parent} to ` : "on ";
  const table = bottleneck.stage === "apply" && (node.apply?.table ?? node.apply?.tables[0]?.table);
  const remark = [place, linkTo(node), ` adds ${duration(bottleneck.seconds)}`, table && `, at ${table}`];
  return tile("Bottleneck", bottleneck.stage, remark, "warn");
}

// Causes only: what follows from them is left to the tree.
function drawProblems(status, view) {
  const problems = status.nodes
    .toSorted((left, right) => left.depth - right.depth)
    .flatMap((node) => problemsOf(node).map((problem) => ({ ...problem, node })))
    .filter((problem) => !problem.follows);
  const items = ["bad", "warn"]
    .flatMap((tone) => problems.filter((problem) => problem.tone === tone))
    .map((problem) => problemItem(problem, problem.node));
  if (status.file_differs) {
    const text = "The file differs from the running topology. See `fanlog activate --dry-run`.";
    items.push(problemItem({ tone: "idle", text }));
  }
  const isOpen = view.unfolded.has("problems");
  return [
    items.length > 0 && h("ul.problems", isOpen ? items : items.slice(0, MOST_PROBLEMS)),
    items.length > MOST_PROBLEMS &&
      h(
        "button.more",
        { id: "problems", type: "button", "data-fold": "problems", "aria-expanded": String(isOpen) },
        isOpen ? "Show fewer" : `Show ${items.length - MOST_PROBLEMS} more`,
      ),
  ];
}
