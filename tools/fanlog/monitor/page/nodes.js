// What all views say of a node.

import { h, withCode } from "./dom.js";
import { count, duration, plural } from "./format.js";

export const idOf = (node) => `${node.stream}/${node.name}`;
export const linkTo = (node) => h("a", { href: `#/node/${idOf(node)}` }, node.name);
export const isSilent = (node) => node.state === "unreachable";

const lacksCopies = (node) => node.copies?.waiting_seconds > 2;

// Gives each node its `children`, the node `above` it and the `origin` of its stream, and returns the origins.
export function connect(nodes) {
  const path = [];
  for (const node of nodes) {
    path[node.depth] = node;
    Object.assign(node, { children: [], above: path[node.depth - 1] ?? null, origin: path[0] });
    node.above?.children.push(node);
  }
  return nodes.filter((node) => node.depth === 0);
}

export const branchOf = (node) => [node, ...node.children.flatMap(branchOf)];

// Null if no node has that figure.
export function largest(nodes, field) {
  const figures = nodes.map((node) => node[field]).filter((figure) => figure !== null);
  return figures.length > 0 ? Math.max(...figures) : null;
}

// The class that gives a node its colour and its sign.
export function toneOf(node) {
  if (!node.healthy) return "bad";
  if (isSilent(node) || node.state === "paused") return "idle";
  if (node.bottleneck || lacksCopies(node) || node.warnings.length > 0) return "warn";
  return node.state === "streaming" || node.state === "standby" ? "good" : "busy";
}

export function stateOf(node) {
  if (isSilent(node) || node.state === "halted") return node.state;
  if (node.error) return "error";
  if (node.out_of_sync.length > 0) return "out of sync";
  return node.state === "streaming" && node.delay_seconds > 0 ? "delayed" : node.state.replace("-", " ");
}

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export function loadText({ rows_loaded: loaded, rows_expected: expected }) {
  // The source's estimate may be missing or too low.
  return loaded >= expected ? `${count(loaded)} rows so far` : `${count(loaded)} of about ${count(expected)} rows`;
}

export function loadBar({ rows_loaded: loaded, rows_expected: expected }) {
  const value = loaded < expected ? loaded : null;
  return h("progress", { max: Math.max(1, expected), value, "aria-label": "Rows loaded" });
}

export function silenceOf(node) {
  return node.silent_seconds === null ? "not heard of" : `silent for ${duration(node.silent_seconds)}`;
}

// Each is {tone, text}, the worst first.
export function problemsOf(node) {
  const problems = [];
  if (isSilent(node)) {
    const beneath = branchOf(node).slice(1).filter(isSilent).length;
    const others = beneath > 0 ? `, with ${plural(beneath, "node")} beneath it` : "";
    problems.push({ tone: toneOf(node), text: `${silenceOf(node)}${others}. ${adviceOnSilence(node)}` });
  } else if (node.error) {
    problems.push({ tone: "bad", text: node.error });
  }
  if (node.out_of_sync.length > 0) {
    const remedy = node.keeps_rows ? `compare ${node.name} --repair` : `reload ${node.name}`;
    problems.push({ tone: "bad", text: `out of sync: ${node.out_of_sync.join(", ")}. Run \`fanlog ${remedy}\`.` });
  }
  if (lacksCopies(node) && !isSilent(node)) {
    const { wanted, waiting_seconds: seconds, waiting_for: names, commits_wait: holds } = node.copies;
    const cost = holds ? "The source's commits wait too" : "The source keeps its log meanwhile";
    const text = `has waited ${duration(seconds)} for ${wanted} copies. ${cost}. Bring back: ${names.join(", ")}.`;
    problems.push({ tone: "warn", text });
  }
  return [...problems, ...node.warnings.map((text) => ({ tone: "warn", text }))];
}

function adviceOnSilence(node) {
  if (node.healthy) return "That is within its offline_ok.";
  if (node.above && isSilent(node.above)) return `Its parent ${node.above.name} is silent too, so begin there.`;
  return node.error ?? `Start it with \`fanlog run ${node.name}\`, or mend its link to ${node.parent}.`;
}

export function problemItem({ tone, text }, node = null) {
  return h(`li.${tone}`, h("p", node && [linkTo(node), ": "], withCode(text)));
}

export function tile(label, value, remark = "", tone = "plain") {
  return h(`div.tile.${tone}`, h("dt", label), h("dd.figure", value), h("dd.remark", remark));
}
