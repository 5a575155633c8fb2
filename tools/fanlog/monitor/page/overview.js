// The first page: a verdict, what needs attention, and the trees.

import { h, withCode } from "./dom.js";
import { duration, plural, rate, UNKNOWN } from "./format.js";
import { isSilent, largest, linkTo, problemItem, problemsOf, tile, toneOf } from "./nodes.js";
import { drawTree, holdsSought } from "./tree.js";

const MOST_PROBLEMS = 4;

export function verdictOf(status) {
  const names = (nodes) => new Set(nodes.map((node) => node.name)).size;
  const unhealthy = names(status.nodes.filter((node) => !node.healthy));
  const all = plural(names(status.nodes), "node");
  if (unhealthy > 0) return { tone: "bad", text: `${unhealthy} of ${all} ${unhealthy === 1 ? "is" : "are"} unhealthy` };
  if (status.bottleneck) return { tone: "warn", text: "Healthy, but behind" };
  if (status.nodes.some((node) => toneOf(node) === "warn")) return { tone: "warn", text: "Healthy, with warnings" };
  return { tone: "good", text: `All ${all} are healthy` };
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
  const prompt = sinks.filter((node) => !isSilent(node) && node.state !== "paused" && node.delay_seconds === 0);
  const streaming = sinks.filter((node) => node.healthy && node.state === "streaming");
  const lag = largest(prompt, "lag_seconds");
  const last = lag >= 1 && prompt.find((node) => node.lag_seconds === lag);
  const origins = status.origins.filter((node) => !isSilent(node));
  const changes = origins.length > 0 ? origins.reduce((sum, node) => sum + node.changes_per_second, 0) : null;
  return h(
    "dl.tiles",
    tile("Sinks streaming", `${streaming.length} of ${sinks.length}`, othersThan(streaming, sinks)),
    tile("Largest lag", duration(lag), last ? ["at ", linkTo(last)] : "of the sinks that run"),
    tile("Changes", rate(changes), status.origins.length > 1 ? "from all sources" : "from the source"),
    drawBottleneck(status, origins.length > 0),
  );
}

function othersThan(streaming, sinks) {
  const counts = new Map();
  for (const node of sinks.filter((sink) => !streaming.includes(sink))) {
    const state = node.state === "streaming" ? "unhealthy" : node.state.replace("-", " ");
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  return [...counts].map(([state, number]) => `${number} ${state}`).join(", ");
}

function drawBottleneck({ bottleneck, nodes }, isKnown) {
  if (!bottleneck) return tile("Bottleneck", isKnown ? "none" : UNKNOWN, isKnown ? "no stage adds over 2 s" : "");
  const node = nodes.find(({ name, stream }) => name === bottleneck.name && stream === bottleneck.stream);
  const place = bottleneck.stage === "link" ? `from ${node.parent} to ` : "on ";
  return tile("Bottleneck", bottleneck.stage, [place, linkTo(node), ` adds ${duration(bottleneck.seconds)}`], "warn");
}

// Causes only: what follows from a silent parent is left to the tree.
function drawProblems(status, view) {
  const causes = status.nodes.filter((node) => !(node.above && isSilent(node.above) && isSilent(node)));
  causes.sort((left, right) => left.depth - right.depth);
  const problems = causes.flatMap((node) => problemsOf(node).map((problem) => ({ ...problem, node })));
  const items = ["bad", "warn"]
    .flatMap((tone) => problems.filter((problem) => problem.tone === tone))
    .map((problem) => problemItem(problem, problem.node));
  if (status.file_differs) {
    const text = "The file differs from the running topology. See `fanlog activate --dry-run`.";
    items.push(h("li.idle", h("p", withCode(text))));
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
